"""Analyses that any stage can ask for: the exact chain, coupling bounds, and the first updates one by one."""

from collections.abc import Callable, Sequence
from itertools import islice
from typing import Any

import numpy as np

from pipeline.schema import StageConfig
from pipeline.stages.problem import Findings, Problem, Starter
from pipeline.store import StageStore
from samplers import coupling
from samplers.distributions import Gamma, Stacked, probabilities
from samplers.errors import InputError
from samplers.exact import ExactChain, StateIndex, bipartite_connected, total_variation
from samplers.protocols import Distribution, HasConditionals
from samplers.streams import Array, Purpose, Streams
from samplers.sweeps import Chains, Sweeper

MOST_OUTCOME_CELLS = 3e8  # states x choices x sites x sites, to list every transition
MOST_LISTED_STATES = 200
CURVE_SWEEPS = 50
REPLICAS = 4096
MOST_STEPS = 100_000


def noise_floor(law: Array, draws: int) -> float:
    """The total variation from `law` that this many independent draws show."""
    return float(total_variation(np.random.default_rng(0).multinomial(draws, law, 8) / draws, law).mean())


def _measured_curve(problem: Problem, index: StateIndex, law: Array, seed: int) -> dict[str, Any]:
    """Total variation across many fresh chains from the run's starts, and what independent draws would show."""
    starts = np.repeat(problem.start, -(-REPLICAS // len(problem.start)), axis=0)
    chains = Chains(starts.copy(), Streams.seeded(seed, len(starts), Purpose.REPLICAS))
    states = [starts, *problem.sampler.advance(chains, np.ones(CURVE_SWEEPS, bool)).states]
    measured = [total_variation(index.frequencies(now), law) for now in states]
    return {"measured": measured, "noise_floor": noise_floor(law, len(starts))}


def exact_chain(problem: Problem, support: Array, law: Array, seed: int) -> Findings:
    """The `states`, `exact`, `mixing` and `transitions` tables, as far as the size allows."""
    import pandas as pd

    found = Findings({"states": pd.DataFrame({"state": np.arange(len(law)), "probability": law})})
    sampler = problem.sampler
    if not isinstance(sampler, Sweeper) or len(support) < 2:
        return found
    plan = sampler.plan
    if plan and support.size * (plan.target.width + 2 * len(sampler.scan.free)) > MOST_OUTCOME_CELLS:
        return found
    chain = ExactChain(sampler.kernel, sampler.scan, support)
    found.tables["states"]["communicating_class"] = chain.classes
    classes, free = int(chain.classes.max()) + 1, sampler.scan.free
    whole = chain.can_form_matrix
    figures = {
        "states": len(support),
        "stationarity_error": chain.stationarity_error(law),
        "random_scan_balance_error": chain.update_balance_error(law),
        "sweep_balance_error": chain.sweep_balance_error(law) if whole else np.nan,
        "irreducible": classes == 1,
        "classes": classes,
        "aperiodic": chain.aperiodic,
        "spectral_gap": chain.spectral_gap(law) if chain.can_sweep else np.nan,
        "mixing_time": chain.mixing_time(law) if whole else np.nan,
    }
    if len(free) == 2:
        figures["bipartite_connected"] = bipartite_connected(support[:, free])
    found.tables["exact"] = pd.DataFrame([figures])
    if classes > 1:
        found.facts["reducible"] = (
            f"The {len(support):,} states fall into {classes:,} classes that the chain cannot cross."
        )
    if chain.can_sweep:
        curve = chain.distance_curve(chain.index.frequencies(problem.start), law, CURVE_SWEEPS)
        measured = _measured_curve(problem, chain.index, law, seed) if problem.compiled else {}
        found.tables["mixing"] = pd.DataFrame({"sweep": np.arange(len(curve)), "exact": curve, **measured})
    if whole and len(support) <= MOST_LISTED_STATES:
        source, successor = np.nonzero(chain.matrix)
        found.tables["transitions"] = pd.DataFrame(
            {"source": source, "successor": successor, "probability": chain.matrix[source, successor]}
        )
    return found


def add_coupling(
    problem: Problem,
    settings: StageConfig,
    seed: int,
    starter: Starter,
    target: HasConditionals | None,
    automatic: int = 0,
) -> None:
    """`target` is None unless the sampler is plain Gibbs on discrete values."""
    if target is None and settings.coupling_pairs:
        raise InputError("coupling_pairs needs sampler=gibbs and a discrete model.")
    pairs = automatic if settings.coupling_pairs is None else settings.coupling_pairs

    def analyze(store: StageStore) -> Findings:
        import pandas as pd

        assert target is not None
        rng = Streams.seeded(seed, 2 * pairs, Purpose.COUPLING)
        met = coupling.meet(
            target, problem.sampler.scan, starter(rng), rng[:pairs], settings.coupling_lag, settings.coupling_sweeps
        )
        sweeps = np.arange(int(min(met.times.max(), met.horizon)) + 1)
        bound, error = met.bound(sweeps)
        apart = (met.times[:, None] > sweeps).mean(0)
        curve = {
            "sweep": sweeps,
            "bound": bound,
            "error": error,
            "share_apart": apart,
            "pairs": pairs,
            "unmet": met.unmet,
        }
        remark = f"{met.unmet} of {pairs} coupled pairs had not met after {met.horizon} sweeps."
        return Findings({"coupling": pd.DataFrame(curve)}, {"remarks": [remark] if met.unmet else []})

    if target is not None and pairs:
        problem.analyses.append(analyze)


def _describe(conditional: Distribution, chains: int, label: Callable[[Any], str]) -> str:
    """Chain 0's conditional in words."""
    if isinstance(conditional, Stacked):
        rows, part = next(part for part in conditional.parts if part[0][0] == 0)
        return _describe(part, len(rows), label)
    if not hasattr(conditional, "probs"):
        values = (f"{name}={np.ravel(value)[0]:.4g}" for name, value in vars(conditional).items() if np.size(value))
        return (
            f"{type(conditional).__name__}({', '.join(values)})" if hasattr(conditional, "__dataclass_fields__") else ""
        )
    probs = probabilities(conditional, chains)[0]
    likeliest = np.sort(np.argsort(-probs)[: min(8, np.count_nonzero(probs))])
    return ", ".join(f"{label(value)}: {probs[value]:.4g}" for value in likeliest)


def add_steps(
    problem: Problem, settings: StageConfig, seed: int, names: Sequence[str], label: Callable[[int, Any], str]
) -> None:
    """Replay the start of the run in Python, which gives the same draws, and log chain 0."""
    sampler = problem.sampler
    if not settings.steps or not len(sampler.scan.free):
        return
    if not isinstance(sampler, Sweeper) or settings.steps > MOST_STEPS:
        raise InputError(
            f"steps logs up to {MOST_STEPS:,} single updates, so it needs a Gibbs or MH sampler without tempering."
        )

    def updates() -> Any:
        # A chain's numbers are its own, but a model's rounding may depend on the batch.
        state, kernel = problem.start[: 1 if problem.compiled else None].copy(), sampler.kernel
        rng = Streams.seeded(seed, len(state))
        if hasattr(kernel, "memory"):
            kernel.memory = {}
        for sweep in range(1, settings.steps + 1):
            for sites in sampler.scan.order(rng).T:
                site, before, next_uniform = int(sites[0]), state[0, sites[0]], rng[:1].copy().uniform()[0]
                step = kernel.step(rng, state, sites)
                is_move = hasattr(getattr(kernel, "target", None), "assign")
                name = (lambda value: f"move {value}") if is_move else (lambda value: label(site, value))  # noqa: B023
                told = _describe(step.conditional, len(state), name) if step.conditional else None
                yield {
                    "sweep": sweep,
                    "site": names[site],
                    "before": label(site, before),
                    "conditional": told,
                    "proposal": None if step.conditional else label(site, step.value[0]),
                    "accept_probability": 1.0 if step.log_ratio is None else float(np.exp(min(step.log_ratio[0], 0))),
                    "uniform": np.nan if isinstance(step.conditional, Gamma) else next_uniform,
                    "accepted": bool(step.accepted[0]),
                    "outcome": label(site, state[0, site]),
                }

    def analyze(store: StageStore) -> Findings:
        import pandas as pd

        return Findings({"steps": pd.DataFrame(islice(updates(), settings.steps))})

    problem.analyses.append(analyze)
