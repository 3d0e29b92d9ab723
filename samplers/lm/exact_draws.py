"""Independent draws from a causal model, given that the sentence lies in the space."""

import numpy as np
from scipy.special import softmax

from samplers.distributions import Categorical
from samplers.errors import InputError
from samplers.lm.candidates import Candidates, pilot_log_weights, survival
from samplers.lm.causal import CausalModel
from samplers.lm.growth import Growth
from samplers.lm.space import Space
from samplers.scans import Scan
from samplers.streams import Array, Streams
from samplers.sweeps import Block, Chains

MOST_ENUMERATED = 100_000
LEAST_SURVIVAL = 2e-4


class ExactDraws:
    """A sampler whose every sweep is a fresh draw: by enumeration if the space is small, else by rejection."""

    def __init__(self, model: CausalModel, space: Space) -> None:
        self.growth, self.scan = Growth(model, space), Scan(space.free)
        self.support = space.sentences(MOST_ENUMERATED)
        if self.support is not None:
            self.log_p = self.growth.totals(self.support)
            self.law = softmax(self.log_p)
            return
        bound = self.growth.log_weight_bound()
        kept = survival(pilot_log_weights(self.growth), bound)
        if kept < LEAST_SURVIVAL:
            raise InputError(
                f"Exact draws are hopeless here: about {kept:.0e} of all tries would fit these words. "
                "Use sampler=mh_causal, which samples the same law."
            )
        self.candidates = Candidates(self.growth, bound, kept)

    def draw(self, rng: Streams, memory: dict[str, Array]) -> tuple[Array, Array]:
        """A sentence per chain, and its log P."""
        if self.support is not None:
            chosen = Categorical(self.law).sample(rng)
            return self.support[chosen], self.log_p[chosen]
        if not memory:
            memory.update(self.candidates.empty_queues(len(rng)))
        taken = self.candidates.take(rng, np.arange(len(rng)), memory)
        return taken["words"], taken["log_p"].sum(1)

    def many(self, count: int, rng: Streams) -> Array:
        memory: dict[str, Array] = {}
        return np.concatenate([self.draw(rng, memory)[0] for _ in range(-(-count // len(rng)))])[:count]

    def advance(self, chains: Chains, keep: Array) -> Block:
        states, measures, rows_before = [], [], self.growth.model.rows
        for kept in keep:
            before, (chains.state, log_p) = chains.state, self.draw(chains.rng, chains.memory)
            if kept:
                changed = (before != chains.state)[:, self.scan.free].mean(1, dtype=np.float32)
                states.append(chains.state)
                measures.append({"change_rate": changed, "accept_rate": np.ones_like(changed)})
                measures[-1] |= {"log_p": log_p, "tokens": self.growth.token_counts(chains.state)}
        block = Block.of(states, measures, chains.state)
        block.model_rows = self.growth.model.rows - rows_before
        return block
