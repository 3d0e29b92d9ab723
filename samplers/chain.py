"""The one sampling loop."""

import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from samplers.errors import InputError
from samplers.protocols import Kernel
from samplers.scans import Scan
from samplers.streams import Array, Streams
from samplers.sweeps import Block, Chains, Sampler, Sweeper

BLOCK_SECONDS = 0.5
BLOCK_BYTES = 2**25
BLOCK_SWEEPS = 2**20

# Called after each block. A true result stops the run.
Observer = Callable[[Block, Chains], bool | None]


@dataclass(frozen=True)
class Schedule:
    """Sweeps count from 1. `sweeps` follow the burn-in, and every `thin`-th of them is stored."""

    sweeps: int
    burn_in: int = 0
    thin: int = 1

    def __post_init__(self) -> None:
        for name, least in (("sweeps", 0), ("burn_in", 0), ("thin", 1)):
            if getattr(self, name) < least:
                raise InputError(f"{name} must be at least {least}, not {getattr(self, name)}.")

    @property
    def end(self) -> int:
        return self.burn_in + self.sweeps

    def stores(self, sweeps: Array) -> Array:
        return (sweeps > self.burn_in) & ((sweeps - self.burn_in) % self.thin == 0)


def run(
    sampler: Sampler, chains: Chains, until: int, wanted: Callable[[Array], Array], observers: Iterable[Observer]
) -> None:
    """Advance `chains` to sweep `until`, and show the observers the `wanted` sweeps.

    Blocks grow to about half a second. Their size never affects the draws.
    """
    size = 1
    most_kept = max(1, BLOCK_BYTES // (chains.state.nbytes + 16 * len(chains.state)))
    while chains.sweep < until:
        sweeps = np.arange(chains.sweep + 1, min(chains.sweep + size, until) + 1)
        keep = wanted(sweeps)
        keep = keep[: np.searchsorted(np.cumsum(keep), most_kept, side="right")]
        started = time.perf_counter()
        block = sampler.advance(chains, keep)
        block.seconds = time.perf_counter() - started
        block.sweeps = sweeps[: len(keep)][keep]
        chains.sweep += len(keep)
        if any([observer(block, chains) for observer in observers]):  # noqa: C419  # all must see the block
            return
        size = int(np.clip(len(keep) * BLOCK_SECONDS / block.seconds, 1, min(8 * len(keep), BLOCK_SWEEPS)))


def draw(sampler: Sampler, chains: Chains, schedule: Schedule, observers: Iterable[Observer] = ()) -> Array:
    """Run a schedule and return the stored states, as an array (chains, draws, sites)."""
    draws, count = np.empty((0, *chains.state.shape), chains.state.dtype), 0

    def collect(block: Block, _: Chains) -> None:
        nonlocal draws, count
        if not count:  # the sampler may have changed the state's type
            draws = np.empty((schedule.sweeps // schedule.thin, *draws.shape[1:]), block.states.dtype)
        draws[count : count + len(block.states)] = block.states
        count += len(block.states)

    run(sampler, chains, schedule.end, schedule.stores, [collect, *observers])
    return draws[:count].swapaxes(0, 1)


def sample(
    kernel: Kernel,
    start: ArrayLike,
    sweeps: int,
    *,
    burn_in: int = 0,
    thin: int = 1,
    scan: str = "systematic",
    site_probs: Sequence[float] | None = None,
    clamped: Sequence[int] | Array = (),
    seed: int = 0,
    observers: Iterable[Observer] = (),
) -> Array:
    """Run a chain from each row of `start`, and return the draws as an array (chains, draws, sites)."""
    state = np.array(start, order="C")
    if state.ndim != 2 or not state.size:
        raise InputError(f"start must be an array (chains, sites), not one of shape {state.shape}.")
    order = Scan(np.delete(np.arange(state.shape[1]), list(clamped)), scan, site_probs)
    chains = Chains(state, Streams.seeded(seed, len(state)))
    return draw(Sweeper(kernel, order), chains, Schedule(sweeps, burn_in, thin), observers)
