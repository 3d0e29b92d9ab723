"""Undirected graphs as arrays, which stay small and quick at millions of vertices."""

from functools import cached_property

import numpy as np
from numba import njit
from scipy import sparse

from samplers.errors import InputError
from samplers.streams import Array

MOST_VERTICES = 20_000_000
MOST_EDGES = 100_000_000


def check_size(vertices: int, edges: float) -> None:
    if not 0 < vertices <= MOST_VERTICES or edges > MOST_EDGES:
        raise InputError(
            f"A graph of {vertices:,} vertices and {edges:,.0f} edges is outside the limits: "
            f"1 to {MOST_VERTICES:,} vertices and at most {MOST_EDGES:,} edges."
        )


@njit(cache=True)
def _peel(start: Array, neighbors: Array) -> tuple[Array, int]:
    """Remove vertices by core number, with the bucket method of Batagelj and Zaversnik."""
    degree = start[1:] - start[:-1]
    bucket = np.zeros(degree.max() + 2, np.int64)
    for d in degree:
        bucket[d + 1] += 1
    bucket = np.cumsum(bucket)
    order, place, filled = np.empty_like(degree), np.empty_like(degree), bucket.copy()
    for v in range(len(degree)):
        place[v] = filled[degree[v]]
        order[place[v]] = v
        filled[degree[v]] += 1
    for i in range(len(order)):
        v = order[i]
        for u in neighbors[start[v] : start[v + 1]]:
            if degree[u] > degree[v]:
                front = order[bucket[degree[u]]]
                order[place[u]], order[place[front]] = front, u
                place[u], place[front] = place[front], place[u]
                bucket[degree[u]] += 1
                degree[u] -= 1
    return order, degree.max()


class Graph:
    """Vertices 0 to `vertices` - 1. Repeated edges count once."""

    def __init__(self, vertices: int, edges: Array) -> None:
        edges = np.asarray(edges, dtype=np.int64).reshape(-1, 2)
        check_size(vertices, len(edges))
        if (edges[:, 0] == edges[:, 1]).any():
            raise InputError("A graph with a self-loop has no proper coloring.")
        self.vertices = vertices
        both = np.concatenate([edges, edges[:, ::-1]])
        self.adjacency = sparse.csr_array((np.ones(len(both), bool), both.T), shape=(vertices, vertices))
        self.start = self.adjacency.indptr.astype(np.int64)
        self.neighbors = self.adjacency.indices.astype(np.uint32)

    def around(self, vertex: int) -> Array:
        return self.neighbors[self.start[vertex] : self.start[vertex + 1]]

    @property
    def edges(self) -> Array:
        return np.column_stack(sparse.triu(self.adjacency).nonzero())

    @cached_property
    def _peeled(self) -> tuple[Array, int]:
        return _peel(self.start, self.neighbors)

    @property
    def greedy_order(self) -> Array:
        """An order in which no vertex follows more than `degeneracy` of its neighbors."""
        return self._peeled[0][::-1].copy()

    @property
    def degeneracy(self) -> int:
        return int(self._peeled[1])
