"""A finite list of free words, and the masked model's distribution over it."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import regex
import torch
from torch import Tensor

from samplers.errors import InputError, listed
from samplers.lm.masked import MaskedModel
from samplers.lm.pieces import Pieces
from samplers.lm.space import Space
from samplers.streams import Array, Streams

LETTERS = regex.compile(r"\p{L}[\p{L}\p{M}]*")
UNSHAPED_SHARE = 0.05


@lru_cache(maxsize=4)
def single_token_words(pieces: Pieces) -> tuple[list[str], Array]:
    """Words of letters, and their token (or -1) at the start of a text and after a space."""
    texts = dict.fromkeys(text.strip() for text in pieces.first_texts)
    words = [text for text in texts if LETTERS.fullmatch(text) and len(text) <= 48]
    spellings = (pieces.ids(words, first) for first in (True, False))
    tokens = np.array([[i[0] if len(i) == 1 and i[0] not in pieces.special else -1 for i in ids] for ids in spellings])
    return words, tokens


class Vocabulary:
    """The lexicon, or else all single-token words. `tokens[form, word]` is a word's first piece, or -1.

    Form 0 is for the first slot and form 1 for the others.
    """

    def __init__(self, model: MaskedModel, space: Space) -> None:
        self.model, self.space, pieces = model, space, model.pieces
        pieces.check_spelling(space)
        opening, closing = model.frame(space)
        model.checkpoint.check_length(len(opening) + len(space.slots) + 1 + len(closing))
        forms = sorted({min(i, 1) for i, slot in enumerate(space.slots) if slot.word is None})
        self.several_pieces: list[str] = []
        if space.lexicon:
            self.words = list(space.lexicon)
            spellings = [pieces.ids(self.words, space.opens_text(form)) for form in (0, 1)]
            self.tokens = np.array([[ids[0] for ids in form] for form in spellings])
            self.several_pieces = [w for i, w in enumerate(self.words) if any(len(spellings[f][i]) > 1 for f in forms)]
        else:
            self.words, tokens = single_token_words(pieces)
            self.tokens = tokens[[0 if space.opens_text(0) else 1, 1]]
            if pieces.cased:
                self.tokens[0, [word[0].islower() for word in self.words]] = -1
        self.index = {word: i for i, word in enumerate(self.words)}
        used = np.unique(self.tokens[self.tokens >= 0])
        self._head = model.head(used)
        self._columns = torch.as_tensor(np.searchsorted(used, self.tokens), device=model.device)
        self._barred = torch.as_tensor(np.where(self.tokens < 0, -np.inf, 0).astype(np.float32), device=model.device)

    def require_single_tokens(self, sampler: str) -> None:
        if self.several_pieces:
            raise InputError(
                f"sampler={sampler} needs words of one token, but {self.model.checkpoint.name} splits "
                f"{listed(self.several_pieces)}. Use mh_pll, mh_causal or exact."
            )

    def number(self, slot: int, text: str) -> int | None:
        """The index of the word in `text`, if the slot can hold it."""
        word, _ = self.space.split(slot, text) or ("", "")
        number = self.index.get(word)
        return number if number is not None and self.tokens[min(slot, 1), number] >= 0 else None

    def random_words(self, rng: Streams, slot: int) -> Array:
        allowed = np.flatnonzero(self.tokens[min(slot, 1)] >= 0)
        return allowed[rng.integers(len(allowed))]

    def logits(self, features: Tensor, slots: Array) -> Tensor:
        raw = self._head(features)
        logits = raw.index_select(1, self._columns[1]).add_(self._barred[1])
        first = torch.as_tensor(np.flatnonzero(slots == 0), device=raw.device)
        logits[first] = raw[first].index_select(1, self._columns[0]) + self._barred[0]
        return logits


@dataclass(frozen=True)
class Shaping:
    """Turns logits into log probabilities. A cut keeps a share of the uncut law, so no word is out of reach."""

    temperature: float = 1.0
    top_k: int | None = None
    top_p: float | None = None
    uniform_share: float = 0.0

    def __call__(self, logits: Tensor) -> Tensor:
        log_probs = (logits / self.temperature).log_softmax(1)
        if self.top_k is not None or self.top_p is not None:
            ranked = log_probs.sort(1, descending=True).values
            kept = (ranked.exp().cumsum(1) < (self.top_p or 2.0)).sum(1, keepdim=True) + 1
            least = ranked.gather(1, kept.clamp(max=min(self.top_k or ranked.shape[1], ranked.shape[1])) - 1)
            cut = log_probs.masked_fill(log_probs < least, -np.inf).log_softmax(1)
            log_probs = torch.logaddexp(cut + np.log1p(-UNSHAPED_SHARE), log_probs + np.log(UNSHAPED_SHARE))
        if self.uniform_share:
            log_probs = (log_probs.exp() * (1 - self.uniform_share) + self.uniform_share / logits.shape[1]).log()
        return log_probs


class DeviceCategorical:
    """A categorical whose log probabilities are made on the device, a batch of rows at a time."""

    def __init__(self, log_probs: Callable[[slice], Tensor], rows: int, batch: int) -> None:
        self._log_probs = log_probs
        self._batches = [slice(first, first + batch) for first in range(0, rows, batch)]
        self._only = log_probs(self._batches[0]) if len(self._batches) == 1 else None

    def _each(self) -> Iterator[tuple[slice, Tensor]]:
        for rows in self._batches:
            yield rows, self._log_probs(rows) if self._only is None else self._only

    @property
    def probs(self) -> Array:
        probs = np.exp(np.concatenate([log_probs.cpu().numpy() for _, log_probs in self._each()]), dtype=float)
        return probs / probs.sum(1, keepdims=True)

    def sample(self, rng: Streams) -> Array:
        """Also leaves the draws' log probabilities in `drawn_log_prob`."""
        uniforms, values, logs = torch.as_tensor(rng.uniform()[:, None].copy()), [], []
        for rows, log_probs in self._each():
            log_probs = log_probs.cpu() if log_probs.is_mps else log_probs  # which has no float64
            # A float32 running sum would lose every word rarer than 1e-7.
            running = log_probs.exp().cumsum(1, dtype=torch.float64)
            values.append(torch.searchsorted(running, uniforms[rows].to(running.device) * running[:, -1:]))
            logs.append(log_probs.gather(1, values[-1]))
        self.drawn_log_prob = torch.cat(logs)[:, 0].cpu().numpy().astype(float)
        return torch.cat(values)[:, 0].cpu().numpy()

    def log_prob(self, values: Array) -> Array:
        index = torch.as_tensor(values.astype(np.int64))[:, None]
        parts = [log_probs.gather(1, index[rows].to(log_probs.device)) for rows, log_probs in self._each()]
        return torch.cat(parts)[:, 0].cpu().numpy().astype(float)


def word_distribution(vocabulary: Vocabulary, features: Tensor, slots: Array, shaping: Shaping) -> DeviceCategorical:
    def log_probs(rows: slice) -> Tensor:
        return shaping(vocabulary.logits(features[rows], slots[rows]))

    return DeviceCategorical(log_probs, len(slots), vocabulary.model.batch_rows)
