"""Block Gibbs on a factor graph: at a block's leading site, all its variables are redrawn together."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from samplers.compiled import exponentiate
from samplers.streams import Array
from samplers.targets.base import CompiledMoves, CompiledTarget, flattened, offsets
from samplers.targets.factor_graph import FactorModel, cell


class BlockModel(NamedTuple):
    base: FactorModel
    member_start: Array  # per site; a site that leads no block has no members
    members: Array
    row_start: Array
    rows: Array
    factor_start: Array
    factors: Array

    def weights(self, x: Array, site: int, out: Array) -> int:
        first, size = self.member_start[site], self.member_start[site + 1] - self.member_start[site]
        if size == 0:
            return self.base.weights(x, site, out)
        count = (self.row_start[site + 1] - self.row_start[site]) // size
        for i in range(size):  # the tail of `out` keeps the current values while each row is tried
            out[count + i] = x[self.members[first + i]]
        for row in range(count):
            for i in range(size):
                x[self.members[first + i]] = self.rows[self.row_start[site] + row * size + i]
            out[row] = 0.0
            for link in range(self.factor_start[site], self.factor_start[site + 1]):
                out[row] += self.base.log_tables[cell(self.base, x, self.factors[link])]
        for i in range(size):
            x[self.members[first + i]] = out[count + i]
            out[count + i] = 0.0
        exponentiate(out, count)
        return count

    def assign(self, x: Array, site: int, choice: int, work: Array) -> bool:
        first, size = self.member_start[site], self.member_start[site + 1] - self.member_start[site]
        if size == 0:
            return self.base.assign(x, site, choice, work)  # type: ignore[attr-defined]
        changed = False
        for i in range(size):
            value = self.rows[self.row_start[site] + choice * size + i]
            changed |= x[self.members[first + i]] != value
            x[self.members[first + i]] = value
        return changed

    def score(self, x: Array) -> float:
        return self.base.score(x)


def with_blocks(target: CompiledTarget, blocks: Mapping[int, tuple[list[int], Array]]) -> CompiledMoves:
    """`blocks` maps a leading site to the block's variables and every configuration they can take."""
    base = target.model
    members, rows = zip(*(blocks.get(site, ([], np.empty(0))) for site in range(len(base.sizes))))
    factors = [
        np.unique(flattened(base.blanket[base.blanket_start[v] : base.blanket_start[v + 1]] for v in block))
        for block in members
    ]
    model = BlockModel(
        base,
        offsets([len(block) for block in members]),
        flattened(members),
        offsets([table.size for table in rows]),
        flattened(rows, np.int32),
        offsets([len(touched) for touched in factors]),
        flattened(factors, np.uint64),
    )
    return CompiledMoves(model, target.sizes, max(len(r) + len(m) for r, m in zip(rows, members)))
