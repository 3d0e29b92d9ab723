"""Timing, and the check that two samplers agree."""

import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import psutil

import pipeline
from samplers.diagnostics.estimates import estimate
from samplers.streams import Array

MOST_DISAGREEMENT = 5.0


class Options(NamedTuple):
    data: Path
    minutes: float


class Timed(NamedTuple):
    draws: Array  # (chains, draws, sites)
    seconds: float


def timed(work: Callable[[], Any]) -> Timed:
    started = time.perf_counter()
    return Timed(work(), time.perf_counter() - started)


def median_run(run: Callable[[], Timed]) -> Timed:
    """The middle of three, since a first run also pays for loading code and touching memory."""
    return sorted((run() for _ in range(3)), key=lambda result: result.seconds)[1]


def interleaved(contenders: Mapping[str, Callable[[], Any]], rounds: int) -> dict[str, float]:
    """Median seconds of each, run in turn after one warm-up, so that drift in the machine hits all alike."""
    times = [[timed(work).seconds for work in contenders.values()] for _ in range(rounds + 1)]
    return dict(zip(contenders, np.median(times[1:], axis=0)))


def agreement(first: Array, second: Array) -> str:
    """Compare the means of statistics, given as (chains, draws, statistics), in standard errors."""
    worst = 0.0
    for column in range(first.shape[-1]):
        one, other = (estimate("", draws[..., column]) for draws in (first, second))
        floor = 1 / min(first[..., 0].size, second[..., 0].size)
        worst = max(worst, abs(one.mean - other.mean) / np.hypot(*np.fmax([one.mcse, other.mcse], floor)))
    return f"{'same law' if worst < MOST_DISAGREEMENT else 'LAWS DIFFER'} (worst z {worst:.1f})"


class Finished(NamedTuple):
    summary: Any
    seconds: float
    megabytes: float


def command(stage: str, **settings: Any) -> Finished:
    """Run `python -m pipeline` as a user does: start-up, tables, diagnostics and report included."""
    with tempfile.TemporaryDirectory() as out:
        overrides = [f"stage={stage}", f"out={out}", *(f"{stage}.{key}={value}" for key, value in settings.items())]
        started = time.perf_counter()
        process = subprocess.Popen([sys.executable, "-m", "pipeline", *overrides], stdout=subprocess.DEVNULL)
        megabytes = _watch_memory(process)
        seconds = time.perf_counter() - started
        return Finished(pipeline.load(out, stage, "summary").iloc[0], seconds, megabytes)


def _watch_memory(process: subprocess.Popen) -> float:
    watched, peak = psutil.Process(process.pid), 0
    while process.poll() is None:
        with suppress(psutil.Error):
            peak = max(peak, watched.memory_info().rss)
        time.sleep(0.05)
    if process.returncode:
        raise SystemExit(f"{process.args!r} failed")
    return peak / 1e6


def say(line: str) -> None:
    print(line, flush=True)
