"""Finding proper colorings to start from: at random in greedy order, then repaired by tabu search."""

import numpy as np
from numba import njit

from samplers.errors import InputError
from samplers.streams import Array, Purpose, Streams, next_uniform
from samplers.targets.graphs import Graph

SEARCH_WORK = 4e8  # table entries read before a search gives up: about a second


@njit(cache=True)
def _greedy(start: Array, neighbors: Array, order: Array, colors: int, stream: Array, lowest: bool) -> Array:
    """Give each vertex a random (or the lowest) color among those that clash least."""
    x, clashes = np.full(len(order), -1, np.int32), np.zeros(colors, np.int64)
    for vertex in order:
        clashes[:] = 0
        for link in range(start[vertex], start[vertex + 1]):
            if x[neighbors[link]] >= 0:
                clashes[x[neighbors[link]]] += 1
        best = np.inf
        for color in range(colors):
            cost = clashes[color] + (0.0 if lowest else next_uniform(stream))
            if cost < best:
                best, x[vertex] = cost, color
    return x


@njit(cache=True)
def _repair(start: Array, neighbors: Array, colors: int, stream: Array, x: Array) -> bool:
    """TabuCol (Hertz and de Werra 1987): make the best recoloring that does not undo a recent one."""
    clashes = np.zeros((len(x), colors), np.int32)
    for vertex in range(len(x)):
        for link in range(start[vertex], start[vertex + 1]):
            clashes[vertex, x[neighbors[link]]] += 1
    barred_until = np.zeros((len(x), colors), np.int32)
    work = move = 0
    while work < SEARCH_WORK:
        move += 1
        best, chosen, new, clashing = np.inf, -1, 0, 0
        for vertex in range(len(x)):
            if clashes[vertex, x[vertex]]:
                clashing += 1
                for color in range(colors):
                    gain = clashes[vertex, color] - clashes[vertex, x[vertex]]
                    if gain < best and color != x[vertex] and barred_until[vertex, color] < move:
                        cost = gain + next_uniform(stream)
                        if cost < best:
                            best, chosen, new = cost, vertex, color
        if clashing == 0:
            return True
        work += len(x) + clashing * colors + 50
        if chosen >= 0:
            barred_until[chosen, x[chosen]] = move + int(0.6 * clashing + 10 * next_uniform(stream) + move % 997 // 50)
            for link in range(start[chosen], start[chosen + 1]):
                clashes[neighbors[link], x[chosen]] -= 1
                clashes[neighbors[link], new] += 1
            x[chosen] = new
    return False


def _breadth_first_order(graph: Graph) -> Array:
    from scipy.sparse.csgraph import reverse_cuthill_mckee

    return reverse_cuthill_mckee(graph.adjacency, symmetric_mode=True)[::-1].astype(np.int64)


def _find(graph: Graph, order: Array, colors: int, stream: Array) -> Array | None:
    x = _greedy(graph.start, graph.neighbors, order, colors, stream, False)
    if colors > graph.degeneracy or _repair(graph.start, graph.neighbors, colors, stream, x):
        return x
    # Lowest colors in breadth-first order suit large regular graphs, and always do for bipartite ones.
    x = _greedy(graph.start, graph.neighbors, _breadth_first_order(graph), colors, stream, True)
    if not _repair(graph.start, graph.neighbors, colors, stream, x):
        return None
    return np.argsort(Streams(stream[None]).uniforms(colors)[0]).astype(np.int32)[x]


def proper_colorings(graph: Graph, colors: int, rng: Streams) -> Array:
    order = graph.greedy_order
    states = np.empty((len(rng), graph.vertices), np.int32)
    for chain, row in enumerate(rng.rows):
        found = _find(graph, order, colors, rng.words[row])
        for _ in range(20 if chain else 0):  # an earlier chain's start shows that trying again can work
            found = _find(graph, order, colors, rng.words[row]) if found is None else found
        if found is None:
            raise InputError(
                f"Found no proper coloring with {colors} colors: too few, or too hard to find. "
                f"{_enough_colors(graph, colors + 1)} colors would do."
            )
        states[chain] = found
    return states


def _enough_colors(graph: Graph, fewest: int) -> int:
    stream, order = Streams.seeded(0, 1, Purpose.CALIBRATION).words[0], graph.greedy_order
    enough = int(_greedy(graph.start, graph.neighbors, order, graph.degeneracy + 1, stream, True).max()) + 1
    while enough > fewest and _find(graph, order, enough - 1, stream) is not None:
        enough -= 1
    return enough
