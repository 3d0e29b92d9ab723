"""Upper bounds on total variation from L-lag couplings (Biswas, Jacob and Vanetti 2019)."""

from dataclasses import dataclass

import numpy as np

from samplers.distributions import Categorical, probabilities
from samplers.gibbs import Gibbs
from samplers.protocols import HasConditionals, set_sites
from samplers.scans import Scan
from samplers.streams import Array, Streams
from samplers.sweeps import Chains, Sweeper


def maximal_coupling(rng: Streams, p: Array, q: Array) -> tuple[Array, Array]:
    """Draws from p and from q that agree as often as possible."""
    rows = np.arange(len(p))
    first = Categorical(p).sample(rng)
    second = first.copy()
    excess = np.maximum(q - p, 0)
    apart = (rng.uniform() * p[rows, first] > q[rows, first]) & (excess.sum(1) > 0)
    if apart.any():
        second[apart] = Categorical(excess[apart]).sample(rng[apart])
    return first, second


@dataclass
class Meetings:
    """For each pair, the sweeps after the lag until it met: inf if it had not met by `horizon`."""

    times: Array
    lag: int
    horizon: int

    @property
    def unmet(self) -> int:
        return int(np.isinf(self.times).sum())

    def bound(self, sweeps: Array) -> tuple[Array, Array]:
        """The bound after each number of sweeps, and its standard error.

        One pair that never met leaves the mean unknown, so the bound is then the trivial 1.
        """
        if self.unmet:
            return np.ones(len(sweeps)), np.full(len(sweeps), np.nan)
        terms = np.maximum(np.ceil((self.times[:, None] - sweeps) / self.lag), 0)
        error = np.maximum(terms.std(0) / np.sqrt(len(terms)), 1 / len(terms))
        return np.minimum(terms.mean(0), 1), error


def meet(target: HasConditionals, scan: Scan, starts: Array, rng: Streams, lag: int, horizon: int) -> Meetings:
    """Couple pairs of Gibbs chains. `starts` has two rows per stream, both from the starting law."""
    pairs = len(rng)
    leader = Chains(starts[:pairs].copy(), rng)
    Sweeper(Gibbs(target), scan).advance(leader, np.zeros(lag, bool))
    x, y = leader.state, starts[pairs:].copy()
    times, apart = np.full(pairs, np.inf), np.arange(pairs)
    for sweep in range(horizon + 1):
        met = (x == y).all(1)
        times[apart[met]] = sweep
        x, y, apart = x[~met], y[~met], apart[~met]
        if not len(apart) or sweep == horizon:
            break
        for sites in scan.order(rng[apart]).T:
            both = target.conditional(np.concatenate([x, y]), np.tile(sites, 2))
            first, second = maximal_coupling(rng[apart], *np.split(probabilities(both, 2 * len(x)), 2))
            set_sites(x, sites, first)
            set_sites(y, sites, second)
    return Meetings(times, lag, horizon)
