"""The command, its tables, and runs that survive what happens to them."""

import errno
import json
import signal
import time

import numpy as np
import pandas as pd
import pytest
from laws import assert_same_draws, summary

import pipeline
from pipeline.store import StageStore
from samplers import InputError

LONG = ["stage=coloring", "coloring.graph=grid:12x12", "coloring.scan=random", "coloring.thin=997", "coloring.chains=4"]


def snapshot(folder):
    return {
        path: (path.read_bytes(), path.stat().st_mtime_ns)
        for path in folder.rglob("*")
        if path.is_file() and path.name != ".lock"
    }


@pytest.mark.parametrize("stage", ["joint", "poisson_gamma", "coloring"])
def test_tables(run, stage):
    sizes = [
        f"stage={stage}",
        f"{stage}.chains=3",
        f"{stage}.burn_in=5",
        f"{stage}.sweeps=21",
        f"{stage}.thin=4",
        f"{stage}.steps=30",
    ]
    out = run(*sizes, report=True)
    samples, trace, steps = (pipeline.load(out, stage, table) for table in ("samples", "trace", "steps"))
    assert samples.sweep.unique().tolist() == [9, 13, 17, 21, 25] and len(samples) == 15 and len(trace) == 3 * 26
    assert {"change_rate", "accept_rate"} < set(trace)
    assert {"statistic", "mean", "mcse", "r_hat", "ess_bulk", "ess_tail", "exact", "note"} < set(
        pipeline.load(out, stage, "diagnostics")
    )
    assert summary(out, stage).updates == 3 * 26 * (samples.shape[1] - 2) and len(steps) == 30
    pd.testing.assert_frame_equal(pd.read_parquet(out / stage / "samples.parquet"), samples)
    assert set(pipeline.to_arviz(out, stage).posterior.sizes.items()) == {("chain", 3), ("draw", 5)}
    assert_same_draws(out, run(*sizes), stage)
    assert not pipeline.load(run(*sizes, "seed=1"), stage, "samples").equals(samples)


@pytest.mark.parametrize("sampler", ["gibbs", "mh"])
def test_steps_are_the_runs_own_first_updates(run, sampler):
    out = run("stage=joint", f"joint.sampler={sampler}", "joint.steps=40", "joint.burn_in=0", "joint.sweeps=20")
    steps, first = (pipeline.load(out, "joint", "steps"), pipeline.load(out, "joint", "samples").query("chain == 0"))
    assert steps.outcome.tolist() == first[["sky", "travel"]].to_numpy().ravel().tolist()
    assert (steps.accepted == (steps.uniform < steps.accept_probability)).all()


def test_exact_tables_of_a_run(run):
    out = run("stage=joint")
    exact, mixing = pipeline.load(out, "joint", "exact").iloc[0], pipeline.load(out, "joint", "mixing")
    assert (
        exact.irreducible
        and exact.bipartite_connected
        and exact.sweep_balance_error > 1e-3 > exact.random_scan_balance_error
    )
    assert np.allclose(pipeline.load(out, "joint", "transitions").groupby("source").probability.sum(), 1)
    assert np.allclose(mixing.exact, mixing.measured, atol=3 * mixing.noise_floor[0])
    assert pipeline.load(out, "joint", "states").query(
        "sky == 'rainy' and travel == 'bus'"
    ).probability.item() == pytest.approx(0.25)
    assert summary(out, "joint").total_variation < 0.02


@pytest.mark.parametrize("sweeps", [0, 1, 3])
def test_any_length_runs(run, sweeps):
    for stage in ("joint", "poisson_gamma", "coloring"):
        out = run(
            f"stage={stage}",
            f"{stage}.sweeps={sweeps}",
            f"{stage}.burn_in=0",
            f"{stage}.chains=2",
            report=stage != "coloring",
        )
        assert len(pipeline.load(out, stage, "samples")) == 2 * sweeps and summary(out, stage).verdict == "not_mixed"


