"""Sentence Gibbs beside the stock loop: transformers with logits at every position, on the same chains."""

from functools import partial
from typing import Any

import numpy as np
import torch

import samplers as s
from benchmarks.common import Options, command, interleaved, say
from samplers.lm.linear import Linear
from samplers.lm.masked import MaskedModel
from samplers.lm.space import Space
from samplers.lm.word_gibbs import MaskedConditionals, WordGibbs
from samplers.streams import Array

BERT = "google-bert/bert-base-cased"


class StockLoop:
    def __init__(self, target: MaskedConditionals, dtype: torch.dtype = torch.float32) -> None:
        self.target, self.device = target, target.model.device
        self.model = target.model.checkpoint.stock().to(self.device, dtype)
        self.tokens = torch.as_tensor(target.vocabulary.tokens, device=self.device)

    @torch.inference_mode()
    def probs(self, state: Array, site: int) -> torch.Tensor:
        ids, positions = self.target.masked_rows(state, np.full(len(state), site))
        logits, tokens = (self.model(torch.as_tensor(ids, device=self.device)).logits, self.tokens[min(site, 1)])
        return logits[:, positions[0], tokens].float().masked_fill(tokens < 0, -np.inf).softmax(1)

    def sweep(self, state: Array) -> None:
        state = state.copy()
        for site in range(state.shape[1]):
            state[:, site] = torch.multinomial(self.probs(state, site), 1)[:, 0].cpu().numpy()


def _best_products(model: MaskedModel) -> tuple[Any, float]:
    """Matrix products of BERT's shapes whose weights stay in the cache, and their operations."""
    dtype = torch.float32 if model.device.type == "cpu" else torch.float16
    tokens = 640 if model.device.type == "cpu" else 40_960
    x, layer = (
        torch.randn(tokens, 768).to(model.device, dtype),
        Linear(torch.randn(3072, 768).to(model.device, dtype), None),
    )
    return lambda: float([layer(x)[0, 0].item() for _ in range(60)][-1]), 60 * 2 * tokens * 768 * 3072


def _operations_per_row(words: int) -> float:
    """BERT-base on 10 tokens, with the last layer and the head for one position."""
    return 2 * 768 * (768 * (11 * 12 * 10 + 2 * 10 + 10 + 1) + words)


def _race(name: str, precision: str, chain_counts: tuple[int, ...], compile: bool = False) -> None:
    model = MaskedModel(name, precision=precision, compile=compile)
    target = MaskedConditionals(model, Space.of())
    stocks = {"float32": StockLoop(target)} | (
        {"float16": StockLoop(target, torch.float16)} if model.device.type == "cuda" else {}
    )
    products, operations = _best_products(model)
    for chains in chain_counts:
        state = s.sample(WordGibbs(target), target.from_masks(s.Streams.seeded(0, chains)), 1)[:, 0]
        contenders = {"ours": partial(s.sample, WordGibbs(target), state, 1), "products": products}
        seconds = interleaved(contenders | {kind: partial(loop.sweep, state) for kind, loop in stocks.items()}, 5)
        some, rate = state[:64], state.size / seconds["ours"]
        gaps = [
            target.conditional(some, np.full(len(some), i)).probs - stocks["float32"].probs(some, i).cpu().numpy()
            for i in (0, 3, 6)
        ]
        ratios = ", ".join(f"{seconds[kind] / seconds['ours']:.2f}x stock {kind}" for kind in stocks)
        limit = operations / seconds["products"] / _operations_per_row(len(target.vocabulary.words))
        share = f", {rate / limit:.0%} of the matrix-product limit" if name == BERT and precision == "auto" else ""
        say(
            f"{name}, {model.precision}{', compiled' * compile}, {chains} chains: "
            f"{rate:,.0f} updates/s = {ratios}{share}; "
            f"total variation from stock {np.abs(gaps).sum(-1).mean() / 2:.1e}"
        )


def main(options: Options) -> None:
    if torch.cuda.is_available():
        say(torch.cuda.get_device_name())
        for compile in (False, True):
            _race(BERT, "auto", (16, 64, 4096), compile)
    else:
        _race(BERT, "auto", (1, 16, 64))
        _race(BERT, "int8", (64,))
        if torch.cpu.get_capabilities().get("avx512_bf16"):
            _race(BERT, "bfloat16", (64,))
    for name in ("FacebookAI/roberta-base", "answerdotai/ModernBERT-base"):
        _race(name, "auto", (16,))
    done = command("sentences", chains=64, burn_in=10, sweeps=40)
    say(
        f"command, 64 chains: {done.summary.updates / done.seconds:.0f} updates/s; "
        f"sampling {done.summary.seconds:.0f} s, "
        f"all else {done.seconds - done.summary.seconds:.1f} s; {done.megabytes:.0f} MB"
    )
