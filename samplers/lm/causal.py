"""A causal language model that extends many prefixes at once, one token at a time."""

from collections.abc import Generator, Sequence
from typing import Any, TypeVar

import numpy as np
import torch
from torch import Tensor, nn

from samplers.errors import InputError
from samplers.lm.linear import Linear, replace_linears
from samplers.lm.loading import Checkpoint, pick_device, require_finite
from samplers.lm.pieces import Pieces
from samplers.lm.precision import DTYPES, PROBES, tune
from samplers.lm.token_sets import TokenSet
from samplers.streams import Array

CACHE_BYTES = {"cpu": 6e8, "cuda": 8e9, "mps": 6e8}
HEAD_ROWS = 128  # logits of more rows than this fall out of a CPU's cache

Result = TypeVar("Result")
# Yields a token and whether it needs the next distribution; is sent (log probabilities, probabilities) or None.
Walk = Generator[tuple[int, bool], Any, Result]


class Stock(nn.Module):
    """The untouched forward pass. Its features are the logits themselves."""

    def __init__(self, model: Any) -> None:
        super().__init__()
        self.model, self.head = model, nn.Identity()

    def forward(self, ids: Tensor, cache: Any) -> tuple[Tensor, Any]:
        output = self.model(input_ids=ids, cache=cache, use_cache=True)
        return output.logits[:, -1], output.cache


class Packed(nn.Module):
    """The model's own layers with packed weights, and a head that can be left out."""

    def __init__(self, model: Any) -> None:
        super().__init__()
        output = model.get_output_embeddings()
        self.body, self.head = model.base_model, Linear(output.weight, output.bias)
        replace_linears(self.body, Linear)
        for name, module in list(self.body.named_modules()):
            if type(module).__name__ == "NewGELUActivation":  # the same function, in one pass for eight
                self.body.set_submodule(name, nn.GELU("tanh"))

    def forward(self, ids: Tensor, cache: Any) -> tuple[Tensor, Any]:
        output = self.body(input_ids=ids, cache=cache, use_cache=True)
        return output.last_hidden_state[:, -1], output.cache


class CausalModel:
    def __init__(self, name: str, revision: str | None = None, device: str = "auto", precision: str = "auto") -> None:
        if precision == "int8":
            raise InputError("precision=int8 is for masked models only.")
        self.device = pick_device(device)
        self.checkpoint = Checkpoint(name, revision, masked=False)
        tokenizer = self.checkpoint.tokenizer
        self.pieces = Pieces(tokenizer)
        self.start = tokenizer.eos_token_id if tokenizer.bos_token_id is None else tokenizer.bos_token_id
        if self.start is None:
            raise InputError(f"{name} has no start-of-text or end-of-text token.")
        ends_word = [
            text[:1].isspace() or i == tokenizer.eos_token_id for i, text in enumerate(self.pieces.later_texts)
        ]
        self.boundary = TokenSet(np.flatnonzero(ends_word))
        self.rows = 0  # here a row is one token through the model
        self.network, self.precision, self.error = tune(
            [Packed, Stock], self._build, self._probe, precision, self.device
        )
        self.path = type(self.network).__name__.lower()

    def _build(self, path: Any, precision: str) -> Any:
        return path(self.checkpoint.stock().to(self.device, DTYPES[precision]))

    @torch.inference_mode()
    def _probe(self, network: Any) -> Tensor:
        ids = torch.tensor([[self.start, *self.pieces.word(p, True).ids[:5]] for p in PROBES], device=self.device)
        logits, cache = [], None
        for part in (ids[:, :3], *ids[:, 3:].split(1, 1)):
            features, cache = network(part, cache)
            logits.append(network.head(features).float())
        require_finite(torch.cat(logits))
        return torch.cat(logits)

    def batch_size(self, tokens: int) -> int:
        """How many walks of about this many tokens fit the memory set aside for keys and values."""
        config = self.checkpoint.config.get_text_config()
        per_token = 8 * config.num_hidden_layers * config.hidden_size
        return max(1, int(CACHE_BYTES[self.device.type] / per_token / tokens))

    @torch.inference_mode()
    def run(self, prefix: Sequence[int], walks: Sequence[Walk[Result]]) -> list[Result]:
        """Drive walks in step from start-of-text and `prefix`. Walks with the same tokens share their rows."""
        results: list[Any] = [None] * len(walks)
        for walk in walks:
            next(walk)
        ids, cache, length = [[self.start, *prefix]], None, 0
        riders = [[(number, True) for number in range(len(walks))]]
        while riders:
            length += len(ids[0])
            self.checkpoint.check_length(length)
            self.rows += len(ids) * len(ids[0])
            features, cache = self.network(torch.tensor(ids, device=self.device), cache)
            branches: dict[tuple[int, int], list[tuple[int, bool]]] = {}
            needed = [any(needs for _, needs in group) for group in riders]
            distributions = self._distributions(features[torch.tensor(needed)])
            for row, group in enumerate(riders):
                distribution = next(distributions) if needed[row] else None
                for number, _ in group:
                    try:
                        token, needs = walks[number].send(distribution)
                        branches.setdefault((row, token), []).append((number, needs))
                    except StopIteration as end:
                        results[number] = end.value
            parents, ids, riders = ([row for row, _ in branches], [[t] for _, t in branches], list(branches.values()))
            if riders and parents != list(range(len(needed))):
                cache.reorder_cache(torch.tensor(parents, device=self.device))
        return results

    def _distributions(self, features: Tensor) -> Generator[tuple[Array, Array], None, None]:
        for part in features.tensor_split(-(-len(features) // HEAD_ROWS)):
            for logits in self.network.head(part).float().split(8 if self.device.type == "cpu" else HEAD_ROWS):
                log_probs = logits.log_softmax(1)
                require_finite(log_probs[:, 0])
                yield from zip(log_probs.cpu().numpy(), log_probs.exp().cpu().numpy())
