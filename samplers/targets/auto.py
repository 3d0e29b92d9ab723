"""Choosing a sampler for a discrete target, and saying what is known about its irreducibility."""

import math
from collections.abc import Callable
from itertools import product
from typing import NamedTuple

import numpy as np

from samplers.errors import unknown
from samplers.gibbs import Gibbs
from samplers.metropolis import Metropolis
from samplers.proposals import UniformValue
from samplers.scans import Scan
from samplers.streams import Array
from samplers.sweeps import Sampler, Sweeper
from samplers.targets.base import CompiledTarget
from samplers.targets.blocks import with_blocks
from samplers.targets.coloring import Coloring
from samplers.targets.factor_graph import FactorGraph
from samplers.targets.kempe import with_kempe_chains
from samplers.tempering import tempered_gibbs

SAMPLERS = ("auto", "gibbs", "mh", "tempering")
MOST_BLOCK_ROWS = 20_000
MOST_RELAXED_BLOCK_ROWS = 64
MOST_TEMPERED_SITES = 5_000  # beyond this, the rungs that one can afford lie too far apart to swap


class Choice(NamedTuple):
    sampler: Sampler
    moves: str
    irreducible: bool | None  # None where nothing is proved


def _single_site_irreducible(target: FactorGraph | Coloring, start: Callable[[], Array]) -> bool | None:
    if isinstance(target, FactorGraph):
        return target.constraints.single_site_irreducible
    if target.colors >= target.graph.degeneracy + 2 or target.colors == 1:
        return True
    return False if any(map(target.has_frozen_core, start())) else None


def _factor_blocks(target: FactorGraph) -> dict[int, tuple[list[int], Array]]:
    """A block per small factor with zeros. It lists impossible rows too, which relaxed rungs visit."""
    blocks = {}
    for group in target.constraints.groups:
        for scope, allowed in group.factors:
            leaders = [v for v in scope if v not in blocks]
            if leaders and math.prod(allowed.shape) <= MOST_RELAXED_BLOCK_ROWS:
                blocks[leaders[-1]] = (list(scope), np.array(list(product(*map(range, allowed.shape)))))
    return blocks


def _connecting_moves(target: FactorGraph | Coloring) -> tuple[Callable[[CompiledTarget], CompiledTarget], str, bool]:
    """How to add moves to the target, their name, and whether they are proved to connect the space."""
    if isinstance(target, Coloring):
        # Las Vergnas and Meyniel (1981); with two colors, a swap flips a whole component.
        return (with_kempe_chains, "Kempe chains", target.colors > target.graph.degeneracy or target.colors == 2)
    split = [group for group in target.constraints.groups if not group.connected]
    blocks = {
        group.variables[0]: (group.variables, group.configurations)
        for group in split
        if group.configurations is not None and len(group.configurations) <= MOST_BLOCK_ROWS
    }
    proved = len(blocks) == len(split)
    return (lambda base: with_blocks(base, blocks if proved else _factor_blocks(target)), "block updates", proved)


def choose(name: str, target: FactorGraph | Coloring, scan: Scan, start: Callable[[], Array], seed: int) -> Choice:
    """The sampler called `name`. `start` gives a few possible states, for proofs and pilot runs."""
    if name not in SAMPLERS:
        raise unknown("sampler", name, SAMPLERS)
    irreducible = _single_site_irreducible(target, start)
    if name == "mh":
        kernel = Metropolis(target, UniformValue(target.sizes))
        return Choice(Sweeper(kernel, scan), "Metropolis with uniform proposals", irreducible)
    if name == "gibbs" or (name == "auto" and irreducible):
        return Choice(Sweeper(Gibbs(target), scan), "Gibbs", irreducible)
    if name == "tempering":
        sampler = tempered_gibbs(target.ladder, start(), scan, seed)
        return Choice(sampler, f"Gibbs with tempering over {sampler.rungs} rungs", True)
    add_moves, moves, proved = _connecting_moves(target)
    if proved or len(target.free) > MOST_TEMPERED_SITES:
        return Choice(Sweeper(Gibbs(add_moves(target)), scan), f"Gibbs with {moves}", proved or None)
    sampler = tempered_gibbs(lambda betas: add_moves(target.ladder(betas)), start(), scan, seed)
    return Choice(sampler, f"Gibbs with {moves} and tempering over {sampler.rungs} rungs", True)
