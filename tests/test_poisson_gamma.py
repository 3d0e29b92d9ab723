import numpy as np
import pytest
from laws import WrongLaw, assert_means, summary
from scipy import integrate, stats

import pipeline
import samplers as s
from samplers.scans import SCANS
from samplers.targets.poisson_gamma import Changepoint, Conjugate, Hierarchical
from samplers.targets.posteriors import posterior

COUNTS, EXPOSURES = np.array([5, 7, 0, 2, 1]), np.array([1, 2, 1.5, 3, 1])


def conjugate_means():
    return [(2 + 15) / (0.5 + 8.5)]


def changepoint_means():
    def moment(rows, power):
        def density(rate):
            return (
                rate**power
                * stats.gamma.pdf(rate, 2, scale=2)
                * stats.poisson.pmf(COUNTS[rows], rate * EXPOSURES[rows]).prod()
            )

        return integrate.quad(density, 0, 80, epsabs=0)[0]

    early, late = (
        np.array([[moment(rows(k), p) for k in range(5)] for p in (0, 1)]) for rows in (slice, lambda k: slice(k, None))
    )
    return np.array([early[1] @ late[0], early[0] @ late[1], (early[0] * late[0]) @ np.arange(5)]) / (
        early[0] @ late[0]
    )


def hierarchical_means():
    alpha, beta = np.meshgrid(np.arange(0.01, 16, 0.02), np.arange(0.01, 16, 0.02))
    weight = stats.expon.pdf(alpha) * stats.gamma.pdf(beta, 2, scale=2)
    for count, exposure in zip(COUNTS, EXPOSURES):
        weight *= stats.nbinom.pmf(count, alpha, beta / (beta + exposure))
    thetas = [(alpha + count) / (beta + exposure) for count, exposure in zip(COUNTS, EXPOSURES)]
    return [np.average(values, weights=weight) for values in (alpha, beta, *thetas)]


@pytest.fixture(
    scope="module",
    params=[(Conjugate, conjugate_means), (Changepoint, changepoint_means), (Hierarchical, hierarchical_means)],
)
def model(request):
    return request.param[0](COUNTS, EXPOSURES, 2, 0.5), request.param[1]()


@pytest.mark.parametrize("scan", SCANS)
@pytest.mark.parametrize("sampler", ["gibbs", "mh"])
def test_posterior_means_and_python_twin(model, sampler, scan):
    target, exact = model
    start = target.dispersed(s.Streams.seeded(1, 128))
    draws = s.sample(target.kernel(sampler), start, 1500, burn_in=300, scan=scan)
    assert_means(draws, exact)
    if isinstance(target, Conjugate):
        assert_means(draws < stats.gamma.ppf([0.05, 0.5, 0.95], 17, scale=1 / 9), [0.05, 0.5, 0.95])
    sweeper = s.Sweeper(target.kernel(sampler), s.Scan(target.free, scan))
    assert sweeper.plan is not None
    sweeper.plan = None
    in_python = s.draw(sweeper, s.Chains(start[:6].copy(), s.Streams.seeded(0, 6)), s.Schedule(10))
    assert np.allclose(in_python, s.sample(target.kernel(sampler), start[:6], 10, scan=scan))


def test_exact_posteriors(model):
    assert np.allclose(list(posterior(model[0]).means.values()), model[1], rtol=1e-3)


def test_a_log_walk_without_its_hastings_term_fails():
    target, walk = Conjugate(COUNTS, EXPOSURES, 2, 0.5), s.LogWalk(0.5)
    planted = s.Metropolis(target, lambda rng, x, sites: (walk(rng, x, sites)[0], 0))
    with pytest.raises(WrongLaw):
        assert_means(s.sample(planted, np.ones((128, 1)), 500, burn_in=100), conjugate_means())


@pytest.mark.parametrize(
    ("name", "file", "published"),
    [
        ("hierarchical", "pumps.csv", {"alpha": 0.69717, "beta": 0.92681, "theta_1": 0.059818, "theta_10": 1.98983}),
        ("changepoint", "coal.csv", {"early": 3.066227, "late": 0.936064, "s": 40.00276}),
    ],
)
def test_classic_data(run, data, name, file, published):
    out = run("stage=poisson_gamma", f"poisson_gamma.model={name}", f"poisson_gamma.file={data}/counts/{file}")
    table = pipeline.load(out, "poisson_gamma", "diagnostics").set_index("statistic").loc[list(published)]
    assert np.allclose(table.exact, list(published.values()), rtol=2e-5)
    assert (abs(table["mean"] - table.exact) < 4 * table.mcse).all()
    assert summary(out, "poisson_gamma").verdict == "mixed"
