"""mh_pll beside the published scheme: one stock pass to propose, and one per token to score."""

from functools import partial
from typing import Any

import numpy as np
import torch

import samplers as s
from benchmarks.common import Options, interleaved, say
from benchmarks.gibbs import BERT, StockLoop
from samplers.lm.masked import MaskedModel
from samplers.lm.masked_mh import MaskedMetropolis
from samplers.lm.space import Space
from samplers.lm.word_gibbs import MaskedConditionals, WordGibbs
from samplers.streams import Array

CHAINS = 16


class PublishedScheme(StockLoop):
    @torch.inference_mode()
    def pll(self, state: Array) -> Array:
        rows = (self.target.masked_rows(state, np.full(len(state), site))[0] for site in (0, 1))
        ids, second = (torch.as_tensor(part, device=self.device) for part in rows)
        ids[:, 1], total = second[:, 1], 0
        for at in range(1, ids.shape[1] - 1):
            masked = ids.index_fill(1, torch.tensor([at], device=self.device), self.target.model.mask)
            total += self.model(masked).logits[:, at].log_softmax(1).gather(1, ids[:, at, None])[:, 0]
        return torch.as_tensor(total).cpu().numpy()

    def mh_sweep(self, state: Array, energy: Array) -> None:
        rows, rng = np.arange(len(state)), np.random.default_rng(0)
        for site in range(state.shape[1]):
            probs, proposed = self.probs(state, site).cpu(), state.copy()
            proposed[:, site] = torch.multinomial(probs, 1)[:, 0]
            after, log_q = self.pll(proposed), probs.log().numpy()
            kept = (
                np.log(rng.random(len(rows)))
                < after - energy + log_q[rows, state[:, site]] - log_q[rows, proposed[:, site]]
            )
            state[kept], energy[kept] = proposed[kept], after[kept]


def main(options: Options) -> None:
    model, space = MaskedModel(BERT), Space.of()
    target, kernel = MaskedConditionals(model, space), MaskedMetropolis(model, space)
    start = s.sample(WordGibbs(target), target.from_masks(s.Streams.seeded(0, CHAINS)), 1, burn_in=3)[:, 0]
    chains = s.Chains(target.to_words(start).astype(space.dtype), s.Streams.seeded(0, CHAINS))
    sweeper, published = s.Sweeper(kernel, s.Scan(space.free)), PublishedScheme(target)
    sweeper.advance(chains, np.zeros(10, bool))
    state, rows_before, rounds = target.from_words(chains.state), model.rows, 5
    energy = published.pll(state)
    gap = np.abs(energy - chains.memory["energy"]).max()
    contenders: dict[str, Any] = {
        "ours": partial(sweeper.advance, chains, np.ones(1, bool)),
        "published": partial(published.mh_sweep, state, energy),
    }
    seconds = interleaved(contenders, rounds)
    say(
        f"{CHAINS} chains: {state.size / seconds['ours']:.1f} updates/s = "
        f"{seconds['published'] / seconds['ours']:.2f}x; "
        f"{(model.rows - rows_before) / state.size / (rounds + 1):.2f} rows an update; largest gap in PLL {gap:.1e}"
    )
