"""Whole sweeps in compiled code, for targets that describe themselves as a model.

A model is a NamedTuple of arrays with some of these methods, written for one chain's state `x`:

    weights(x, site, out) -> count      unnormalized weights of the choices at a site
    assign(x, site, choice, work)       carry a choice out and say whether x changed; by default x[site] = choice
    gamma(x, site) -> (shape, rate)     a Gamma conditional
    local(x, site) -> float             the terms of the log density that involve the site
    score(x) -> float                   the log density

The Python kernels call the same methods and use random numbers in the same order, so both give the same draws.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numba import njit, types
from numba.extending import overload_method, register_jitable

from samplers.distributions import pick
from samplers.scans import draw_order
from samplers.streams import INNER, Array, next_gamma, next_normal, next_uniform

DRAW_CHOICE, DRAW_GAMMA, MH_UNIFORM, MH_LOG_WALK = range(4)


class Plan(NamedTuple):
    """How compiled code updates each site of `target`: one of the four kinds above, and a step size."""

    target: Any
    kinds: Array
    scales: Array


@register_jitable(**INNER)
def accepts(uniform: Any, log_ratio: Any) -> Any:
    """The Metropolis-Hastings test, for one chain or an array of them."""
    return np.log(uniform) < log_ratio


def _model_method(default: Callable[..., Any]) -> None:
    """Let compiled code call the model's method of this name, or `default` if it has none."""

    def choose(self: Any, *arguments: Any) -> Callable[..., Any]:
        return getattr(self.instance_class, default.__name__, default)

    choose.__wrapped__ = default  # type: ignore[attr-defined]  # Numba compares the signatures
    overload_method(types.BaseNamedTuple, default.__name__, jit_options=INNER, strict=False)(choose)


@_model_method
def weights(self: Any, x: Array, site: int, out: Array) -> int:
    return 0


@_model_method
def assign(self: Any, x: Array, site: int, choice: int, work: Array) -> bool:
    changed = x[site] != choice
    x[site] = choice
    return changed


@_model_method
def gamma(self: Any, x: Array, site: int) -> tuple[float, float]:
    return 1.0, 1.0


@_model_method
def local(self: Any, x: Array, site: int) -> float:
    return 0.0


@_model_method
def score(self: Any, x: Array) -> float:
    return 0.0


@njit(**INNER)
def _update(
    model: Any, kind: int, scale: float, x: Array, site: int, stream: Array, scratch: Array, work: Array
) -> tuple[bool, bool]:
    """Update one site, and return (changed, accepted)."""
    if kind == DRAW_CHOICE:
        count = model.weights(x, site, scratch)
        return model.assign(x, site, pick(scratch, count, next_uniform(stream)), work), True
    old = x[site]
    if kind == DRAW_GAMMA:
        shape, rate = model.gamma(x, site)
        x[site] = next_gamma(stream, shape) / rate
        return x[site] != old, True
    uniform = next_uniform(stream)
    if kind == MH_UNIFORM:
        count = model.weights(x, site, scratch)
        new = int(next_uniform(stream) * count)
        before, after = scratch[int(old)], scratch[new]
        accepted = after > 0 and (after >= before or accepts(uniform, math.log(after / before)))
        x[site] = new if accepted else old
    else:
        jump = scale * next_normal(stream)
        before = model.local(x, site)
        x[site] = old * math.exp(jump)
        accepted = accepts(uniform, model.local(x, site) - before + jump)
        if not accepted:
            x[site] = old
    return x[site] != old, accepted


@njit(cache=True, nogil=True, error_model="numpy")
def run_sweeps(
    model: Any,
    plan: tuple[Array, Array, int, int],
    scan: tuple[int, Array, Array],
    rng: tuple[Array, Array],
    state: Array,
    chains: tuple[int, int],
    keep: Array,
    out: tuple[Array, Array, Array],
) -> None:
    """Run len(keep) sweeps of a range of chains, and record the sweeps where `keep` is true."""
    kinds, scales, width, work_size = plan
    scan_kind, free, cumulative = scan
    words, rows = rng
    states, change_rate, accept_rate = out
    scratch, work = np.empty(width), np.empty(work_size, np.int32)
    order = np.zeros(len(free), np.int64)
    for chain in range(chains[0], chains[1]):
        # Private copies keep threads off each other's cache lines.
        x, stream = state[chain].copy(), words[rows[chain]].copy()
        slot = 0
        for kept in keep:
            draw_order(scan_kind, free, cumulative, stream, order)
            changes, acceptances = 0, 0
            for site in order:
                changed, accepted = _update(model, kinds[site], scales[site], x, site, stream, scratch, work)
                changes += changed
                acceptances += accepted
            if kept:
                for i in range(len(x)):
                    states[slot, chain, i] = x[i]
                change_rate[slot, chain] = changes / max(len(free), 1)
                accept_rate[slot, chain] = acceptances / max(len(free), 1)
                slot += 1
        for i in range(len(x)):
            state[chain, i] = x[i]
        for word in range(4):
            words[rows[chain], word] = stream[word]


@njit(cache=True)
def batch_weights(model: Any, state: Array, sites: Array, width: int) -> Array:
    out = np.zeros((len(state), width))
    for i in range(len(state)):
        model.weights(state[i], sites[i], out[i])
    return out


@njit(cache=True)
def batch_assign(model: Any, state: Array, sites: Array, choices: Array, work_size: int) -> Array:
    work = np.empty(work_size, np.int32)
    return np.array([model.assign(state[i], sites[i], choices[i], work) for i in range(len(state))])


@njit(cache=True)
def batch_gamma(model: Any, state: Array, sites: Array) -> Array:
    out = np.empty((2, len(state)))
    for i in range(len(state)):
        out[0, i], out[1, i] = model.gamma(state[i], sites[i])
    return out


@njit(cache=True, nogil=True)
def batch_score(model: Any, state: Array) -> Array:
    out = np.empty(len(state))
    for i in range(len(state)):
        out[i] = model.score(state[i])
    return out


@njit(**INNER)
def exponentiate(out: Array, count: int) -> None:
    """Turn log weights into weights whose largest is 1."""
    top = out[0]
    for i in range(1, count):
        top = max(top, out[i])
    for i in range(count):
        out[i] = math.exp(out[i] - top)
