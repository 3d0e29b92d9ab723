"""One random stream per chain, shared by Python and compiled code.

NumPy's generators cannot be batched over chains, so each chain holds the four words of an SFC64 generator.
"""

from __future__ import annotations

import math
from enum import IntEnum
from typing import Any

import numpy as np
from numba import njit
from numpy.typing import NDArray

Array = NDArray[Any]

# Options for inner loops: without reference counting they run several times faster, but cannot allocate.
INNER = {"_nrt": False, "forceinline": True, "error_model": "numpy"}


class Purpose(IntEnum):
    """Keeps side computations from using, or shifting, the sampler's own numbers."""

    SAMPLING = 0
    START = 1
    CALIBRATION = 2
    REPLICAS = 3
    COUPLING = 4
    REFERENCE = 5


@njit(**INNER)
def next_uniform(stream: Array) -> float:
    """A uniform on the open interval (0, 1), so that its logarithm is finite."""
    a, b, c, counter = stream[0], stream[1], stream[2], stream[3]
    bits = a + b + counter
    stream[0] = b ^ (b >> np.uint64(11))
    stream[1] = c + (c << np.uint64(3))
    stream[2] = ((c << np.uint64(24)) | (c >> np.uint64(40))) + bits
    stream[3] = counter + np.uint64(1)
    return (float(np.int64(bits >> np.uint64(12))) + 0.5) * 2.0**-52


@njit(**INNER)
def next_normal(stream: Array) -> float:
    """Marsaglia's polar method."""
    while True:
        u, v = 2 * next_uniform(stream) - 1, 2 * next_uniform(stream) - 1
        radius = u * u + v * v
        if radius < 1:
            return u * math.sqrt(-2 * math.log(radius) / radius)


@njit(**INNER)
def next_gamma(stream: Array, shape: float) -> float:
    """Marsaglia and Tsang (2000). Never 0, which tiny shapes would reach by underflow."""
    boost = 1.0
    if shape < 1:
        boost = next_uniform(stream) ** (1 / shape)
        shape += 1
    d = shape - 1 / 3
    c = 1 / math.sqrt(9 * d)
    while True:
        z = next_normal(stream)
        v = (1 + c * z) ** 3
        if v > 0:
            u = next_uniform(stream)
            if u < 1 - 0.0331 * z**4 or math.log(u) < z * z / 2 + d * (1 - v + math.log(v)):
                return max(d * v * boost, 1e-290)


@njit(cache=True)
def _uniforms(words: Array, rows: Array, count: int) -> Array:
    out = np.empty((len(rows), count))
    for i in range(len(rows)):
        for j in range(count):
            out[i, j] = next_uniform(words[rows[i]])
    return out


@njit(cache=True)
def _normals(words: Array, rows: Array) -> Array:
    return np.array([next_normal(words[row]) for row in rows])


@njit(cache=True)
def _gammas(words: Array, rows: Array, shape: Array) -> Array:
    return np.array([next_gamma(words[rows[i]], shape[i]) for i in range(len(rows))])


class Streams:
    """Random streams for a batch. Indexing gives a view that advances only the chosen chains."""

    def __init__(self, words: Array, rows: Array | None = None) -> None:
        self.words = words
        self.rows = np.arange(len(words)) if rows is None else rows

    @classmethod
    def seeded(cls, seed: int, chains: int, purpose: Purpose = Purpose.SAMPLING) -> Streams:
        """Chain i's stream depends on the seed, the purpose and i alone."""
        return cls(np.random.Philox([int(purpose), seed]).random_raw((chains, 4)))

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, chosen: Any) -> Streams:
        return Streams(self.words, np.ascontiguousarray(self.rows[chosen]))

    def copy(self) -> Streams:
        return Streams(self.words[self.rows])

    def spawn(self, count: int) -> Streams:
        """`count` new streams per chain, for side work whose order must not matter."""
        bits = (self.uniforms(4 * count) * 2.0**52).astype(np.uint64)
        return Streams(bits.reshape(-1, 4) * np.uint64(0x9E3779B97F4A7C15))

    def uniform(self) -> Array:
        return _uniforms(self.words, self.rows, 1)[:, 0]

    def uniforms(self, count: int) -> Array:
        return _uniforms(self.words, self.rows, count)

    def integers(self, high: Array | int) -> Array:
        return (self.uniform() * high).astype(np.int64)

    def normal(self) -> Array:
        return _normals(self.words, self.rows)

    def gamma(self, shape: Array | float) -> Array:
        return _gammas(self.words, self.rows, np.full(len(self), shape, dtype=float))
