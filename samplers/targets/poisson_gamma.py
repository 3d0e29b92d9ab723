"""Poisson counts with Gamma priors. Every Gamma here has a shape and a rate."""

import math
from typing import Any, NamedTuple

import numpy as np
from numba import njit

from samplers import compiled
from samplers.compose import PerSite
from samplers.distributions import Gamma, Stacked
from samplers.errors import InputError, unknown
from samplers.gibbs import Gibbs
from samplers.metropolis import Metropolis
from samplers.proposals import LogWalk, UniformValue
from samplers.protocols import Distribution, Kernel
from samplers.streams import INNER, Array, Streams
from samplers.targets.base import CompiledTarget

SAMPLERS = ("auto", "gibbs", "mh")
WALK = 2.4  # the best step for a normal target, in standard deviations


@njit(**INNER)
def _gamma_local(model: Any, x: Array, site: int) -> float:
    shape, rate = model.gamma(x, site)
    return (shape - 1) * math.log(x[site]) - rate * x[site]


class ConjugateModel(NamedTuple):
    shape: float
    rate: float

    def gamma(self, x: Array, site: int) -> tuple[float, float]:
        return self.shape, self.rate

    def local(self, x: Array, site: int) -> float:
        return _gamma_local(self, x, site)

    def score(self, x: Array) -> float:
        return self.local(x, 0)


class HierarchicalModel(NamedTuple):
    """The state is (alpha, beta, theta_1, ..., theta_n)."""

    counts: Array
    exposures: Array
    shape: float
    rate: float

    def gamma(self, x: Array, site: int) -> tuple[float, float]:
        if site > 1:
            return x[0] + self.counts[site - 2], x[1] + self.exposures[site - 2]
        total = 0.0
        for unit in range(2, len(x)):
            total += x[unit]
        return self.shape + len(self.counts) * x[0], self.rate + total

    def local(self, x: Array, site: int) -> float:
        if site > 0:
            return _gamma_local(self, x, site)
        log_thetas = 0.0
        for unit in range(2, len(x)):
            log_thetas += math.log(x[unit])
        return x[0] * (log_thetas - 1) + len(self.counts) * (x[0] * math.log(x[1]) - math.lgamma(x[0]))

    def score(self, x: Array) -> float:
        total = self.local(x, 0) + (self.shape - 1) * math.log(x[1]) - self.rate * x[1]
        for unit in range(len(self.counts)):
            theta = x[unit + 2]
            total += (self.counts[unit] - 1) * math.log(theta) - (x[1] + self.exposures[unit]) * theta
        return total


class ChangepointModel(NamedTuple):
    """The state is (early, late, s). Entry s of the arrays sums the first s rows."""

    counts: Array
    exposures: Array
    shape: float
    rate: float

    def gamma(self, x: Array, site: int) -> tuple[float, float]:
        count, exposure = self.counts[int(x[2])], self.exposures[int(x[2])]
        if site == 1:
            count, exposure = self.counts[-1] - count, self.exposures[-1] - exposure
        return self.shape + count, self.rate + exposure

    def weights(self, x: Array, site: int, out: Array) -> int:
        rows, log_ratio = len(self.counts) - 1, math.log(x[0]) - math.log(x[1])
        for s in range(rows):
            out[s] = self.counts[s] * log_ratio - self.exposures[s] * (x[0] - x[1])
        compiled.exponentiate(out, rows)
        return rows

    def local(self, x: Array, site: int) -> float:
        return _gamma_local(self, x, site)

    def score(self, x: Array) -> float:
        return self.local(x, 0) + self.local(x, 1)


