"""Turning blocks of sweeps into the `samples` and `trace` tables, and saving them every few seconds."""

import time
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from pipeline.stages.problem import Problem
from pipeline.store import Checkpoint, StageStore
from samplers.chain import Schedule
from samplers.streams import Array
from samplers.sweeps import Block, Chains

SAVE_SECONDS = 4.0
SAVE_BYTES = 2**25
TRACE_ROWS = 2**17
FEWEST_TRACED_SWEEPS = 256


def trace_stride(sweeps: Array, chains: int) -> Array:
    """The trace has every sweep at first, then every 2nd, 4th, ... each time the run doubles in length.

    The stride depends on the sweep's number alone, so a run that is extended keeps the same trace.
    """
    complete = max(TRACE_ROWS // chains, FEWEST_TRACED_SWEEPS)
    return np.int64(1) << np.frexp(np.maximum(sweeps - 1, 0) // complete)[1]


class Unsaved(NamedTuple):
    """Replaced as a whole, so that an interrupt cannot leave rows and checkpoint out of step."""

    samples: tuple[pa.Table, ...]
    trace: tuple[pa.Table, ...]
    checkpoint: Checkpoint


class Recorder:
    def __init__(self, store: StageStore, problem: Problem, schedule: Schedule, start: Checkpoint) -> None:
        self.store, self.problem, self.schedule = store, problem, schedule
        self.chains = len(start.chains.state)
        self._unsaved = Unsaved((), (), start)
        self._saved_at = time.monotonic()

    def _traced(self, sweeps: Array) -> Array:
        return sweeps & (trace_stride(sweeps, self.chains) - 1) == 0

    def wanted(self, sweeps: Array) -> Array:
        return self.schedule.stores(sweeps) | self._traced(sweeps)

    def _table(self, sweeps: Array, columns: dict[str, Array]) -> pa.Table:
        chain = np.tile(np.arange(self.chains, dtype=np.int32), len(sweeps))
        return pa.table({"chain": chain, "sweep": np.repeat(sweeps, self.chains), **columns})

    def __call__(self, block: Block, chains: Chains) -> None:
        stored, traced = self.schedule.stores(block.sweeps), self._traced(block.sweeps)
        draws, seen = (block.states if rows.all() else block.states[rows] for rows in (stored, traced))
        sites, before = block.states.shape[-1], self._unsaved
        samples = self._table(block.sweeps[stored], self.problem.columns(draws.reshape(-1, sites)))
        trace = before.trace
        if traced.any():
            measures = {name: values[traced].ravel() for name, values in block.measures.items()}
            trace += (self._table(block.sweeps[traced], measures | self.problem.statistics(seen.reshape(-1, sites))),)
        last = before.checkpoint
        tallies = self.problem.tally(last.tallies, draws) if len(draws) else last.tallies
        now = Checkpoint(
            chains.take(slice(None)), tallies, last.seconds + block.seconds, last.model_rows + block.model_rows
        )
        self._unsaved = Unsaved((*before.samples, samples), trace, now)
        held = sum(table.get_total_buffer_size() for table in (*self._unsaved.samples, *trace))
        if time.monotonic() + block.seconds - self._saved_at > SAVE_SECONDS or held > SAVE_BYTES:
            self.save()

    def save(self) -> None:
        samples, trace, checkpoint = self._unsaved
        nothing, no_states = np.empty(0, np.int64), checkpoint.chains.state[:0]
        samples = samples or (self._table(nothing, self.problem.columns(no_states)),)
        trace = trace or (self._table(nothing, dict.fromkeys(["change_rate", "accept_rate"], np.empty(0))),)
        self.store.append("samples", pa.concat_tables(samples), self.chains)
        self.store.append("trace", pa.concat_tables(trace), self.chains)
        self.store.save(checkpoint)
        self._unsaved = Unsaved((), (), checkpoint)
        self._saved_at = time.monotonic()
