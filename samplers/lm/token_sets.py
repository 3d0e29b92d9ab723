"""Sets of tokens, with quick sums and draws over a row of weights."""

from collections.abc import Iterable

import numpy as np
from numba import njit

from samplers.streams import Array, next_uniform

DENSE = 1000  # from this size, a pass over the whole row beats picking entries out


@njit(cache=True, fastmath=True)
def _mass(weights: Array, ids: Array, mask: Array) -> float:
    total = 0.0
    for i in range(len(mask)):
        total += weights[i] * np.float32(mask[i])
    for i in range(0 if len(mask) else len(ids)):
        total += weights[ids[i]]
    return total


@njit(cache=True)
def _draw(weights: Array, ids: Array, mass: float, neither: float, stream: Array) -> int:
    left = next_uniform(stream) * (mass + neither) - neither
    if left < 0:
        return -1
    for token in ids:
        left -= weights[token]
        if left < 0:
            return np.int64(token)  # type: ignore[return-value]
    return np.int64(ids[np.argmax(weights[ids])])  # type: ignore[return-value]  # only rounding gets here


class TokenSet:
    def __init__(self, ids: Iterable[int] = ()) -> None:
        self.ids = np.array(sorted(ids), np.uint32)
        self._mask = (np.bincount(self.ids) if len(self.ids) >= DENSE else np.empty(0)).astype(np.uint8)

    def __len__(self) -> int:
        return len(self.ids)

    def __contains__(self, token: int) -> bool:
        return token in self.ids

    def mass(self, weights: Array) -> float:
        return _mass(weights, self.ids, self._mask)

    def draw(self, weights: Array, mass: float, neither: float, stream: Array) -> int:
        """One of these tokens, whose weights sum to `mass`; or -1, with the weight `neither`."""
        return _draw(weights, self.ids, mass, neither, stream)
