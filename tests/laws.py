"""Holding draws against a law, and laws worked out without the project's code."""

from itertools import permutations, product

import numpy as np
import pandas as pd

import pipeline

TINY = "google/bert_uncased_L-2_H-128_A-2"
CAUSAL = "distilbert/distilgpt2"
LIMIT = 5  # standard errors; chance passes it about once in a million comparisons


class WrongLaw(AssertionError):
    pass


def assert_means(values, exact, least_error=1e-12):
    """`values` is (chains, draws, ...). Chains are independent, so their spread gives the Monte Carlo error."""
    means = np.mean(values, axis=1)
    error = np.maximum(means.std(0, ddof=1) / np.sqrt(len(means)), least_error)
    worst = np.max(np.abs(means.mean(0) - exact) / error)
    if not worst < LIMIT:
        raise WrongLaw(f"{worst:.1f} standard errors off")


def assert_law(draws, law):
    """`draws` is (chains, draws, sites), and `law` maps state tuples to weights. Rare states are pooled."""
    total, count = sum(law.values()), draws.shape[0] * draws.shape[1]
    common = [state for state in law if law[state] / total * len(draws) > 0.5]
    bins = {state: len(common) for state in law if law[state] > 0} | {state: i for i, state in enumerate(common)}
    codes = np.array([bins.get(tuple(state), -1) for state in draws.reshape(count, -1).tolist()])
    if codes.min() < 0:
        raise WrongLaw("a draw lies outside the support")
    exact = np.bincount(list(bins.values()), [law[state] / total for state in bins], len(common) + 1)
    hits = codes.reshape(*draws.shape[:2], 1) == np.arange(len(exact))
    assert_means(hits, exact, np.sqrt(exact * (1 - exact) / count) + 3 / count)


def factor_law(sizes, factors, evidence=None):
    states = [s for s in product(*map(range, sizes)) if all(s[v] == x for v, x in (evidence or {}).items())]
    return {s: np.prod([table[tuple(s[v] for v in scope)] for scope, table in factors]) for s in states}


def coloring_law(vertices, edges, colors):
    return {s: 1 for s in product(range(colors), repeat=vertices) if all(s[u] != s[v] for u, v in edges)}


def sweep_matrix(site_matrices, scan):
    if scan == "random":
        return np.linalg.matrix_power(np.mean(site_matrices, axis=0), len(site_matrices))
    orders = permutations(site_matrices) if scan == "permutation" else [site_matrices]
    return np.mean([np.linalg.multi_dot([np.eye(len(order[0])), *order]) for order in orders], axis=0)


def summary(out, stage):
    return pipeline.load(out, stage, "summary").iloc[0]


def assert_same_draws(first, second, stage):
    for table in ("samples", "trace"):
        frames = (pipeline.load(out, stage, table) for out in (first, second))
        pd.testing.assert_frame_equal(*frames, check_exact=True)
