"""One stage's chains, split over Ray workers.

A task takes chains and returns them advanced, and keeps nothing else. So Ray can simply run it again
when a worker dies, and the draws do not depend on the split.
"""

import os
from copy import deepcopy
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np

from pipeline import stages
from pipeline.schema import Config, StageConfig
from pipeline.stages.problem import Problem
from samplers.errors import InputError
from samplers.streams import Array, Streams
from samplers.sweeps import Block, Chains, threads

_built: dict[str, Problem] = {}  # in a worker, the stage that it last ran


def start_ray(address: str | None) -> Any:
    """Join the cluster at `address`, or start one that listens on loopback and contacts nothing else."""
    os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
    if address is None:
        os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"  # on any system, this keeps Ray on 127.0.0.1
    try:
        import ray
    except ModuleNotFoundError:
        raise InputError("This needs Ray: install the package with its extra, as in pip install '.[ray]'.") from None
    if ray.is_initialized():
        return ray
    if address is not None:
        ray.init(address, logging_level="error")
        return ray
    # Even with usage stats and the dashboard off, Ray's API server asks cloud metadata addresses where it
    # runs. Nothing here needs that server, and no option leaves it out.
    with mock.patch("ray._private.node.Node.start_api_server"):
        ray.init(
            "local", num_cpus=threads(), include_dashboard=False, _node_ip_address="127.0.0.1", logging_level="error"
        )
    return ray


def _advance(
    stage: str, settings: StageConfig, seed: int, inputs: dict, folder: str, chains: Chains, keep: Array
) -> tuple[Chains, Block]:
    key = repr((stage, settings, seed, inputs))
    if key not in _built:
        if Path(folder).is_dir():
            os.chdir(folder)  # where relative paths lead to the input files
        problem = stages.build(stage, settings, seed)
        if differing := [name for name in inputs if name != "used_device" and problem.inputs[name] != inputs[name]]:
            raise InputError(f"A worker has another {differing[0]} than the process that started the run.")
        _built.clear()
        _built[key] = problem
    chains = deepcopy(chains)  # Ray hands over read-only arrays
    return chains, _built[key].sampler.advance(chains, keep.copy())


class RaySampler:
    def __init__(self, config: Config, stage: str, problem: Problem) -> None:
        self.ray, self.scan, settings = (start_ray(config.ray_address), problem.sampler.scan, getattr(config, stage))
        self.workers, resources = min(config.workers, settings.chains), self.ray.cluster_resources()
        gpus = int(stage == "sentences" and settings.device != "cpu" and resources.get("GPU", 0) > 0)
        smallest = min(cores for node in self.ray.nodes() if (cores := node["Resources"].get("CPU")))
        cpus = int(max(1, min(resources["CPU"] // self.workers, smallest)))
        # By default Ray gives each GPU task a new process, which would load the model every time.
        self._task = self.ray.remote(num_cpus=cpus, num_gpus=gpus, max_calls=0, max_retries=5)(_advance)
        self._job = (stage, settings, config.seed, problem.inputs, os.getcwd())
        self.advance(
            Chains(problem.start, Streams.seeded(0, len(problem.start))), np.zeros(0, bool)
        )  # load before timing

    def advance(self, chains: Chains, keep: Array) -> Block:
        shares = np.array_split(np.arange(len(chains.state)), self.workers)
        try:
            parts, blocks = zip(
                *self.ray.get([self._task.remote(*self._job, chains.take(rows), keep) for rows in shares])
            )
        except self.ray.exceptions.RayTaskError as error:
            raise error.cause from None
        joined = Chains.join(parts)
        chains.state, chains.rng, chains.memory = joined.state, joined.rng, joined.memory
        measures = {name: np.concatenate([b.measures[name] for b in blocks], axis=1) for name in blocks[0].measures}
        return Block(np.concatenate([b.states for b in blocks], axis=1), measures, sum(b.model_rows for b in blocks))
