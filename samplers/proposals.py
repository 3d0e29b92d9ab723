"""Single-site proposals. Each returns the new state and the log Hastings ratio."""

from typing import Any

import numpy as np

from samplers.compiled import DRAW_CHOICE, DRAW_GAMMA, MH_LOG_WALK, MH_UNIFORM, Plan
from samplers.distributions import probabilities
from samplers.protocols import HasConditionals, Transitions, at_sites, with_values
from samplers.streams import Array, Streams


def _per_chain(setting: Array, sites: Array) -> Array:
    return setting[sites] if setting.ndim else setting


class UniformValue:
    """Any of a site's values 0 to size - 1, the current one included."""

    def __init__(self, sizes: Array | int) -> None:
        self.sizes = np.asarray(sizes)

    def __call__(self, rng: Streams, state: Array, sites: Array) -> tuple[Array, Array]:
        return with_values(state, sites, rng.integers(_per_chain(self.sizes, sites))), np.zeros(len(state))

    def outcomes(self, states: Array, site: int) -> tuple[Transitions, Array]:
        size = int(_per_chain(self.sizes, np.array(site)))
        source, values = np.divmod(np.arange(len(states) * size), size)
        proposed = with_values(states[source], np.array(site), values)
        return Transitions(source, proposed, np.full(len(source), 1 / size)), np.zeros(len(source))

    def plan(self, target: Any) -> Plan | None:
        discrete = target.gibbs_kinds == DRAW_CHOICE
        if (self.sizes != target.sizes)[discrete].any():
            return None
        return Plan(target, np.where(discrete, MH_UNIFORM, -1).astype(np.int8), np.zeros(len(discrete)))


class RandomWalk:
    """A normal step, with one scale or a scale per site."""

    def __init__(self, scale: Array | float) -> None:
        self.scale = np.asarray(scale)

    def __call__(self, rng: Streams, state: Array, sites: Array) -> tuple[Array, Array]:
        moved = at_sites(state, sites) + _per_chain(self.scale, sites) * rng.normal()
        return with_values(state, sites, moved), np.zeros(len(state))


class LogWalk:
    """A normal step in the logarithm of a positive value. Its Hastings ratio is new / old."""

    def __init__(self, scale: Array | float) -> None:
        self.scale = np.asarray(scale)

    def __call__(self, rng: Streams, state: Array, sites: Array) -> tuple[Array, Array]:
        jump = _per_chain(self.scale, sites) * rng.normal()
        return with_values(state, sites, at_sites(state, sites) * np.exp(jump)), jump

    def plan(self, target: Any) -> Plan | None:
        kinds = np.where(target.gibbs_kinds == DRAW_CHOICE, -1, MH_LOG_WALK).astype(np.int8)
        positive = (target.gibbs_kinds == DRAW_GAMMA).any()
        return Plan(target, kinds, np.full(len(kinds), self.scale, dtype=float)) if positive else None


class FromConditionals:
    """A draw from another model's conditional, which may depend on the current value."""

    def __init__(self, model: HasConditionals) -> None:
        self.model = model

    def _log_hastings(self, state: Array, proposed: Array, sites: Array, forward: Array) -> Array:
        return self.model.conditional(proposed, sites).log_prob(at_sites(state, sites)) - forward

    def __call__(self, rng: Streams, state: Array, sites: Array) -> tuple[Array, Array]:
        conditional = self.model.conditional(state, sites)
        values = conditional.sample(rng)
        proposed = with_values(state, sites, values)
        return proposed, self._log_hastings(state, proposed, sites, conditional.log_prob(values))

    def outcomes(self, states: Array, site: int) -> tuple[Transitions, Array]:
        probs = probabilities(self.model.conditional(states, np.full(len(states), site)), len(states))
        source, values = np.nonzero(probs)
        sites, forward = np.full(len(source), site), probs[source, values]
        proposed = with_values(states[source], sites, values)
        log_hastings = self._log_hastings(states[source], proposed, sites, np.log(forward))
        return Transitions(source, proposed, forward), log_hastings
