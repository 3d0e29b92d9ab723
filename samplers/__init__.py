"""Gibbs and Metropolis-Hastings samplers, batched over chains. See docs/extending.md."""

from samplers.chain import Schedule, draw, sample
from samplers.compose import Conditionals, Density, PerSite
from samplers.distributions import Categorical, Gamma, Normal
from samplers.errors import InputError
from samplers.gibbs import Gibbs
from samplers.metropolis import Metropolis
from samplers.proposals import FromConditionals, LogWalk, RandomWalk, UniformValue
from samplers.scans import Scan
from samplers.streams import Streams
from samplers.sweeps import Chains, Sweeper
from samplers.tempering import Powers, Tempering

__all__ = [
    "Categorical",
    "Chains",
    "Conditionals",
    "Density",
    "FromConditionals",
    "Gamma",
    "Gibbs",
    "InputError",
    "LogWalk",
    "Metropolis",
    "Normal",
    "PerSite",
    "Powers",
    "RandomWalk",
    "Scan",
    "Schedule",
    "Streams",
    "Sweeper",
    "Tempering",
    "UniformValue",
    "draw",
    "sample",
]
