"""Parallel tempering, for any target with a density.

A ladder is a target with one more, clamped site, last in the state: the rung. Rung 0 is the law wanted,
and higher rungs are flatter. So any kernel for the ladder moves every rung in one batch.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from samplers.compiled import accepts
from samplers.gibbs import Gibbs
from samplers.protocols import HasDensity, Kernel
from samplers.scans import Scan
from samplers.streams import Array, Purpose, Streams
from samplers.sweeps import Block, Chains, Sweeper

MOST_RUNGS = 24
RUNG_DISTANCE = 0.9  # in standard deviations of the log density; about half of all swaps then succeed


@dataclass
class Powers:
    """The ladder of target^beta. `betas` start at 1."""

    target: HasDensity
    betas: Array

    def log_density(self, state: Array) -> Array:
        return np.asarray(self.betas)[state[:, -1].astype(int)] * self.target.log_density(state[:, :-1])


class Tempering:
    """Sweep every rung, then offer swaps to even and odd neighbors in turn (Syed et al. 2022)."""

    def __init__(self, ladder: HasDensity, rungs: int, kernel: Kernel, scan: Scan) -> None:
        self.ladder, self.rungs, self.scan = ladder, rungs, scan
        self.sweeper = Sweeper(kernel, scan)

    def advance(self, chains: Chains, keep: Array) -> Block:
        count, sites = chains.state.shape
        if "rungs" not in chains.memory:
            replicas = np.empty((count, self.rungs, sites + 1), chains.state.dtype)
            replicas[..., :-1], replicas[..., -1] = chains.state[:, None], np.arange(self.rungs)
            chains.memory["rungs"] = replicas
        rng = chains.rng[np.repeat(np.arange(count), self.rungs)]
        inner = Chains(chains.memory["rungs"].reshape(-1, sites + 1), rng)
        states, measures, once = [], [], np.ones(1, bool)
        for sweep, kept in enumerate(keep, chains.sweep):
            accept_rate = self.sweeper.advance(inner, once).measures["accept_rate"][0, :: self.rungs]
            replicas = chains.memory["rungs"] = inner.state.reshape(count, self.rungs, -1)
            swap_rate = self._swap(chains.rng, replicas, sweep % 2)
            before, chains.state = chains.state, replicas[:, 0, :-1].copy()
            if kept:
                moved = (before != chains.state).sum(1, dtype=np.float32) / max(len(self.scan.free), 1)
                states.append(chains.state)
                measures.append({"change_rate": moved, "accept_rate": accept_rate, "swap_rate": swap_rate})
        return Block.of(states, measures, chains.state)

    def _swap(self, rng: Streams, replicas: Array, parity: int) -> Array:
        count, rungs, width = replicas.shape
        pairs = (rungs - parity) // 2
        now = replicas[:, parity : parity + 2 * pairs].reshape(count, pairs, 2, width)
        both = np.stack([now, now[:, :, ::-1]])
        both[1, ..., -1] = now[..., -1]
        density = self.ladder.log_density(both.reshape(-1, width)).reshape(2, count, pairs, 2).sum(-1)
        swapped = accepts(rng.uniforms(pairs), density[1] - density[0])
        np.copyto(now, both[1], where=swapped[..., None, None])
        return swapped.sum(1, dtype=np.float32) / max(pairs, 1)


def tempered_gibbs(ladder_of: Callable[[Array], Any], start: Array, scan: Scan, seed: int) -> Tempering:
    """Tempering with rungs at equal thermodynamic distance, as measured in a short pilot run."""

    def build(betas: Array) -> Tempering:
        ladder = ladder_of(betas)
        return Tempering(ladder, len(betas), Gibbs(ladder), scan)

    grid = np.geomspace(1, 0.02, 32)
    pilot = build(grid)
    chains = Chains(start.copy(), Streams.seeded(seed, len(start), Purpose.CALIBRATION))
    energies = []
    for chains.sweep in range(300):  # noqa: B020
        pilot.advance(chains, np.zeros(1, bool))
        replicas = chains.memory["rungs"].reshape(len(start) * len(grid), -1)
        energies.append(pilot.ladder.log_density(replicas).reshape(len(start), -1) / grid)
    spread = np.std(energies[100:], axis=(0, 1))
    # The second term keeps rungs apart where the pilot saw no change at all.
    steps = -np.diff(grid) * (spread[1:] + spread[:-1]) / 2 + 0.02
    distance = np.concatenate([[0], np.cumsum(steps)])
    rungs = int(np.clip(np.ceil(distance[-1] / RUNG_DISTANCE) + 1, 3, MOST_RUNGS))
    return build(np.interp(np.linspace(0, distance[-1], rungs), distance, grid).round(6))
