"""What the zeros of a factor graph allow: possible values, possible states, and whether they connect."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph

from samplers.errors import InputError
from samplers.streams import Array, Streams

MOST_GROUP_CELLS = 2 * 10**7  # configurations times variables, while listing a group
MOST_DEAD_ENDS = 20_000


class Factor(NamedTuple):
    scope: tuple[int, ...]
    table: Array


class Impossible(InputError):
    def __init__(self) -> None:
        super().__init__("No state has a weight above 0.")


@dataclass
class Group:
    """Variables tied together by zeros. The support is the product of the groups' own supports."""

    variables: list[int]
    factors: list[Factor]
    configurations: Array | None  # None if there are too many to list

    @cached_property
    def connected(self) -> bool | None:
        """Whether changes of one variable at a time join all configurations."""
        rows = self.configurations
        if rows is None:
            return None
        multipliers = np.asarray(np.random.Philox(0).random_raw(rows.shape[1]))
        terms = rows.astype(np.uint64) * multipliers
        # Configurations that agree on all but one variable share a hash of the rest.
        rests = terms.sum(axis=1, keepdims=True) - terms + multipliers[::-1] * np.uint64(2**31 + 11)
        lines = np.unique(rests.ravel(), return_inverse=True)[1] + len(rows)
        owners = np.repeat(np.arange(len(rows)), rows.shape[1])
        graph = sparse.coo_array((np.ones(len(lines)), (owners, lines)), shape=(lines.max() + 1,) * 2)
        return bool(csgraph.connected_components(graph, directed=False)[0] == 1)


