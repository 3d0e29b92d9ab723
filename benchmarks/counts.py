"""The least ESS a second on the pump and change-point models, beside JAGS."""

from functools import partial

import samplers as s
from benchmarks import peers
from benchmarks.common import Options, Timed, agreement, command, say, timed
from pipeline.readers.counts import read_counts
from samplers.diagnostics.estimates import estimate
from samplers.targets.poisson_gamma import Changepoint, Hierarchical

PUMPS = """for (i in 1:n) { theta[i] ~ dgamma(alpha, beta)
 count[i] ~ dpois(theta[i] * exposure[i]) }
 alpha ~ dexp(1)
 beta ~ dgamma(0.1, 1)"""
COAL = """early ~ dgamma(1, 1)
 late ~ dgamma(1, 1)
 k ~ dcat(exposure)
 s <- k - 1
 for (i in 1:n) { count[i] ~ dpois(ifelse(i <= s, early, late)) }"""


def _least_ess(run: Timed) -> float:
    return min(estimate("", run.draws[..., site]).ess_bulk for site in range(run.draws.shape[-1]))


def main(options: Options) -> None:
    cases = [
        ("hierarchical", Hierarchical, "pumps", 0.1, PUMPS, ["alpha", "beta", "theta[1]"], 50_000),
        ("changepoint", Changepoint, "coal", 1.0, COAL, ["early", "late", "s"], 2_000),
    ]
    for name, kind, stem, shape, model, watch, jags_sweeps in cases:
        file = options.data / f"counts/{stem}.csv"
        if not (file.exists() and peers.installed("JAGS")):
            say(f"{name}: skipped, for want of JAGS or {file}")
            continue
        counts, exposures = read_counts(str(file))
        target = kind(counts, exposures, shape, 1)
        for sweeps in (1, 100_000):
            ours = timed(
                partial(s.sample, target.kernel("gibbs"), target.dispersed(s.Streams.seeded(0, 4)), sweeps, burn_in=500)
            )
        ours = Timed(ours.draws[..., :3], ours.seconds)
        data = {"n": len(counts), "count": counts, "exposure": exposures}
        theirs = peers.jags(model, data, [{}] * 4, watch, jags_sweeps, adapt=500)
        rate, rival = _least_ess(ours) / ours.seconds, _least_ess(theirs) / theirs.seconds
        done = command("poisson_gamma", model=name, file=file, sweeps=2_000_000)
        # The command's own diagnostics read a thinned trace, so the ESS a draw comes from the library's run.
        whole = _least_ess(ours) * 20 / done.seconds
        say(
            f"{name}: library {rate:,.0f} ESS/s = {rate / rival:.1f}x; command {whole:,.0f} = {whole / rival:.1f}x; "
            f"JAGS {rival:,.0f}, {agreement(ours.draws, theirs.draws)}"
        )
