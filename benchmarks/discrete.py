"""Site updates a second on colorings and networks, beside JAGS, THRML and pyAgrum."""

import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import samplers as s
from benchmarks import peers
from benchmarks.common import Options, Timed, agreement, command, median_run, say, timed
from pipeline.readers.bif import read_bif
from pipeline.readers.generators import generate
from pipeline.readers.graphs import read_graph
from pipeline.stages.problem import evenly_spaced
from samplers.chain import run
from samplers.streams import Array
from samplers.targets import auto
from samplers.targets.coloring import Coloring
from samplers.targets.constraints import Factor
from samplers.targets.factor_graph import FactorGraph

OUR_UPDATES = 6e7
COMMAND_UPDATES = 5e8
PEER_UPDATES = {"JAGS": 4e5, "THRML": 4e6}
Peer = Callable[[Array, Array, int], Timed]


def _statistics(draws: Array) -> Array:
    return np.concatenate([draws == 0, draws[..., 1:] == draws[..., :-1]], axis=-1)


def _watched(target: Any, starts: Array, watch: Array, sweeps: int) -> Array:
    """As the peers do, keep only the watched sites of every sweep."""
    sampler, kept = s.Sweeper(s.Gibbs(target), s.Scan(target.free)), []
    chains = s.Chains(starts.copy(), s.Streams.seeded(0, len(starts)))
    run(sampler, chains, sweeps, s.Schedule(sweeps).stores, [lambda block, _: kept.append(block.states[..., watch])])
    return np.concatenate(kept).swapaxes(0, 1)


def _race(
    name: str, target: Any, chains: int, rivals: dict[str, Peer], stage: dict[str, Any], other_rate: float = 0
) -> Array:
    per_sweep, clamped = chains * len(target.free), np.setdiff1d(range(len(target.sizes)), target.free)
    starts = target.dispersed(s.Streams.seeded(1, chains))
    starts = s.sample(s.Gibbs(target), starts, 1, burn_in=300, seed=1, clamped=clamped)[:, 0]
    watch, sweeps = target.free[evenly_spaced(min(len(target.free), 34), 8)], int(OUR_UPDATES / per_sweep)
    ours = median_run(lambda: timed(partial(_watched, target, starts, watch, sweeps)))
    rate, best, checked = (sweeps * per_sweep / ours.seconds, other_rate, _statistics(ours.draws[:, :20_000]))
    notes = [f"pyAgrum {other_rate / 1e6:.2f}"] if other_rate else []
    for peer in filter(peers.installed, rivals):
        sweeps = max(int(PEER_UPDATES[peer] / per_sweep), 10)
        theirs = rivals[peer](starts, watch, sweeps)
        best = max(best, sweeps * per_sweep / theirs.seconds)
        notes.append(
            f"{peer} {sweeps * per_sweep / theirs.seconds / 1e6:.2f}, {agreement(checked, _statistics(theirs.draws))}"
        )
    done = command(**stage, sampler="gibbs", chains=chains, burn_in=0, sweeps=int(COMMAND_UPDATES / per_sweep))
    whole, best = done.summary.updates / done.seconds, best or np.nan
    say(
        f"{name}, {chains} chains: library {rate / 1e6:.0f} M/s = {rate / best:.1f}x; "
        f"command {whole / 1e6:.0f} M/s = {whole / best:.1f}x; {'; '.join(notes)}"
    )
    return checked


def _pairwise(edges: Array, table: Array) -> dict[str, Peer]:
    return {"JAGS": partial(peers.jags_pairwise, edges, table), "THRML": partial(peers.thrml_pairwise, edges, table)}


