"""Generated graphs, named as in grid:32x32 or petersen."""

import re
from collections.abc import Callable
from typing import Any

import numpy as np

from pipeline.readers.graphs import check_graph_fits
from samplers.errors import InputError, unknown
from samplers.targets.graphs import Graph


def _grid(rows: int, columns: int) -> Graph:
    at = np.arange(rows * columns).reshape(rows, columns)
    pairs = [np.column_stack([side[:-1].ravel(), side[1:].ravel()]) for side in (at, at.T)]
    return Graph(at.size, np.concatenate(pairs))


def _queen(side: int) -> Graph:
    pairs = np.column_stack(np.triu_indices(side * side, 1))
    down, across = (np.abs(part[:, 0] - part[:, 1]) for part in np.divmod(pairs, side))
    return Graph(side * side, pairs[(down == 0) | (across == 0) | (down == across)])


def _random(vertices: int, degree: int) -> Graph:
    """Always the same graph for the same numbers, whatever the run's seed."""
    pairs = np.random.default_rng(0).integers(vertices, size=(vertices * degree // 2, 2))
    return Graph(vertices, pairs[pairs[:, 0] != pairs[:, 1]])


def _from_networkx(name: str) -> Callable[..., Graph]:
    def build(*sizes: int) -> Graph:
        import networkx as nx

        graph = getattr(nx, f"{name}_graph")(*sizes)
        return Graph(len(graph), np.array(graph.edges))

    return build


# Each generator, its default numbers, and the vertices and edges (or pairs looked at) that numbers give.
GENERATORS: dict[str, tuple[Callable[..., Graph], tuple[int, ...], Callable[..., Any]]] = {
    "grid": (_grid, (8, 8), lambda rows, columns: (rows * columns, 2 * rows * columns)),
    "queen": (_queen, (5,), lambda side: (side**2, side**4 / 2)),
    "random": (_random, (100, 4), lambda vertices, degree: (vertices, vertices * degree / 2)),
    "path": (lambda vertices: _grid(1, vertices), (10,), lambda n: (n, n)),
    "cycle": (_from_networkx("cycle"), (10,), lambda n: (n, n)),
    "wheel": (_from_networkx("wheel"), (6,), lambda n: (n, 2 * n)),
    "complete": (_from_networkx("complete"), (4,), lambda n: (n, n * n / 2)),
    "mycielski": (_from_networkx("mycielski"), (4,), lambda n: (2 ** min(n, 60), 3.0 ** min(n, 60))),
    "petersen": (_from_networkx("petersen"), (), lambda: (10, 15)),
}


def generate(text: str) -> tuple[list[str], Graph]:
    name, _, numbers = text.lower().partition(":")
    if name not in GENERATORS:
        raise InputError(f"There is no file {text!r}. {unknown('graph generator', name, GENERATORS)}")
    build, defaults, size = GENERATORS[name]
    if numbers and not re.fullmatch("x".join([r"[1-9]\d{0,17}"] * len(defaults)), numbers):
        raise InputError(
            f"Write the graph {text!r} like {name}{':' if defaults else ''}{'x'.join(map(str, defaults))}."
        )
    sizes = tuple(map(int, numbers.split("x"))) if numbers else defaults
    check_graph_fits(*size(*sizes))
    graph = build(*sizes)
    return list(map(str, range(1, graph.vertices + 1))), graph
