"""mh_causal and exact beside single-site MH and plain rejection, in the worst ESS a second."""

import time
from typing import Any

import numpy as np
import torch

import samplers as s
from benchmarks.common import Options, say
from benchmarks.gibbs import BERT
from samplers.chain import run
from samplers.diagnostics.estimates import estimate
from samplers.diagnostics.reference import Sentences, classifier_auc
from samplers.lm.causal import CausalModel
from samplers.lm.causal_mh import CausalMetropolis
from samplers.lm.energies import Energy
from samplers.lm.exact_draws import ExactDraws
from samplers.lm.masked import MaskedModel
from samplers.lm.space import Space
from samplers.lm.starts import random_sentences
from samplers.lm.vocabulary import Shaping, Vocabulary
from samplers.lm.word_proposals import ListedWords
from samplers.protocols import with_values
from samplers.streams import Array
from samplers.sweeps import Block

MODEL, TEMPLATE, CHAINS = "distilbert/distilgpt2", "_ _ _ the _ _ today.", 16


class SingleSite(CausalMetropolis):
    """The baseline, on our own engine. It proposes one word from BERT or, half the time, from the causal
    model, without which words of several pieces could never come or go."""

    longest_span = 1

    def __init__(self, model: CausalModel, space: Space) -> None:
        super().__init__(model, space, whole=False)
        masked = MaskedModel(BERT)
        self.listed = ListedWords(Energy(masked, space), Vocabulary(masked, space), Shaping())

    def _span(self, rng: s.Streams, chains: Array, sites: Array, floor: Array) -> Array:
        words, log_ratio = self.memory["words"], np.full(len(chains), -np.inf)
        regrown = rng.uniform() < 0.5  # every chain makes this move, so `chains` is 0, 1, ...
        log_ratio[regrown] = super()._span(rng, chains[regrown], sites[regrown], floor[regrown])
        rows = [
            c for c in chains[~regrown] if self.listed.vocabulary.number(sites[c], str(words[c, sites[c]])) is not None
        ]
        if not rows:
            return log_ratio
        features = self.listed.energy.model.features([self.listed.row(words[c].tolist(), sites[c]) for c in rows])
        new, log_hastings = self.listed.propose(rng[rows], words[rows], sites[rows], features)
        fits = np.array(
            [word != words[c, sites[c]] and self.growth.reaches(sites[c], word) for c, word in zip(rows, new)]
        )
        moved, proposed, terms = (
            np.array(rows)[fits],
            with_values(words[rows], sites[rows], np.array(new)),
            log_hastings[fits],
        )
        kept = [range(site, site) for site in sites[moved]]
        log_ratio[moved] = terms + self._regrow(rng, moved, proposed[fits], kept, floor[moved] - terms)
        return log_ratio


@torch.inference_mode()
def plain_rejection(model: CausalModel, space: Space, seconds: float) -> tuple[Array, float]:
    """Stock transformers with a key-value cache, 256 tries at a time, each dropped once it cannot fit."""
    network, pieces, found, started = (model.checkpoint.stock().to(model.device), model.pieces, [], time.perf_counter())
    slots, closers = len(space.slots), set(model.boundary.ids.tolist())
    while time.perf_counter() - started < seconds:
        tries: list[list[int]] = [[] for _ in range(256)]
        ids, cache = torch.full((len(tries), 1), model.start, device=model.device), None
        while tries:
            output = network(input_ids=ids, cache=cache, use_cache=True)
            running = output.logits[:, -1].softmax(1).cumsum(1)  # much faster than torch.multinomial
            ids, alive = torch.searchsorted(running, torch.rand_like(running[:, :1]) * running[:, -1:]), []
            for row, (tokens, token) in enumerate(zip(tries, ids[:, 0].tolist())):
                text = pieces.text(tokens, True)
                words, ends = text.split(" "), token in closers
                if ends and not space.fits(len(words) - 1, words[-1], True):
                    continue
                if ends and len(words) == slots:
                    found += [words] if pieces.word(text, True).ids == tuple(tokens) else []
                elif len(words[-1]) <= 25 and (not ends or pieces.later_texts[token][:1] == " "):
                    tokens.append(token)
                    alive.append(row)
            tries, ids, cache = [tries[row] for row in alive], ids[alive], output.cache
            cache.reorder_cache(torch.tensor(alive, dtype=torch.long, device=model.device))
    return np.array(found), time.perf_counter() - started


