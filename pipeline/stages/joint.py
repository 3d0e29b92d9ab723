"""The joint stage: a table, a Bayesian network or a Markov network."""

from typing import Any

import numpy as np

from pipeline.readers.bif import read_bif
from pipeline.readers.joint_table import read_joint_table
from pipeline.readers.network import Network, match
from pipeline.readers.text import fingerprint, is_file, kind_of
from pipeline.readers.uai import read_uai
from pipeline.schema import JointConfig
from pipeline.stages.discrete import DiscreteStage
from pipeline.stages.problem import DISPERSED, Columns, Problem, Starter, evenly_spaced, given_states, starter_of
from samplers.errors import InputError
from samplers.streams import Array
from samplers.targets.constraints import Factor, Impossible
from samplers.targets.factor_graph import FactorGraph

MOST_INDICATORS = 128


def _table(labels: dict[str, list[str]], weights: Any) -> Network:
    return Network(list(labels), list(labels.values()), [Factor(tuple(range(len(labels))), np.array(weights, float))])


_LEVELS = {"x": list("abcd"), "y": list("abcd")}
_ISLANDS = np.kron([[1, 0], [0, 3]], [[2, 1], [1, 2]])
BUILT_IN = {
    "weather": _table(
        {"sky": ["clear", "cloudy", "rainy"], "travel": ["walk", "bike", "bus"]}, [[20, 18, 4], [10, 8, 12], [2, 1, 25]]
    ),
    "islands": _table(_LEVELS, _ISLANDS),  # single-site moves cannot cross
    "ridge": _table(_LEVELS, _ISLANDS + 0.01),  # they can, but seldom do
}


def read_network(file: str | None) -> Network:
    file = file or "weather"
    if file in BUILT_IN and not is_file(file):
        return BUILT_IN[file]
    return {".bif": read_bif, ".uai": read_uai}.get(kind_of(file), read_joint_table)(file)


def _target(network: Network, evidence: Any) -> FactorGraph:
    clamped = {} if evidence is None else network.assignment(evidence, "joint.evidence")
    target = FactorGraph([len(labels) for labels in network.labels], network.factors, clamped)
    try:
        target.constraints.check_possible()
    except Impossible:
        if not clamped:
            raise
        told = ", ".join(f"{network.names[v]}={network.labels[v][value]}" for v, value in clamped.items())
        raise InputError(f"The evidence {told} is impossible: the model gives it probability 0.") from None
    return target


def _given_starts(init: Any, network: Network, target: FactorGraph) -> Starter:
    clamped = {network.names[v]: network.labels[v][value] for v, value in target.evidence.items()}
    typed = given_states(clamped | init if isinstance(init, dict) else init, network.names)
    states = np.array(
        [
            [
                match(value, labels, f"label of {name}")
                for name, value, labels in zip(network.names, state, network.labels)
            ]
            for state in typed
        ],
        np.int32,
    )
    if np.isinf(target.log_density(states)).any() or any((states[:, v] != x).any() for v, x in target.evidence.items()):
        raise InputError("joint.init has probability 0, or goes against the evidence.")
    return starter_of(states)


def build(settings: JointConfig, seed: int) -> Problem:
    return network_problem(read_network(settings.file), settings, seed)


def network_problem(network: Network, settings: JointConfig, seed: int) -> Problem:
    target = _target(network, settings.evidence)
    domains = target.constraints.domains
    pairs = [(v, value) for v, labels in enumerate(network.labels) for value in range(len(labels))]
    if len(pairs) > MOST_INDICATORS:  # then leave out what is constant, and the last value, which the others imply
        pairs = [(v, value) for v, domain in domains.items() for value in domain[:-1]]
        pairs = [pairs[i] for i in evenly_spaced(len(pairs), MOST_INDICATORS // 2)]
    indicators = {f"{network.names[v]}={network.labels[v][value]}": (v, value) for v, value in pairs}
    sites, values = np.array(list(indicators.values()), np.int32).reshape(-1, 2).T

    def statistics(states: Array) -> Columns:
        hits = np.ascontiguousarray((states[:, sites] == values).T).view(np.int8)
        return {"log_density": target.log_density(states), **dict(zip(indicators, hits))}

    facts = {
        "law": f"The joint distribution in {settings.file or 'the built-in weather table'}"
        + (", given the evidence." if target.evidence else "."),
        "indicators": list(indicators),
        "variable_of": {name: network.names[v] for name, (v, _) in indicators.items()},
        "proved_constant": [
            n for n, (v, value) in indicators.items() if len(domains[v]) == 1 or value not in domains[v]
        ],
    }
    constant = np.array([len(domain) == 1 for domain in domains.values()])
    given = None if settings.init in DISPERSED else _given_starts(settings.init, network, target)
    stage = DiscreteStage(target, network.names, network.labels, constant, statistics)
    return stage.problem(settings, seed, given, facts, {"file": fingerprint(settings.file)})
