"""Exact analysis of a kernel and scan on a small state space, from the kernel's own transitions."""

from functools import cached_property
from itertools import combinations
from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph, linalg

from samplers.scans import PERMUTATION, RANDOM, Scan
from samplers.streams import Array

MOST_DENSE_STATES = 2_000
MOST_SWEEP_WORK = 3e7  # multiplications to push one distribution through a sweep
MOST_MATRIX_WORK = 1e10


def total_variation(p: Array, q: Array) -> Any:
    return np.abs(p - q).sum(-1) / 2


class StateIndex:
    """Finds states among the rows of an array, by hash and then by comparison."""

    def __init__(self, states: Array) -> None:
        self.states = states
        self._multipliers = np.random.Philox(0).random_raw(states.shape[1])
        keys = self._keys(states)
        self._order = np.argsort(keys)
        self._sorted = keys[self._order]

    def _keys(self, states: Array) -> Array:
        return np.einsum("ij,j->i", states, self._multipliers, dtype=np.uint64, casting="unsafe")

    def __call__(self, states: Array) -> Array:
        found = self._order[np.searchsorted(self._sorted, self._keys(states)) % len(self._order)]
        if (self.states[found] != states).any():
            raise ValueError("A state lies outside the support.")
        return found

    def frequencies(self, states: Array) -> Array:
        return np.bincount(self(states), minlength=len(self.states)) / len(states)


