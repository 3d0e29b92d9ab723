"""Language models, loaded once per process so that the jobs of a sweep share them."""

from functools import lru_cache

import torch

from samplers.lm.causal import CausalModel
from samplers.lm.masked import MaskedModel
from samplers.sweeps import threads


def _share_cores() -> None:
    torch.set_num_threads(min(torch.get_num_threads(), threads()))


@lru_cache(maxsize=4)
def masked_model_of(name: str, revision: str | None, device: str, precision: str, compile: bool = False) -> MaskedModel:
    _share_cores()
    return MaskedModel(name, revision, device, precision, compile)


@lru_cache(maxsize=2)
def causal_model_of(name: str, revision: str | None, device: str, precision: str) -> CausalModel:
    _share_cores()
    return CausalModel(name, revision, device, precision)