def _run_for(sampler: Any, start: Array, seconds: float, seed: int) -> tuple[list[Block], float]:
    blocks: list[Block] = []
    chains, started = s.Chains(start.copy(), s.Streams.seeded(seed, len(start))), time.perf_counter()
    run(
        sampler,
        chains,
        10**9,
        lambda sweeps: sweeps > 0,
        [lambda b, _: blocks.append(b), lambda *_: time.perf_counter() - started > seconds],
    )
    return blocks, time.perf_counter() - started


def _chain_rate(name: str, kernel: CausalMetropolis, start: Array, seconds: float) -> tuple[float, Array]:
    free = kernel.growth.space.free
    blocks, seconds = _run_for(s.Sweeper(kernel, s.Scan(free)), start, seconds, 1)
    states = np.concatenate([block.states for block in blocks]).swapaxes(0, 1)
    series = {key: np.concatenate([block.measures[key] for block in blocks]).T for key in ("log_p", "tokens")}
    for slot in free:
        words, counts = np.unique(states[..., slot], return_counts=True)
        series[f"word {slot + 1}"] = states[..., slot] == words[counts.argmax()]
    worst = min((estimate(key, values) for key, values in series.items()), key=lambda e: e.ess_bulk)
    say(
        f"  {name}: {worst.ess_bulk / seconds:.3f} ESS/s "
        f"(ESS {worst.ess_bulk:.0f} for {worst.statistic}; {states.shape[1]} sweeps, "
        f"{seconds:.0f} s); mean log P {series['log_p'].mean():.1f}; "
        f"{(states[:, -1] != start)[:, free].mean():.0%} of words changed"
    )
    return worst.ess_bulk / seconds, states


def _told_apart(name: str, scorer: Any, words: Array, groups: Array, fresh: Array) -> None:
    sides = (
        Sentences(words, scorer.totals(words), groups),
        Sentences(fresh, scorer.totals(fresh), np.arange(len(fresh))),
    )
    auc, low, high = classifier_auc(*sides, np.random.default_rng(0))
    error = np.hypot(
        *(
            np.std([side.log_p[side.groups == g].mean() for g in set(side.groups)], ddof=1)
            / len(set(side.groups)) ** 0.5
            for side in sides
        )
    )
    say(
        f"  {name} against fresh exact draws: AUC {auc:.2f} ({low:.2f} to {high:.2f}); "
        f"log P differs by {sides[0].log_p.mean() - sides[1].log_p.mean():.1f} ± {error:.1f}"
    )


def main(options: Options) -> None:
    model, space, seconds = CausalModel(MODEL), Space.of(is_open=True), 60 * options.minutes
    say("Seven open words")
    exact = ExactDraws(model, space)
    blocks, spent = _run_for(exact, np.zeros((4, 7), space.dtype), seconds / 2, 0)
    drawn = np.concatenate([block.states.reshape(-1, 7) for block in blocks])
    rejected, plain_spent = plain_rejection(model, space, seconds / 2)
    plain = len(rejected) / plain_spent
    say(
        f"  plain rejection: {plain:.2f} sentences/s ({len(rejected)}); "
        f"exact: {len(drawn) / spent:.2f} ({len(drawn)}) = {len(drawn) / spent / plain:.2f}x"
    )
    start, fresh = drawn[:CHAINS], drawn[CHAINS:]
    ours, states = _chain_rate("mh_causal", CausalMetropolis(model, space), start, seconds)
    single, _ = _chain_rate("single-site MH", SingleSite(model, space), start, seconds)
    say(f"  mh_causal = {ours / single:.1f}x single-site MH and {ours / plain:.2f}x plain rejection")
    _told_apart("plain rejection", exact.growth, rejected, np.arange(len(rejected)), fresh)
    _told_apart(
        "mh_causal", exact.growth, states[:, 1::3].reshape(-1, 7), np.repeat(range(CHAINS), len(states[0, 1::3])), fresh
    )

    say(TEMPLATE)
    space = Space.of(template=TEMPLATE, is_open=True)
    kernel = CausalMetropolis(model, space)
    start = random_sentences(model.pieces, space, kernel.growth.reaches, s.Streams.seeded(0, CHAINS))
    start = s.sample(kernel, start, 1, burn_in=15, clamped=[3, 6])[:, 0]
    ours, _ = _chain_rate("mh_causal", kernel, start, seconds)
    single, _ = _chain_rate("single-site MH", SingleSite(model, space), start, seconds)
    say(f"  mh_causal = {ours / single:.1f}x single-site MH")
