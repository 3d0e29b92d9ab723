"""A kernel and a scan make a sampler: something that moves chains on by whole sweeps."""

from __future__ import annotations

import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import Any, Protocol

import numba
import numpy as np

from samplers.compiled import DRAW_CHOICE, Plan, run_sweeps
from samplers.compose import plan_of
from samplers.protocols import Kernel
from samplers.scans import SYSTEMATIC, Scan
from samplers.streams import Array, Streams
from samplers.tabled import FEWEST_LANES, run_lockstep

UPDATES_PER_THREAD = 50_000  # below this, starting a thread costs more than it saves


@dataclass
class Chains:
    """All that is needed to go on exactly: the state, the streams, and what the sampler remembers."""

    state: Array
    rng: Streams
    sweep: int = 0
    memory: dict[str, Array] = field(default_factory=dict)  # each with a row per chain

    def take(self, rows: Array | slice) -> Chains:
        memory = {name: values[rows].copy() for name, values in self.memory.items()}
        return Chains(self.state[rows].copy(), self.rng[rows].copy(), self.sweep, memory)

    @staticmethod
    def join(parts: Sequence[Chains]) -> Chains:
        words = np.concatenate([part.rng.copy().words for part in parts])
        memory = {name: np.concatenate([part.memory[name] for part in parts]) for name in parts[0].memory}
        return Chains(np.concatenate([p.state for p in parts]), Streams(words), parts[0].sweep, memory)


@dataclass
class Block:
    """The recorded sweeps of a stretch of sampling. Arrays start with the axes (sweeps, chains)."""

    states: Array
    measures: dict[str, Array]  # change_rate, accept_rate and whatever the kernel observes
    model_rows: int = 0
    sweeps: Array = field(default_factory=lambda: np.empty(0, np.int64))
    seconds: float = 0.0

    @staticmethod
    def of(states: list[Array], measures: list[dict[str, Array]], like: Array) -> Block:
        names = measures[0] if measures else {}
        stacked = {name: np.array([sweep[name] for sweep in measures]) for name in names}
        return Block(np.array(states, dtype=like.dtype).reshape(-1, *like.shape), stacked)


class Sampler(Protocol):
    scan: Scan

    def advance(self, chains: Chains, keep: Array) -> Block:
        """Run len(keep) sweeps in place, and record those where `keep` is true."""
        ...


def threads() -> int:
    """Cores to use. Launchers set OMP_NUM_THREADS to share a machine between jobs."""
    return int(os.environ.get("OMP_NUM_THREADS", "").split(",")[0] or numba.config.NUMBA_DEFAULT_NUM_THREADS)


class Sweeper:
    """Sweeps in compiled code when the kernel has a plan for every free site, and in Python otherwise.

    A kernel may also have `memory` (arrays saved with the chains), `observe` (statistics for the trace)
    and `model_rows` (a running count of model work).
    """

    def __init__(self, kernel: Kernel, scan: Scan) -> None:
        self.kernel: Any = kernel
        self.scan = scan
        plan = plan_of(kernel)
        self.plan = plan if plan is not None and (plan.kinds[scan.free] >= 0).all() else None
        self.lockstep = (
            self.plan is not None
            and hasattr(self.plan.target, "tables")
            and scan.kind == SYSTEMATIC
            and len(scan.free) > 0
            and (self.plan.kinds[scan.free] == DRAW_CHOICE).all()
            and np.diff(self.plan.target.tables.row_start)[scan.free].all()
        )

    def advance(self, chains: Chains, keep: Array) -> Block:
        return self._in_python(chains, keep) if self.plan is None else self._compiled(self.plan, chains, keep)

    def _in_python(self, chains: Chains, keep: Array) -> Block:
        kernel, state = self.kernel, chains.state
        if hasattr(kernel, "memory"):
            kernel.memory = chains.memory
        rows_before = getattr(kernel, "model_rows", 0)
        states, measures = [], []
        for kept in keep:
            counts = np.zeros((2, len(state)))
            for sites in self.scan.order(chains.rng).T:
                step = kernel.step(chains.rng, state, sites)
                counts[0] += step.changed
                counts[1] += step.accepted
            observed = kernel.observe(state) if hasattr(kernel, "observe") else {}
            if kept:
                rates = (counts / max(len(self.scan.free), 1)).astype(np.float32)
                states.append(state.copy())
                measures.append({"change_rate": rates[0], "accept_rate": rates[1], **observed})
        block = Block.of(states, measures, state)
        block.model_rows = getattr(kernel, "model_rows", 0) - rows_before
        return block

    def _compiled(self, plan: Plan, chains: Chains, keep: Array) -> Block:
        target, rng, scan = plan.target, chains.rng, self.scan
        state = chains.state = target.checked(chains.state)
        states = np.empty((np.count_nonzero(keep), *state.shape), state.dtype)
        change_rate, accept_rate = np.empty((2, *states.shape[:2]), np.float32)

        def run(first: int, last: int) -> None:
            work = ((rng.words, rng.rows), state, (first, last), keep, (states, change_rate, accept_rate))
            if self.lockstep and len(state) >= FEWEST_LANES * threads():
                run_lockstep(target.tables, target.sizes, scan.free, *work)
            else:
                steps = (plan.kinds, plan.scales, target.width, target.work_size)
                run_sweeps(target.model, steps, (scan.kind, scan.free, scan.cumulative), *work)

        shares = min(len(keep) * len(state) * len(scan.free) // UPDATES_PER_THREAD, len(state))
        if shares < 2 or threads() < 2:
            run(0, len(state))
        else:
            shares = min(shares, threads())
            # Rows that share a stream, as the rungs of one tempered chain do, stay on one thread.
            cuts = np.searchsorted(rng.rows, rng.rows[np.arange(shares) * len(state) // shares]).tolist()
            with ThreadPoolExecutor(shares) as pool:
                list(pool.map(run, cuts, [*cuts[1:], len(state)]))
        return Block(states, {"change_rate": change_rate, "accept_rate": accept_rate})
