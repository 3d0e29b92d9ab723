"""Bayesian and Markov networks in the UAI format. Variables and values are named by their numbers."""

import math
import re
from itertools import islice

import numpy as np

from pipeline.readers.network import Network, check_table_size
from pipeline.readers.text import read_text
from samplers.errors import InputError
from samplers.targets.constraints import Factor


def read_uai(path: str) -> Network:
    tokens = iter(re.sub(r"(#|//|^c\s).*", "", read_text(path), flags=re.MULTILINE).split())

    def take(count: int, kind: type, what: str) -> list:
        found = list(islice(tokens, min(count, 2**40)))
        if len(found) < count:
            raise InputError(f"{path} ends before {what}, so it may be cut off.")
        try:
            values = [kind(token) for token in found]
        except ValueError as error:
            raise InputError(f"{path}: in {what}, {error}.") from None
        if not all(0 <= value < math.inf for value in values):
            raise InputError(f"{path}: a number in {what} is negative or not finite.")
        return values

    def counted(kind: type, what: str) -> list:
        return take(take(1, int, what)[0], kind, what)

    if next(tokens, "").upper() not in ("MARKOV", "BAYES"):
        raise InputError(f"{path} must start with MARKOV or BAYES.")
    sizes = counted(int, "the variables' sizes")
    if not sizes or not all(sizes):
        raise InputError(f"{path} needs at least one variable, each with at least one value.")
    cells = check_table_size(path, [sum(sizes)])
    scopes = [counted(int, f"scope {i}") for i in range(take(1, int, "the number of tables")[0])]
    factors = []
    for i, scope in enumerate(scopes):
        if max(scope, default=0) >= len(sizes) or len(set(scope)) < len(scope):
            raise InputError(f"{path}: scope {i} has a variable that is unknown or repeated.")
        shape = [sizes[variable] for variable in scope]
        cells = check_table_size(path, shape, cells)
        values = counted(float, f"table {i}")
        if len(values) != math.prod(shape):
            raise InputError(f"{path}: table {i} has {len(values)} entries, and its scope needs {math.prod(shape)}.")
        factors.append(Factor(tuple(scope), np.reshape(values, shape)))
    if (extra := next(tokens, None)) is not None:
        raise InputError(f"{path} goes on after its last table, with {extra!r}.")
    return Network(list(map(str, range(len(sizes)))), [list(map(str, range(size))) for size in sizes], factors)
