"""Each stage turns its settings into a Problem. Stages are found by name here, never by a path in a config."""

from importlib import import_module

from pipeline.schema import StageConfig
from pipeline.stages.problem import Problem
from pipeline.store import ALL_STAGES


def build(stage: str, settings: StageConfig, seed: int) -> Problem:
    # Imported on demand, so that a toy stage never loads torch.
    module = {name: f"pipeline.stages.{name}" for name in ALL_STAGES}[stage]
    return import_module(module).build(settings, seed)
