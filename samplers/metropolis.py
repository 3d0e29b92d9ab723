"""The Metropolis-Hastings kernel."""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np

from samplers.compiled import Plan, accepts
from samplers.errors import InputError
from samplers.protocols import HasDensity, Proposal, Step, Transitions, at_sites
from samplers.streams import Array, Streams


class AcceptReject(ABC):
    """The accept step behind every MH sampler (Hastings 1970)."""

    @abstractmethod
    def weigh(self, rng: Streams, state: Array, sites: Array, floor: Array) -> tuple[Array, Array]:
        """Propose, and return the new state with its log acceptance ratio.

        The uniform is drawn first, so a ratio that is sure to end below `floor` may be given as -inf.
        """

    def settle(self, accepted: Array) -> None:  # noqa: B027
        """Learn which proposals were kept, to carry their scores over to the next update."""

    def step(self, rng: Streams, state: Array, sites: Array) -> Step:
        uniform = rng.uniform()
        proposed, log_ratio = self.weigh(rng, state, sites, np.log(uniform))
        accepted = accepts(uniform, log_ratio)
        changed = accepted & (proposed != state).any(1)
        state[changed] = proposed[changed]
        self.settle(changed)
        return Step(changed, accepted, at_sites(proposed, sites), None, log_ratio, uniform)


class Metropolis(AcceptReject):
    """MH for any log density and any proposal, symmetric or not."""

    def __init__(self, target: HasDensity, proposal: Proposal) -> None:
        self.target: Any = target
        self.proposal: Any = proposal

    def _log_ratio(self, state: Array, proposed: Array, log_hastings: Array) -> Array:
        before, after = self.target.log_density(state), self.target.log_density(proposed)
        if np.isnan(before).any() or np.isnan(after).any():
            raise InputError("The log density is NaN. Return -inf for a state outside the support.")
        with np.errstate(invalid="ignore"):
            return np.where(after == -np.inf, -np.inf, after - before + log_hastings)

    def weigh(self, rng: Streams, state: Array, sites: Array, floor: Array) -> tuple[Array, Array]:
        proposed, log_hastings = self.proposal(rng, state, sites)
        return proposed, self._log_ratio(state, proposed, log_hastings)

    def transitions(self, states: Array, site: int) -> Transitions:
        (source, proposed, probability), log_hastings = self.proposal.outcomes(states, site)
        kept = probability * np.exp(np.minimum(self._log_ratio(states[source], proposed, log_hastings), 0))
        stay = np.bincount(source, probability - kept, len(states))
        possible = kept > 0
        return Transitions(
            np.concatenate([source[possible], np.arange(len(states))]),
            np.concatenate([proposed[possible], states]),
            np.concatenate([kept[possible], stay]),
        )

    def plan(self) -> Plan | None:
        compiled = hasattr(self.target, "gibbs_kinds") and hasattr(self.proposal, "plan")
        return self.proposal.plan(self.target) if compiled else None
