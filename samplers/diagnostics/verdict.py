"""One verdict on a run, with its reason in plain words."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from samplers.diagnostics.estimates import FEWEST_DRAWS, Estimate

R_HAT_LIMIT = 1.01
LEAST_ESS = 400
MOST_ERROR = 5  # in MCSE, from a known exact value


@dataclass
class Evidence:
    """What is known of a run beside its estimates."""

    chains: int
    draws: int  # per chain
    sweeps: int
    seconds_per_sweep: float
    dispersed: bool = True
    reducible: str | None = None  # the proof, in words
    single_state: bool = False
    objections: list[str] = field(default_factory=list)  # each rules `mixed` out
    remarks: list[str] = field(default_factory=list)


class Verdict(NamedTuple):
    verdict: str
    reason: str
    more_sweeps: float = math.nan
    more_minutes: float = math.nan


def _shortfalls(varied: Sequence[Estimate], least_ess: float, r_hat_limit: float) -> tuple[list[str], float]:
    """The thresholds missed, and how many times longer the run should be."""
    if not varied:
        return [], 1.0
    missed, factor = [], 1.0
    worst = max(varied, key=lambda e: math.inf if math.isnan(e.r_hat) else e.r_hat)
    if worst.r_hat >= r_hat_limit:
        missed.append(f"R-hat is {worst.r_hat:.3f} for {worst.statistic}, not below {r_hat_limit}.")
        factor = min((worst.r_hat**2 - 1) / (r_hat_limit**2 - 1), 1000)  # R-hat² - 1 falls as 1 / length
    worst = min(varied, key=lambda e: e.ess)
    if not worst.ess >= least_ess:
        missed.append(f"ESS is {worst.ess:.0f} for {worst.statistic}, below {least_ess:g}.")
        factor = max(factor, least_ess / worst.ess)
    return missed, factor


def judge(
    estimates: Sequence[Estimate], evidence: Evidence, least_ess: float = LEAST_ESS, r_hat_limit: float = R_HAT_LIMIT
) -> Verdict:
    if evidence.reducible:
        return Verdict("reducible", f"{evidence.reducible} More sweeps cannot help; sampler=auto adds moves that can.")
    if evidence.single_state:
        return Verdict("mixed", "The model allows just one state.")
    varied = [e for e in estimates if not math.isnan(e.ess_bulk)]
    against, factor = _shortfalls(varied, least_ess, r_hat_limit)
    if evidence.draws < FEWEST_DRAWS:
        against.append(f"{evidence.draws} draws per chain are too few to judge.")
        factor = max(100, least_ess / evidence.chains) / max(evidence.draws, 1)
    elif not varied:
        against.append("No tracked statistic ever varied.")
    else:
        # Only for a statistic that passes the rest: elsewhere the MCSE is not to be trusted anyway.
        off = [e for e in estimates if abs(e.mean - e.exact) > MOST_ERROR * e.mcse + 1e-9 and not against]
        against += [f"{e.statistic} has mean {e.mean:.4g}, but its exact value is {e.exact:.4g}." for e in off[:1]]
    against = evidence.objections + against
    needs_sweeps = bool(against)
    if evidence.chains < 2:
        against.append("One chain cannot show mixing: run at least two.")
    if not evidence.dispersed:
        against.append("The starts were not dispersed, so agreement between the chains proves little.")
    if not against:
        r_hat, ess = max(e.r_hat for e in varied), min(e.ess for e in varied)
        reason = f"R-hat is at most {r_hat:.4f} and ESS at least {ess:,.0f} on every statistic that varies."
        return Verdict("mixed", " ".join([reason, *evidence.remarks]))
    if not needs_sweeps:
        return Verdict("not_mixed", " ".join(against + evidence.remarks), 0, 0)
    more = math.ceil(max(evidence.sweeps, 1) * max(1.2 * factor - 1, 1))
    minutes = more * evidence.seconds_per_sweep / 60
    short = factor == 1 or min((e.ess for e in varied), default=0) < 10 * evidence.chains
    caveat = ", a rough guess while the chains still remember their starts" if short else ""
    advice = f"It needs about {more:,} more sweeps ({float(f'{minutes:.2g}'):g} minutes){caveat}."
    return Verdict("not_mixed", " ".join([*evidence.remarks, *against, advice]), more, minutes)
