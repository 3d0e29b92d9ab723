"""A user's own model, from the Python file that they name. Nothing read from a result folder is ever run."""

import runpy
from pathlib import Path

import numpy as np

from pipeline.readers.text import fingerprint, is_file
from pipeline.schema import CustomConfig
from pipeline.stages import analyses
from pipeline.stages.problem import (
    DISPERSED,
    Columns,
    Problem,
    evenly_spaced,
    given_states,
    scan_of,
    start_chains,
    starter_of,
    state_columns,
)
from samplers.errors import InputError
from samplers.gibbs import Gibbs
from samplers.streams import Array, Streams
from samplers.sweeps import Sweeper

MOST_TRACKED = 32


def build(settings: CustomConfig, seed: int) -> Problem:
    if settings.file is None or not is_file(settings.file):
        raise InputError(f"custom.file must be a Python file, and there is no {settings.file!r}.")
    if settings.sampler != "auto":
        raise InputError("custom.sampler stays auto: the file's kernel is the sampler.")
    model = runpy.run_path(str(Path(settings.file).expanduser()))
    if missing := [name for name in ("names", "kernel", "start") if name not in model]:
        raise InputError(f"{settings.file} must define {' and '.join(missing)}. See docs/extending.md.")
    names, kernel, dispersed = list(model["names"]), model["kernel"], settings.init in DISPERSED
    example = np.asarray(model["start"](Streams.seeded(seed, 2)))
    if example.shape != (2, len(names)):
        raise InputError(f"start(rng) must return an array (chains, {len(names)}), a column for each name.")
    starter = model["start"] if dispersed else starter_of(np.array(given_states(settings.init, names), example.dtype))
    columns, tracked = state_columns(names, example.dtype), evenly_spaced(len(names), MOST_TRACKED)
    tracked_columns = state_columns([names[site] for site in tracked], example.dtype)

    def statistics(states: Array) -> Columns:
        return tracked_columns(states[:, tracked]) | model.get("statistics", lambda _: {})(states)

    facts = {"law": f"The model in {settings.file}.", "moves": type(kernel).__name__, "dispersed": dispersed}
    facts["must_vary"] = list(tracked_columns(example[:, tracked]))
    start = start_chains(starter, settings, seed, len(names), example.itemsize)
    sampler = Sweeper(kernel, scan_of(settings, range(len(names))))
    problem = Problem(sampler, start, columns, statistics, facts, {"file": fingerprint(settings.file)}, len(names) / 8)
    is_discrete_gibbs = isinstance(kernel, Gibbs) and example.dtype.kind == "i"
    analyses.add_coupling(problem, settings, seed, starter, kernel.target if is_discrete_gibbs else None)
    analyses.add_steps(problem, settings, seed, names, lambda site, value: f"{value:.6g}")
    return problem
