"""A discrete model with its names and labels, and matching what a user typed against them."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from pipeline.readers.delimited import is_number
from samplers.errors import InputError, listed, unknown
from samplers.targets.constraints import Factor
from samplers.targets.factor_graph import MOST_CELLS

# How YAML or Hydra may have been given a value that arrives as True, False or None.
SPELLINGS = {True: ("true", "yes", "on"), False: ("false", "no", "off"), None: ("null", "~")}


@dataclass
class Network:
    names: list[str]
    labels: list[list[str]]
    factors: list[Factor]

    def assignment(self, given: Any, what: str) -> dict[int, int]:
        """Variable numbers and value numbers, from a mapping of names to labels."""
        if not isinstance(given, Mapping):
            raise InputError(f"{what} must map variables to labels, as in {{{self.names[0]}:{self.labels[0][0]}}}.")
        variables = [match(name, self.names, "variable") for name in given]
        return {
            v: match(label, self.labels[v], f"label of {self.names[v]}") for v, label in zip(variables, given.values())
        }


def match(typed: Any, labels: Sequence[str], what: str) -> int:
    if isinstance(typed, bool) or typed is None:
        hits = [i for i, label in enumerate(labels) if label.casefold() in SPELLINGS[typed]]
    elif isinstance(typed, int | float):
        hits = [i for i, label in enumerate(labels) if is_number(label) and "," not in label and float(label) == typed]
    elif typed in labels:
        hits = [labels.index(typed)]
    else:
        hits = [i for i, label in enumerate(labels) if label.casefold() == str(typed).strip().casefold()]
    if len(hits) > 1:
        raise InputError(
            f"The {what} {typed!r} could be {listed(labels[i] for i in hits)}. Put the exact one in quotes."
        )
    if not hits:
        raise unknown(what, typed, labels)
    return hits[0]


def check_table_size(path: str, sizes: Sequence[int], cells_so_far: int = 0) -> int:
    cells = cells_so_far + math.prod(sizes)
    if cells > MOST_CELLS or len(sizes) > 60:
        raise InputError(f"{path}: its tables have more than the limit of {MOST_CELLS:,} cells, zeros included.")
    return cells
