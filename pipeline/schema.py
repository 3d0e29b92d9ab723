"""The types of all config keys. Defaults that differ by stage are in conf/."""

from dataclasses import dataclass, field
from typing import Any

from omegaconf import MISSING

STAGES = ("joint", "poisson_gamma", "coloring", "sentences")


@dataclass
class StageConfig:
    sampler: str = MISSING
    scan: str = "systematic"
    chains: int = MISSING
    burn_in: int | None = MISSING
    sweeps: int | None = MISSING
    thin: int = 1
    init: Any = "dispersed"
    site_probs: list[float] | None = None
    superchains: int | None = None
    target_ess: float | None = None
    target_r_hat: float = 1.01
    max_minutes: float | None = None
    steps: int = 0
    exact_analysis: bool = True
    coupling_pairs: int | None = None
    coupling_lag: int = 20
    coupling_sweeps: int = 200


@dataclass
class JointConfig(StageConfig):
    file: str | None = MISSING
    evidence: Any = None


@dataclass
class PoissonGammaConfig(StageConfig):
    model: str = MISSING
    file: str | None = MISSING
    alpha: float | None = MISSING
    beta: float = MISSING


@dataclass
class ColoringConfig(StageConfig):
    graph: str = MISSING
    colors: int | None = MISSING
    drop_self_loops: bool = MISSING


@dataclass
class SentencesConfig(StageConfig):
    model: str = MISSING
    causal_model: str = MISSING
    revision: str | None = MISSING
    words: int | None = MISSING
    template: str | None = MISSING
    lexicon: Any = None
    vocabulary: str = MISSING
    context: Any = None
    temperature: float = MISSING
    device: str = MISSING
    precision: str = MISSING
    compile: bool = MISSING
    proposal_temperature: float | None = MISSING
    top_k: int | None = MISSING
    top_p: float | None = MISSING
    corpus: str | None = MISSING
    reference_draws: int = MISSING
    rectangles: int = MISSING


@dataclass
class CustomConfig(StageConfig):
    file: str | None = MISSING


@dataclass
class Config:
    stage: str = MISSING
    seed: int = MISSING
    out: str = MISSING
    resume: bool = MISSING
    workers: int = MISSING
    ray_address: str | None = MISSING
    joint: JointConfig = field(default_factory=JointConfig)
    poisson_gamma: PoissonGammaConfig = field(default_factory=PoissonGammaConfig)
    coloring: ColoringConfig = field(default_factory=ColoringConfig)
    sentences: SentencesConfig = field(default_factory=SentencesConfig)
    custom: CustomConfig = field(default_factory=CustomConfig)
