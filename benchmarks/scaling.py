"""Start-up times, and the command's time and memory at ten times the size."""

import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

from benchmarks.common import Options, command, interleaved, say

CASES: list[tuple[str, str, tuple[Any, Any], dict[str, Any]]] = [
    ("coloring", "graph", ("random:100000x4", "random:1000000x4"), {"chains": 4, "burn_in": 5, "sweeps": 20}),
    ("joint", "chains", (10_000, 100_000), {"burn_in": 10, "sweeps": 50}),
    ("coloring", "sweeps", (10_000, 100_000), {"graph": "grid:32x32"}),
    ("sentences", "words", (7, 70), {"chains": 4, "burn_in": 0, "sweeps": 3}),
]


def _until_sampling() -> float:
    with tempfile.TemporaryDirectory() as out:
        line, started = [sys.executable, "-u", "-m", "pipeline", "stage=joint", f"out={out}"], time.time()
        subprocess.run(line, check=True, stdout=subprocess.DEVNULL)
        return next(Path(out, "joint", "samples.parquet").iterdir()).stat().st_mtime - started


def main(options: Options) -> None:
    helping = interleaved({"help": lambda: subprocess.check_output([sys.executable, "-m", "pipeline", "--help"])}, 3)
    say(
        f"--help: {helping['help']:.2f} s; "
        f"a toy run has saved its draws after {sorted(_until_sampling() for _ in range(3))[1]:.2f} s"
    )
    for stage, key, sizes, settings in CASES:
        for size in sizes:
            done = command(stage, **settings, **{key: size})
            say(
                f"{stage}.{key}={size}: {done.seconds:.1f} s in all, {done.summary.seconds:.2f} s sampling, "
                f"{done.summary.updates:,} updates, {done.summary.model_rows:,} rows, {done.megabytes:.0f} MB"
            )
