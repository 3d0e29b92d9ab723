"""The accuracy rule: arithmetic may be faster only while its conditionals stay close to float32's."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import torch

from samplers.errors import InputError, unknown
from samplers.lm.linear import can_pack

DTYPES = {"float32": torch.float32, "float16": torch.float16, "bfloat16": torch.bfloat16, "int8": torch.float32}
SHORTCUT_ERROR = 2e-4  # mean total variation that rounding alone can explain
AUTO_ERROR = 0.002
LOSSY_ERROR = 0.02  # for a precision asked for by name

PROBES = [
    "The river rose quickly after the storm.",
    "She never told anyone about the letter.",
    "Prices fell for a third straight month.",
    "We should leave before it gets dark.",
    "His second album was released in March.",
    "Nobody knows where the old road ends.",
    "A small dog slept under the table.",
    "They asked me to call again tomorrow.",
]
CALIBRATION = [
    "I think you would like this place.",
    "The council approved a new school budget.",
    "He looked away and shook his head.",
    "Water freezes faster in a metal cup.",
    "Both teams scored during the first half.",
    "It is found in Brazil and Peru.",
    "My mother works at the city hospital.",
    "This method needs only two more steps.",
    "Why did the train stop so early?",
    "John married Mary and had four children.",
    "Green under table of seven runs quickly.",
    "Her eyes were wide open with fear.",
]


class Tuned(NamedTuple):
    network: Any
    precision: str
    error: float  # mean total variation from the stock float32 model on the probes


def _candidates(precision: str, device: torch.device) -> list[tuple[str, float]]:
    """Precisions to try, fastest first, each with the error it may have."""
    if precision == "int8" and not can_pack(device):
        raise InputError("precision=int8 needs an x86 CPU.")
    if precision != "auto":
        if precision not in DTYPES:
            raise unknown("precision", precision, ["auto", *DTYPES])
        return [(precision, SHORTCUT_ERROR if precision == "float32" else LOSSY_ERROR)]
    fast = ["float16"]
    if device.type == "cpu":
        units = torch.cpu.get_capabilities()
        fast = [name for name, unit in (("float16", "amx_fp16"), ("bfloat16", "amx_bf16")) if units.get(unit)]
    return [*((name, AUTO_ERROR) for name in fast), ("float32", SHORTCUT_ERROR)]


def tune(
    paths: Sequence[Any],
    build: Callable[[Any, str], Any],
    probe: Callable[[Any], torch.Tensor],
    precision: str,
    device: torch.device,
) -> Tuned:
    """The first precision and path whose `probe` logits match those of the last path, the stock one."""
    candidates = _candidates(precision, device)
    truth = probe(build(paths[-1], "float32")).softmax(-1)
    errors = []
    for name, allowed in candidates:
        for path in paths[:-1] if name == "int8" else paths:
            try:
                network = build(path, name)
                errors.append(float((probe(network).softmax(-1) - truth).abs().sum(-1).mean() / 2))
            except (AttributeError, KeyError, RuntimeError, TypeError, InputError):
                continue  # the shortcut does not fit this architecture, or overflows
            if errors[-1] <= allowed:
                return Tuned(network, name, errors[-1])
    raise InputError(
        f"At precision={precision}, this model's conditionals lie {min(errors, default=1):.3f} in total "
        f"variation from float32's, above the limit of {LOSSY_ERROR}. Use precision=auto."
    )
