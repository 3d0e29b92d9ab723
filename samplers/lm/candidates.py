"""Whole sentences by rejection, made in bulk and queued per chain.

A try of weight w survives with probability min(1, w / c). If c bounds w, survivors are exact draws.
If not, they have the weight max(w, c), and serve as independent MH proposals (Tierney 1994).
"""

import numpy as np
from scipy.optimize import brentq

from samplers.lm.growth import Growth
from samplers.streams import Array, Purpose, Streams

PILOT_TRIES = 512
MOST_TRIES = 128  # per chain in one round


def pilot_log_weights(growth: Growth) -> Array:
    grown = growth.grow([growth.whole()] * PILOT_TRIES, Streams.seeded(0, PILOT_TRIES, Purpose.CALIBRATION))
    return np.array([growth.log_weight(g.log_p, g.log_q) if g else -np.inf for g in grown])


def survival(log_weights: Array, log_c: float) -> float:
    return float(np.exp(np.minimum(log_weights - log_c, 0)).mean())


def threshold(log_weights: Array, share: float) -> float:
    """The log c at which about `share` of the tries survive, or half of those that fit the space if fewer."""
    finite = log_weights[np.isfinite(log_weights)]
    share = min(share, len(finite) / len(log_weights) / 2)
    log_c = brentq(lambda log_c: survival(log_weights, log_c) - share, finite.min() - 1, finite.max() + 20)
    return min(log_c, finite.max())  # a higher one would only waste tries


class Candidates:
    def __init__(self, growth: Growth, log_c: float, survival: float) -> None:
        self.growth, self.log_c = growth, log_c
        self.tries = min(int(3 / survival), MOST_TRIES)  # few chains then need a second, small round

    def _refill(self, rng: Streams, chains: Array, memory: dict[str, Array]) -> None:
        streams = rng[chains].spawn(self.tries)
        floors = self.log_c + np.log(streams.uniform())
        grown = self.growth.grow([self.growth.whole(floor) for floor in floors], streams)
        # Survivors queue in the order of their tries. The order of finishing would favor short ones.
        for chain, sentence in zip(np.repeat(chains, self.tries), grown):
            if sentence is not None:
                for name, values in sentence._asdict().items():
                    memory[f"queued_{name}"][chain, memory["queued"][chain]] = values
                memory["queued"][chain] += 1

    def empty_queues(self, chains: int) -> dict[str, Array]:
        """What `take` needs to find in its `memory`."""
        space, shape = self.growth.space, (chains, self.tries)
        return {
            "queued": np.zeros(chains, int),
            "queued_words": np.zeros((*shape, len(space.slots)), space.dtype),
            "queued_log_p": np.zeros((*shape, len(space.slots) + 1)),
            "queued_log_q": np.zeros((*shape, len(space.slots))),
        }

    def take(self, rng: Streams, chains: Array, memory: dict[str, Array]) -> dict[str, Array]:
        """The next survivor of each of `chains`: its words, log_p and log_q."""
        while len(empty := chains[memory["queued"][chains] == 0]):
            self._refill(rng, empty, memory)
        memory["queued"][chains] -= 1
        return {
            name: memory[f"queued_{name}"][chains, memory["queued"][chains]] for name in ("words", "log_p", "log_q")
        }