class ExactChain:
    """A sweep as one sparse operator per site. The dense matrix is formed only when asked for."""

    def __init__(self, kernel: Any, scan: Scan, states: Array) -> None:
        self.scan, self.size, self.index = scan, len(states), StateIndex(states)
        self.operators = []  # transposed, so that they act on distributions in columns
        for site in scan.free:
            source, successor, probability = kernel.transitions(states, int(site))
            entries = (probability, (self.index(successor), source))
            self.operators.append(sparse.csr_array(entries, shape=(self.size, self.size)))
        mixture = sum(weight * operator for weight, operator in zip(scan.probs, self.operators))
        self.mixture = sparse.csr_array(mixture)
        self.mixture.eliminate_zeros()
        sites = len(self.operators)
        repeats = {RANDOM: sites, PERMUTATION: 2.0 ** min(sites - 1, 60)}.get(scan.kind, 1)
        self.work = repeats * sum(operator.nnz + 3000 for operator in self.operators)

    @property
    def can_sweep(self) -> bool:
        return self.work <= MOST_SWEEP_WORK

    @property
    def can_form_matrix(self) -> bool:
        return self.can_sweep and self.size <= MOST_DENSE_STATES and self.size * self.work <= MOST_MATRIX_WORK

    def sweep(self, law: Array) -> Array:
        """The distribution (or columns of them) one sweep later."""
        sites = range(len(self.operators))
        if self.scan.kind != PERMUTATION:
            for site in sites:
                law = (self.mixture if self.scan.kind == RANDOM else self.operators[site]) @ law
            return law
        # The mean over orders of a set of sites is the mean over which of them comes last.
        done: dict[frozenset[int], Any] = {frozenset(): law}
        for size in range(1, len(sites) + 1):
            sets = map(frozenset, combinations(sites, size))
            done = {s: sum(self.operators[last] @ done[s - {last}] for last in s) / size for s in sets}
        return done[frozenset(sites)]

    @cached_property
    def matrix(self) -> Array:
        """P[i, j], the probability that a sweep takes state i to state j."""
        columns = np.array_split(np.eye(self.size), -(-self.size // 64), axis=1)
        return np.hstack([self.sweep(np.ascontiguousarray(part)) for part in columns]).T

    @cached_property
    def _lazy(self) -> bool:
        """If every update can stay put, a sweep can make any single move, and the matrix is not needed."""
        return all((operator.diagonal() > 0).all() for operator in self.operators)

    @cached_property
    def classes(self) -> Array:
        """The communicating class of each state."""
        graph = self.mixture if self._lazy else sparse.csr_array(self.matrix)
        return csgraph.connected_components(graph, connection="strong")[1]

    @property
    def aperiodic(self) -> bool:
        if self._lazy:
            return True
        import networkx as nx

        graph = nx.from_numpy_array(self.matrix > 0, create_using=nx.DiGraph)
        return all(nx.is_aperiodic(graph.subgraph(part)) for part in nx.strongly_connected_components(graph))

    def stationary(self) -> Array:
        """The law of an irreducible chain, for conditionals that come from no known joint."""
        equations = self.matrix.T - np.eye(self.size)
        equations[-1] = 1
        return np.maximum(np.linalg.solve(equations, np.eye(self.size)[-1]), 0)

    def stationarity_error(self, law: Array) -> float:
        """The largest entry of |πP - π|: for a sweep, or for each site's update where that costs too much."""
        after = [self.sweep(law)] if self.can_sweep else [operator @ law for operator in self.operators]
        return float(np.abs(np.array(after) - law).max())

    def update_balance_error(self, law: Array) -> float:
        """The largest |π(x)P(x, y) - π(y)P(y, x)| for one update of the random scan."""
        flow = self.mixture.multiply(law).tocsr()
        return float(abs(flow - flow.T).max())

    def sweep_balance_error(self, law: Array) -> float:
        flow = law[:, None] * self.matrix
        return float(np.abs(flow - flow.T).max())

    def spectral_gap(self, law: Array) -> float:
        """1 - |λ₂| of a sweep; NaN if the iteration does not settle."""
        if self.classes.max() > 0:
            return 0.0
        if self.size <= 300:
            return float(1 - np.abs(np.linalg.eigvals(self.matrix - law)).max())
        # Taking π out leaves λ₂ as the largest eigenvalue.
        rest = linalg.LinearOperator((self.size,) * 2, lambda v: self.sweep(v) - law * v.sum(), dtype=float)
        start = np.random.default_rng(0).standard_normal(self.size)
        if np.abs(rest @ start).max() < 1e-12:
            return 1.0
        try:
            largest = linalg.eigs(rest, 1, v0=start, tol=1e-8, maxiter=30, return_eigenvectors=False)
        except linalg.ArpackError:
            return float("nan")
        return float(1 - np.abs(largest[0]))

    def distance_curve(self, start: Array, law: Array, sweeps: int) -> Array:
        """Total variation from `law` after 0 to `sweeps` sweeps, from the distribution `start`."""
        curve = [total_variation(start, law)]
        for _ in range(sweeps):
            start = self.sweep(start)
            curve.append(total_variation(start, law))
        return np.array(curve)

    def mixing_time(self, law: Array, distance: float = 0.25) -> float:
        """Sweeps until every start is within `distance` of `law`; inf if that takes more than 2^30."""
        if self.classes.max() > 0:
            return float("inf")
        powers = [self.matrix]
        while total_variation(powers[-1], law).max() > distance:
            if len(powers) > 30:
                return float("inf")
            powers.append(powers[-1] @ powers[-1])
        sweeps, reached = 0, np.eye(self.size)
        for exponent in reversed(range(len(powers) - 1)):
            further = reached @ powers[exponent]
            if total_variation(further, law).max() > distance:
                sweeps, reached = sweeps + 2**exponent, further
        return sweeps + 1.0


def bipartite_connected(pairs: Array) -> bool:
    """For two variables, Gibbs is irreducible just when the graph with an edge per possible pair is connected."""
    left, right = (np.unique(column, return_inverse=True)[1] for column in pairs.T)
    size = left.max() + right.max() + 2
    graph = sparse.coo_array((np.ones(len(pairs)), (left, right + left.max() + 1)), shape=(size, size))
    return bool(csgraph.connected_components(graph, directed=False)[0] == 1)
