"""Mixing of sentences, from their words alone: `codes` is an array (chains, draws, positions) of word numbers."""

from typing import NamedTuple

import numpy as np

from samplers.streams import Array

FEWEST_TRAPPED_DRAWS = 20
SETTLING_DRAWS = 20
HELD = 0.9  # the share of a stretch for which a word must stay, to count as held


def commonest(values: Array) -> int:
    return int(np.bincount(values.ravel()).argmax())


def overlap_by_lag(codes: Array, lags: Array) -> Array:
    """The share of words that are the same a lag later, per chain: an array (lags, chains)."""
    return np.array([(codes[:, lag:] == codes[:, :-lag]).mean((1, 2)) for lag in lags]).reshape(-1, len(codes))


def overlap_between(codes: Array) -> float:
    """The share of words that two draws from different chains have in common."""
    chains, draws, positions = codes.shape
    if chains < 2:
        return float("nan")
    pairs, owners = 0.0, np.arange(chains)[:, None] * (int(codes.max()) + 1)
    for words in np.moveaxis(codes, -1, 0):
        everywhere, within = (np.unique(w, return_counts=True)[1].astype(float) for w in (words, words + owners))
        pairs += everywhere @ everywhere - within @ within
    return pairs / (chains * (chains - 1) * draws**2 * positions)


class Caught(NamedTuple):
    kind: str  # "trapped" or "collapsed"
    chain: int
    since: int  # the draw from which the chain has held these words
    positions: list[int]


def _held_since(same: Array) -> int:
    """The earliest draw from which the words are in place for most of the time."""
    share = np.cumsum(same[::-1]) / np.arange(1, len(same) + 1)
    return len(same) - 1 - int(np.flatnonzero(same[::-1] & (share >= HELD)).max(initial=0))


def collapsed(codes: Array) -> list[Caught]:
    """Chains that have settled on the same two words, if they are a quarter of all, and four or more."""
    final = codes[:, -1]
    settled = (codes[:, -SETTLING_DRAWS:] == final[:, None]).mean(1) > 0.5
    positions, fewest = np.flatnonzero(settled.any(0)), max(len(final) / 4, 4)
    best: list[Caught] = []
    for first in positions:
        lead = settled[:, first] & (final[:, first] == commonest(final[settled[:, first], first]))
        for second in positions[positions != first] if lead.sum() >= fewest else []:
            chains = np.flatnonzero(lead & settled[:, second] & (final[:, second] == commonest(final[lead, second])))
            if len(chains) >= max(fewest, len(best) + 1):
                pair = sorted([int(first), int(second)])
                same = (codes[:, :, pair] == final[chains[0], pair]).all(-1)
                best = [Caught("collapsed", int(chain), _held_since(same[chain]), pair) for chain in chains]
    return best


def trapped(codes: Array) -> list[Caught]:
    """Chains that held most of their words through the second half of the run, words rare in other chains."""
    chains, draws, positions = codes.shape
    if draws < FEWEST_TRAPPED_DRAWS:
        return []
    late, caught = codes[:, draws // 2 :], []
    usual = np.array([np.bincount(late[..., p].ravel())[codes[:, -1, p]] for p in range(positions)]).T / late.shape[1]
    kept = (late == codes[:, -1:]).mean(1)
    held = (kept >= HELD) & (usual - kept <= 0.5 * (chains - 1))
    for chain in np.flatnonzero(2 * held.sum(1) > positions):
        where = np.flatnonzero(held[chain])
        same = (codes[chain][:, where] == codes[chain, -1, where]).mean(-1) > 0.5
        caught.append(Caught("trapped", int(chain), _held_since(same), where.tolist()))
    return caught
