"""R-hat, ESS and MCSE of one statistic, from arviz-stats (Vehtari et al. 2021)."""

import warnings
from dataclasses import dataclass
from math import nan

import numpy as np
from arviz_stats.base import array_stats

from samplers.streams import Array

FEWEST_DRAWS = 4


@dataclass
class Estimate:
    statistic: str
    mean: float = nan
    mcse: float = nan
    r_hat: float = nan
    r_hat_nested: float = nan
    ess_bulk: float = nan
    ess_tail: float = nan
    exact: float = nan
    constant: bool = False  # took one value in every draw of every chain
    note: str = ""

    @property
    def ess(self) -> float:
        return min(self.ess_bulk, self.ess_tail)


def estimate(statistic: str, draws: Array, superchains: int | None = None) -> Estimate:
    """`draws` is an array (chains, draws). Superchains are equal runs of chains that shared a start."""
    draws = np.ascontiguousarray(draws, dtype=float)
    found = Estimate(statistic, float(draws.mean()) if draws.size else nan)
    if draws.shape[1] < FEWEST_DRAWS:
        found.note = f"fewer than {FEWEST_DRAWS} draws per chain"
        return found
    low, high = draws.min(), draws.max()
    if low == high:  # ArviZ would call this a perfect ESS
        found.constant, found.note = True, "never varied"
        return found
    # Ranks of two values are an affine map of them, so the sorting can be skipped with the same result.
    two_valued = bool(((draws == low) | (draws == high)).all())
    with warnings.catch_warnings(), np.errstate(all="ignore"):
        warnings.simplefilter("ignore")
        ess_mean = float(array_stats.ess(draws, method="mean"))
        found.mcse = float(draws.std(ddof=1) / np.sqrt(ess_mean))
        found.ess_bulk = ess_mean if two_valued else float(array_stats.ess(draws, method="bulk"))
        found.ess_tail = ess_mean if two_valued else float(array_stats.ess(draws, method="tail", prob=(0.05, 0.95)))
        if len(draws) > 1:
            found.r_hat = float(array_stats.rhat(draws, method="split" if two_valued else "rank"))
        if superchains:
            groups = np.arange(len(draws)) * superchains // len(draws)
            found.r_hat_nested = float(array_stats.rhat_nested(draws, groups, method="split" if two_valued else "rank"))
    if len(draws) == 1:
        found.note = "R-hat needs two chains"
    elif (draws == draws[:, :1]).all():
        found.r_hat, found.note = np.inf, "each chain kept a value of its own"
    return found


def autocorrelation(draws: Array, lags: int) -> Array:
    """At lags 0 to `lags`, about the mean of all chains, so that chains that disagree keep it high."""
    draws = np.asarray(draws, dtype=float)
    between = draws.mean(1).var()
    covariance = array_stats.autocov(draws, axis=1).mean(0)[: lags + 1] + between
    return covariance / covariance[0]


def r_hat_from_counts(matches: Array, draws: int) -> Array:
    """Unsplit R-hat of many indicators at once, from each chain's count of ones (chains, indicators)."""
    means = matches / draws
    within = (means * (1 - means)).mean(0)
    with np.errstate(all="ignore"):
        return np.sqrt((draws - 1) / draws * (1 + means.var(0, ddof=1) / within))
