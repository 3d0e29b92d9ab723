"""Every discrete target, sampler and scan against its enumerated law."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from laws import WrongLaw, assert_law, assert_means, coloring_law, factor_law
from scipy import stats

import samplers as s
from samplers.errors import InputError
from samplers.scans import SCANS
from samplers.targets import auto
from samplers.targets.coloring import Coloring
from samplers.targets.constraints import Impossible
from samplers.targets.factor_graph import FactorGraph
from samplers.targets.graphs import Graph
from samplers.targets.kempe import with_kempe_chains

RNG = np.random.default_rng(0)
SIZES = [2, 3, 2]
FACTORS = [((0, 1), RNG.gamma(1, size=(2, 3)) + 0.1), ((2, 1), RNG.gamma(1, size=(2, 3)) + 0.1)]
XOR = [((0, 1, 2), np.array([[[1, 0], [0, 1]], [[0, 1], [1, 0]]])), ((0,), np.array([1, 3])), ((2,), np.array([5, 2]))]
KITE = [(0, 1), (1, 2), (2, 0), (2, 3)]
PRISM = [(0, 1), (1, 2), (2, 0), (3, 4), (4, 5), (5, 3), (0, 3), (1, 4), (2, 5)]  # Kempe chains do not connect it


def draws_of(target, sampler, scan, site_probs=None, chains=128, sweeps=300):
    start = target.dispersed(s.Streams.seeded(1, chains))
    choice = auto.choose(sampler, target, s.Scan(target.free, scan, site_probs), lambda: start[:2], 0)
    start[:] = start[0]  # so that a sampler which cannot move is not saved by its starts
    return s.draw(choice.sampler, s.Chains(start, s.Streams.seeded(0, chains)), s.Schedule(sweeps, 100)), choice


@pytest.mark.parametrize("scan", SCANS)
@pytest.mark.parametrize("sampler", auto.SAMPLERS)
def test_targets_match_their_laws(sampler, scan):
    for evidence in ({}, {1: 2}):
        assert_law(
            draws_of(FactorGraph(SIZES, FACTORS, evidence), sampler, scan)[0], factor_law(SIZES, FACTORS, evidence)
        )
    assert_law(draws_of(Coloring(Graph(4, KITE), 4), sampler, scan)[0], coloring_law(4, KITE, 4))


@pytest.mark.parametrize("scan", SCANS)
@pytest.mark.parametrize(
    ("target", "law", "moves"),
    [
        (FactorGraph([2] * 3, XOR), factor_law([2] * 3, XOR), "Gibbs with block updates"),
        (Coloring(Graph(4, KITE), 3), coloring_law(4, KITE, 3), "Gibbs with Kempe chains"),
        (Coloring(Graph(6, PRISM), 3), coloring_law(6, PRISM, 3), "Gibbs with Kempe chains and tempering"),
    ],
)
def test_auto_connects_what_gibbs_cannot(target, law, moves, scan):
    draws, choice = draws_of(target, "auto", scan)
    assert choice.moves.startswith(moves)
    assert_law(draws, law)
    draws, choice = draws_of(target, "gibbs", scan)
    assert choice.irreducible is False
    with pytest.raises(WrongLaw):
        assert_law(draws, law)


def test_groups_too_large_to_list_are_searched_and_tempered(monkeypatch):
    monkeypatch.setattr("samplers.targets.constraints.MOST_GROUP_CELLS", 4)
    draws, choice = draws_of(FactorGraph([2] * 3, XOR), "auto", "systematic")
    assert "block updates and tempering" in choice.moves
    assert_law(draws, factor_law([2] * 3, XOR))


@pytest.mark.parametrize("evidence", [{}, {1: 2}])
def test_tables_and_lockstep_change_no_draw(monkeypatch, evidence):
    monkeypatch.setenv("OMP_NUM_THREADS", "2")
    runs, chains = [], 150  # two threads, each with a full group of lanes and a partial one
    for cells_per_site, lockstep in ((2**12, True), (6, bool(evidence)), (0, False)):
        monkeypatch.setattr("samplers.tabled.MOST_CELLS_PER_SITE", cells_per_site)
        target = FactorGraph(SIZES, FACTORS, evidence)
        sweeper = s.Sweeper(s.Gibbs(target), s.Scan(target.free))
        assert sweeper.lockstep == lockstep
        moved = s.Chains(target.dispersed(s.Streams.seeded(1, chains)), s.Streams.seeded(0, chains))
        block = sweeper.advance(moved, np.arange(500) % 3 == 0)
        runs.append([block.states, *block.measures.values(), moved.state, moved.rng.words])
    for tabled in runs[:2]:
        assert all(map(np.array_equal, tabled, runs[2]))


def test_kempe_swaps_larger_than_the_small_limit_keep_the_law():
    vertices = 90
    target = Coloring(Graph(vertices, [(v, v + 1) for v in range(vertices - 1)]), 2)
    draws = s.sample(s.Gibbs(with_kempe_chains(target)), np.tile(np.arange(vertices) % 2, (64, 1)), 100)
    assert (np.diff(draws) != 0).all()
    assert_means(draws[..., 0], 0.5)


def test_site_probabilities_set_the_visits_and_keep_the_law():
    assert_law(draws_of(FactorGraph(SIZES, FACTORS), "gibbs", "random", [6, 3, 1])[0], factor_law(SIZES, FACTORS))
    order = s.Scan([0, 2, 5], "random", [6, 3, 1]).order(s.Streams.seeded(0, 4000))
    assert_means(order[..., None] == [0, 2, 5], [0.6, 0.3, 0.1])


def test_permutations_are_uniform():
    order = s.Scan([0, 1, 2], "permutation").order(s.Streams.seeded(0, 6000))
    assert_law(order[:, None], coloring_law(3, KITE[:3], 3))


def test_asymmetric_proposal_needs_its_hastings_term():
    target, law = FactorGraph(SIZES, FACTORS), factor_law(SIZES, FACTORS)
    skewed = s.FromConditionals(s.Conditionals(lambda x, site: s.Categorical(np.arange(1.0, SIZES[site] + 1) ** 2)))
    start = np.zeros((128, 3), int)
    assert_law(s.sample(s.Metropolis(target, skewed), start, 200, burn_in=50, scan="random"), law)
    planted = s.Metropolis(target, lambda rng, x, sites: (skewed(rng, x, sites)[0], np.zeros(len(x))))
    with pytest.raises(WrongLaw):
        assert_law(s.sample(planted, start, 200, burn_in=50), law)


def test_a_wrong_conditional_fails():
    target = FactorGraph(SIZES, FACTORS)
    planted = s.Conditionals(lambda x, site: s.Categorical(target.conditional(x, np.full(len(x), site)).probs ** 1.2))
    with pytest.raises(WrongLaw):
        assert_law(s.sample(s.Gibbs(planted), np.zeros((128, 3), int), 300, burn_in=100), factor_law(SIZES, FACTORS))


def test_tempering_crosses_between_modes_of_any_density(monkeypatch):
    mixture = s.Density(lambda x: np.logaddexp(-2 * (x[:, 0] - 5) ** 2, np.log(3) - 2 * (x[:, 0] + 5) ** 2))
    ladder = s.Powers(mixture, np.geomspace(1, 0.01, 5))
    tempering = s.Tempering(ladder, 5, s.Metropolis(ladder, s.RandomWalk(3.0)), s.Scan([0]))

    def check():
        draws = s.draw(tempering, s.Chains(np.full((64, 1), 5.0), s.Streams.seeded(0, 64)), s.Schedule(600, 300))
        assert_means(np.concatenate([draws > 0, draws**2], axis=-1), [0.25, 25.25])

    check()
    monkeypatch.setattr("samplers.tempering.accepts", lambda uniform, log_ratio: uniform < 0.5)
    with pytest.raises(WrongLaw):
        check()


@st.composite
def factor_graphs(draw):
    rng = np.random.default_rng(draw(st.integers(0, 10**6)))
    sizes = rng.integers(1, 4, draw(st.integers(2, 5))).tolist()
    scopes = [tuple(rng.permutation(len(sizes))[: rng.integers(1, 4)].tolist()) for _ in sizes]
    shapes = [[sizes[v] for v in scope] for scope in scopes]
    return sizes, [(scope, rng.random(shape) * (rng.random(shape) > 0.3)) for scope, shape in zip(scopes, shapes)]


@given(factor_graphs(), st.sampled_from(["gibbs", "mh", "auto"]), st.sampled_from(SCANS))
def test_random_factor_graphs(graph, sampler, scan):
    """The support, the proofs and the exact kernel agree with brute force, and compiled code with Python."""
    from samplers.exact import ExactChain

    target, law = FactorGraph(*graph), {state: w for state, w in factor_law(*graph).items() if w > 0}
    if not law:
        with pytest.raises(Impossible):
            target.support()
        return
    support, start = target.support(), target.dispersed(s.Streams.seeded(0, 5))
    assert sorted(map(tuple, support.tolist())) == sorted(law)
    choice = auto.choose(sampler, target, s.Scan(target.free, scan), lambda: start, 0)
    chain = ExactChain(choice.sampler.kernel, choice.sampler.scan, support)
    assert chain.stationarity_error(np.array([law[tuple(x)] for x in support.tolist()]) / sum(law.values())) < 1e-12
    assert choice.irreducible == (chain.classes.max() == 0)
    compiled = s.draw(choice.sampler, s.Chains(start.copy(), s.Streams.seeded(3, 5)), s.Schedule(6))
    choice.sampler.plan = None
    assert (compiled == s.draw(choice.sampler, s.Chains(start.copy(), s.Streams.seeded(3, 5)), s.Schedule(6))).all()


@given(st.integers(0, 10**6), st.integers(1, 30), st.floats(0, 0.6))
def test_degeneracy_and_starts_on_random_graphs(seed, vertices, density):
    import networkx as nx

    reference = nx.gnp_random_graph(vertices, density, seed)
    graph = Graph(vertices, list(reference.edges))
    assert graph.degeneracy == max(nx.core_number(reference).values())
    starts = Coloring(graph, graph.degeneracy + 1).dispersed(s.Streams.seeded(seed, 3))
    assert all((starts[:, u] != starts[:, v]).all() for u, v in reference.edges)


def test_a_chain_depends_on_its_seed_and_index_alone(monkeypatch):
    kernel, start = s.Gibbs(Coloring(Graph(4, KITE), 5)), np.tile([0, 1, 2, 3], (9, 1))
    whole = s.sample(kernel, start, 3000, scan="random")
    monkeypatch.setenv("OMP_NUM_THREADS", "3")
    monkeypatch.setattr("samplers.sweeps.UPDATES_PER_THREAD", 1)
    assert (s.sample(kernel, start[:4], 2990, scan="random", burn_in=10, thin=5) == whole[:4, 14::5]).all()
    assert (s.sample(kernel, start, 3000, scan="random", seed=1) != whole).any()


def test_streams_are_sfc64_and_their_variates_have_the_right_laws():
    rng, reference = s.Streams.seeded(0, 20_000), np.random.SFC64()
    reference.state = reference.state | {"state": {"state": rng.words[0].copy()}}
    assert np.allclose(rng[:1].uniforms(9)[0], np.random.Generator(reference).random(9), rtol=0, atol=1e-15)
    assert stats.kstest(rng.normal(), stats.norm.cdf).pvalue > 1e-5
    assert stats.kstest(rng.spawn(2).uniform(), stats.uniform.cdf).pvalue > 1e-5
    for shape in (0.1, 1.0, 37.5):
        assert stats.kstest(rng.gamma(shape), stats.gamma(shape).cdf).pvalue > 1e-5


def test_clamped_sites_stay_and_misuse_is_refused():
    kernel = s.Gibbs(s.Conditionals(lambda x, site: s.Normal(x[:, 1 - site], 1)))
    draws = s.sample(kernel, np.full((64, 2), 3.0), 50, clamped=[1])
    assert (draws[..., 1] == 3).all()
    assert_means(draws[..., 0], 3)
    with pytest.raises(InputError, match="start from floats"):
        s.sample(kernel, [[0, 0]], 1)
    with pytest.raises(InputError, match="cannot take"):
        s.sample(s.Gibbs(FactorGraph(SIZES, FACTORS)), [[0, 7, 0]], 1)
