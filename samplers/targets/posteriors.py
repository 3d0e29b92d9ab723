"""Exact posteriors of the Poisson-Gamma models: closed forms, and quadrature for the hierarchical one."""

from typing import NamedTuple

import numpy as np
from scipy.special import gammaln, softmax

from samplers.streams import Array
from samplers.targets.poisson_gamma import Changepoint, Conjugate, PoissonGamma

MOST_QUADRATURE_UNITS = 2_000
CURVES = 6


class Posterior(NamedTuple):
    means: dict[str, float]
    curves: dict[str, tuple[Array, Array]]  # values, and the density (or probability) at each


def _gamma_mixture(weights: Array, shapes: Array, rates: Array) -> tuple[Array, Array]:
    mean = weights @ (shapes / rates)
    sd = np.sqrt(weights @ (shapes * (shapes + 1) / rates**2) - mean**2)
    x = np.linspace(max(mean - 5 * sd, 0), mean + 5 * sd, 201)[1:]
    main = np.argsort(weights)[-5000:]
    shape, rate = shapes[main, None], rates[main, None]
    return x, weights[main] @ np.exp(shape * np.log(rate * x) - rate * x - gammaln(shape)) / x


def _from_gammas(weights: Array, gammas: dict[str, tuple[Array, Array]]) -> Posterior:
    means = {name: float(weights @ (shapes / rates)) for name, (shapes, rates) in gammas.items()}
    return Posterior(means, {name: _gamma_mixture(weights, *gammas[name]) for name in list(gammas)[:CURVES]})


def _changepoint(target: Changepoint) -> Posterior:
    counts, exposures, shape, rate = target.model
    gammas = {
        "early": (shape + counts[:-1], rate + exposures[:-1]),
        "late": (shape + counts[-1] - counts[:-1], rate + exposures[-1] - exposures[:-1]),
    }
    weights = softmax(sum(gammaln(a) - a * np.log(b) for a, b in gammas.values()))
    posterior, s = _from_gammas(weights, gammas), np.arange(len(weights))
    posterior.means["s"], posterior.curves["s"] = float(weights @ s), (s, weights)
    return posterior


def _hierarchical(target: PoissonGamma) -> Posterior:
    """Integrate the thetas out, then zoom a grid over log alpha and log beta in on the mass."""
    shape, rate = target.prior
    bounds = np.array([[-25.0, 8.0], [-80.0, 25.0]])
    for points in (80, 80, 80, 200):
        axes = [np.linspace(low, high, points) for low, high in bounds]
        alpha, beta = np.exp(axes[0])[:, None], np.exp(axes[1])[None]
        log_mass = np.log(alpha) - alpha + shape * np.log(beta) - rate * beta
        for count, exposure in zip(target.counts, target.exposures):
            log_mass += gammaln(alpha + count) - gammaln(alpha)
            log_mass += alpha * np.log(beta) - (alpha + count) * np.log(beta + exposure)
        held = np.nonzero(log_mass > log_mass.max() - 22)
        bounds = np.array([a[[max(i.min() - 1, 0), min(i.max() + 1, points - 1)]] for a, i in zip(axes, held)])
    mass = softmax(log_mass)
    alphas, betas = (np.broadcast_to(grid, mass.shape)[held] for grid in (alpha, beta))
    thetas = zip(target.names[2:], target.counts, target.exposures)
    rest = _from_gammas(mass[held], {name: (alphas + c, betas + e) for name, c, e in thetas})
    means, curves = {}, {}
    for name, axis, marginal in zip(target.names, axes, (mass.sum(1), mass.sum(0))):
        means[name] = float(marginal @ np.exp(axis))
        curves[name] = (np.exp(axis), marginal / (axis[1] - axis[0]) / np.exp(axis))
    return Posterior(means | rest.means, curves | dict(list(rest.curves.items())[: CURVES - 2]))


def posterior(target: PoissonGamma) -> Posterior:
    if isinstance(target, Conjugate):
        return _from_gammas(np.ones(1), {"rate": (np.array([target.model.shape]), np.array([target.model.rate]))})
    if isinstance(target, Changepoint):
        return _changepoint(target)
    return _hierarchical(target) if len(target.counts) <= MOST_QUADRATURE_UNITS else Posterior({}, {})
