"""Growing sentences from a causal model inside a space, with both the model's and the proposal's probability.

Each token is drawn among those the grammar allows, which is not the law wanted: the weight
P^(1/T) / q corrects for it. The proposal's probability q is a product over words, so one pass prices
the redrawing of any span.
"""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from samplers.lm.causal import CausalModel, Walk
from samplers.lm.grammar import Grammar
from samplers.lm.space import Space
from samplers.lm.token_sets import TokenSet
from samplers.streams import Array, Streams


def _log(value: float) -> float:
    return math.log(value) if value > 0 else -math.inf


class Grown(NamedTuple):
    words: list[str]
    log_p: Array  # per word, then the closing term
    log_q: Array  # per word


class Request(NamedTuple):
    """Draw the slots in `redraw` and keep the other `words`. Slots before `first` are not scored."""

    words: Sequence[str]
    redraw: range = range(0)
    first: int = 0
    floor: float = -math.inf  # give up once the log weight is sure to end below this


class Scorer:
    """log P by word of given sentences, in the context of a space."""

    def __init__(self, model: CausalModel, space: Space) -> None:
        self.model, self.space = model, space
        self.before, self.after = model.pieces.context(space)
        model.checkpoint.check_length(len(self.before) + len(space.slots) + 2 + len(self.after))
        self.batch = model.batch_size(len(self.before) + 2 * len(space.slots) + len(self.after))

    def _spelling(self, text: str, slot: int) -> tuple[int, ...]:
        return self.model.pieces.word(text, self.space.opens_text(slot)).ids

    def token_counts(self, sentences: Array) -> Array:
        counts = [sum(len(self._spelling(w, slot)) for slot, w in enumerate(words)) for words in sentences.tolist()]
        return np.array(counts, np.int32)

    def _closing(self, now: Any) -> Walk[float]:
        """The log probability of the context that follows, or else of any token that ends the last word."""
        if not self.after:
            return _log(self.model.boundary.mass(now[1]))
        total = float(now[0][self.after[0]])
        for token, following in zip(self.after, self.after[1:]):
            total += float((yield token, True)[0][following])
        return total

    def _score(self, words: Sequence[str]) -> Walk[Array]:
        log_p = np.zeros(len(words) + 1)
        now = yield -1, True
        for slot, text in enumerate(words):
            for token in self._spelling(text, slot):
                log_p[slot] += now[0][token]
                now = yield token, True
        log_p[-1] = yield from self._closing(now)
        return log_p

    def _run(self, walks: list[Walk[Any]]) -> list[Any]:
        size = -(-len(walks) // -(-len(walks) // self.batch)) if walks else 1
        return [r for i in range(0, len(walks), size) for r in self.model.run(self.before, walks[i : i + size])]

    def by_word(self, sentences: Sequence[Sequence[str]]) -> list[Array]:
        """Per sentence, the log probability of each word and then the closing term."""
        return self._run([self._score(words) for words in sentences])

    def totals(self, sentences: Array) -> Array:
        return np.sum(self.by_word(sentences.tolist()), axis=1)


class Growth(Scorer):
    def __init__(self, model: CausalModel, space: Space, temperature: float = 1.0) -> None:
        super().__init__(model, space)
        self.grammar, self.temperature = Grammar(model.pieces, space), temperature

    def reaches(self, slot: int, text: str) -> bool:
        ids = self._spelling(text, slot)
        spelled = all(token in self.grammar.options(slot, ids[:i])[0] for i, token in enumerate(ids))
        return spelled and self.grammar.options(slot, ids)[1] == text

    def _choices(self, now: Any, tokens: TokenSet, may_end: bool) -> tuple[Array, float, float, float]:
        """Weights of all tokens, the sum of those allowed, the weight of ending the word, and their log unit."""
        log_probs, probs = now
        ending = self.model.boundary.mass(probs) if may_end else 0.0
        if self.temperature == 1:
            mass = tokens.mass(probs)
            if mass + ending > 1e-20:
                return probs, mass, ending, 0.0
        unit = max(float(log_probs[tokens.ids].max(initial=-np.inf)), _log(ending)) / self.temperature
        weights = np.exp(np.minimum(log_probs / self.temperature - unit, 0))
        ending = (
            max(math.exp(_log(ending) / self.temperature - unit), self.model.boundary.mass(weights)) if may_end else 0.0
        )
        return weights, tokens.mass(weights), ending, unit

    def _grow(self, request: Request, stream: Array) -> Walk[Grown | None]:
        words, slots, heat = list(request.words), len(request.words), self.temperature
        log_p, log_q = np.zeros(slots + 1), np.zeros(slots)
        # Up to T = 1 each token can only lower the weight.
        log_weight, floor = 0.0, request.floor if heat <= 1 else -math.inf
        now = yield -1, True
        known = [token for slot in range(request.first) for token in self._spelling(words[slot], slot)]
        for number, token in enumerate(known, 1):
            now = yield token, number == len(known)
        for slot in range(request.first, slots):
            drawing = slot in request.redraw
            given, ids = () if drawing else (*self._spelling(words[slot], slot), -1), ()
            while True:
                tokens, word = self.grammar.options(slot, ids)
                if word is None and not len(tokens):
                    return None
                if len(tokens):
                    weights, mass, ending, unit = self._choices(now, tokens, word is not None)
                    token = tokens.draw(weights, mass, ending, stream) if drawing else given[len(ids)]
                    chosen = _log(ending) if token < 0 else float(now[0][token]) / heat - unit
                    step = chosen - math.log(mass + ending)
                else:
                    token, step = -1, 0.0
                log_q[slot] += step
                log_weight -= step * drawing
                if token < 0:
                    words[slot] = word or ""
                    break
                log_p[slot] += now[0][token]
                log_weight += float(now[0][token]) / heat
                if log_weight < floor:
                    return None
                ids = (*ids, token)  # type: ignore[assignment]
                now = yield token, True
        log_p[-1] = yield from self._closing(now)
        return Grown(words, log_p, log_q) if log_weight + log_p[-1] / heat >= request.floor else None

    def grow(self, requests: Sequence[Request], rng: Streams) -> list[Grown | None]:
        """A sentence per request and stream, or None where it left the space or fell below its floor."""
        return self._run([self._grow(request, rng.words[row]) for request, row in zip(requests, rng.rows)])

    def whole(self, floor: float = -math.inf) -> Request:
        return Request([""] * len(self.space.slots), range(len(self.space.slots)), 0, floor)

    def log_weight(self, log_p: Array, log_q: Array) -> Any:
        """log P^(1/T) - log q, for a sentence drawn whole."""
        return log_p.sum(-1) / self.temperature - log_q.sum(-1)

    def log_weight_bound(self) -> float:
        """At T = 1, the weight up to the first free token. It is the same for all, and the rest is below 1."""

        def walk() -> Walk[float]:
            total, now = 0.0, (yield -1, True)
            first_free = self.space.free[0]
            for slot in range(first_free):
                for token in self._spelling((self.space.choices(slot) or [""])[0], slot):
                    total += float(now[0][token])
                    now = yield token, True
            return total + _log(self.grammar.options(first_free, ())[0].mass(now[1]))

        return self._run([walk()])[0]
