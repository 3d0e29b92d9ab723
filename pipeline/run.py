"""One run: check every stage, claim the folder, then sample, analyze and report."""

import platform
import time
from contextlib import suppress
from dataclasses import asdict
from importlib import metadata
from pathlib import Path
from typing import Any

import yaml

from pipeline import limits, stages, terminal
from pipeline.recorder import Recorder
from pipeline.schema import STAGES, Config, StageConfig
from pipeline.stages.problem import Problem, schedule_of
from pipeline.store import (
    ALL_STAGES,
    Checkpoint,
    StageStore,
    check_unclaimed,
    locked,
    read_record,
    write_record,
    write_text,
)
from samplers import chain
from samplers.errors import InputError, unknown
from samplers.streams import Streams
from samplers.sweeps import Block, Chains, Sampler

PACKAGES = ("sentence-mcmc", "numpy", "numba", "scipy", "pandas", "pyarrow", "arviz-stats", "torch", "transformers")
DEFAULT_MINUTES = 10.0  # the budget for reaching target_ess
# Settings that leave the draws as they are. Files and revisions are compared by what they hold instead.
MAY_CHANGE = {
    *("sweeps", "target_ess", "target_r_hat", "max_minutes", "steps", "exact_analysis", "corpus", "rectangles"),
    *("coupling_pairs", "coupling_lag", "coupling_sweeps", "reference_draws", "file", "graph", "revision"),
}


def write_config(out: Path, config: dict[str, Any]) -> None:
    write_text(out / "config.yaml", yaml.safe_dump(config, allow_unicode=True, sort_keys=False))


def _versions() -> dict[str, str]:
    versions = {"python": platform.python_version()}
    for package in PACKAGES:
        with suppress(metadata.PackageNotFoundError):
            versions[package] = metadata.version(package)
    return versions


def _refuse_changes(out: Path, before: dict[str, Any], now: dict[str, Any], prefix: str = "") -> None:
    changes = [
        f"{prefix}{key} was {before.get(key)!r} and is now {now[key]!r}" for key in now if before.get(key) != now[key]
    ]
    if changes:
        raise InputError(f"Cannot resume {out}: {'; '.join(change[:200] for change in changes[:3])}.")


def _check_resume(store: StageStore, problem: Problem, settings: StageConfig) -> None:
    facts, out = store.facts(), store.folder.parent
    fixed = {key: value for key, value in problem.record(settings)["settings"].items() if key not in MAY_CHANGE}
    _refuse_changes(out, facts["settings"] | facts["inputs"], fixed | problem.inputs, f"{store.stage}.")
    if store.saved_sweep() > schedule_of(settings).end and settings.target_ess is None:
        done = store.saved_sweep() - schedule_of(settings).burn_in
        raise InputError(f"Cannot resume {out}: it has {done} sweeps already, more than {store.stage}.sweeps.")


def run(config: Config, out: Path) -> None:
    if config.stage not in ("all", *ALL_STAGES):
        raise unknown("stage", config.stage, ("all", *ALL_STAGES))
    if config.seed < 0 or config.workers < 0:
        raise InputError("seed and workers must not be negative.")
    names = STAGES if config.stage == "all" else (config.stage,)
    identity = {"stage": config.stage, "seed": config.seed}
    for name in names:
        limits.check_settings(name, getattr(config, name))
    check_unclaimed(out, "run.json", config.resume)
    if (out / "run.json").exists():
        _refuse_changes(out, read_record(out / "run.json"), identity)
    problems, disk = {}, 0.0
    for name in names:
        settings, store = getattr(config, name), StageStore(out, name)
        problem = problems[name] = stages.build(name, settings, config.seed)
        if store.started:
            _check_resume(store, problem, settings)
        sweeps_left = min(schedule_of(settings).end - store.saved_sweep(), settings.sweeps)
        disk += sweeps_left // settings.thin * settings.chains * problem.draw_bytes if not settings.max_minutes else 0
    limits.check_disk(out, disk)
    with locked(out):
        check_unclaimed(out, "run.json", config.resume)  # another run may have finished here meanwhile
        if not (out / "run.json").exists():
            write_record(out / "run.json", identity | {"versions": _versions()})
        write_config(out, asdict(config))
        terminal.announce(out)
        for name, problem in problems.items():
            store, asked = StageStore(out, name), problem.record(getattr(config, name))["settings"]
            if not (store.path("summary").exists() and store.facts()["settings"] == asked):
                _run_stage(config, store, problem)
            terminal.show_stage(store)
        from pipeline.report.page import write_report

        terminal.show_report(write_report(out))


def _run_stage(config: Config, store: StageStore, problem: Problem) -> None:
    settings = getattr(config, store.stage)
    facts = problem.record(settings)
    store.reopen()
    store.write_facts(facts)
    for name, table in problem.descriptions().items():
        store.write(name, table)
    sampler: Sampler = problem.sampler
    if config.workers:
        from pipeline.workers import RaySampler

        sampler = RaySampler(config, store.stage, problem)
    _sample(store, problem, sampler, settings, config.seed)

    from pipeline.diagnose import write_diagnostics

    for analysis in problem.analyses:
        findings = analysis(store)
        for name, table in findings.tables.items():
            store.write(name, table)
        facts |= findings.facts
    store.write_facts(facts)
    write_diagnostics(store)


def _sample(store: StageStore, problem: Problem, sampler: Sampler, settings: StageConfig, seed: int) -> None:
    fresh = Checkpoint(Chains(problem.start, Streams.seeded(seed, settings.chains)), {})
    start, schedule = store.checkpoint() or fresh, schedule_of(settings)
    recorder, chains = Recorder(store, problem, schedule, start), start.chains.take(slice(None))
    problem.warm_up()
    minutes = settings.max_minutes or (DEFAULT_MINUTES if settings.target_ess else float("inf"))
    deadline, until = time.monotonic() + 60 * minutes, schedule.end
    with terminal.progress(store.stage, chains.sweep) as show:

        def watch(block: Block, now: Chains) -> bool:
            show(now.sweep, until)
            return time.monotonic() > deadline

        while True:
            try:
                chain.run(sampler, chains, until, recorder.wanted, [recorder, watch])
            finally:
                recorder.save()
            if settings.target_ess is None or time.monotonic() > deadline:
                return
            from pipeline.diagnose import more_sweeps_needed

            more = more_sweeps_needed(store, settings.target_ess, settings.target_r_hat)
            if not more:
                return
            until = chains.sweep + min(more, max(chains.sweep, 10))
