"""How far a masked model's conditionals are from those of any joint distribution."""

import numpy as np

from samplers.distributions import Categorical
from samplers.lm.word_gibbs import MaskedConditionals
from samplers.protocols import at_sites, with_values
from samplers.streams import Array, Streams


def rectangles(target: MaskedConditionals, states: Array, rng: Streams) -> tuple[Array, Array, Array]:
    """For each state, change a word at two positions, then change each back, and sum the four log ratios.

    The sum is zero for a true joint. Returns the positions (states, 2), the far corners, and the sums.
    """
    sites = target.free[np.argsort(rng.uniforms(len(target.free)), axis=1)[:, :2]]
    corner, total = states, np.zeros(len(states))
    for side in range(4):
        here = sites[:, side % 2]
        conditional, old = target.conditional(corner, here), at_sites(corner, here)
        new = at_sites(states, here)
        if side < 2:  # another word, as likely as the model finds it
            new = Categorical(with_values(conditional.probs + 1e-300, old, np.zeros(len(old)))).sample(rng)
        total += conditional.log_prob(new) - conditional.log_prob(old)
        corner = with_values(corner, here, new)
        if side == 1:
            far = corner
    return sites, far, total