class Constraints:
    def __init__(self, sizes: Array, factors: Iterable[Factor], evidence: Mapping[int, int]) -> None:
        self.domains = {v: np.array([evidence[v]]) if v in evidence else np.arange(n) for v, n in enumerate(sizes)}
        self.hard = [Factor(scope, table > 0) for scope, table in factors if not table.all()]
        self.touching = defaultdict(list)
        for number, (scope, _) in enumerate(self.hard):
            for variable in scope:
                self.touching[variable].append(number)
        if not self._propagate(self.domains, range(len(self.hard)), []):
            raise Impossible
        self.groups = self._group()
        for group in self.groups:
            if group.configurations is not None:
                self.domains.update(zip(group.variables, map(np.unique, group.configurations.T)))

    def _propagate(self, domains: dict[int, Array], pending: Iterable[int], undo: list[tuple[int, Array]]) -> bool:
        """Drop values that some factor rules out (arc consistency). False if a variable has none left."""
        queue = set(pending)
        while queue:
            scope, allowed = self.hard[queue.pop()]
            allowed = allowed[np.ix_(*(domains[v] for v in scope))]
            if not allowed.any():
                return False
            for axis, variable in enumerate(scope):
                alive = allowed.any(tuple(a for a in range(len(scope)) if a != axis))
                if not alive.all():
                    undo.append((variable, domains[variable]))
                    domains[variable] = domains[variable][alive]
                    queue.update(self.touching[variable])
        return True

    def _group(self) -> list[Group]:
        binding = []
        for scope, allowed in self.hard:
            open_scope = tuple(v for v in scope if len(self.domains[v]) > 1)
            if not allowed[np.ix_(*(self.domains[v] for v in scope))].all():
                fixed = tuple(slice(None) if v in open_scope else self.domains[v][0] for v in scope)
                binding.append(Factor(open_scope, allowed[fixed]))
        ties = np.array([(scope[0], v) for scope, _ in binding for v in scope], dtype=int).reshape(-1, 2)
        graph = sparse.coo_array((np.ones(len(ties)), ties.T), shape=(len(self.domains),) * 2)
        labels = csgraph.connected_components(graph, directed=False)[1]
        members = defaultdict(list)
        for factor in binding:
            members[labels[factor.scope[0]]].append(factor)
        return [self._listed(factors) for factors in members.values()]

    def _listed(self, factors: list[Factor]) -> Group:
        """Join the factors' possible rows, one factor at a time."""
        variables: list[int] = []
        rows = np.zeros((1, 0), np.int32)
        for scope, allowed in factors:
            known, new = [v for v in scope if v in variables], [v for v in scope if v not in variables]
            table = allowed.transpose([scope.index(v) for v in known + new])
            table = table[np.ix_(*map(np.arange, table.shape[: len(known)]), *(self.domains[v] for v in new))]
            keys = tuple(rows[:, variables.index(v)] for v in known)
            count = np.sum(table.sum(tuple(range(len(known), table.ndim)))[keys]) * (1 if known else len(rows))
            too_wide = len(rows) * math.prod(table.shape[len(known) :]) > 4 * MOST_GROUP_CELLS
            if too_wide or count * (len(variables) + len(new)) > MOST_GROUP_CELLS:
                return Group(sorted({v for scope, _ in factors for v in scope}), factors, None)
            parent, *picked = np.nonzero(table[keys] if known else np.broadcast_to(table, (len(rows), *table.shape)))
            if not len(parent):
                raise Impossible
            rows = np.column_stack([rows[parent], *(self.domains[v][i] for v, i in zip(new, picked))])
            variables += new
        return Group(variables, factors, rows.astype(np.int32))

    @property
    def single_site_irreducible(self) -> bool | None:
        """True or False where proved, None where a group is too large to tell."""
        answers = [group.connected for group in self.groups]
        return False if False in answers else None if None in answers else True

    def _parts(self) -> list[tuple[list[int], Array | None]]:
        grouped = {v for group in self.groups for v in group.variables}
        alone = [([v], domain[:, None]) for v, domain in self.domains.items() if v not in grouped]
        return [*((group.variables, group.configurations) for group in self.groups), *alone]

    def support(self, most: int) -> Array | None:
        parts = [(variables, rows) for variables, rows in self._parts() if rows is not None]
        size = math.prod(len(rows) for _, rows in parts)
        if len(parts) < len(self._parts()) or size > most or size * len(self.domains) > MOST_GROUP_CELLS:
            return None
        states, rest = np.empty((size, len(self.domains)), np.int32), np.arange(size)
        for variables, rows in reversed(parts):
            rest, choice = np.divmod(rest, len(rows))
            states[:, variables] = rows[choice]
        return states

    def check_possible(self) -> None:
        """Raise Impossible if the support is empty, which for large groups takes a search to tell."""
        for group in self.groups:
            if group.configurations is None:
                self._search(group.variables, Streams.seeded(0, 1))

    def random_states(self, rng: Streams) -> Array:
        """Possible states that ignore the weights, so they are spread wider than the law."""
        states = np.empty((len(rng), len(self.domains)), np.int32)
        for variables, rows in self._parts():
            if rows is not None:
                states[:, variables] = rows[rng.integers(len(rows))]
            else:
                states[:, variables] = [self._search(variables, rng[[i]]) for i in range(len(rng))]
        return states

    def _search(self, variables: list[int], rng: Streams) -> list[int]:
        """Depth-first search that tries values in random order."""
        domains = dict(self.domains)
        undo: list[tuple[int, Array]] = []
        decisions: list[tuple[int, list[int]]] = []  # the length of `undo` before each, and the values left
        dead_ends, descend = 0, True
        while not (descend and len(decisions) == len(variables)):
            if descend:
                values = domains[variables[len(decisions)]]
                decisions.append((len(undo), list(values[np.argsort(rng.uniforms(len(values))[0])])))
            mark, left = decisions[-1]
            domains.update(reversed(undo[mark:]))
            del undo[mark:]
            if not left:
                decisions.pop()
                descend = False
                if not decisions:
                    raise Impossible
                continue
            variable = variables[len(decisions) - 1]
            undo.append((variable, domains[variable]))
            domains[variable] = np.array([left.pop()])
            descend = self._propagate(domains, self.touching[variable], undo)
            dead_ends += not descend
            if dead_ends > MOST_DEAD_ENDS:
                raise InputError(f"Found no possible state in {MOST_DEAD_ENDS} tries.")
        return [domains[variable][0] for variable in variables]
