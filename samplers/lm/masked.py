"""A masked language model: rows of token ids in, logits at one position out."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from samplers.errors import InputError
from samplers.lm import encoders
from samplers.lm.linear import Int8Linear, Linear
from samplers.lm.loading import Checkpoint, pick_device, require_finite
from samplers.lm.pieces import Pieces
from samplers.lm.precision import CALIBRATION, DTYPES, PROBES, tune
from samplers.lm.space import Space
from samplers.streams import Array

Row = tuple[Sequence[int], int]  # token ids, and the position to predict
Head = Callable[[Tensor], Tensor]


class MaskedModel:
    def __init__(
        self,
        name: str,
        revision: str | None = None,
        device: str = "auto",
        precision: str = "auto",
        compile: bool = False,
    ) -> None:
        self.device = pick_device(device)
        self.checkpoint = Checkpoint(name, revision, masked=True)
        tokenizer = self.checkpoint.tokenizer
        if tokenizer.mask_token_id is None:
            raise InputError(f"{name} has no mask token, so it is not a masked language model.")
        self.pieces, self.mask = Pieces(tokenizer), tokenizer.mask_token_id
        framed = tokenizer(tokenizer.mask_token)["input_ids"]
        self._opening, self._closing = (framed[: framed.index(self.mask)], framed[framed.index(self.mask) + 1 :])
        # A CPU is fastest while a batch's activations fit its cache; a GPU wants all it can hold.
        self.batch_tokens = 1024 if self.device.type == "cpu" else 2**16
        self.batch_rows = 128 if self.device.type == "cpu" else 4096
        self.rows = 0
        paths = [encoders.Fused, encoders.Trimmed, encoders.Stock]
        self.encoder, self.precision, self.error = tune(paths, self._build, self._probe, precision, self.device)
        self.path = type(self.encoder).__name__.lower()
        if compile:
            self.encoder.compile(mode="reduce-overhead" if self.device.type == "cuda" else None)

    def _probe_rows(self, sentences: list[str], step: int) -> list[Row]:
        rows: list[Row] = []
        for number, sentence in enumerate(sentences):
            ids = [*self._opening, *self.pieces.word(sentence, True).ids[:8], *self._closing]
            for at in range(len(self._opening) + number % step, len(ids) - len(self._closing) - 1, step):
                rows.append(([*ids[:at], self.mask, *ids[at + 1 :]], at))
        return rows

    def _build(self, path: Any, precision: str) -> Any:
        model = self.checkpoint.stock().to(self.device, DTYPES[precision])
        encoder = path(model, Int8Linear if precision == "int8" else Linear)
        if precision == "int8":
            rows = self._probe_rows(CALIBRATION, 1)
            ids, positions = zip(*(row for row in rows if len(row[0]) == len(rows[0][0])))
            encoder(torch.tensor(ids), torch.tensor(positions))
        return encoder

    def _probe(self, encoder: Any) -> Tensor:
        self.encoder = encoder
        features, output = self.features(self._probe_rows(PROBES, 2)), encoder.output
        logits = features if output is None else output(features.to(output.weight.dtype)).float()
        require_finite(logits)
        return logits

    def frame(self, space: Space) -> tuple[list[int], list[int]]:
        """The tokens before and after the sentence: special tokens and context."""
        before, after = self.pieces.context(space)
        return [*self._opening, *before], [*after, *self._closing]

    @torch.inference_mode()
    def same_length_features(self, ids: Array, positions: Array) -> Tensor:
        self.checkpoint.check_length(ids.shape[1])
        self.rows += len(ids)
        batches = min(-(-ids.size // self.batch_tokens), len(ids))
        on_device = [torch.as_tensor(a, device=self.device).tensor_split(batches) for a in (ids, positions)]
        return torch.cat([self.encoder(*batch).to(torch.float32, copy=True) for batch in zip(*on_device)])

    def features(self, rows: Sequence[Row]) -> Tensor:
        """Rows of each length go through together, so nothing is spent on padding."""
        by_length = defaultdict(list)
        for number, (ids, _) in enumerate(rows):
            by_length[len(ids)].append(number)
        parts = [
            self.same_length_features(np.array([rows[i][0] for i in group]), np.array([rows[i][1] for i in group]))
            for group in by_length.values()
        ]
        return torch.cat(parts)[np.argsort(np.concatenate(list(by_length.values())))]

    def head(self, tokens: Array | None = None) -> Head:
        """Features to float32 logits, for `tokens` or the whole vocabulary."""
        chosen = slice(None) if tokens is None else torch.as_tensor(tokens, device=self.device)
        output = self.encoder.output
        if output is not None:
            layer = Linear(output.weight[chosen], None if output.bias is None else output.bias[chosen])

        def logits(features: Tensor) -> Tensor:
            values = features[:, chosen] if output is None else layer(features.to(output.weight.dtype)).float()
            require_finite(values.sum(1))
            return values

        return logits
