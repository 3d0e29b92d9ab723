"""The Gibbs kernel."""

from typing import Any

import numpy as np

from samplers.compiled import Plan
from samplers.distributions import probabilities
from samplers.protocols import HasConditionals, Step, Transitions, at_sites, set_sites
from samplers.streams import Array, Streams


class Gibbs:
    """Redraw a site from its conditional (Geman and Geman 1984).

    A target with an `assign` method gives its draws another meaning, such as the values of a whole block.
    """

    def __init__(self, target: HasConditionals) -> None:
        self.target: Any = target

    def step(self, rng: Streams, state: Array, sites: Array) -> Step:
        conditional = self.target.conditional(state, sites)
        changed = self._assign(state, sites, conditional.sample(rng))
        return Step(changed, np.ones(len(state), bool), at_sites(state, sites), conditional)

    def _assign(self, state: Array, sites: Array, values: Array) -> Array:
        if hasattr(self.target, "assign"):
            return self.target.assign(state, sites, values)
        changed = at_sites(state, sites) != values
        set_sites(state, sites, values)
        return changed

    def transitions(self, states: Array, site: int) -> Transitions:
        probs = probabilities(self.target.conditional(states, np.full(len(states), site)), len(states))
        source, values = np.nonzero(probs)
        successor = states[source]
        self._assign(successor, np.full(len(source), site), values)
        return Transitions(source, successor, probs[source, values])

    def plan(self) -> Plan | None:
        if not hasattr(self.target, "gibbs_kinds"):
            return None
        return Plan(self.target, self.target.gibbs_kinds, np.zeros(len(self.target.gibbs_kinds)))
