import numpy as np
import pandas as pd
import pytest
from arviz_stats.base import array_stats
from laws import summary

import pipeline
from samplers.diagnostics import reference, words
from samplers.diagnostics.estimates import estimate
from samplers.diagnostics.verdict import Evidence, judge

OR_NETWORK = """
variable a { type discrete [ 2 ] { yes, no }; } variable b { type discrete [ 2 ] { yes, no }; }
variable either { type discrete [ 2 ] { yes, no }; } variable lone { type discrete [ 1 ] { only }; }
probability ( a ) { table 0.1, 0.9; } probability ( b ) { table 0.2, 0.8; } probability ( lone ) { table 1; }
probability ( either | a, b ) { (no, no) 0, 1; default 1, 0; }
"""


def autoregressive(rho, chains, draws):
    values = np.random.default_rng(0).standard_normal((chains, draws))
    for t in range(1, draws):
        values[:, t] = rho * values[:, t - 1] + np.sqrt(1 - rho**2) * values[:, t]
    return values


def test_matches_the_posterior_package(data):
    chains = [pd.read_csv(data / f"diagnostics/blocker.{i}.csv", comment="#") for i in (1, 2)]
    published = pd.read_csv(data / "diagnostics/reference_posterior.csv", index_col=0)
    for name, row in published.iterrows():
        found = estimate(name, np.array([chain[name] for chain in chains]))
        ours = [found.r_hat, found.ess_bulk, found.ess_tail, found.mcse]
        assert ours == pytest.approx([row.rhat_rank, row.ess_bulk, row.ess_tail, row.mcse_mean], abs=1e-6), name


def test_ess_of_a_known_process_and_the_shortcut_for_indicators():
    values = autoregressive(0.8, 8, 20_000)
    assert estimate("x", values).ess_bulk == pytest.approx(values.size / 9, rel=0.1)
    hits = (values[:, :2000] > 0.5).astype(float)
    found = estimate("x", hits)
    slow = [array_stats.rhat(hits), array_stats.ess(hits), array_stats.mcse(hits)]
    assert [found.r_hat, found.ess_bulk, found.mcse] == pytest.approx(list(map(float, slow)), rel=1e-9)


def test_nested_r_hat_sees_superchains_that_remember_their_start():
    values = autoregressive(0.5, 2048, 6)
    assert estimate("x", values, 8).r_hat_nested < 1.01 < estimate("x", values, 8).r_hat
    assert estimate("x", values + np.repeat(np.arange(8) / 4, 256)[:, None], 8).r_hat_nested > 1.05


def test_verdicts():
    good, evidence = estimate("x", autoregressive(0.3, 4, 2000)), Evidence(4, 2000, 2000, 0.06)
    assert judge([good], evidence).verdict == "mixed"
    for frozen in (np.ones((4, 2000)), np.arange(4.0)[:, None] * np.ones(2000)):
        assert judge([estimate("x", frozen)], evidence).verdict == "not_mixed"
    slow = judge([estimate("x", autoregressive(0.98, 4, 2000))], evidence)
    assert slow.verdict == "not_mixed" and 4000 < slow.more_sweeps < 40_000  # ESS 400 takes about 10,000
    assert slow.more_minutes == pytest.approx(slow.more_sweeps / 1000)
    good.exact = 0.5
    assert "exact value" in judge([good], evidence).reason


def within_four_mcse(out, stage, exact):
    table = pipeline.load(out, stage, "diagnostics").set_index("statistic").loc[list(exact)]
    return (abs(table["mean"] - list(exact.values())) <= 4 * table.mcse).all()


def check_hard_target(run, stage, overrides, exact):
    out = run(f"stage={stage}", *overrides)
    assert summary(out, stage).verdict == "mixed" and within_four_mcse(out, stage, exact)
    for analysis in ("true", "false"):
        plain = run(
            f"stage={stage}",
            *overrides,
            f"{stage}.sampler=gibbs",
            f"{stage}.exact_analysis={analysis}",
            f"{stage}.sweeps=50",
        )
        assert summary(plain, stage).verdict == "reducible"
    return out


def test_islands_and_a_deterministic_network(run, write):
    check_hard_target(run, "joint", ["joint.file=islands"], {"x=a": 0.125, "y=d": 0.375})
    check_hard_target(run, "joint", [f"joint.file={write('or.bif', OR_NETWORK)}"], {"either=yes": 0.28, "lone=only": 1})


def test_asia(run, data):
    file, names = f"joint.file={data}/networks/asia.bif", ["either=yes", "lung=yes", "tub=yes"]
    check_hard_target(run, "joint", [file], dict(zip(names, [0.064828, 0.055, 0.0104])))
    check_hard_target(
        run, "joint", [file, "joint.evidence={xray:yes,dysp:yes}"], dict(zip(names, [0.728725, 0.621253, 0.113933]))
    )


def test_every_chain_visits_both_families_of_queen_colorings(run):
    out = check_hard_target(run, "coloring", ["coloring.graph=queen:5", "coloring.colors=5"], {"1=0": 0.2})
    samples = pipeline.load(out, "coloring", "samples")
    assert len(pipeline.load(out, "coloring", "states")) == 240
    assert (samples["1"] == samples["8"]).groupby(samples.chain).mean().between(0.35, 0.65).all()