class PoissonGamma(CompiledTarget):
    """What the three models share. A size of 0 marks a positive real site."""

    dtype = np.float64
    names: list[str]
    centre: Array  # a rough guess at each site, around which starts are spread
    steps: Array  # of the log walk

    def __init__(self, counts: Array, exposures: Array, shape: float, rate: float) -> None:
        self.counts, self.exposures = np.array(counts, dtype=float), np.array(exposures, dtype=float)
        self.prior = float(shape), float(rate)
        if not (0 < shape < np.inf and 0 < rate < np.inf):
            raise InputError(f"The prior's alpha and beta must be above 0 and finite, not {shape} and {rate}.")
        whole = np.isfinite(self.counts) & (self.counts >= 0) & (self.counts == self.counts.round())
        if not (len(whole) and whole.all() and (np.isfinite(self.exposures) & (self.exposures > 0)).all()):
            raise InputError("Counts must be whole and not negative, and exposures above 0.")
        model, sizes = self._describe()
        super().__init__(model, sizes)
        self.gibbs_kinds[self.sizes == 0] = compiled.DRAW_GAMMA
        self.free = np.arange(len(sizes))

    def _describe(self) -> tuple[Any, Array]:
        """Set `names`, `centre` and `steps`, and return the model and the sizes."""
        raise NotImplementedError

    def conditional(self, state: Array, sites: Array) -> Distribution:
        discrete = self.sizes[sites] > 0
        if discrete.all():
            return super().conditional(state, sites)
        if discrete.any():
            groups = np.flatnonzero(discrete), np.flatnonzero(~discrete)
            return Stacked([(rows, self.conditional(state[rows], sites[rows])) for rows in groups])
        return Gamma(*compiled.batch_gamma(self.model, self.checked(state), np.array(sites, np.int64)))

    def dispersed(self, rng: Streams) -> Array:
        uniforms = rng.uniforms(len(self.sizes))
        return np.where(self.sizes > 0, np.floor(uniforms * self.sizes), self.centre * np.exp(4 * uniforms - 2))

    def kernel(self, sampler: str) -> Kernel:
        if sampler not in SAMPLERS:
            raise unknown("sampler", sampler, SAMPLERS)
        if sampler != "mh":
            return Gibbs(self)
        jump = Metropolis(self, UniformValue(self.sizes))
        return PerSite(Metropolis(self, LogWalk(self.steps)), {int(s): jump for s in np.flatnonzero(self.sizes)})


class Conjugate(PoissonGamma):
    """count ~ Poisson(rate * exposure), with rate ~ Gamma(shape, rate)."""

    def _describe(self) -> tuple[Any, Array]:
        shape, rate = self.prior[0] + self.counts.sum(), self.prior[1] + self.exposures.sum()
        self.names, self.centre = ["rate"], np.array([shape / rate])
        self.steps = np.array([WALK * max(shape**-0.5, 1 / shape)])
        return ConjugateModel(shape, rate), np.zeros(1, int)


class Hierarchical(PoissonGamma):
    """The pump model: count ~ Poisson(theta * exposure), theta ~ Gamma(alpha, beta), alpha ~ Exp(1).

    The prior given is that of beta. Alpha has no standard conditional, so Gibbs takes an MH step there.
    """

    def _describe(self) -> tuple[Any, Array]:
        units, thetas = len(self.counts), (self.counts + 0.5) / self.exposures
        self.names = ["alpha", "beta", *(f"theta_{unit + 1}" for unit in range(units))]
        self.centre = np.array([1, 1 / thetas.mean(), *thetas])
        self.steps = WALK / np.sqrt([units + 1, units, *(self.counts + 0.7)])
        return HierarchicalModel(self.counts, self.exposures, *self.prior), np.zeros(units + 2, int)

    def __init__(self, counts: Array, exposures: Array, shape: float, rate: float) -> None:
        super().__init__(counts, exposures, shape, rate)
        self.gibbs_kinds[0] = -1

    def conditional(self, state: Array, sites: Array) -> Distribution:
        if (sites == 0).any():
            raise InputError("alpha has no standard conditional: sample with kernel('gibbs').")
        return super().conditional(state, sites)

    def kernel(self, sampler: str) -> Kernel:
        kernel = super().kernel(sampler)
        return kernel if sampler == "mh" else PerSite(kernel, {0: Metropolis(self, LogWalk(self.steps))})


class Changepoint(PoissonGamma):
    """The early rate covers the first s counts and the late rate the rest; s is uniform on 0 to n - 1."""

    def _describe(self) -> tuple[Any, Array]:
        counts, exposures = (np.concatenate([[0], np.cumsum(v)]) for v in (self.counts, self.exposures))
        self.names = ["early", "late", "s"]
        self.centre = np.full(3, (counts[-1] + self.prior[0]) / (exposures[-1] + self.prior[1]))
        self.steps = np.full(3, WALK / math.sqrt(counts[-1] / 2 + 1))
        return ChangepointModel(counts, exposures, *self.prior), np.array([0, 0, len(self.counts)])
