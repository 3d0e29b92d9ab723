"""The uniform law on a graph's proper colorings."""

from typing import NamedTuple

import numpy as np

from samplers.errors import InputError
from samplers.streams import Array, Streams
from samplers.targets.base import MOST_STATES, CompiledTarget
from samplers.targets.coloring_start import proper_colorings
from samplers.targets.graphs import Graph

MOST_COLORS = 100_000
CONFLICT_PENALTY = 8.0  # the log weight that a same-colored edge costs once relaxed, at beta = 1


class ColoringModel(NamedTuple):
    start: Array
    neighbors: Array
    colors: int
    conflict_weight: Array  # per rung; 0 at rung 0
    has_rung: int

    def weights(self, x: Array, site: int, out: Array) -> int:
        for color in range(self.colors):
            out[color] = 1.0
        conflict = self.conflict_weight[self.has_rung * x[len(x) - 1]]
        links = range(self.start[site], self.start[site + 1])
        if conflict == 0:
            for link in links:
                out[np.uint32(x[self.neighbors[link]])] = 0.0
        else:
            for link in links:
                color = np.uint32(x[self.neighbors[link]])  # type: ignore[assignment]
                out[color] = max(out[color] * conflict, 1e-300)
        return self.colors

    def score(self, x: Array) -> float:
        ends = 0
        for vertex in range(len(self.start) - 1):
            for link in range(self.start[vertex], self.start[vertex + 1]):
                ends += x[vertex] == x[self.neighbors[link]]
        return ends / 2 * np.log(self.conflict_weight[self.has_rung * x[len(x) - 1]]) if ends else 0.0


class Coloring(CompiledTarget):
    def __init__(self, graph: Graph, colors: int) -> None:
        if not 1 <= colors <= MOST_COLORS:
            raise InputError(f"colors must be from 1 to {MOST_COLORS:,}, not {colors}.")
        self.graph, self.colors = graph, colors
        self.free = np.arange(graph.vertices)
        model = ColoringModel(graph.start.astype(np.uint64), graph.neighbors, colors, np.zeros(1), 0)
        super().__init__(model, np.full(graph.vertices, colors))

    def dispersed(self, rng: Streams) -> Array:
        return proper_colorings(self.graph, self.colors, rng)

    def support(self) -> Array | None:
        """Every proper coloring, or None if they, or those of some part of the graph, are too many."""
        vertices = self.graph.vertices
        if vertices > 200:
            return None
        states = np.full((1, vertices), self.colors, np.int32)  # one color more stands for "not yet"
        for vertex in self.graph.greedy_order:
            if len(states) * self.colors > 100 * MOST_STATES:
                return None
            legal = np.ones((len(states), self.colors + 1), bool)
            legal[np.arange(len(states))[:, None], states[:, self.graph.around(vertex)]] = False
            parent, color = np.nonzero(legal[:, :-1])
            if len(parent) > 3 * MOST_STATES:
                return None
            states = states[parent]
            states[:, vertex] = color
        return states if len(states) <= MOST_STATES else None

    def ladder(self, betas: Array) -> CompiledTarget:
        """This target at rung 0; above it, Potts models that let neighbors share a color at a price."""
        conflict_weight = np.concatenate([[0], np.exp(-CONFLICT_PENALTY * betas[1:])])
        model = self.model._replace(conflict_weight=conflict_weight, has_rung=1)
        return CompiledTarget(model, np.append(self.sizes, len(betas)))

    def has_frozen_core(self, coloring: Array) -> bool:
        """Whether some vertices pin each other's colors for good, which proves single-site moves reducible."""
        from scipy import sparse

        vertices = np.arange(self.graph.vertices)
        pinned = np.ones(len(vertices), bool)
        for _ in range(100):
            shape = (len(vertices), self.colors)
            held = sparse.csr_array((pinned[pinned], (vertices[pinned], coloring[pinned])), shape=shape)
            still = pinned & (np.diff((self.graph.adjacency @ held).indptr) == self.colors - 1)
            if (still == pinned).all():
                return self.colors > 1 and bool(pinned.any())
            pinned = still
        return False
