"""Kempe chains: swap two colors throughout the component of those colors that holds a vertex.

Picking the vertex's old color undoes a swap, so the move is symmetric. It keeps the number of same-colored
edges, so it also serves every rung of a ladder.
"""

from typing import NamedTuple

from samplers.streams import Array
from samplers.targets.base import CompiledMoves, CompiledTarget
from samplers.targets.coloring import ColoringModel

SWAP_ODDS = 0.25  # against a plain Gibbs update
SMALL_COMPONENT = 64  # larger swaps are tried rarely, so that a sweep's cost stays linear


class KempeModel(NamedTuple):
    """Three runs of choices, one per color each: recolor, swap a small component, swap any."""

    base: ColoringModel

    def weights(self, x: Array, site: int, out: Array) -> int:
        colors = self.base.weights(x, site, out)
        total = 0.0
        for color in range(colors):
            total += out[color]
        swap = SWAP_ODDS * total / colors
        share_of_any = min(1.0, SMALL_COMPONENT / (len(self.base.start) - 1))
        for color in range(colors):
            out[colors + color] = swap * (1 - share_of_any)
            out[2 * colors + color] = swap * share_of_any
        return 3 * colors

    def assign(self, x: Array, site: int, choice: int, work: Array) -> bool:
        base = self.base
        kind, new, old = choice // base.colors, choice % base.colors, x[site]
        if kind == 0 or new == old:
            x[site] = new
            return new != old
        # Search breadth first. A visited vertex holds the complement of its color.
        work[0], x[site] = site, ~old
        done, found, fits = 0, 1, True
        while done < found and fits:
            for link in range(base.start[work[done]], base.start[work[done] + 1]):
                other = base.neighbors[link]
                if x[other] == old or x[other] == new:
                    work[found], x[other] = other, ~x[other]
                    found += 1
            done += 1
            fits = kind == 2 or found <= SMALL_COMPONENT
        for i in range(found):
            color = ~x[work[i]]
            x[work[i]] = old + new - color if fits else color
        return fits

    def score(self, x: Array) -> float:
        return self.base.score(x)


def with_kempe_chains(target: CompiledTarget) -> CompiledMoves:
    return CompiledMoves(KempeModel(target.model), target.sizes, 3 * target.model.colors, len(target.sizes))
