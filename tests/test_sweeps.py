"""Sweeps, launchers and Ray workers."""

import time

import psutil
import pytest
from laws import CAUSAL, TINY, assert_same_draws

import pipeline
from pipeline.cli import conf_folder
from pipeline.store import StageStore
from samplers.lm.masked import MaskedModel

QUICK = ["stage=poisson_gamma", "poisson_gamma.sweeps=50"]


@pytest.fixture
def no_job_reports(monkeypatch):
    monkeypatch.setattr("pipeline.report.plots.ALL", ())


def test_failures_are_listed_and_the_rest_is_kept(cli, tmp_path, no_job_reports):
    sweep = [
        "-m",
        "stage=coloring",
        "coloring.graph=complete:4",
        "coloring.colors=2,5,3,6",
        "coloring.sweeps=50",
        "out=sweep",
    ]
    said, out = cli(*sweep), tmp_path / "sweep"
    assert "coloring.colors=2" in said and "coloring.colors=3" in said and "coloring.colors=5" not in said
    assert "4 colors would do" in (out / "0/error.txt").read_text() and (out / "0/config.yaml").exists()
    table = pipeline.load(out, "coloring", "summary")
    assert table["coloring.colors"].tolist() == [5, 6] and table["coloring.colors"].dtype.kind == "i"
    assert "Job 2 failed" in (out / "report.html").read_text()
    written = (out / "1/coloring/checkpoint.npz").stat().st_mtime_ns
    assert "already holds a run" in cli(*sweep) and "2 of the sweep's jobs" in cli(*sweep, "resume=true")
    assert (out / "1/coloring/checkpoint.npz").stat().st_mtime_ns == written


def test_a_sweep_loads_its_model_once(cli, monkeypatch, tmp_path, no_job_reports):
    loads, load = [], MaskedModel.__init__
    monkeypatch.setattr(MaskedModel, "__init__", lambda *given: loads.append(1) or load(*given))
    settings = [f"model={TINY}", "revision=main", "temperature=1,1.5", "sweeps=1", "burn_in=0"]
    assert cli("-m", "stage=sentences", *(f"sentences.{item}" for item in settings), "out=sweep") is None
    assert (
        len(loads) == 1
        and pipeline.load(tmp_path / "sweep", "sentences", "samples")["sentences.temperature"].nunique() == 2
    )


@pytest.mark.parametrize("preset", sorted(path.stem for path in (conf_folder() / "experiment").glob("*.yaml")))
def test_presets(cli, write, tmp_path, preset, no_job_reports):
    corpus = write(
        "corpus.txt",
        "".join(f"Thank you {word}.\n" for word in ["a", "b", "c", "d", "e", "f", "g", "h", "i", "j", "k"]),
    )
    models = f"{TINY},{TINY}" if preset == "models" else TINY
    settings = [f"model={models}", f"causal_model={CAUSAL}", "sweeps=3", "burn_in=0", "chains=4"]
    settings += (
        ["template='Thank you _'", f"corpus={corpus}", "reference_draws=10"] if preset == "against_exact" else []
    )
    toys = ["joint.sweeps=50", "coloring.sweeps=50"]
    assert cli(f"experiment={preset}", *toys, *(f"sentences.{item}" for item in settings), "out=preset") is None
    assert len(list((tmp_path / "preset").glob("*/*/summary.parquet"))) >= 2
    assert "data:image/png" in (tmp_path / "preset/report.html").read_text()


@pytest.mark.parametrize("launcher", ["joblib", "submitit_local", "ray"])
def test_launchers(command, run, tmp_path, launcher):
    done = command("-m", *QUICK, "seed=1,2", f"hydra/launcher={launcher}", "out=sweep")
    assert done.returncode == 0, done.stderr
    assert_same_draws(run(*QUICK, "seed=2"), tmp_path / "sweep/1", "poisson_gamma")
    assert pipeline.load(tmp_path / "sweep", "poisson_gamma", "summary").seed.tolist() == [1, 2]


def test_ray_workers_give_one_process_draws_though_one_is_killed(command, run, tmp_path):
    overrides = [
        "stage=coloring",
        "coloring.graph=grid:12x12",
        "coloring.chains=5",
        "coloring.thin=500",
        "coloring.sweeps=200000",
    ]
    process, killed = command(*overrides, "workers=2", "out=split", wait=False), False
    try:
        while process.poll() is None and not killed:
            time.sleep(0.05)
            family = psutil.Process(process.pid).children(recursive=True)
            for worker in family if StageStore(tmp_path / "split", "coloring").started else []:
                try:
                    if (
                        not killed
                        and "ray::_advance" in " ".join(worker.cmdline())
                        and sum(worker.cpu_times()[:2]) > 2.5
                    ):
                        listening = [c.laddr.ip for p in family for c in p.net_connections() if c.status == "LISTEN"]
                        worker.kill()
                        killed = True
                except psutil.NoSuchProcess:
                    pass
        errors = process.communicate(timeout=300)[1]
    finally:
        process.kill()
    assert killed and process.returncode == 0, errors
    assert all(address.endswith("127.0.0.1") or address == "::1" for address in listening), listening
    assert_same_draws(run(*overrides), tmp_path / "split", "coloring")