def test_awkward_names_stay_text(run, write):
    file = write("t.csv", "chain,sweep,state,weight\n<script>,$a^$,NA,1\n007,$a^$,NA,2\n007,=1+1,NA,3\n")
    out = run("stage=joint", f"joint.file={file}", "joint.sweeps=200", "joint.steps=4", report=True)
    samples, page = pipeline.load(out, "joint", "samples"), (out / "report.html").read_text()
    assert list(samples) == ["chain", "sweep", "chain_", "sweep_", "state"] and set(samples.chain_) == {
        "<script>",
        "007",
    }
    assert "<script" not in page and "&lt;script&gt;" in page and page.index("joint</a>: ") < page.index("<img")


def test_wide_states_and_long_traces(run):
    out = run("stage=coloring", "coloring.graph=path:5000", "coloring.sweeps=5", "coloring.burn_in=0")
    states = np.stack(pipeline.load(out, "coloring", "samples").state)
    assert states.shape == (40, 5000) and (np.diff(states) != 0).all()
    out = run("stage=joint", "joint.sweeps=100000")
    assert len(pipeline.load(out, "joint", "trace")) < 400_000 and summary(out, "joint").verdict == "mixed"


@pytest.mark.parametrize(
    "overrides",
    [
        ["stage=poisson_gamma", "poisson_gamma.model=hierarchical"],
        ["stage=joint", "joint.file=islands", "joint.sampler=tempering"],
    ],
)
def test_a_finished_run_extends(run, overrides):
    stage = overrides[0][6:]
    overrides = [*overrides, f"{stage}.burn_in=0", f"{stage}.thin=3"]
    whole, part = run(*overrides, f"{stage}.sweeps=301"), run(*overrides, f"{stage}.sweeps=0")
    for sweeps in (2, 101, 301):
        run(*overrides, f"{stage}.sweeps={sweeps}", "resume=true", out=part)
    assert_same_draws(whole, part, stage)
    assert summary(whole, stage).reason.split("(")[0] == summary(part, stage).reason.split("(")[0]


@pytest.mark.parametrize("stop", [signal.SIGKILL, signal.SIGINT])
def test_a_stopped_run_can_be_read_and_resumed(command, run, tmp_path, stop):
    out = tmp_path / "stopped"
    process = command(*LONG, "coloring.sweeps=1000000000", f"out={out}", wait=False)
    try:
        while not StageStore(out, "coloring").saved_sweep():
            assert process.poll() is None, process.stderr.read()
            time.sleep(0.05)
        assert len(pipeline.load(out, "coloring", "trace")) and summary(out, "coloring").updates
        with pytest.raises(InputError, match="Another process"):
            run(*LONG, "coloring.sweeps=2000000000", "resume=true", out=out)
        process.send_signal(stop)
        assert "Traceback" not in process.communicate(timeout=60)[1] and process.returncode != 0
    finally:
        process.kill()
    sweeps = f"coloring.sweeps={StageStore(out, 'coloring').saved_sweep() + 5000}"
    assert_same_draws(run(*LONG, sweeps), run(*LONG, sweeps, "resume=true", out=out), "coloring")


def test_a_full_disk_at_any_write_loses_nothing(run, tmp_path, monkeypatch):
    overrides = ["stage=poisson_gamma", "poisson_gamma.sweeps=300", "poisson_gamma.burn_in=3"]
    whole = run(*overrides)
    monkeypatch.setattr("pipeline.recorder.SAVE_SECONDS", 0)
    for room in range(18):
        writes = iter(range(room))

        def sync(descriptor, writes=writes):
            if next(writes, None) is None:
                raise OSError(errno.ENOSPC, "No space left on device")

        with monkeypatch.context() as patch, pytest.raises(OSError):
            patch.setattr("os.fsync", sync)
            run(*overrides, out=tmp_path / f"full{room}")
        assert_same_draws(whole, run(*overrides, "resume=true", out=tmp_path / f"full{room}"), "poisson_gamma")


def test_a_run_is_never_overwritten_or_resumed_as_another(cli, write, tmp_path):
    base = [
        "stage=poisson_gamma",
        f"poisson_gamma.file={write('c.csv', 'count' + chr(10) + '3')}",
        "poisson_gamma.sweeps=20",
        "out=kept",
    ]
    assert cli(*base) is None
    before = snapshot(tmp_path / "kept")
    assert "already holds a run" in cli(*base) and "already holds" in cli("-m", *base, "seed=1,2")
    for change, named in [
        ("seed=1", "seed was 0"),
        ("poisson_gamma.beta=2", "beta was 1.0"),
        ("poisson_gamma.sweeps=5", "20 sweeps already"),
    ]:
        assert named in cli(*base, change, "resume=true")
    write("c.csv", "count\n4")
    assert "poisson_gamma.file was" in cli(*base, "resume=true")
    assert snapshot(tmp_path / "kept") == before