@pytest.mark.parametrize("name", ["child", "alarm"])
def test_networks_agree_with_an_exact_solver(run, data, name):
    import pyagrum

    from pipeline.readers.bif import read_bif

    # pyAgrum cannot read child's labels, so both files go to it with plain ones.
    text, plain = (data / f"networks/{name}.bif").read_text(), {}
    for label in sorted(
        {x for labels in read_bif(str(data / f"networks/{name}.bif")).labels for x in labels}, key=len, reverse=True
    ):
        plain[label] = label if label.isidentifier() else f"label{len(plain)}"
        text = text.replace(f" {label},", f" {plain[label]},").replace(f" {label} }}", f" {plain[label]} }}")
        text = (
            text.replace(f"({label})", f"({plain[label]})")
            .replace(f"({label},", f"({plain[label]},")
            .replace(f" {label})", f" {plain[label]})")
        )
    out = run("stage=joint", f"joint.file={data}/networks/{name}.bif", "joint.sweeps=300000", "joint.thin=20")
    (out / "plain.bif").write_text(text)
    solver, table = (
        pyagrum.LazyPropagation(pyagrum.loadBN(str(out / "plain.bif"))),
        pipeline.load(out, "joint", "diagnostics"),
    )
    pairs = [statistic.split("=", 1) for statistic in table.statistic[1:]]
    exact = [solver.posterior(variable)[{variable: plain[label]}] for variable, label in pairs]
    assert len(pairs) >= 60 and (abs(table["mean"][1:] - exact) < 5 * table.mcse[1:]).all()
    assert summary(out, "joint").verdict == "mixed"


def test_what_the_model_proves_constant_is_no_objection_but_what_merely_stuck_is(run, write):
    network = f"joint.file={write('or.bif', OR_NETWORK)}"
    assert summary(run("stage=joint", network, "joint.evidence={a:yes}"), "joint").verdict == "mixed"
    assert summary(run("stage=joint", network, "joint.evidence={either:no}"), "joint").verdict == "mixed"
    rare = write("rare.csv", "x,y,weight\na,a,1\na,b,1\nb,a,1e-12\nb,b,1e-12\n")
    out = run("stage=joint", f"joint.file={rare}")
    assert "'x' never changed" in summary(out, "joint").reason
    assert pipeline.load(out, "joint", "diagnostics").set_index("statistic").mcse["x=b"] > 0


def test_an_untracked_variable_cannot_hide(run, write):
    sticky = "4 1 1e-9 1e-9 1"
    text = f"MARKOV 300 {'2 ' * 300} 1 2 1 2 {sticky}"
    out = run("stage=joint", f"joint.file={write('wide.uai', text)}", "joint.sweeps=1000", "joint.chains=16")
    assert pipeline.load(out, "joint", "diagnostics").r_hat.max() < 1.01
    assert summary(out, "joint").verdict == "not_mixed" and "disagree on '1'" in summary(out, "joint").reason


def test_an_island_that_no_chain_started_on_is_noticed_without_a_proof():
    from benchmarks.calibration import judged
    from pipeline.readers.network import Network
    from pipeline.schema import JointConfig

    table = np.pad(np.ones((40, 40)), (0, 1))
    table[-1, -1] = 1000
    network = Network(["x", "y"], [list(map(str, range(41)))] * 2, [((0, 1), table)])
    tables = judged(network, JointConfig(sampler="gibbs", chains=4, burn_in=10, sweeps=1000, file=None), 0)
    assert tables["diagnostics"].r_hat.max() < 1.01 and "x=40 never varied" in tables["summary"].reason[0]


def test_one_start_or_one_chain_is_never_mixed(run):
    assert "not dispersed" in summary(run("stage=joint", "joint.init={sky:clear,travel:bus}"), "joint").reason
    assert "One chain" in summary(run("stage=joint", "joint.chains=1"), "joint").reason


def test_sampling_until_a_target_or_a_budget(run):
    short = ["stage=joint", "joint.file=ridge", "joint.sweeps=100", "joint.exact_analysis=false"]
    assert summary(run(*short), "joint")[["verdict", "sweeps"]].tolist() == ["not_mixed", 100]
    reached = summary(run(*short, "joint.target_ess=1000"), "joint")
    assert reached.verdict == "mixed" and reached.ess >= 1000
    assert summary(run(*short, "joint.target_ess=1e12", "joint.max_minutes=0.01"), "joint").ess < 1e12


def test_traps_and_collapse():
    codes = np.random.default_rng(0).integers(10, 5000, (12, 40, 7))
    assert words.collapsed(codes) == [] and words.trapped(codes) == []
    codes[:5, -1, :2] = [1, 2]
    assert words.collapsed(codes) == []  # a chance meeting
    codes[:5, 15:, :2] = [1, 2]
    codes[11, 5:] = codes[11, 5]
    assert [(c.chain, c.since, c.positions) for c in words.collapsed(codes)] == [
        (chain, 15, [0, 1]) for chain in range(5)
    ]
    assert [(c.chain, c.since) for c in words.trapped(codes)] == [(11, 5)]
    assert words.overlap_between(np.array([[[1, 2]], [[1, 3]]])) == 0.5


def test_distance_from_a_reference():
    rng = np.random.default_rng(0)

    def sentences(count, skew, groups):
        codes = rng.zipf(skew, (count, 5)).clip(max=200)
        return reference.Sentences(codes.astype(str), -np.log(codes).sum(1), np.arange(count) % groups)

    same, other = (
        {m.measure: m for m in reference.compare(sentences(300, skew, 20), sentences(300, 1.5, 300), 0)}
        for skew in (1.5, 2.5)
    )
    assert abs(same["classifier_auc"].value[0] - 0.5) < 0.12 and other["classifier_auc"].value[1] > 0.7
    for name in ("word_distance_1", "log_p_difference", "self_bleu"):
        assert same[name].value[1] < same[name].floor[2] < other[name].value[1]
    twins = reference.Sentences(np.array([list("abcd"), list("abcd")]), np.zeros(2), np.arange(2))
    assert reference.self_bleu(twins) == 1 and reference.distinct_grams(2, twins) == 0.5
