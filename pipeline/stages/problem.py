"""What a stage hands to the run: a sampler, its start, and how to record and analyze its draws."""

from __future__ import annotations

import json
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, field
from typing import Any

import numpy as np
import pyarrow as pa
from numba import njit

from pipeline.limits import check_chains_fit
from pipeline.schema import StageConfig
from pipeline.store import StageStore
from samplers.chain import Schedule
from samplers.errors import InputError
from samplers.scans import Scan
from samplers.streams import Array, Purpose, Streams
from samplers.sweeps import Chains, Sampler

MOST_COLUMNS = 4_000
RESERVED = ("chain", "sweep")
DISPERSED = ("dispersed", "random")

Columns = dict[str, Any]
Tallies = dict[str, Array]
Starter = Callable[[Streams], Array]


@dataclass
class Findings:
    tables: dict[str, Any] = field(default_factory=dict)
    facts: dict[str, Any] = field(default_factory=dict)


@dataclass
class Problem:
    """`facts` are what diagnostics and the report need to know of the model (see docs/tables.md).

    `inputs` identify its files and models, and a resumed run must have the same.
    """

    sampler: Sampler
    start: Array
    columns: Callable[[Array], Columns]  # states as `samples` columns
    statistics: Callable[[Array], Columns]  # states as `trace` columns
    facts: dict[str, Any]
    inputs: dict[str, Any]
    draw_bytes: float  # on disk, at the least
    tally: Callable[[Tallies, Array], Tallies] = lambda tallies, draws: tallies
    descriptions: Callable[[], dict[str, Any]] = dict  # tables that do not depend on the draws
    analyses: list[Callable[[StageStore], Findings]] = field(default_factory=list)
    compiled: bool = False

    def record(self, settings: StageConfig) -> dict[str, Any]:
        """The content of stage.json, with the settings as they will read back from it."""
        more = {
            "settings": json.loads(json.dumps(asdict(settings))),
            "inputs": self.inputs,
            "updates_per_sweep": len(self.sampler.scan.free),
        }
        return self.facts | more

    def warm_up(self) -> None:
        """Compile or load the loops on a copy of the chains, so that `seconds` counts sampling alone."""
        if self.compiled:
            self.sampler.advance(Chains(self.start.copy(), Streams.seeded(0, len(self.start))), np.ones(1, bool))


def schedule_of(settings: StageConfig) -> Schedule:
    if settings.sweeps is None or settings.burn_in is None:
        raise InputError("sweeps and burn_in must be whole numbers.")
    return Schedule(settings.sweeps, settings.burn_in, settings.thin)


def scan_of(settings: StageConfig, free: Sequence[int] | Array) -> Scan:
    return Scan(free, settings.scan, settings.site_probs)


def starter_of(given: Array) -> Starter:
    """Chains take the given states in turn."""
    return lambda rng: given[rng.rows % len(given)]


def start_chains(starter: Starter, settings: StageConfig, seed: int, sites: int, site_bytes: int) -> Array:
    check_chains_fit(settings.chains, sites, site_bytes)
    starts = starter(Streams.seeded(seed, settings.superchains or settings.chains, Purpose.START))
    return np.repeat(starts, settings.chains // len(starts), axis=0)


def given_states(init: Any, names: Sequence[str]) -> list[list[Any]]:
    """`init` as lists of typed values: from a list, a mapping by name, or a list of either."""
    several = isinstance(init, list) and init and all(isinstance(state, list | dict) for state in init)
    states = []
    for state in init if several else [init]:
        if isinstance(state, dict):
            state = {str(name): value for name, value in state.items()}
            state = [state[name] for name in names] if set(state) == set(names) else None
        state = [state] if isinstance(state, int | float) else state
        if not isinstance(state, list) or len(state) != len(names):
            raise InputError(
                f"init must be 'dispersed', or a value for each of the {len(names)} variables ({names[0]}, ...)."
            )
        states.append(state)
    return states


def column_names(names: Sequence[str]) -> list[str]:
    """A variable called chain or sweep gets an underscore after its name."""
    renamed = list(names)
    for reserved in set(RESERVED).intersection(names):
        name = reserved
        while name in renamed:
            name += "_"
        renamed[renamed.index(reserved)] = name
    return renamed


@njit(cache=True)
def _transpose_into(values: Array, out: Array) -> None:
    columns = values.shape[1]
    strip = np.empty((64, columns | 1), out.dtype)  # stays in the cache; an odd width spreads it over the sets
    for first in range(0, len(values), 64):
        rows = min(64, len(values) - first)
        for row in range(rows):
            for column in range(columns):
                strip[row, column] = values[first + row, column]
        for column in range(columns):
            for row in range(rows):
                out[column, np.uint64(first + row)] = strip[row, column]


def transposed(values: Array, dtype: Any) -> Array:
    out = np.empty(values.shape[::-1], dtype)
    _transpose_into(np.ascontiguousarray(values), out)
    return out


def state_columns(
    names: Sequence[str], dtype: Any, labels: Sequence[Sequence[str]] | None = None
) -> Callable[[Array], Columns]:
    """A column per variable or, above MOST_COLUMNS, one array column of value numbers."""
    titles = column_names(names)
    dictionaries = [] if labels is None or len(names) > MOST_COLUMNS else [pa.array(known) for known in labels]

    def columns(states: Array) -> Columns:
        if len(names) > MOST_COLUMNS:
            return {"state": pa.FixedSizeListArray.from_arrays(states.astype(dtype).ravel(), len(names))}
        values = transposed(states, dtype)
        if labels is None:
            return dict(zip(titles, values))
        return {t: pa.DictionaryArray.from_arrays(v, d, safe=False) for t, v, d in zip(titles, values, dictionaries)}

    return columns


def evenly_spaced(count: int, most: int) -> Array:
    return np.unique(np.linspace(0, count - 1, min(count, most)).round().astype(int))
