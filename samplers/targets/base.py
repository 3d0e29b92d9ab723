"""The Python face of a compiled model."""

from typing import Any

import numpy as np

from samplers import compiled
from samplers.distributions import Categorical
from samplers.errors import InputError
from samplers.protocols import Distribution
from samplers.streams import Array

MOST_STATES = 100_000  # for enumeration


class CompiledTarget:
    """Gives conditionals and a density from the methods of `model` (see samplers.compiled).

    `sizes` counts each site's values, `width` is the most choices that one update has, and `work_size`
    the integers of scratch space that the model's `assign` needs.
    """

    dtype: Any = np.int32

    def __init__(self, model: Any, sizes: Array, width: int = 0, work_size: int = 0) -> None:
        self.model, self.sizes, self.work_size = model, np.asarray(sizes), work_size
        self.width = int(max(width, self.sizes.max()))
        self.gibbs_kinds = np.full(len(sizes), compiled.DRAW_CHOICE, np.int8)

    def checked(self, state: Array) -> Array:
        """`state` as compiled code needs it. That code does not check its indices, so this does."""
        if state.shape[1] != len(self.sizes):
            raise InputError(f"A state has {len(self.sizes)} sites, not {state.shape[1]}.")
        if state.size and not (state.min() >= 0 and (state < self.sizes).all(where=self.sizes > 0)):
            raise InputError("A state holds a value that its site cannot take.")
        return np.ascontiguousarray(state, self.dtype)

    def conditional(self, state: Array, sites: Array) -> Distribution:
        sites = np.ascontiguousarray(sites, np.int64)
        return Categorical(compiled.batch_weights(self.model, self.checked(state), sites, self.width))

    def log_density(self, state: Array) -> Array:
        return compiled.batch_score(self.model, self.checked(state))


class CompiledMoves(CompiledTarget):
    """A target whose choices at a site are moves that may change other sites too."""

    def assign(self, state: Array, sites: Array, choices: Array) -> Array:
        sites, choices = (np.ascontiguousarray(values, np.int64) for values in (sites, choices))
        return compiled.batch_assign(self.model, state, sites, choices, self.work_size)


def offsets(lengths: Any) -> Array:
    """Where each of several runs starts once they are laid end to end, and where the last ends."""
    return np.concatenate([[0], np.cumsum(lengths)]).astype(np.int64)


def flattened(runs: Any, dtype: Any = np.int64) -> Array:
    return np.concatenate([np.empty(0), *map(np.ravel, runs)]).astype(dtype)
