"""Time this project beside its peers on the same work, check that the laws agree, and print ratios."""

import argparse
import platform
from importlib import import_module
from pathlib import Path

from benchmarks.common import Options
from samplers.sweeps import threads

SUITES = ("gibbs", "pll", "causal", "discrete", "counts", "scaling", "calibration")

if __name__ == "__main__":
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    parser.add_argument("suites", nargs="*", help=f"any of {', '.join(SUITES)}; all by default")
    parser.add_argument("--data", type=Path, default=Path("../shared/data"), help="public graphs, networks and counts")
    parser.add_argument("--minutes", type=float, default=10, help="for each measurement of the causal suite")
    given = parser.parse_args()
    if unknown := set(given.suites) - set(SUITES):
        parser.error(f"no suite {unknown.pop()}")
    print(f"{platform.machine()}, {threads()} cores, Python {platform.python_version()}")
    for suite in given.suites or SUITES:
        print(f"\n== {suite}", flush=True)
        import_module(f"benchmarks.{suite}").main(Options(given.data, given.minutes))
