"""Batched distributions. Each serves as a Gibbs conditional and as an MH proposal."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numba import njit

from samplers.errors import InputError
from samplers.protocols import Distribution, at_sites
from samplers.streams import INNER, Array, Streams


@njit(**INNER)
def pick(weights: Array, count: int, uniform: float) -> int:
    """Invert the distribution function of the first `count` weights, which it overwrites, without branching."""
    running = 0.0
    for i in range(count):
        running += weights[i]
        weights[i] = running
    threshold, choice = uniform * running, 0
    for i in range(count - 1):
        choice += weights[i] < threshold
    return choice


@njit(cache=True)
def _pick_rows(weights: Array, uniforms: Array) -> Array:
    last, count = len(weights) - 1, weights.shape[1]
    return np.array([pick(weights[min(i, last)].copy(), count, uniforms[i]) for i in range(len(uniforms))])


class Categorical:
    """Values 0, 1, ... with unnormalized `weights`: a row per chain, or one row for all."""

    def __init__(self, weights: Array) -> None:
        self.weights = np.ascontiguousarray(np.atleast_2d(weights), dtype=float)
        self.total = self.weights.sum(1, keepdims=True)
        if not (self.weights.min() >= 0 and self.total.min() > 0 and self.total.max() < np.inf):
            raise InputError("A conditional has weights that are negative, not finite or all zero.")

    @property
    def probs(self) -> Array:
        return self.weights / self.total

    def sample(self, rng: Streams) -> Array:
        return _pick_rows(self.weights, rng.uniform())

    def log_prob(self, values: Array) -> Array:
        weights = np.broadcast_to(self.weights, (len(values), self.weights.shape[1]))
        with np.errstate(divide="ignore"):
            return np.log(at_sites(weights, values.astype(np.intp)) / self.total[:, 0])


@dataclass
class Gamma:
    shape: Array | float
    rate: Array | float

    def sample(self, rng: Streams) -> Array:
        return rng.gamma(self.shape) / self.rate

    def log_prob(self, values: Array) -> Array:
        from scipy.stats import gamma  # slow to import, and sampling does not need it

        return gamma.logpdf(values, self.shape, scale=1 / self.rate)


@dataclass
class Normal:
    mean: Array | float
    sd: Array | float

    def sample(self, rng: Streams) -> Array:
        return self.mean + self.sd * rng.normal()

    def log_prob(self, values: Array) -> Array:
        return -0.5 * ((values - self.mean) / self.sd) ** 2 - np.log(self.sd * np.sqrt(2 * np.pi))


@dataclass
class Stacked:
    """Different distributions for different chains, as (chain rows, distribution) pairs."""

    parts: Sequence[tuple[Array, Distribution]]

    def _merged(self, pieces: list[Array]) -> Array:
        return np.concatenate(pieces)[np.argsort(np.concatenate([rows for rows, _ in self.parts]))]

    def sample(self, rng: Streams) -> Array:
        return self._merged([part.sample(rng[rows]) for rows, part in self.parts])

    def log_prob(self, values: Array) -> Array:
        return self._merged([part.log_prob(values[rows]) for rows, part in self.parts])


def probabilities(distribution: Distribution, chains: int) -> Array:
    """A discrete distribution as an array (chains, values)."""
    if isinstance(distribution, Stacked):
        tables = [probabilities(part, len(rows)) for rows, part in distribution.parts]
        width = max(table.shape[1] for table in tables)
        return distribution._merged([np.pad(t, ((0, 0), (0, width - t.shape[1]))) for t in tables])
    if not hasattr(distribution, "probs"):
        raise InputError(f"This needs discrete conditionals, not {type(distribution).__name__}.")
    probs = distribution.probs
    return np.broadcast_to(probs, (chains, probs.shape[1]))
