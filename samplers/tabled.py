"""Conditionals worked out in advance, for sites whose neighbors have few configurations."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numba import njit

from samplers.streams import INNER, Array, next_uniform

MOST_CELLS_PER_SITE = 2**12
MOST_CELLS = 2**22
LANES = 64  # chains that move together
FEWEST_LANES = 8  # below this, one chain at a time is faster


class Tables(NamedTuple):
    """A site's weights start at row_start[site], plus each neighbor's value times its stride."""

    row_start: Array  # a site without a table has no cells
    rows: Array
    neighbor_start: Array
    neighbors: Array
    strides: Array


def blank_tables(sizes: Sequence[int], neighbors: Sequence[set[int]]) -> Tables:
    """Room for as many sites as fit, the smallest first. `fill` puts in the weights."""
    needed = (size * math.prod(sizes[v] for v in near) for size, near in zip(sizes, neighbors))
    cells = np.array([count if count <= MOST_CELLS_PER_SITE else 0 for count in needed], np.int64)
    by_size = np.argsort(cells, kind="stable")
    cells[by_size[np.cumsum(cells[by_size]) > MOST_CELLS]] = 0
    starts, members, strides = [0], [], []
    for site, near in enumerate(neighbors):
        stride = sizes[site]
        for neighbor in sorted(near) if cells[site] else ():
            members.append(neighbor)
            strides.append(stride)
            stride *= sizes[neighbor]
        starts.append(len(members))
    row_start = np.concatenate([[0], np.cumsum(cells)]).astype(np.uint32)
    return Tables(row_start, np.empty(cells.sum()), *(np.array(v, np.uint32) for v in (starts, members, strides)))


@njit(cache=True)
def fill(tables: Tables, model: Any, sizes: Array) -> None:
    x = np.zeros(len(sizes), np.int32)
    for site in range(len(sizes)):
        first = np.int64(tables.row_start[site])
        for row in range(first, tables.row_start[site + 1], sizes[site]):
            for link in range(tables.neighbor_start[site], tables.neighbor_start[site + 1]):
                neighbor = tables.neighbors[link]
                x[neighbor] = (row - first) // tables.strides[link] % sizes[neighbor]
            model.weights(x, site, tables.rows[row:])


@njit(**INNER)
def look_up(tables: Tables, x: Array, site: int, count: int, out: Array) -> bool:
    """Copy a site's weights to `out`, if it has a table."""
    here, after = np.uint64(site), np.uint64(site + 1)
    row = np.int64(tables.row_start[here])
    if row == tables.row_start[after]:
        return False
    for link in range(np.uint64(tables.neighbor_start[here]), np.uint64(tables.neighbor_start[after])):
        row += tables.strides[link] * x[tables.neighbors[link]]
    for value in range(count):
        out[value] = tables.rows[np.uint64(row + value)]
    return True


@njit(cache=True, nogil=True, error_model="numpy")
def run_lockstep(
    tables: Tables,
    sizes: Array,
    free: Array,
    rng: tuple[Array, Array],
    state: Array,
    chains: tuple[int, int],
    keep: Array,
    out: tuple[Array, Array, Array],
) -> None:
    """The systematic Gibbs sweeps of `run_sweeps`, draw for draw, with chains innermost for vector instructions."""
    words, rows = rng
    states, change_rate, accept_rate = out
    for first in range(chains[0], chains[1], LANES):
        lanes = min(LANES, chains[1] - first)
        x, streams = np.empty((len(sizes), LANES), np.int32), np.empty((4, LANES), np.uint64)
        running, threshold = np.zeros((sizes[free].max() + 1, LANES)), np.empty(LANES)
        row, choice, changes = np.empty(LANES, np.uint32), np.empty(LANES, np.int32), np.empty(LANES, np.int32)
        for lane in range(lanes):
            for site in range(len(sizes)):
                x[site, lane] = state[first + lane, site]
            for word in range(4):
                streams[word, lane] = words[rows[first + lane], word]
        slot = 0
        for kept in keep:
            changes[:] = 0
            for site in free:
                count, start = sizes[site], tables.row_start[site]
                for lane in range(lanes):
                    row[lane], choice[lane] = start, 0
                for link in range(tables.neighbor_start[site], tables.neighbor_start[site + 1]):
                    neighbor, stride = tables.neighbors[link], tables.strides[link]
                    for lane in range(lanes):
                        row[lane] += stride * x[neighbor, lane]
                for value in range(count):
                    for lane in range(lanes):
                        running[value + 1, lane] = running[value, lane] + tables.rows[np.uint32(row[lane] + value)]
                for lane in range(lanes):
                    threshold[lane] = next_uniform(streams[:, lane]) * running[count, lane]
                for value in range(1, count):
                    for lane in range(lanes):
                        choice[lane] += running[value, lane] < threshold[lane]
                for lane in range(lanes):
                    changes[lane] += x[site, lane] != choice[lane]
                    x[site, lane] = choice[lane]
            if kept:
                for lane in range(lanes):
                    for site in range(len(sizes)):
                        states[slot, first + lane, site] = x[site, lane]
                    change_rate[slot, first + lane] = changes[lane] / len(free)
                    accept_rate[slot, first + lane] = 1.0
                slot += 1
        for lane in range(lanes):
            for site in range(len(sizes)):
                state[first + lane, site] = x[site, lane]
            for word in range(4):
                words[rows[first + lane], word] = streams[word, lane]