def _network(file: Path) -> None:
    """Every leaf is observed. Without evidence below a node, JAGS draws it forward and does no Gibbs."""
    network = read_bif(str(file))
    sizes = [len(labels) for labels in network.labels]
    free = FactorGraph(sizes, network.factors)
    case = s.sample(s.Gibbs(free), free.dispersed(s.Streams.seeded(0, 1)), 1, burn_in=2000)[0, 0]
    parents = {v for scope, _ in network.factors for v in scope[:-1]}
    evidence = {v: int(case[v]) for v in range(len(sizes)) if v not in parents}
    target, rate, exact = FactorGraph(sizes, network.factors, evidence), 0.0, None
    if peers.installed("pyAgrum"):
        rate, exact = peers.pyagrum_rate(
            sizes, network.factors, evidence, target.free[evenly_spaced(len(target.free), 8)]
        )
    typed = ",".join(f"{network.names[v]}:'{network.labels[v][x]}'" for v, x in evidence.items())
    stage = {"stage": "joint", "file": file, "evidence": f"{{{typed}}}"}
    hits = _race(file.stem, target, 4, {"JAGS": partial(peers.jags_network, network.factors, evidence)}, stage, rate)
    if exact is not None:
        say(
            f"  largest gap from pyAgrum's exact marginals: {np.abs(hits.mean((0, 1))[: len(exact)] - exact).max():.4f}"
        )


def _ising() -> None:
    edges, table = generate("grid:25x40")[1].edges, np.exp(0.6 * np.eye(2))
    target = FactorGraph([2] * 1000, [Factor(tuple(edge), table) for edge in edges])
    with tempfile.TemporaryDirectory() as folder:
        file, entries = Path(folder, "ising.uai"), "4 " + " ".join(map(str, table.ravel())) + "\n"
        file.write_text(
            f"MARKOV 1000 {'2 ' * 1000} {len(edges)} {' '.join(f'2 {u} {v}' for u, v in edges)} {entries * len(edges)}"
        )
        for chains in (4, 256):
            _race("Ising 25x40", target, chains, _pairwise(edges, table), {"stage": "joint", "file": file})


def _without_peers() -> None:
    graph = generate("grid:32x32")[1]
    cases = [
        (6, "gibbs", "systematic", 1),
        (6, "gibbs", "random", 4),
        (6, "gibbs", "permutation", 4),
        (6, "mh", "systematic", 4),
    ]
    for colors, sampler, scan, chains in [*cases, (3, "auto", "systematic", 4), (3, "tempering", "systematic", 4)]:
        target = Coloring(graph, colors)
        start = target.dispersed(s.Streams.seeded(0, chains))
        choice = auto.choose(sampler, target, s.Scan(target.free, scan), start.copy, 0)
        for sweeps in (1, 1000):
            ours = timed(
                partial(s.draw, choice.sampler, s.Chains(start, s.Streams.seeded(0, chains)), s.Schedule(sweeps))
            )
        say(
            f"grid:32x32, {colors} colors, {choice.moves}, {scan}, {chains} chains: "
            f"{ours.draws.size / ours.seconds / 1e6:.1f} M/s"
        )
    kernel = s.Gibbs(s.Conditionals(lambda x, site: s.Normal(0.8 * x[:, 1 - site], 0.6)))
    for chains, sweeps in ((4, 1), (4, 5000), (4096, 1000)):
        ours = timed(partial(s.sample, kernel, np.zeros((chains, 2)), sweeps))
        if sweeps > 1:
            say(f"a model in Python, {chains} chains: {ours.draws.size / ours.seconds / 1e6:.2f} M/s")


def main(options: Options) -> None:
    graphs: dict[Any, int] = {
        "grid:32x32": 6,
        options.data / "graphs/DSJC125.1.col": 25,
        options.data / "graphs/myciel3.col": 7,
    }
    for source, colors in graphs.items():
        if isinstance(source, str) or source.exists():
            graph = (generate(source) if isinstance(source, str) else read_graph(str(source)))[1]
            stage = {"stage": "coloring", "graph": source, "colors": colors}
            for chains in (4, 256):
                _race(
                    Path(str(source)).stem,
                    Coloring(graph, colors),
                    chains,
                    _pairwise(graph.edges, 1 - np.eye(colors)),
                    stage,
                )
    for file in filter(Path.exists, [options.data / "networks/alarm.bif", options.data / "networks/child.bif"]):
        _network(file)
    _ising()
    _without_peers()
