"""MH on a masked model's energy (Goyal, Dyer and Berg-Kirkpatrick 2022), with three exact savings.

The features that scored the current sentence also make its proposals; a proposal of the same word is not
scored; and a PLL sum, whose terms are all negative, stops once it falls below what acceptance needs.
"""

from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from samplers.lm.energies import Energy
from samplers.lm.masked import MaskedModel
from samplers.lm.space import Space
from samplers.lm.vocabulary import Shaping, Vocabulary
from samplers.lm.word_proposals import ListedWords, SpelledWords
from samplers.metropolis import AcceptReject
from samplers.protocols import at_sites, with_values
from samplers.streams import Array, Streams

ROUNDS = 3  # of scoring: more would stop hopeless sums sooner, in batches too small to be quick


class MaskedMetropolis(AcceptReject):
    """Samples exp(energy / temperature). A state holds the words as strings."""

    def __init__(
        self,
        model: MaskedModel,
        space: Space,
        temperature: float = 1.0,
        raw: bool = False,
        shaping: Shaping | None = None,
    ) -> None:
        self.model, self.space, self.temperature = model, space, temperature
        self.energy, self.vocabulary = Energy(model, space, raw), Vocabulary(model, space)
        if raw:
            self.vocabulary.require_single_tokens("mh_raw")
        shaping = shaping or Shaping(temperature)
        self.spelled = SpelledWords(self.energy, shaping) if space.is_open else None
        if self.vocabulary.several_pieces:  # a first piece says little about the rest of its word
            shaping = replace(shaping, uniform_share=0.5)
        self.listed = ListedWords(self.energy, self.vocabulary, shaping)
        self.memory: dict[str, Array] = {}

    @property
    def model_rows(self) -> int:
        return self.model.rows

    def reaches(self, slot: int, text: str) -> bool:
        if self.spelled:
            return self.spelled.reaches(slot, text)
        fits = self.space.fits(slot, text, self.model.pieces.cased)
        return fits and (slot not in self.space.free or self.vocabulary.number(slot, text) is not None)

    def observe(self, state: Array) -> dict[str, Array]:
        return {"raw_score" if self.energy.raw else "pll": self.memory["energy"].copy()}

    def _score(self, state: Array, sites: Array, least: Array, at_site: Tensor | None) -> dict[str, Array]:
        """The energy of each sentence (-inf once below `least`), and its features that proposals can use."""
        sentences = state.tolist()
        # The changed word and its neighbors are the likeliest to sink a proposal, so they go first.
        pending = [sorted(self.energy.terms(w), key=lambda t: abs(t.slot - s)) for w, s in zip(sentences, sites)]  # noqa: B023
        scores = {"energy": np.zeros(len(state)), "known": np.zeros(state.shape, bool)}
        rounds = 1 if self.energy.raw else ROUNDS
        for number in range(rounds):
            batch = [
                (chain, term)
                for chain in np.flatnonzero(scores["energy"] > -np.inf)
                for term in pending[chain][
                    len(pending[chain]) * number // rounds : len(pending[chain]) * (number + 1) // rounds
                ]
            ]
            if not batch:
                continue
            chains, slots = np.array([(chain, term.slot) for chain, term in batch]).T
            proposes = np.array([term.row == self.listed.row(sentences[c], term.slot) for c, term in batch])
            reused = proposes & (slots == sites[chains]) & (at_site is not None)
            parts = [at_site[chains[reused]]] if at_site is not None else []
            if not reused.all():
                parts.append(self.model.features([batch[i][1].row for i in np.flatnonzero(~reused)]))
            features = torch.cat(parts)[np.argsort(np.argsort(~reused, kind="stable"))]
            np.add.at(scores["energy"], chains, self.energy.values(features, [term.token for _, term in batch]))
            kept = scores.setdefault("features", np.zeros((*state.shape, features.shape[1]), np.float32))
            kept[chains[proposes], slots[proposes]] = features[proposes].cpu().numpy()
            scores["known"][chains[proposes], slots[proposes]] = True
            scores["energy"][scores["energy"] < least] = -np.inf
        return scores

    def _proposal_features(self, state: Array, sites: Array) -> Tensor:
        missing = np.flatnonzero(~at_sites(self.memory["known"], sites))
        if len(missing):
            features = self.model.features([self.listed.row(state[c].tolist(), sites[c]) for c in missing])
            self.memory["features"][missing, sites[missing]] = features.cpu().numpy()
            self.memory["known"][missing, sites[missing]] = True
        return torch.as_tensor(at_sites(self.memory["features"], sites), device=self.model.device)

    def weigh(self, rng: Streams, state: Array, sites: Array, floor: Array) -> tuple[Array, Array]:
        if not np.array_equal(self.memory.get("words", ()), state):
            self.memory.update(self._score(state, sites, np.full(len(state), -np.inf), None), words=state.copy())
        features = None if self.spelled else self._proposal_features(state, sites)
        if self.spelled:
            words, log_ratio = self.spelled.propose(rng, state, sites)
        else:
            words, log_ratio = self.listed.propose(rng, state, sites, features)
        proposed = with_values(state, sites, np.array(words))
        same = (proposed == state).all(1)
        self._moved = moved = np.flatnonzero(~same & (log_ratio > -np.inf))
        self._scores = {}
        if len(moved):
            energy = self.memory["energy"][moved]
            least = energy + self.temperature * (floor - log_ratio)[moved]
            self._scores = self._score(
                proposed[moved], sites[moved], least, None if features is None else features[moved]
            )
            self._scores["words"] = proposed[moved]
            log_ratio[moved] += (self._scores["energy"] - energy) / self.temperature
        return proposed, np.where(same, 0.0, log_ratio)

    def settle(self, accepted: Array) -> None:
        kept = accepted[self._moved]
        for name, values in self._scores.items():
            self.memory[name][self._moved[kept]] = values[kept]
