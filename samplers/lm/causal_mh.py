"""MH on a causal model's P^(1/T), by regrowing the whole sentence or a span of it."""

import numpy as np

from samplers.errors import InputError
from samplers.lm.candidates import Candidates, pilot_log_weights, survival, threshold
from samplers.lm.causal import CausalModel
from samplers.lm.growth import Growth, Request
from samplers.lm.space import Space
from samplers.metropolis import AcceptReject
from samplers.protocols import with_values
from samplers.streams import Array, Streams

FEWEST_PILOT_FITS = 8
BLIND_SHARE = 0.5
# The share of whole-sentence tries that become proposals. Fewer cost more each, and are accepted more often.
SURVIVAL = 0.025
SURVIVAL_PAST_FIXED_WORDS = 0.05
SURVIVAL_IN_LEXICON = 0.3


class CausalMetropolis(AcceptReject):
    """A state holds the words as strings.

    An update at the first free word proposes a whole new sentence, and any other a span around its word.
    With a lexicon, half of all updates propose any one of its words instead.
    """

    longest_span = 3

    def __init__(self, model: CausalModel, space: Space, temperature: float = 1.0, whole: bool = True) -> None:
        self.growth = Growth(model, space, temperature)
        self.memory: dict[str, Array] = {}
        self._choices = [space.choices(slot) or [] for slot in range(len(space.slots))]
        self.whole_site = None
        pilot = pilot_log_weights(self.growth) if whole else np.empty(0)
        # At a high temperature words seldom end in time, and whole sentences are not worth the wait.
        if np.isfinite(pilot).sum() >= FEWEST_PILOT_FITS:
            fixed_later = any(slot.word for slot in space.slots[space.free[0] :])
            share = SURVIVAL_IN_LEXICON if space.lexicon else SURVIVAL_PAST_FIXED_WORDS if fixed_later else SURVIVAL
            log_c = threshold(pilot, share)
            self.whole_site = space.free[0]
            self.candidates = Candidates(self.growth, log_c, survival(pilot, log_c))

    @property
    def model_rows(self) -> int:
        return self.growth.model.rows

    def observe(self, state: Array) -> dict[str, Array]:
        return {"log_p": self.memory["log_p"].sum(1), "tokens": self.growth.token_counts(state)}

    def _remember(self, state: Array) -> None:
        grown = self.growth.grow([Request(words) for words in state.tolist()], Streams.seeded(0, len(state)))
        if None in grown:
            raise InputError(f"{' '.join(state[grown.index(None)])!r} does not fit the template and word set.")
        log_p, log_q = (np.array([sentence[i] for sentence in grown if sentence]) for i in (1, 2))
        self.memory.update(words=state.copy(), log_p=log_p, log_q=log_q)
        if self.whole_site is not None:
            self.memory.update(self.candidates.empty_queues(len(state)))

    def weigh(self, rng: Streams, state: Array, sites: Array, floor: Array) -> tuple[Array, Array]:
        if not np.array_equal(self.memory.get("words", ()), state):
            self._remember(state)
        self._new = {name: self.memory[name].copy() for name in ("words", "log_p", "log_q")}
        log_ratio = np.full(len(state), -np.inf)
        # The model's first pieces can make a lexicon's best word all but impossible to propose.
        blind = rng.uniform() < (BLIND_SHARE if self.growth.space.lexicon else 0)
        whole = (sites == self.whole_site) & ~blind
        for move, chosen in ((self._whole, whole), (self._blind, blind), (self._span, ~whole & ~blind)):
            if chosen.any():
                log_ratio[chosen] = move(rng, np.flatnonzero(chosen), sites[chosen], floor[chosen])
        return self._new["words"], log_ratio

    def _whole(self, rng: Streams, chains: Array, sites: Array, floor: Array) -> Array:
        for name, values in self.candidates.take(rng, chains, self.memory).items():
            self._new[name][chains] = values
        after, before = (
            np.maximum(self.growth.log_weight(scores["log_p"][chains], scores["log_q"][chains]), self.candidates.log_c)
            for scores in (self._new, self.memory)
        )
        return after - before

    def _span(self, rng: Streams, chains: Array, sites: Array, floor: Array) -> Array:
        """Regrow a few words around each site. The span is picked without a look at the sentence."""
        lengths = 1 + rng[chains].integers(self.longest_span)
        firsts = sites - rng[chains].integers(lengths)
        slots = self.memory["words"].shape[1]
        spans = [range(max(first, 0), min(first + length, slots)) for first, length in zip(firsts, lengths)]
        return self._regrow(rng, chains, self.memory["words"][chains], spans, floor)

    def _blind(self, rng: Streams, chains: Array, sites: Array, floor: Array) -> Array:
        """Any word of the lexicon, each as likely."""
        choices = [self._choices[site] for site in sites]
        picked = [words[i] for words, i in zip(choices, rng[chains].integers(np.array(list(map(len, choices)))))]
        proposed = with_values(self.memory["words"][chains], sites, np.array(picked))
        return self._regrow(rng, chains, proposed, [range(site, site) for site in sites], floor)

    def _regrow(self, rng: Streams, chains: Array, words: Array, spans: list[range], floor: Array) -> Array:
        """Draw the spans of `words` anew, score from their starts on, and return the log ratios of weights."""

        def log_weight(scores: dict[str, Array], chain: int, span: range) -> float:
            return self.growth.log_weight(scores["log_p"][chain, span.start :], scores["log_q"][chain, span])

        before = [log_weight(self.memory, chain, span) for chain, span in zip(chains, spans)]
        requests = [Request(w, span, span.start, b + f) for w, span, b, f in zip(words.tolist(), spans, before, floor)]
        log_ratio = np.full(len(chains), -np.inf)
        for i, grown in enumerate(self.growth.grow(requests, rng[chains])):
            if grown is not None:
                for name, values in grown._asdict().items():
                    self._new[name][chains[i], spans[i].start :] = values[spans[i].start :]
                log_ratio[i] = log_weight(self._new, chains[i], spans[i]) - before[i]
        return log_ratio

    def settle(self, accepted: Array) -> None:
        for name, values in self._new.items():
            self.memory[name][accepted] = values[accepted]
