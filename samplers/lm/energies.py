"""A masked model's scores for whole sentences: pseudo-log-likelihood (PLL), or the sum of raw logits."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from samplers.lm.masked import MaskedModel, Row
from samplers.lm.space import Space
from samplers.streams import Array


class Term(NamedTuple):
    slot: int
    row: Row
    token: int


class Energy:
    """A term per token of the sentence, with that token and the later pieces of its word masked.

    Masking later pieces follows Kauf and Ivanova (2023). The context is seen but not scored.
    """

    def __init__(self, model: MaskedModel, space: Space, raw: bool = False) -> None:
        self.model, self.space, self.raw = model, space, raw
        self.opening, self.closing = model.frame(space)
        self.head = model.head()

    def tokens(self, words: Sequence[str], first: int, last: int) -> list[int]:
        spell, space = self.model.pieces.word, self.space
        return [token for i in range(first, last) for token in spell(words[i], space.opens_text(i)).ids]

    def around(self, words: Sequence[str], slot: int) -> tuple[list[int], list[int]]:
        """The tokens to the left and to the right of a slot."""
        return self.opening + self.tokens(words, 0, slot), self.tokens(words, slot + 1, len(words)) + self.closing

    def terms(self, words: Sequence[str]) -> list[Term]:
        ids = self.opening + self.tokens(words, 0, len(words)) + self.closing
        terms, at = [], len(self.opening)
        for slot, text in enumerate(words):
            word = self.model.pieces.word(text, self.space.opens_text(slot))
            for piece, group in enumerate(word.groups):
                hidden = word.groups[piece:].count(group)
                terms.append(Term(slot, ([*ids[:at], *[self.model.mask] * hidden, *ids[at + hidden :]], at), ids[at]))
                at += 1
        return terms

    def values(self, features: Tensor, tokens: Sequence[int]) -> Array:
        values, batch = [], self.model.batch_rows
        for part, wanted in zip(features.split(batch), torch.tensor(tokens, device=features.device).split(batch)):
            logits = self.head(part)
            values.append((logits if self.raw else logits.log_softmax(1)).gather(1, wanted[:, None])[:, 0])
        return torch.cat(values).cpu().numpy().astype(float)

    def term_values(self, terms: Sequence[Term]) -> Array:
        return self.values(self.model.features([term.row for term in terms]), [term.token for term in terms])

    def by_word(self, sentences: Sequence[Sequence[str]]) -> list[Array]:
        scores = []
        for first in range(0, len(sentences), 64):
            terms = [self.terms(words) for words in sentences[first : first + 64]]
            values = iter(self.term_values([term for part in terms for term in part]))
            for words, part in zip(sentences[first:], terms):
                scores.append(np.bincount([t.slot for t in part], [next(values) for _ in part], len(words)))
        return scores

    def totals(self, sentences: Array) -> Array:
        return np.sum(self.by_word(sentences.tolist()), axis=1)
