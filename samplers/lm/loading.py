"""Loading Hugging Face models safely: no remote code, no pickles, no random head."""

import hashlib
from pathlib import Path
from typing import Any

import torch
import transformers
from transformers import AutoConfig, AutoModelForCausalLM, AutoModelForMaskedLM, AutoTokenizer

from samplers.errors import InputError, listed


def pick_device(name: str) -> torch.device:
    if name == "auto":
        return torch.device("cuda" if torch.cuda.is_available() else "cpu")
    kind, _, index = name.partition(":")
    if kind not in ("cpu", "cuda", "mps") or not (index or "0").isdigit():
        raise InputError(f"Unknown device {name!r}. Choose from auto, cpu, cuda, cuda:N and mps.")
    present = {"cpu": 1, "cuda": torch.cuda.device_count(), "mps": int(torch.backends.mps.is_available())}
    if int(index or 0) >= present[kind]:
        raise InputError(f"device={name} was asked for, but torch finds no such {kind.upper()} device here.")
    return torch.device(name)


class Checkpoint:
    """A masked or causal model, by hub name or folder. `stock()` gives a fresh copy in float32."""

    def __init__(self, name: str, revision: str | None, masked: bool) -> None:
        transformers.logging.set_verbosity_error()
        self.name, self.masked = name, masked
        self._options = {"revision": revision, "trust_remote_code": False}
        self.config = self._fetch(AutoConfig)
        known = transformers.MODEL_FOR_MASKED_LM_MAPPING if masked else transformers.MODEL_FOR_CAUSAL_LM_MAPPING
        encoder = type(self.config) in transformers.MODEL_FOR_MASKED_LM_MAPPING
        if type(self.config) not in known or (not masked and encoder and not getattr(self.config, "is_decoder", 0)):
            kind = "masked" if masked else "causal"
            raise InputError(f"{name} is a {self.config.model_type} model, not a {kind} language model.")
        self.tokenizer = self._fetch(AutoTokenizer)
        positions = getattr(self.config, "max_position_embeddings", None) or 10**6
        self.most_tokens = min(positions, self.tokenizer.model_max_length)

    def _fetch(self, loader: Any, **options: Any) -> Any:
        try:
            return loader.from_pretrained(self.name, **self._options, **options)
        except Exception as error:  # the hub, the file system and each format raise their own kinds
            cause = str(error).strip().partition("\n")[0]
            raise InputError(
                f"Cannot load the model {self.name!r} (it must be reachable, with safetensors weights and no "
                f"code of its own): {cause}"
            ) from error

    def stock(self) -> Any:
        loader = AutoModelForMaskedLM if self.masked else AutoModelForCausalLM
        transformers.logging.disable_progress_bar()
        model, report = self._fetch(loader, use_safetensors=True, output_loading_info=True, dtype=torch.float32)
        if report["missing_keys"]:
            raise InputError(
                f"{self.name} lacks the weights {listed(sorted(report['missing_keys']), 2)}, "
                "so its language-model head would be random."
            )
        return model.eval().requires_grad_(False)

    def revision(self) -> str:
        """The hub commit, or a hash of a local folder's files."""
        if not Path(self.name).is_dir():
            return Path(
                transformers.utils.cached_file(self.name, "config.json", revision=self._options["revision"])
            ).parent.name
        digest = hashlib.sha256()
        for path in sorted(Path(self.name).iterdir()):
            if path.suffix in (".safetensors", ".json", ".txt", ".model"):
                with path.open("rb") as file:
                    digest.update(hashlib.file_digest(file, "sha256").digest())
        return f"sha256:{digest.hexdigest()}"

    def check_length(self, tokens: int) -> None:
        if tokens > self.most_tokens:
            raise InputError(
                f"The words and context need {tokens} tokens, but {self.name} takes at most {self.most_tokens}."
            )


def require_finite(values: torch.Tensor) -> None:
    if not bool(torch.isfinite(values).all()):
        raise InputError("The model gave logits that are not finite. If the precision is low, try float32.")
