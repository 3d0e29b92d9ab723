"""JAGS, THRML and pyAgrum on our models. Each is optional, and their compile times are left out."""

import shutil
import subprocess
import tempfile
import time
from collections.abc import Mapping, Sequence
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import networkx as nx
import numpy as np
import pandas as pd

from benchmarks.common import Timed, median_run, timed
from samplers.streams import Array


def installed(peer: str) -> bool:
    return bool(shutil.which("jags") if peer == "JAGS" else find_spec(peer.lower()))


def _as_r(values: Mapping[str, Any]) -> str:
    lines = []
    for name, value in values.items():
        array = np.asarray(value)
        numbers = ",".join(map(str, array.ravel("F").tolist())).replace("nan", "NA")
        shaped = f"structure(c({numbers}), .Dim=c({','.join(map(str, array.shape))}))"
        lines.append(f'"{name}" <- ' + (f'"{value}"' if isinstance(value, str) else shaped if array.ndim else numbers))
    return "\n".join(lines)


def jags(
    model: str,
    data: Mapping[str, Any],
    starts: Sequence[Mapping[str, Any]],
    watch: Sequence[str],
    sweeps: int,
    adapt: int = 0,
) -> Timed:
    """Only the watched nodes are stored, which favors JAGS."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "model").write_text(f"model {{ {model} }}")
        (folder / "data").write_text(_as_r(data))
        script = ['model in "model"', 'data in "data"', f"compile, nchains({len(starts)})"]
        for chain, start in enumerate(starts, 1):
            (folder / f"start{chain}").write_text(
                _as_r({**start, ".RNG.name": "base::Mersenne-Twister", ".RNG.seed": chain})
            )
            script.append(f'parameters in "start{chain}", chain({chain})')
        script += ["initialize", f"update {adapt + 2}", *(f"monitor {node}" for node in watch)]
        (folder / "script").write_text("\n".join([*script, "pwd", f"update {sweeps}, by(0)", "pwd", "coda *", ""]))
        with subprocess.Popen(["jags", "script"], cwd=folder, stdout=subprocess.PIPE, text=True) as process:
            first, last = (time.perf_counter() for line in process.stdout or () if folder.name in line)
        draws = [pd.read_csv(folder / f"CODAchain{c + 1}.txt", sep=r"\s+", header=None)[1] for c in range(len(starts))]
        return Timed(np.reshape(draws, (len(starts), len(watch), -1)).swapaxes(1, 2), last - first)


def jags_pairwise(edges: Array, table: Array, starts: Array, watch: Array, sweeps: int) -> Timed:
    """A Markov network with the same table on every edge, as observed coin flips."""
    model = (
        "for (v in 1:n) { x[v] ~ dcat(flat) } for (e in 1:m) { one[e] ~ dbern("
        + ("1 - equals(x[a[e]], x[b[e]])" if not table.diagonal().any() else "table[x[a[e]], x[b[e]]]")
        + ") }"
    )
    data = {"n": starts.shape[1], "m": len(edges), "a": edges[:, 0] + 1, "b": edges[:, 1] + 1}
    data |= {"flat": np.ones(len(table)), "one": np.ones(len(edges))}
    data |= {"table": table / table.max()} if table.diagonal().any() else {}
    draws, seconds = jags(model, data, [{"x": x + 1} for x in starts], [f"x[{v + 1}]" for v in watch], sweeps)
    return Timed(draws - 1, seconds)


def jags_network(
    factors: Sequence[Any], evidence: Mapping[int, int], starts: Array, watch: Array, sweeps: int
) -> Timed:
    lines = [f"x{s[-1]} ~ dcat(t{s[-1]}[{''.join(f'x{v},' for v in s[:-1])}])" for s, _ in factors]
    data = {f"t{scope[-1]}": table for scope, table in factors} | {f"x{v}": x + 1 for v, x in evidence.items()}
    inits = [{f"x{v}": x + 1 for v, x in enumerate(start) if v not in evidence} for start in starts]
    draws, seconds = jags("\n".join(lines), data, inits, [f"x{v}" for v in watch], sweeps)
    return Timed(draws - 1, seconds)


def thrml_pairwise(edges: Array, table: Array, starts: Array, watch: Array, sweeps: int) -> Timed:
    """Block Gibbs over the classes of a greedy coloring, with spins where there are two values."""
    import jax
    import thrml
    from thrml import models

    spins, graph = len(table) == 2, nx.empty_graph(starts.shape[1])
    graph.add_edges_from(edges.tolist())
    nodes = [thrml.SpinNode() if spins else thrml.CategoricalNode() for _ in graph]
    class_of = nx.greedy_color(graph, "DSATUR")
    classes = [[v for v in graph if class_of[v] == c] for c in set(class_of.values())]

    def block(vertices: Any) -> Any:
        return thrml.Block([nodes[v] for v in vertices])

    logs, ends = np.log(np.maximum(table, 1e-30)), [block(end) for end in edges.T]
    if spins:
        factor = models.SpinEBMFactor(ends, jax.numpy.full(len(edges), (logs[0, 0] - logs[0, 1]) / 2))
    else:
        factor = models.SquareCategoricalEBMFactor(ends, jax.numpy.tile(logs, (len(edges), 1, 1)))
    conditional = models.SpinGibbsConditional() if spins else models.CategoricalGibbsConditional(len(table))
    spec = thrml.BlockGibbsSpec(list(map(block, classes)), [])
    program = thrml.FactorSamplingProgram(spec, [conditional] * len(classes), [factor], [])
    schedule, watched = thrml.SamplingSchedule(1, sweeps, 1), [block(watch)]
    run = jax.jit(jax.vmap(lambda key, start: thrml.sample_states(key, program, schedule, start, [], watched)[0]))
    given = (
        jax.random.split(jax.random.key(0), len(starts)),
        [starts[:, c].astype(bool if spins else np.uint8) for c in classes],
    )
    compiled = run.lower(*given).compile()
    return median_run(lambda: timed(lambda: np.asarray(compiled(*given)).astype(int)))


def pyagrum_rate(
    sizes: Sequence[int], factors: Sequence[Any], evidence: Mapping[int, int], watch: Array
) -> tuple[float, Array]:
    """Updates a second, and the exact probability that each watched variable is 0. It returns no draws."""
    import pyagrum

    network = pyagrum.BayesNet()
    for variable, size in enumerate(sizes):
        network.add(f"x{variable}", int(size))
    for scope, table in factors:
        for parent in reversed(scope[:-1]):
            network.addArc(f"x{parent}", f"x{scope[-1]}")
        network.cpt(f"x{scope[-1]}").fillWith(table.ravel().tolist())
    sampler, solver = pyagrum.GibbsSampling(network), pyagrum.LazyPropagation(network)
    for engine in (sampler, solver):
        engine.setEvidence({f"x{v}": int(x) for v, x in evidence.items()})
    sampler.setNbrDrawnVar(len(sizes) - len(evidence))
    sampler.setBurnIn(1)
    sampler.setEpsilon(1e-300)
    sampler.setMinEpsilonRate(1e-300)
    sampler.setMaxTime(1.5)
    seconds = timed(sampler.makeInference).seconds
    exact = np.array([solver.posterior(f"x{v}")[0] for v in watch])
    return sampler.nbrIterations() * sampler.nbrDrawnVar() / seconds, exact
