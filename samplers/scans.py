"""The order in which a sweep visits the free sites."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from numba import njit

from samplers.errors import InputError, unknown
from samplers.streams import INNER, Array, Streams, next_uniform

SCANS = ("systematic", "random", "permutation")
SYSTEMATIC, RANDOM, PERMUTATION = range(3)


@njit(**INNER)
def draw_order(kind: int, free: Array, cumulative: Array, stream: Array, order: Array) -> None:
    for i in range(len(free)):
        if kind == SYSTEMATIC:
            order[i] = free[i]
        elif kind == PERMUTATION:
            j = int(next_uniform(stream) * (i + 1))
            order[i] = order[j]
            order[j] = free[i]
        elif len(cumulative):
            order[i] = free[np.searchsorted(cumulative, next_uniform(stream) * cumulative[-1])]
        else:
            order[i] = free[int(next_uniform(stream) * len(free))]


@njit(cache=True)
def _orders(kind: int, free: Array, cumulative: Array, words: Array, rows: Array) -> Array:
    orders = np.zeros((len(rows), len(free)), np.int64)
    for i in range(len(rows)):
        draw_order(kind, free, cumulative, words[rows[i]], orders[i])
    return orders


class Scan:
    """Visits the sites in `free`; all others stay clamped. `site_probs` has a weight per free site."""

    def __init__(
        self, free: Sequence[int] | Array, name: str = "systematic", site_probs: Sequence[float] | None = None
    ) -> None:
        if name not in SCANS:
            raise unknown("scan", name, SCANS)
        self.name, self.kind = name, SCANS.index(name)
        self.free = np.array(free, dtype=np.int64)
        self.probs = np.ones(len(self.free)) if site_probs is None else np.array(site_probs, dtype=float)
        if site_probs is not None and self.kind != RANDOM:
            raise InputError("site_probs needs scan=random.")
        if self.probs.shape != self.free.shape:
            raise InputError(f"site_probs has {self.probs.size} entries for {len(self.free)} free sites.")
        if not (np.isfinite(self.probs) & (self.probs > 0)).all():
            raise InputError("site_probs must all be above 0: a site that is never visited cannot mix.")
        self.probs /= self.probs.sum()
        self.cumulative = np.empty(0) if site_probs is None else np.cumsum(self.probs)

    def order(self, rng: Streams) -> Array:
        """One sweep's sites, as an array (chains, updates)."""
        return _orders(self.kind, self.free, self.cumulative, rng.words, rng.rows)
