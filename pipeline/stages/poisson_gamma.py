"""The Poisson-Gamma stage: the conjugate, hierarchical and change-point models."""

from typing import Any

import numpy as np

from pipeline.readers.counts import read_counts
from pipeline.readers.text import fingerprint
from pipeline.schema import PoissonGammaConfig
from pipeline.stages import analyses
from pipeline.stages.problem import (
    DISPERSED,
    Columns,
    Findings,
    Problem,
    Starter,
    evenly_spaced,
    given_states,
    scan_of,
    start_chains,
    starter_of,
    state_columns,
)
from pipeline.store import StageStore
from samplers.errors import InputError, unknown
from samplers.streams import Array
from samplers.sweeps import Sweeper
from samplers.targets.poisson_gamma import Changepoint, Conjugate, Hierarchical, PoissonGamma

MODELS = {"conjugate": Conjugate, "hierarchical": Hierarchical, "changepoint": Changepoint}
MOST_TRACKED = 24


def simulated_counts(model: str) -> tuple[Array, Array]:
    rng = np.random.default_rng(0)
    exposures = rng.uniform(1, 50, 12).round(1) if model == "hierarchical" else np.ones(60)
    rates: dict[str, Any] = {
        "conjugate": 3.0,
        "hierarchical": rng.gamma(1.2, 0.6, 12),
        "changepoint": np.repeat([4.0, 1.5], [25, 35]),
    }
    return np.array(rng.poisson(rates[model] * exposures)), exposures


def _given_starts(init: Any, target: PoissonGamma) -> Starter:
    typed = given_states(init, target.names)
    numeric = all(type(value) in (int, float) for state in typed for value in state)
    states = np.array(typed if numeric else np.nan, float)
    whole = (states == states.round()) & (states >= 0) & (states < target.sizes)
    if not np.where(target.sizes > 0, whole, (states > 0) & (states < np.inf)).all():
        raise InputError("poisson_gamma.init needs rates above 0, and a change point that is a row's number.")
    return starter_of(states)


def build(settings: PoissonGammaConfig, seed: int) -> Problem:
    if settings.model not in MODELS:
        raise unknown("poisson_gamma.model", settings.model, MODELS)
    data = read_counts(settings.file) if settings.file else simulated_counts(settings.model)
    shape = settings.alpha if settings.alpha is not None else 0.1 if settings.model == "hierarchical" else 1.0
    target = MODELS[settings.model](*data, shape, settings.beta)
    names, dispersed = target.names, settings.init in DISPERSED
    tracked = np.union1d(evenly_spaced(len(names), MOST_TRACKED), [min(1, len(names) - 1)])
    plain_columns = state_columns(names, float)

    def columns(states: Array) -> Columns:
        return {name: v.astype(np.int32) if name == "s" else v for name, v in plain_columns(states).items()}

    def statistics(states: Array) -> Columns:
        return {names[site]: states[:, site].copy() for site in tracked}

    def exact_posterior(store: StageStore) -> Findings:
        import pandas as pd

        from samplers.targets.posteriors import posterior

        means, curves = posterior(target)
        parts = [pd.DataFrame({"variable": n, "value": x.astype(float), "density": y}) for n, (x, y) in curves.items()]
        return Findings({"posterior": pd.concat(parts)} if parts else {}, {"exact": means})

    law = f"The posterior of the {settings.model} model, given {len(target.counts)} counts"
    closed_form = f": Gamma({target.model.shape:g}, {target.model.rate:g})" if settings.model == "conjugate" else ""
    moves = "Gibbs with an MH step for alpha" if settings.model == "hierarchical" else "Gibbs"
    facts = {
        "law": f"{law}{'' if settings.file else ' (simulated)'}{closed_form}.",
        "moves": "Metropolis-Hastings" if settings.sampler == "mh" else moves,
        "dispersed": dispersed,
        "variable_of": {"s": "s"},
        "must_vary": [names[site] for site in tracked if target.sizes[site] != 1],
    }
    starter = target.dispersed if dispersed else _given_starts(settings.init, target)
    sampler = Sweeper(target.kernel(settings.sampler), scan_of(settings, target.free))
    start, inputs = start_chains(starter, settings, seed, len(names), 8), {"file": fingerprint(settings.file)}
    problem = Problem(sampler, start, columns, statistics, facts, inputs, 7 * len(names), compiled=True)
    if settings.exact_analysis:
        problem.analyses.append(exact_posterior)
    analyses.add_coupling(problem, settings, seed, starter, None)
    analyses.add_steps(problem, settings, seed, names, lambda site, value: f"{value:.6g}")
    return problem
