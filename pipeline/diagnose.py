"""The `diagnostics`, `autocorrelation` and `summary` tables, from what a stage stored. No model is needed."""

import math
from dataclasses import asdict, fields
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from pipeline.diagnose_words import describe_words
from pipeline.recorder import trace_stride
from pipeline.results import by_chain
from pipeline.store import Checkpoint, StageStore
from samplers.diagnostics.estimates import FEWEST_DRAWS, Estimate, autocorrelation, estimate, r_hat_from_counts
from samplers.diagnostics.verdict import R_HAT_LIMIT, Evidence, judge
from samplers.errors import listed
from samplers.streams import Array

RATES = ["change_rate", "accept_rate", "swap_rate"]
CORRELATED_STATISTICS = 6
MOST_LAGS = 200


class Study(NamedTuple):
    estimates: list[Estimate]
    evidence: Evidence
    tables: dict[str, pd.DataFrame]
    figures: dict[str, Any]  # for the summary


def _evenly_spaced(trace: pd.DataFrame, settings: dict[str, Any], last_sweep: int) -> tuple[pd.DataFrame, int]:
    """The stored sweeps' rows or, of a thinned trace, rows at least as far apart. Also their spacing."""
    stride, thin = int(trace_stride(np.array(last_sweep), settings["chains"])), settings["thin"]
    spacing, origin = -(-thin // stride) * stride, settings["burn_in"] if stride == 1 else 0
    return trace[(trace.sweep > settings["burn_in"]) & ((trace.sweep - origin) % spacing == 0)], spacing


def _floor_rare_states(estimates: list[Estimate], facts: dict[str, Any]) -> None:
    """A state seen seldom or never has an MCSE near 0, though it may be as likely as 1 / ESS."""
    variable_of, proved = facts.get("variable_of", {}), set(facts.get("proved_constant", ()))
    least_ess = min((e.ess_bulk for e in estimates if e.ess_bulk > 0), default=math.nan)
    ess_of: dict[str, float] = {}
    for e in estimates:
        if e.statistic in variable_of and e.ess_bulk > 0:
            ess_of[variable_of[e.statistic]] = min(e.ess_bulk, ess_of.get(variable_of[e.statistic], math.inf))
    for e in estimates:
        if e.constant and e.statistic in proved:
            e.mcse, e.note = 0.0, "constant, as the model proves"
        elif e.statistic in variable_of:
            floor = 1 / ess_of.get(variable_of[e.statistic], least_ess)
            e.mcse = floor if e.constant else max(e.mcse, floor)
            e.note += "; the MCSE is 1 / ESS" if e.constant and floor > 0 else ""


def _screen_all_variables(store: StageStore, tallies: dict[str, Array]) -> list[str]:
    """Checks that cover every variable of a discrete model, tracked or not."""
    if "matches" not in tallies or tallies["draws"] < FEWEST_DRAWS:
        return []
    variables = store.read("variables", columns=["variable", "constant"])
    matches, draws = tallies["matches"], int(tallies["draws"])
    frozen = (matches == draws).all(0) & ~variables.constant.to_numpy()
    if frozen.any():
        return [f"{listed(variables.variable[frozen].head(1000), 3)} never changed, and the model does not prove that."]
    r_hat = np.nan_to_num(r_hat_from_counts(matches, draws), nan=1.0, posinf=np.inf) if len(matches) > 1 else np.ones(1)
    if r_hat.max() >= R_HAT_LIMIT:
        return [f"The chains disagree on {variables.variable[r_hat.argmax()]!r} (R-hat {r_hat.max():.3f})."]
    return []


def _study(store: StageStore, checkpoint: Checkpoint | None) -> Study:
    facts = store.facts()
    settings, done = facts["settings"], checkpoint.chains.sweep if checkpoint else 0
    seconds, model_rows = (checkpoint.seconds, checkpoint.model_rows) if checkpoint else (0.0, 0)
    chains, whole_trace = settings["chains"], store.read("trace", done)
    trace, spacing = _evenly_spaced(whole_trace, settings, done)
    series = {name: (by_chain(trace, name), spacing) for name in trace.columns[2:] if name not in RATES}
    sweeps = max(done - settings["burn_in"], 0)
    evidence = Evidence(chains, len(trace) // chains, sweeps, seconds / max(done, 1), facts["dispersed"])
    evidence.reducible, evidence.single_state = facts.get("reducible"), facts.get("single_state", False)
    evidence.remarks += facts.get("remarks", [])
    tables: dict[str, pd.DataFrame] = {}
    figures = {"law": facts["law"], "moves": facts["moves"], "chains": chains, "sweeps": sweeps}
    figures |= {"updates": done * chains * facts["updates_per_sweep"], "model_rows": model_rows, "seconds": seconds}
    after_burn_in = whole_trace.loc[
        whole_trace.sweep > settings["burn_in"], whole_trace.columns.isin(["chain", *RATES])
    ]
    figures |= after_burn_in.drop(columns="chain").mean().astype(float).to_dict() | facts.get("figures", {})
    if evidence.draws >= FEWEST_DRAWS and (frozen := (by_chain(after_burn_in, "change_rate") == 0).all(1).sum()):
        evidence.objections.append(f"{frozen} of {chains} chains never moved.")
    if store.stage == "sentences" and sweeps >= settings["thin"]:
        words = describe_words(store.read("samples", done), facts, evidence)
        series |= {name: (values, settings["thin"]) for name, values in words.indicators.items()}
        tables, figures = words.tables, figures | words.figures
        facts["variable_of"] = {name: name for name in words.indicators}
    estimates = [estimate(name, values, settings["superchains"]) for name, (values, _) in series.items()]
    for e in estimates:
        e.exact = facts.get("exact", {}).get(e.statistic, math.nan)
    _floor_rare_states(estimates, facts)
    stuck = [e.statistic for e in estimates if e.constant and e.statistic in facts.get("must_vary", ())]
    evidence.objections += [f"{name} never varied, and the model does not prove it constant." for name in stuck[:1]]
    if checkpoint and not evidence.objections and not any(e.r_hat >= R_HAT_LIMIT for e in estimates):
        evidence.objections += _screen_all_variables(store, checkpoint.tallies)
    slowest = sorted((e for e in estimates if e.ess > 0), key=lambda e: e.ess)[:CORRELATED_STATISTICS]
    rows = [
        (e.statistic, lag * series[e.statistic][1], value)
        for e in slowest
        for lag, value in enumerate(autocorrelation(series[e.statistic][0], min(MOST_LAGS, evidence.draws // 2)))
    ]
    tables["autocorrelation"] = pd.DataFrame(rows, columns=["statistic", "lag", "autocorrelation"])
    return Study(estimates, evidence, tables, figures)


def diagnose(store: StageStore) -> dict[str, pd.DataFrame]:
    estimates, evidence, tables, figures = _study(store, store.checkpoint())
    table = pd.DataFrame(map(asdict, estimates), columns=[f.name for f in fields(Estimate)]).drop(columns="constant")
    for name, cost in (("second", figures["seconds"]), ("model_row", figures["model_rows"])):
        table[f"ess_per_{name}"] = table.ess_bulk / (cost or math.nan)
        figures[f"ess_per_{name}"] = table[f"ess_per_{name}"].min()
    figures |= {"r_hat": table.r_hat.max(), "ess": min(table.ess_bulk.min(), table.ess_tail.min())}
    return tables | {"diagnostics": table, "summary": pd.DataFrame([judge(estimates, evidence)._asdict() | figures])}


def write_diagnostics(store: StageStore) -> None:
    for name, table in diagnose(store).items():  # the summary comes last, and marks the stage as finished
        store.write(name, table)


def more_sweeps_needed(store: StageStore, least_ess: float, r_hat_limit: float) -> int:
    """0 once the targets are met, or if more sweeps cannot meet them."""
    estimates, evidence, _, _ = _study(store, store.checkpoint())
    return int(np.nan_to_num(judge(estimates, evidence, least_ess, r_hat_limit).more_sweeps))
