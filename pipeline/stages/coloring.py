"""The coloring stage: uniform proper colorings of a graph."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numba import njit

from pipeline.readers.generators import generate
from pipeline.readers.graphs import read_graph
from pipeline.readers.text import fingerprint, is_file
from pipeline.schema import ColoringConfig
from pipeline.stages.discrete import DiscreteStage
from pipeline.stages.problem import DISPERSED, Columns, Problem, Starter, evenly_spaced, given_states, starter_of
from samplers.errors import InputError
from samplers.streams import Array
from samplers.targets.coloring import Coloring
from samplers.targets.graphs import Graph

TRACKED_VERTICES = 12
MOST_DRAWN_VERTICES = 1_100


@njit(cache=True)
def _class_balance(states: Array, colors: int) -> Array:
    """The share of all pairs of vertices that have the same color."""
    balance, sizes = np.empty(len(states)), np.empty(colors, np.int64)
    for row in range(len(states)):
        sizes[:] = 0
        pairs = 0
        for vertex in range(states.shape[1]):
            color = np.uint32(states[row, vertex])
            pairs += sizes[color]
            sizes[color] += 1
        balance[row] = 2 * pairs / max(states.shape[1] * (states.shape[1] - 1), 1)
    return balance


def _tracked_pairs(graph: Graph, vertices: Array) -> list[tuple[int, int]]:
    """Each vertex with the non-neighbor that shares most neighbors with it, and with a distant non-neighbor."""
    pairs = set()
    for vertex in vertices.tolist():
        near = np.append(graph.around(vertex), vertex)
        second = np.concatenate([near, *(graph.around(other)[:200] for other in near[:200])]).astype(int)
        far = (vertex + graph.vertices // 2 + np.arange(len(near) + 1)) % graph.vertices
        for others in (second, far):
            values, counts = np.unique(others[~np.isin(others, near)], return_counts=True)
            if len(values):
                other = int(values[counts.argmax()])
                pairs.add((min(vertex, other), max(vertex, other)))
    return sorted(pairs)


def _given_starts(init: Any, names: Sequence[str], target: Coloring) -> Starter:
    typed = given_states(init, names)
    if not all(type(color) is int and 0 <= color < target.colors for state in typed for color in state):
        raise InputError(f"coloring.init must hold colors from 0 to {target.colors - 1}.")
    states, edges = np.array(typed, np.int32), target.graph.edges
    for first, second in edges[(states[:, edges[:, 0]] == states[:, edges[:, 1]]).any(0)][:1]:
        raise InputError(f"coloring.init is not proper: {names[first]} and {names[second]} share a color.")
    return starter_of(states)


def build(settings: ColoringConfig, seed: int) -> Problem:
    source = settings.graph
    names, graph = read_graph(source, settings.drop_self_loops) if is_file(source) else generate(source)
    target = Coloring(graph, settings.colors or graph.degeneracy + 2)
    # The vertex of the highest degree is often the slowest to change.
    vertices = np.union1d(evenly_spaced(graph.vertices, TRACKED_VERTICES - 1), [np.diff(graph.start).argmax()])
    colors = {f"{names[v]}={i % target.colors}": (v, i % target.colors) for i, v in enumerate(vertices)}
    pairs = {f"same_color({names[u]},{names[v]})": (u, v) for u, v in _tracked_pairs(graph, vertices)}

    def statistics(states: Array) -> Columns:
        hits = {name: states[:, v] == color for name, (v, color) in colors.items()}
        hits |= {name: states[:, u] == states[:, v] for name, (u, v) in pairs.items()}
        return {"same_color_share": _class_balance(states, target.colors)} | {
            n: h.view(np.int8) for n, h in hits.items()
        }

    facts = {
        "law": f"Uniform over the proper {target.colors}-colorings of {source} "
        f"({graph.vertices:,} vertices, {len(graph.neighbors) // 2:,} edges).",
        "exact": dict.fromkeys(colors, 1 / target.colors),
        "indicators": list(colors),
        "variable_of": {name: name for name in [*colors, *pairs]},
        "proved_constant": [*colors, *pairs, "same_color_share"] if target.colors == 1 else [],
        "edges": graph.edges.tolist()
        if graph.vertices <= MOST_DRAWN_VERTICES and len(graph.neighbors) <= 2e4
        else None,
    }
    given = None if settings.init in DISPERSED else _given_starts(settings.init, names, target)
    stage = DiscreteStage(target, names, None, np.full(graph.vertices, target.colors == 1), statistics)
    return stage.problem(settings, seed, given, facts, {"graph": fingerprint(source)})
