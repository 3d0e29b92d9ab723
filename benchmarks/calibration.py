"""How often the verdict is wrong, on seeded random targets whose laws are known.

The verdict sees sampled diagnostics alone: no exact analysis, and no proof of reducibility.
"""

import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import samplers as s
from benchmarks.common import Options, say
from pipeline.diagnose import diagnose
from pipeline.readers.network import Network
from pipeline.recorder import Recorder
from pipeline.schema import JointConfig
from pipeline.stages.joint import network_problem
from pipeline.stages.problem import schedule_of
from pipeline.store import Checkpoint, StageStore
from samplers.chain import run
from samplers.coupling import meet
from samplers.exact import ExactChain
from samplers.streams import Array
from samplers.targets.constraints import Factor
from samplers.targets.factor_graph import FactorGraph

KINDS = ("easy", "near-deterministic", "multimodal", "disconnected")
TARGETS = 400
FIRST_SEED = 1000  # the checks were designed on seeds below 400
LENGTHS = (300, 2_000, 10_000)


def random_network(kind: str, rng: np.random.Generator) -> Network:
    count, size = int(rng.integers(3, 7)), int(rng.integers(2, 4))
    if kind in ("easy", "near-deterministic"):
        sharpness = 3.0 if kind == "easy" else 10 ** rng.uniform(-1.3, -0.5)
        scopes = [(*rng.permutation(v)[:2].tolist(), v) for v in range(count)]
        factors = [
            Factor(scope, rng.dirichlet([sharpness] * size, [size] * (len(scope) - 1)) + 1e-7) for scope in scopes
        ]
    elif kind == "multimodal":
        agree = np.exp(rng.uniform(0.5, 3) * np.eye(size))
        factors = [Factor((u, v), agree) for v in range(count) for u in range(v)]
        factors += [Factor((v,), np.exp(rng.normal(0, 0.3, size))) for v in range(count)]
    else:
        count, size = 2, int(rng.integers(4, 9))
        rows, columns = (np.arange(size) < rng.integers(1, size) for _ in range(2))
        factors = [Factor((0, 1), rng.gamma(1, size=(size, size)) * (rows[:, None] == columns))]
    return Network([f"v{v}" for v in range(count)], [list(map(str, range(size)))] * count, factors)


def _joint(network: Network) -> Array:
    operands: list[Any] = [part for scope, table in network.factors for part in (table, list(scope))]
    joint = np.einsum(*operands, list(range(len(network.names))))
    return joint / joint.sum()


def judged(network: Network, settings: JointConfig, seed: int) -> dict[str, pd.DataFrame]:
    problem, schedule = network_problem(network, settings, seed), schedule_of(settings)
    problem.facts.pop("reducible", None)
    with tempfile.TemporaryDirectory() as out:
        store, chains = (
            StageStore(Path(out), "joint"),
            s.Chains(problem.start, s.Streams.seeded(seed, settings.chains)),
        )
        store.write_facts(problem.record(settings))
        store.write("variables", problem.descriptions()["variables"])
        recorder = Recorder(store, problem, schedule, Checkpoint(chains, {}))
        run(problem.sampler, chains, schedule.end, recorder.wanted, [recorder])
        recorder.save()
        return diagnose(store)


def _coupling(network: Network, joint: Array, seed: int) -> dict[str, bool]:
    target = FactorGraph(joint.shape, network.factors)
    scan, support, rng = s.Scan(target.free), target.support(), s.Streams.seeded(seed, 128)
    assert support is not None
    met = meet(target, scan, target.dispersed(rng), rng[:64], 20, 200)
    bound, error = met.bound(np.arange(51))
    # Dispersed starts are uniform over the support.
    exact = ExactChain(s.Gibbs(target), scan, support).distance_curve(
        np.full(len(support), 1 / len(support)), joint[tuple(support.T)], 50
    )
    return {"all_met": not met.unmet, "covered": bool((bound + 3 * np.nan_to_num(error) >= exact).all())}


def trial(seed: int) -> dict[str, Any]:
    kind, sweeps = KINDS[seed % len(KINDS)], LENGTHS[seed // len(KINDS) % len(LENGTHS)]
    network = random_network(kind, np.random.default_rng(seed))
    joint = _joint(network)
    settings = JointConfig(
        sampler="gibbs", chains=8, burn_in=sweeps // 10, sweeps=sweeps, file=None, exact_analysis=False
    )
    tables = judged(network, settings, seed)
    marginals = tables["diagnostics"][1:]
    exact = np.concatenate([np.moveaxis(joint, v, 0).reshape(joint.shape[v], -1).sum(1) for v in range(joint.ndim)])
    off = bool((abs(marginals["mean"] - exact) > 5 * marginals.mcse.fillna(0) + 1e-12).any())
    mixed, plain = tables["summary"].verdict[0] == "mixed", not (tables["diagnostics"].r_hat >= 1.01).any()
    found = {"kind": kind, "sweeps": sweeps, "mixed": mixed, "mixed_wrongly": mixed and off, "plain_r_hat": plain}
    return found | {"plain_wrongly": plain and off} | _coupling(network, joint, seed)


def main(options: Options) -> None:
    trials = pd.DataFrame(map(trial, range(FIRST_SEED, FIRST_SEED + TARGETS)))
    counts = trials.drop(columns="sweeps").groupby("kind").sum().assign(targets=TARGETS // len(KINDS))
    say(pd.concat([counts, counts.sum().to_frame("all").T]).to_string())
    long_easy = trials[(trials.kind == "easy") & (trials.sweeps == max(LENGTHS))]
    say(f"long runs on easy targets called mixed: {long_easy.mixed.sum()} of {len(long_easy)}")
