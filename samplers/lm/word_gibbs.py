"""Position-wise Gibbs: mask one word and redraw it from the masked model."""

import numpy as np

from samplers.gibbs import Gibbs
from samplers.lm.masked import MaskedModel
from samplers.lm.space import Space
from samplers.lm.vocabulary import DeviceCategorical, Shaping, Vocabulary, word_distribution
from samplers.protocols import Step
from samplers.scans import Scan
from samplers.streams import Array, Streams

MASKED = -1  # a state's value for a word that is not drawn yet


class MaskedConditionals:
    """A state holds an index into the vocabulary per slot; fixed slots hold 0."""

    def __init__(self, model: MaskedModel, space: Space, temperature: float = 1.0) -> None:
        self.model, self.space, self.shaping = model, space, Shaping(temperature)
        self.vocabulary = Vocabulary(model, space)
        self.vocabulary.require_single_tokens("gibbs")
        self.free = np.array(space.free)
        self._tokens = np.column_stack([self.vocabulary.tokens, [model.mask] * 2])
        self._words = np.array(self.vocabulary.words, dtype=object)
        row, closing = model.frame(space)
        self._positions = np.zeros(len(space.slots), np.int64)
        for i, slot in enumerate(space.slots):
            self._positions[i] = len(row)
            if slot.word is None:
                row += [model.mask, *model.pieces.mark(slot.marks[0])]
            else:
                row += model.pieces.word(slot.word + slot.marks[0], space.opens_text(i)).ids
        self._row = np.array(row + closing)
        model.checkpoint.check_length(len(self._row))

    def masked_rows(self, state: Array, sites: Array) -> tuple[Array, Array]:
        ids = np.tile(self._row, (len(state), 1))
        ids[:, self._positions[self.free]] = self._tokens[np.minimum(self.free, 1), state[:, self.free]]
        ids[np.arange(len(ids)), self._positions[sites]] = self.model.mask
        return ids, self._positions[sites]

    def conditional(self, state: Array, sites: Array) -> DeviceCategorical:
        features = self.model.same_length_features(*self.masked_rows(state, sites))
        return word_distribution(self.vocabulary, features, sites, self.shaping)

    def dispersed(self, rng: Streams) -> Array:
        state = np.zeros((len(rng), len(self.space.slots)), np.int32)
        for slot in self.free:
            state[:, slot] = self.vocabulary.random_words(rng, slot)
        return state

    def from_masks(self, rng: Streams) -> Array:
        """Fill every mask once, in random order, so that no sample holds one whatever the scan."""
        state = np.zeros((len(rng), len(self.space.slots)), np.int32)
        state[:, self.free] = MASKED
        for sites in Scan(self.free, "permutation").order(rng).T:
            Gibbs(self).step(rng, state, sites)
        return state

    def to_words(self, states: Array) -> Array:
        words = np.empty(states.shape, object)
        for i, slot in enumerate(self.space.slots):
            words[:, i] = (self._words[states[:, i]] if slot.word is None else slot.word) + slot.marks[0]
        return words

    def from_words(self, words: Array) -> Array:
        state = np.zeros(words.shape, np.int32)
        for slot in self.free:
            state[:, slot] = np.array([self.vocabulary.number(slot, text) for text in words[:, slot]])
        return state

    def reaches(self, slot: int, text: str) -> bool:
        fits = self.space.fits(slot, text, self.model.pieces.cased)
        return fits and (slot not in self.free or self.vocabulary.number(slot, text) is not None)


class WordGibbs(Gibbs):
    """Gibbs that also tracks the mean log probability of its draws, which costs no model rows."""

    def __init__(self, target: MaskedConditionals) -> None:
        super().__init__(target)
        self._log_probs: list[Array] = []

    @property
    def model_rows(self) -> int:
        return self.target.model.rows

    def step(self, rng: Streams, state: Array, sites: Array) -> Step:
        step = super().step(rng, state, sites)
        assert isinstance(step.conditional, DeviceCategorical)
        self._log_probs.append(step.conditional.drawn_log_prob)
        return step

    def observe(self, state: Array) -> dict[str, Array]:
        this_sweep, self._log_probs = self._log_probs[-len(self.target.free) :], []
        return {"log_conditional": np.mean(this_sweep, axis=0)}