def test_evidence_by_number_resumes(run, write):
    overrides = [
        "stage=joint",
        f"joint.file={write('n.uai', 'MARKOV 2 2 2 1 2 0 1 4 1 2 3 4')}",
        "joint.evidence={0:1}",
    ]
    out = run(*overrides, "joint.sweeps=9", "resume=true", out=run(*overrides, "joint.sweeps=5"))
    assert pipeline.load(out, "joint", "samples")["0"].tolist() == ["1"] * 72


def test_redo_needs_only_the_stored_tables_and_checks_the_format(run):
    out = run("stage=coloring", "coloring.sweeps=300")
    before = pipeline.load(out, "coloring", "diagnostics")
    (out / "coloring/diagnostics.parquet").unlink()
    assert "data:image/png" in pipeline.redo(out).read_text()
    pd.testing.assert_frame_equal(pipeline.load(out, "coloring", "diagnostics"), before)
    (out / "coloring/stage.json").write_text(json.dumps({"format": 2}))
    with pytest.raises(InputError, match="format 2"):
        pipeline.load(out, "coloring", "samples")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("stage=colouring", "Did you mean 'coloring'"),
        ("coloring.colours=3", "Did you mean 'coloring.colors'"),
        ("+joint.sweps=3", "Did you mean 'joint.sweeps'"),
        ("experiment=scan_ordre", "Did you mean 'scan_order'"),
        ("joint.sampler=gibs", "Did you mean 'gibbs'"),
        ("joint.scan=randon", "Did you mean 'random'"),
        ("joint.chains=0", "joint.chains must be from 1"),
        ("joint.chains=many", "joint.chains: Value 'many'"),
        ("joint.site_probs=[1,2]", "scan=random"),
        ("joint.evidence={sky:sunny}", "label of sky"),
        ("joint.file=islands joint.evidence={x:a,y:d}", "x=a, y=d is impossible"),
        ("joint.file=none.csv", "Cannot read none.csv"),
        ("sentences.temperature=0", "above 0"),
        ("sentences.temperature=nan", "above 0"),
        ("sentences.template=it's", "double quotes inside single"),
        ("sentences.template=[MASK]", "double quotes inside single"),
        ("sentences.template=a,b", "double quotes inside single"),
        ("sentences.template=${x}", "double quotes inside single"),
        ("poisson_gamma.alpha=-1", "above 0"),
        ("coloring.graph=complete:5 coloring.colors=3", "5 colors would do"),
        ("coloring.graph=path:2 coloring.init=[1,1]", "1 and 2 share a color"),
        ("coloring.graph=grid:100000x100000", "limits"),
        ("coloring.graph=grid:300x300 coloring.chains=9000000", "GB of memory"),
        ("stage=joint joint.sweeps=100000000000000", "GB of disk"),
    ],
)
def test_bad_input_gets_one_line_and_leaves_nothing(cli, tmp_path, arguments, message):
    said = cli(*arguments.split())
    assert message in said and "\n" not in said and not list(tmp_path.iterdir())


def test_the_command_itself(command, tmp_path):
    done = command("stage=poisson_gamma", python=["-X", "importtime"])
    assert done.returncode == 0 and "poisson_gamma: mixed" in done.stdout
    assert " numba" in done.stderr and " torch" not in done.stderr
    assert [path.parent.parent.name for path in tmp_path.rglob("report.html")] == ["outputs"]
    assert [path.name for path in tmp_path.iterdir()] == ["outputs"]
    failed = command("seed=x")
    assert failed.returncode == 1 and "Traceback" not in failed.stderr


def test_runs_of_the_same_second_get_different_folders(monkeypatch):
    from hydra.core.config_store import ConfigStore

    from pipeline.cli import register_schema

    monkeypatch.setattr("time.strftime", lambda pattern: "now")
    assert len({register_schema() or ConfigStore.instance().load("schema.yaml").node.out for _ in range(3)}) == 3
