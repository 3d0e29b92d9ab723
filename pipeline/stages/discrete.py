"""What the joint and coloring stages share: the sampler, tallies over all variables, and the analyses."""

from collections.abc import Callable, Sequence
from functools import cache, cached_property, partial
from typing import Any

import numpy as np
from numba import njit

from pipeline.schema import StageConfig
from pipeline.stages import analyses
from pipeline.stages.problem import (
    DISPERSED,
    Columns,
    Findings,
    Problem,
    Starter,
    Tallies,
    scan_of,
    start_chains,
    state_columns,
)
from pipeline.store import StageStore
from samplers.exact import StateIndex, total_variation
from samplers.streams import Array, Purpose, Streams
from samplers.targets import auto
from samplers.targets.coloring import Coloring
from samplers.targets.factor_graph import FactorGraph

AUTOMATIC_PAIRS = 64
MOST_AUTOMATICALLY_COUPLED_SITES = 12


@njit(cache=True)
def _count_matches(draws: Array, reference: Array, matches: Array) -> None:
    for sweep in range(draws.shape[0]):
        for chain in range(draws.shape[1]):
            for site in range(draws.shape[2]):
                matches[chain, site] += draws[sweep, chain, site] == reference[site]


class DiscreteStage:
    """`labels` are None where values are plain numbers. `constant` marks the variables proved constant."""

    def __init__(
        self,
        target: FactorGraph | Coloring,
        names: Sequence[str],
        labels: Sequence[Sequence[str]] | None,
        constant: Array,
        statistics: Callable[[Array], Columns],
    ) -> None:
        self.target, self.names, self.labels = target, names, labels
        self.constant, self.statistics = constant, statistics
        self.columns = state_columns(names, np.min_scalar_type(-int(target.sizes.max())), labels)
        self.support: Array | None = None

    @cached_property
    def index(self) -> StateIndex:
        assert self.support is not None
        return StateIndex(self.support)

    def label(self, site: int, value: Any) -> str:
        return str(value) if self.labels is None else self.labels[site][int(value)]

    def _tally(self, tallies: Tallies, draws: Array) -> Tallies:
        reference = tallies.get("reference", draws[0, 0].copy())
        matches = tallies["matches"].copy() if tallies else np.zeros(draws.shape[1:], np.int64)
        _count_matches(draws, reference, matches)
        counted: dict[str, Any] = {
            "reference": reference,
            "matches": matches,
            "draws": tallies.get("draws", 0) + len(draws),
        }
        if self.support is not None:
            visits = np.bincount(self.index(draws.reshape(-1, draws.shape[-1])), minlength=len(self.support))
            counted["visits"] = tallies.get("visits", 0) + visits
        return counted

    def _variables(self) -> dict[str, Any]:
        import pandas as pd

        labels = {} if self.labels is None else {"labels": self.labels}
        return {"variables": pd.DataFrame({"variable": self.names, "constant": self.constant, **labels})}

    def _against_exact_law(self, problem: Problem, seed: int, store: StageStore) -> Findings:
        import pyarrow as pa

        assert self.support is not None
        log_density = self.target.log_density(self.support)
        law = np.exp(log_density - log_density.max())
        law /= law.sum()
        findings = analyses.exact_chain(problem, self.support, law, seed)
        checkpoint = store.checkpoint()
        visits = checkpoint.tallies.get("visits") if checkpoint else None
        sampled = np.full(len(law), np.nan) if visits is None else visits / visits.sum()
        states = pa.table(self.columns(self.support)).to_pandas()
        clashes = {name: f"{name}_" for name in findings.tables["states"] if name in states} | {"sampled": "sampled_"}
        findings.tables["states"] = (
            findings.tables["states"].assign(sampled=sampled).join(states.rename(columns=clashes))
        )
        means = {name: float(law @ values) for name, values in self.statistics(self.support).items()}
        figures = {"total_variation": total_variation(sampled, law), "noise_floor": np.nan}
        if visits is not None:
            figures["noise_floor"] = analyses.noise_floor(law, int(visits.sum()))
        findings.facts |= {"exact": means, "figures": figures}
        return findings

    def problem(
        self, settings: StageConfig, seed: int, given: Starter | None, facts: dict[str, Any], inputs: dict[str, Any]
    ) -> Problem:
        target, starter = self.target, given or self.target.dispersed
        start = start_chains(starter, settings, seed, len(self.names), 4)
        # The choice must not depend on the number of chains, so it has states of its own.
        witnesses = cache(partial(starter, Streams.seeded(seed, 2, Purpose.CALIBRATION)))
        choice = auto.choose(settings.sampler, target, scan_of(settings, target.free), witnesses, seed)
        self.support = target.support()
        facts |= {
            "moves": choice.moves,
            "dispersed": settings.init in DISPERSED,
            "single_state": bool(self.constant.all()),
        }
        if choice.irreducible is False:
            facts["reducible"] = "Changes of one variable at a time cannot reach every possible state."
        if not choice.irreducible:  # a value never seen may then be out of reach, not merely rare
            facts["must_vary"] = [n for n in facts["indicators"] if n not in facts["proved_constant"]]
        bits = float(np.log2(target.sizes[~self.constant]).sum())
        problem = Problem(choice.sampler, start, self.columns, self.statistics, facts, inputs, bits / 8, compiled=True)
        problem.tally, problem.descriptions = self._tally, self._variables
        if self.support is not None and settings.exact_analysis:
            problem.analyses.append(partial(self._against_exact_law, problem, seed))
        automatic = AUTOMATIC_PAIRS if 0 < len(target.free) <= MOST_AUTOMATICALLY_COUPLED_SITES else 0
        analyses.add_coupling(problem, settings, seed, starter, target if choice.moves == "Gibbs" else None, automatic)
        analyses.add_steps(problem, settings, seed, self.names, self.label)
        return problem
