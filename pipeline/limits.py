"""Refusing settings that make no sense, and runs that the machine cannot hold, before any work starts."""

import math
import shutil
from pathlib import Path

import psutil

from pipeline.schema import StageConfig
from samplers.errors import InputError, unknown
from samplers.scans import SCANS

MOST_CHAINS = 10_000_000
LEAST = {
    **dict.fromkeys(["chains", "thin", "coupling_lag", "coupling_sweeps", "top_k", "words", "colors"], 1),
    **dict.fromkeys(["burn_in", "sweeps", "steps", "coupling_pairs", "reference_draws", "rectangles"], 0),
    "superchains": 2,
}
ABOVE = {
    **dict.fromkeys(["temperature", "proposal_temperature", "top_p", "target_ess", "max_minutes"], 0),
    "target_r_hat": 1,
}
WORKING_COPIES = 8  # of the state: the block, the checkpoint, the tallies and the table being written


def check_settings(stage: str, settings: StageConfig) -> None:
    for key, value in vars(settings).items():
        if value is not None and key in LEAST and not LEAST[key] <= value < 2**48:
            raise InputError(f"{stage}.{key} must be from {LEAST[key]} to 2^48, not {value}.")
        if value is not None and key in ABOVE and not ABOVE[key] < value < math.inf:
            raise InputError(f"{stage}.{key} must be a number above {ABOVE[key]}, not {value}.")
    if settings.scan not in SCANS:
        raise unknown(f"{stage}.scan", settings.scan, SCANS)
    if settings.chains > MOST_CHAINS:
        raise InputError(f"{stage}.chains={settings.chains:,} is above the limit of {MOST_CHAINS:,}.")
    if settings.superchains and settings.chains % settings.superchains:
        raise InputError(f"{stage}.superchains must divide {stage}.chains.")


def check_memory(size: float, what: str) -> None:
    process, free = psutil.Process(), psutil.virtual_memory().available
    if hasattr(psutil, "RLIMIT_AS") and (cap := process.rlimit(psutil.RLIMIT_AS)[0]) != psutil.RLIM_INFINITY:
        free = min(free, cap - process.memory_info().vms)
    if size > free:
        raise InputError(f"{what} would need about {size / 1e9:,.1f} GB of memory, and {free / 1e9:.1f} GB is free.")


def check_chains_fit(chains: int, sites: int, site_bytes: int) -> None:
    check_memory(chains * (sites * site_bytes * WORKING_COPIES + 200), f"{chains:,} chains of {sites:,} sites")


def check_disk(out: Path, size: float) -> None:
    free = shutil.disk_usage(next(folder for folder in (out, *out.absolute().parents) if folder.exists())).free
    if size > free:
        raise InputError(
            f"The draws would need about {size / 1e9:,.1f} GB of disk, and {free / 1e9:.1f} GB is free. "
            "Raise thin, or use fewer sweeps or chains."
        )
