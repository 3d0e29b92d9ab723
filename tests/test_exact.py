"""Exact analysis and couplings against matrices built by hand."""

import numpy as np
import pytest
from laws import assert_law, factor_law, sweep_matrix

import samplers as s
from samplers.coupling import maximal_coupling, meet
from samplers.exact import ExactChain, bipartite_connected
from samplers.scans import SCANS
from samplers.targets.factor_graph import FactorGraph

TABLE = np.random.default_rng(1).gamma(0.5, size=(3, 2, 2)) + 0.01
TARGET = FactorGraph(TABLE.shape, [((0, 1, 2), TABLE)])
STATES = np.array(list(factor_law(TABLE.shape, [])), np.int32)
LAW = TABLE.ravel() / TABLE.sum()


def site_matrix(site, sampler):
    neighbors = (np.delete(STATES[:, None] == STATES, site, axis=2)).all(-1)
    if sampler == "gibbs":
        return neighbors * LAW / (neighbors @ LAW)[:, None]
    moves = neighbors * np.minimum(1, LAW / LAW[:, None]) / TABLE.shape[site]
    return moves + np.diag(1 - moves.sum(1))


@pytest.mark.parametrize("scan", SCANS)
@pytest.mark.parametrize("sampler", ["gibbs", "mh"])
def test_every_figure(sampler, scan):
    kernel = s.Gibbs(TARGET) if sampler == "gibbs" else s.Metropolis(TARGET, s.UniformValue(TARGET.sizes))
    chain = ExactChain(kernel, s.Scan([0, 1, 2], scan), STATES)
    matrix = sweep_matrix([site_matrix(site, sampler) for site in range(3)], scan)
    distances = np.array([np.abs(np.linalg.matrix_power(matrix, n) - LAW).sum(1) / 2 for n in range(200)])
    assert np.allclose(chain.matrix, matrix) and np.allclose(chain.stationary(), LAW)
    assert chain.stationarity_error(LAW) < 1e-14 and chain.update_balance_error(LAW) < 1e-14
    assert (chain.sweep_balance_error(LAW) > 1e-4) == (scan == "systematic")
    assert chain.aperiodic and chain.classes.max() == 0
    assert chain.spectral_gap(LAW) == pytest.approx(1 - np.sort(np.abs(np.linalg.eigvals(matrix)))[-2])
    assert chain.mixing_time(LAW, 0.01) == np.argmax(distances.max(1) <= 0.01)
    assert np.allclose(chain.distance_curve(np.eye(12)[4], LAW, 9), distances[:10, 4])


def test_gap_of_a_larger_space_by_iteration():
    target = FactorGraph([2] * 9, [((v, v + 1), np.exp(np.eye(2))) for v in range(8)])
    support = target.support()
    law, chain = (np.exp(target.log_density(support)), ExactChain(s.Gibbs(target), s.Scan(target.free), support))
    assert chain.spectral_gap(law / law.sum()) == pytest.approx(
        1 - np.sort(np.abs(np.linalg.eigvals(chain.matrix)))[-2]
    )


def test_a_periodic_chain_is_found():
    flip = s.FromConditionals(s.Conditionals(lambda x, site: s.Categorical(np.eye(2)[1 - x[:, 0]])))
    chain = ExactChain(s.Metropolis(s.Density(lambda x: np.zeros(len(x))), flip), s.Scan([0]), np.array([[0], [1]]))
    assert chain.classes.max() == 0 and not chain.aperiodic
    assert chain.mixing_time(np.full(2, 0.5)) == np.inf


def test_bipartite_criterion():
    assert bipartite_connected(np.array([[0, 0], [0, 1], [1, 1]]))
    assert not bipartite_connected(np.array([[0, 0], [1, 1]]))


def test_maximal_coupling_keeps_both_laws_and_agrees_most_often():
    p, q = np.tile([0.5, 0.3, 0.2], (20_000, 1)), np.tile([0.1, 0.3, 0.6], (20_000, 1))
    pairs = np.column_stack(maximal_coupling(s.Streams.seeded(0, len(p)), p, q))
    assert_law(pairs[:, None], {(0, 0): 0.1, (1, 1): 0.3, (2, 2): 0.2, (0, 2): 0.4})


@pytest.mark.parametrize("scan", SCANS)
def test_coupling_bound_covers_the_exact_curve(scan):
    order = s.Scan([0, 1, 2], scan)
    met = meet(TARGET, order, np.zeros((4000, 3), np.int32), s.Streams.seeded(0, 2000), 10, 500)
    bound, error = met.bound(np.arange(15))
    exact = ExactChain(s.Gibbs(TARGET), order, STATES).distance_curve(np.eye(12)[0], LAW, 14)
    assert met.unmet == 0 and (bound + 4 * error >= exact).all() and bound[-1] < 0.2


def test_pairs_that_never_meet_void_the_bound():
    target = FactorGraph([2, 2], [((0, 1), np.eye(2))])
    met = meet(target, s.Scan([0, 1]), target.dispersed(s.Streams.seeded(0, 80)), s.Streams.seeded(1, 40), 5, 20)
    assert 0 < met.unmet < 40 and (met.bound(np.arange(20))[0] == 1).all()
