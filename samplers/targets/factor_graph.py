"""Discrete joints as products of tables: one table, a Bayesian network or a Markov network."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numba import njit

from samplers.compiled import exponentiate
from samplers.errors import InputError
from samplers.streams import INNER, Array, Streams
from samplers.tabled import Tables, blank_tables, fill, look_up
from samplers.targets.base import MOST_STATES, CompiledTarget, flattened, offsets
from samplers.targets.constraints import Constraints, Factor

MOST_CELLS = 2**25
ZERO_PENALTY = 10.0  # how far below a table's least positive log entry its zeros lie once relaxed


class FactorModel(NamedTuple):
    sizes: Array
    log_tables: Array
    rung_stride: int  # 0 unless the last site is a rung that selects among copies of the tables
    table_start: Array
    scope_start: Array
    scope: Array
    strides: Array
    blanket_start: Array  # per site, where its factors start in the next two
    blanket: Array
    blanket_stride: Array
    tables: Tables

    def weights(self, x: Array, site: int, out: Array) -> int:
        count = self.sizes[site]
        if look_up(self.tables, x, site, count, out):
            return count
        for value in range(count):
            out[value] = 0.0
        for link in range(self.blanket_start[site], self.blanket_start[site + 1]):
            stride = self.blanket_stride[link]
            first = cell(self, x, self.blanket[link]) - stride * x[site]
            for value in range(count):
                out[value] += self.log_tables[np.uint64(first + stride * value)]
        exponentiate(out, count)
        return count

    def score(self, x: Array) -> float:
        total = 0.0
        for factor in range(len(self.table_start) - 1):
            total += self.log_tables[cell(self, x, factor)]
        return total


@njit(**INNER)
def cell(model: FactorModel, x: Array, factor: int) -> int:
    """Where a factor's current entry lies. Unsigned indices spare Numba's test for negative ones."""
    index = model.table_start[factor] + model.rung_stride * x[len(x) - 1]
    for i in range(model.scope_start[factor], model.scope_start[factor + np.uint64(1)]):
        index += model.strides[i] * x[model.scope[i]]
    return index


def _log(table: Array) -> Array:
    with np.errstate(divide="ignore"):
        return np.log(table)


class FactorGraph(CompiledTarget):
    """Variable i takes values 0 to sizes[i] - 1. `evidence` clamps some of them."""

    def __init__(
        self, sizes: Sequence[int], factors: Sequence[Factor], evidence: Mapping[int, int] | None = None
    ) -> None:
        self.factors = [Factor(tuple(scope), np.asarray(table, dtype=float)) for scope, table in factors]
        for scope, table in self.factors:
            if table.shape != tuple(sizes[v] for v in scope) or len(set(scope)) < len(scope):
                raise InputError(f"The table over variables {scope} does not fit their sizes.")
        values = flattened((table for _, table in self.factors), float)
        if not (np.isfinite(values) & (values >= 0)).all():
            raise InputError("Weights must be finite and not negative.")
        self.evidence = dict(evidence or {})
        self.free = np.array([v for v in range(len(sizes)) if v not in self.evidence], dtype=np.int64)
        scopes, tables = [f.scope for f in self.factors], [f.table for f in self.factors]
        members, lengths = flattened(scopes), [len(scope) for scope in scopes]
        strides = flattened([t.size // np.cumprod(t.shape, dtype=int) for t in tables])
        by_site = np.argsort(members, kind="stable")
        neighbors: list[set[int]] = [set() for _ in sizes]
        for scope in scopes:
            for site in scope:
                neighbors[site].update(other for other in scope if other != site)
        self.tables = blank_tables([int(size) for size in sizes], neighbors)
        model = FactorModel(
            np.array(sizes, dtype=np.int64),
            _log(values),
            0,
            offsets([table.size for table in tables]),
            offsets(lengths).astype(np.uint64),
            members.astype(np.uint64),
            strides,
            offsets(np.bincount(members, minlength=len(sizes))).astype(np.uint64),
            np.repeat(np.arange(len(scopes)), lengths)[by_site].astype(np.uint64),
            strides[by_site],
            self.tables._replace(row_start=np.zeros_like(self.tables.row_start)),
        )
        fill(self.tables, model, model.sizes)
        self._untabled = model
        super().__init__(model._replace(tables=self.tables), model.sizes)

    @cached_property
    def constraints(self) -> Constraints:
        return Constraints(self.sizes, self.factors, self.evidence)

    def dispersed(self, rng: Streams) -> Array:
        return self.constraints.random_states(rng)

    def support(self) -> Array | None:
        """Every possible state, or None if there are too many."""
        return self.constraints.support(MOST_STATES)

    def ladder(self, betas: Array) -> CompiledTarget:
        """This target at rung 0; above it, zeros become small weights and all are raised to beta."""
        logs = [_log(table) for _, table in self.factors]
        floors = [log.min(where=np.isfinite(log), initial=log.max()) - ZERO_PENALTY for log in logs]
        relaxed = flattened((np.maximum(log, floor) for log, floor in zip(logs, floors)), float)
        tables = np.concatenate([self.model.log_tables, *(beta * relaxed for beta in betas[1:])])
        model = self._untabled._replace(log_tables=tables, rung_stride=len(relaxed))
        return CompiledTarget(model, np.append(self.sizes, len(betas)))
