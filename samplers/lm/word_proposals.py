"""Masked-model proposals for one word. Each returns the new words and the log Hastings ratio."""

from collections.abc import Callable, Sequence

import numpy as np
import torch
from torch import Tensor

from samplers.lm.energies import Energy
from samplers.lm.masked import Row
from samplers.lm.vocabulary import DeviceCategorical, Shaping, Vocabulary, word_distribution
from samplers.streams import Array, Streams

ONE_MORE_PIECE = 0.35
UNLIKELY_PIECE = -8.0  # added to the logit of a piece that would seldom give one word


class ListedWords:
    """A word from a finite vocabulary, by the model's probability of its first piece behind one mask."""

    def __init__(self, energy: Energy, vocabulary: Vocabulary, shaping: Shaping) -> None:
        self.energy, self.vocabulary, self.shaping = energy, vocabulary, shaping

    def _mark(self, slot: int, text: str) -> str:
        return (self.energy.space.split(slot, text) or ("", ""))[1]

    def row(self, words: Sequence[str], slot: int) -> Row:
        model, (left, right) = self.energy.model, self.energy.around(words, slot)
        return [*left, model.mask, *model.pieces.mark(self._mark(slot, words[slot])), *right], len(left)

    def propose(self, rng: Streams, state: Array, sites: Array, features: Tensor) -> tuple[list[str], Array]:
        """`features` are those of `row` for each chain. They do not depend on the word being replaced."""
        old = state[np.arange(len(state)), sites].tolist()
        distribution = word_distribution(self.vocabulary, features, sites, self.shaping)
        new = distribution.sample(rng)
        reverse = distribution.log_prob(np.array([self.vocabulary.number(s, text) for s, text in zip(sites, old)]))
        words = [self.vocabulary.words[n] + self._mark(s, text) for n, s, text in zip(new, sites, old)]
        return words, reverse - distribution.drawn_log_prob


class SpelledWords:
    """Any open word: draw a number of pieces, then fill that many masks from left to right."""

    def __init__(self, energy: Energy, shaping: Shaping) -> None:
        self.energy, self.shaping, self.pieces = energy, shaping, energy.model.pieces
        texts = self.pieces.later_texts
        self._starts_word = torch.tensor([text[:1] == " " and text[1:2].isalnum() for text in texts])
        self._ends_in_letter = [text[-1:].isalnum() for text in texts]

    def _text(self, ids: Sequence[int], slot: int) -> str:
        return self.pieces.text(ids, self.energy.space.opens_text(slot)).replace(" ", "")

    def _ids(self, text: str, slot: int) -> list[int]:
        return list(self.pieces.word(text, self.energy.space.opens_text(slot)).ids)

    def reaches(self, slot: int, text: str) -> bool:
        space = self.energy.space
        spelled = slot not in space.free or self._text(self._ids(text, slot), slot) == text
        return space.fits(slot, text, self.pieces.cased) and spelled

    def _fill(
        self,
        state: Array,
        sites: Array,
        spellings: list[list[int]],
        choose: Callable[[DeviceCategorical, Array, int], Array],
    ) -> Array:
        """Write the chosen pieces into `spellings`, and return the log probability of each spelling."""
        model = self.energy.model
        frames = [self.energy.around(words, slot) for words, slot in zip(state.tolist(), sites)]
        lengths = np.array([len(ids) for ids in spellings])
        log_q = lengths * np.log(ONE_MORE_PIECE)
        for piece in range(lengths.max()):
            chains = np.flatnonzero(lengths > piece)
            rows = [
                ([*frames[c][0], *spellings[c][:piece], *[model.mask] * (lengths[c] - piece), *frames[c][1]],
                 len(frames[c][0]) + piece)
                for c in chains
            ]  # fmt: skip
            logits = self.energy.head(model.features(rows))[:, : len(self._starts_word)]
            inside = torch.tensor([piece > 0 and self._ends_in_letter[spellings[c][piece - 1]] for c in chains])
            log_probs = self.shaping(logits + UNLIKELY_PIECE * (inside[:, None] & self._starts_word).to(logits))
            distribution = DeviceCategorical(log_probs.__getitem__, len(chains), len(chains))
            tokens = choose(distribution, chains, piece)
            log_q[chains] += distribution.log_prob(tokens)
            for chain, token in zip(chains, tokens.tolist()):
                spellings[chain][piece] = token
        return log_q

    def propose(self, rng: Streams, state: Array, sites: Array) -> tuple[list[str], Array]:
        counts = 1 + np.floor(np.log(rng.uniform()) / np.log(ONE_MORE_PIECE)).astype(int)
        drawn = [[0] * count for count in counts]
        forward = self._fill(state, sites, drawn, lambda distribution, chains, _: distribution.sample(rng[chains]))
        words = [self._text(ids, slot) for ids, slot in zip(drawn, sites)]
        # A piece sequence that is not the tokenizer's own could never be proposed in reverse.
        valid = np.flatnonzero(
            [self.reaches(s, w) and self._ids(w, s) == ids for s, w, ids in zip(sites, words, drawn)]
        )
        log_hastings = np.full(len(state), -np.inf)
        if len(valid):
            old = [self._ids(str(state[c, sites[c]]), sites[c]) for c in valid]
            reverse = self._fill(
                state[valid], sites[valid], old, lambda _, chains, piece: np.array([old[c][piece] for c in chains])
            )
            log_hastings[valid] = reverse - forward[valid]
        return words, log_hastings
