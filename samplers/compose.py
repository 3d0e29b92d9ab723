"""Building targets from plain functions, and kernels from other kernels."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from samplers.compiled import Plan
from samplers.distributions import Stacked
from samplers.protocols import Distribution, Kernel, Step, Transitions
from samplers.streams import Array, Streams


@dataclass
class Density:
    """A target from a function of the state (chains, sites) that returns a log density per chain."""

    log_density: Callable[[Array], Array]


@dataclass
class Conditionals:
    """A target from a function of (state, site), where all the chains given are at that one site."""

    at_site: Callable[[Array, int], Distribution]

    def conditional(self, state: Array, sites: Array) -> Distribution:
        if (sites == sites[0]).all():
            return self.at_site(state, int(sites[0]))
        groups = [np.flatnonzero(sites == site) for site in np.unique(sites)]
        return Stacked([(rows, self.at_site(state[rows], int(sites[rows[0]]))) for rows in groups])


class PerSite:
    """`default` at most sites and other kernels at some, as in Metropolis within Gibbs."""

    def __init__(self, default: Kernel, others: Mapping[int, Kernel]) -> None:
        self.default: Any = default
        self.others: Mapping[int, Any] = others

    def step(self, rng: Streams, state: Array, sites: Array) -> Step:
        groups = [(sites == site, kernel) for site, kernel in self.others.items()]
        groups.append((~np.isin(sites, list(self.others)), self.default))
        changed, accepted = np.empty((2, len(state)), bool)
        value = np.empty(len(state), state.dtype)
        for rows, kernel in groups:
            if rows.all():
                return kernel.step(rng, state, sites)
            if rows.any():
                part = state[rows]
                changed[rows], accepted[rows], value[rows] = kernel.step(rng[rows], part, sites[rows])[:3]
                state[rows] = part
        return Step(changed, accepted, value)

    def transitions(self, states: Array, site: int) -> Transitions:
        return self.others.get(site, self.default).transitions(states, site)

    def plan(self) -> Plan | None:
        base = plan_of(self.default)
        if base is None:
            return None
        kinds, scales = base.kinds.copy(), base.scales.copy()
        for site, kernel in self.others.items():
            other = plan_of(kernel)
            if other is None or other.target is not base.target:
                return None
            kinds[site], scales[site] = other.kinds[site], other.scales[site]
        return Plan(base.target, kinds, scales)


def plan_of(kernel: Any) -> Plan | None:
    return kernel.plan() if hasattr(kernel, "plan") else None
