"""What targets, proposals and kernels provide.

A state is an array (chains, sites). `sites` holds one site per chain, since each chain has its own scan.
"""

from typing import NamedTuple, Protocol

import numpy as np

from samplers.errors import InputError
from samplers.streams import Array, Streams


class Distribution(Protocol):
    """One distribution per chain."""

    def sample(self, rng: Streams) -> Array: ...

    def log_prob(self, values: Array) -> Array: ...


class HasConditionals(Protocol):
    """All that Gibbs needs. The conditionals need not come from a joint distribution."""

    def conditional(self, state: Array, sites: Array) -> Distribution: ...


class HasDensity(Protocol):
    """All that Metropolis-Hastings needs: a log density up to a constant."""

    def log_density(self, state: Array) -> Array: ...


class Proposal(Protocol):
    def __call__(self, rng: Streams, state: Array, sites: Array) -> tuple[Array, Array]:
        """The proposed state and the log Hastings ratio, log q(old | new) - log q(new | old)."""
        ...


class Step(NamedTuple):
    """What one update did to each chain."""

    changed: Array
    accepted: Array
    value: Array  # drawn or proposed at the site
    conditional: Distribution | None = None
    log_ratio: Array | None = None
    uniform: Array | None = None


class Kernel(Protocol):
    def step(self, rng: Streams, state: Array, sites: Array) -> Step:
        """Update `state` in place."""
        ...


class Transitions(NamedTuple):
    """Every outcome of one update: row `source` of the given states becomes `successor`."""

    source: Array
    successor: Array
    probability: Array


def at_sites(state: Array, sites: Array) -> Array:
    return state[np.arange(len(state)), sites]


def set_sites(state: Array, sites: Array, values: Array) -> None:
    if state.dtype.kind in "iub" and values.dtype.kind == "f":
        raise InputError("The state holds integers, which would cut these draws short: start from floats.")
    state[np.arange(len(state)), sites] = values


def with_values(state: Array, sites: Array, values: Array) -> Array:
    changed = state.copy()
    set_sites(changed, sites, values)
    return changed
