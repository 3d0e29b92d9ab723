"""Bayesian networks in the Bayesian Interchange Format."""

import graphlib
import re

import numpy as np

from pipeline.readers.network import Network, check_table_size
from pipeline.readers.text import read_text
from samplers.errors import InputError
from samplers.streams import Array
from samplers.targets.constraints import Factor

ROW_TOLERANCE = 0.011  # lets three entries of 0.33 pass
_TOKEN = re.compile(r'//[^\n]*|/\*.*?(?:\*/|\Z)|("[^"\n]*"|[{}()\[\];|]|(?:[^\s{}()\[\];|,/]|/(?![/*]))+)', re.DOTALL)


def _blocks(tokens: list[str]) -> list[tuple[list[str], list[list[str]]]]:
    """Each top-level block's head, and its statements other than properties."""
    blocks, depth = [], 0
    head: list[str] = []
    statements: list[list[str]] = [[]]
    for token in tokens:
        depth -= token == "}"
        if depth > 0 and token == ";":
            statements.append([])
        elif depth > 0:
            statements[-1].append(token)
        elif token == "}":
            blocks.append((head, [s for s in statements if s and s[0].lower() != "property"]))
            head, statements = [], [[]]
        elif token not in ("{", ";"):
            head.append(token)
        depth += token == "{"
    if depth or head:
        raise ValueError("it ends inside a block, so it may be cut off")
    return blocks


def _names(tokens: list[str]) -> list[str]:
    return [token.strip('"') for token in tokens if token not in ("(", ")", "|", "{", "}")]


def _labels(name: str, statements: list[list[str]]) -> list[str]:
    match statements:
        case [[_, kind, "[", size, "]", "{", *tokens, "}"]] if kind.lower() == "discrete":
            labels = _names(tokens)
            if labels and size == str(len(set(labels))) == str(len(labels)):
                return labels
    raise ValueError(f"the variable {name} needs 'type discrete [ n ] {{ n different labels }};'")


def _table(names: list[str], labels: list[list[str]], statements: list[list[str]]) -> Array:
    """With the child, which `names` has first, as the last axis."""
    sizes = [len(known) for known in labels]
    table, default = np.full([*sizes[1:], sizes[0]], np.nan), np.full(sizes[0], np.nan)
    numbering = [{label: i for i, label in enumerate(known)} for known in labels[1:]]
    for statement in statements:
        try:
            if statement[0].lower() == "table":  # here the child varies slowest
                table = np.moveaxis(np.array(statement[1:], float).reshape(sizes), 0, -1)
            elif statement[0].lower() == "default":
                default = np.array(statement[1:], float).reshape(sizes[0])
            else:
                end = statement.index(")")
                row = tuple(known[label] for known, label in zip(numbering, _names(statement[:end]), strict=True))
                table[row] = np.array(statement[end + 1 :], float).reshape(sizes[0])
        except (KeyError, ValueError):
            raise ValueError(f"this does not fit the table of {names[0]}: {' '.join(statement)[:80]}") from None
    table = np.where(np.isnan(table).all(-1, keepdims=True), default, table)
    totals = table.sum(-1, keepdims=True)
    if not (table >= 0).all():
        raise ValueError(f"the table of {names[0]} has a row that is missing, negative or NaN")
    if (np.abs(totals - 1) > ROW_TOLERANCE).any():
        raise ValueError(f"a row of {names[0]} sums to {totals.flat[np.abs(totals - 1).argmax()]:g}, not 1")
    return table / totals


def _parse(path: str, text: str) -> Network:
    labels: dict[str, list[str]] = {}
    families: dict[str, tuple[list[str], list[list[str]]]] = {}
    for head, statements in _blocks([token for token in _TOKEN.findall(text) if token]):
        kind, names = "".join(head[:1]).lower(), _names(head[1:])
        if kind == "variable" and len(names) == 1 and names[0] not in labels:
            labels[names[0]] = _labels(names[0], statements)
        elif kind == "probability" and names and names[0] not in families and len(set(names)) == len(names):
            families[names[0]] = names, statements
        elif "network" not in map(str.lower, head):
            raise ValueError(f"the block '{' '.join(head)[:80]}' is unknown or repeated")
    for name in {name for names, _ in families.values() for name in names} - set(labels):
        raise ValueError(f"the variable {name} is never declared")
    for name in [name for name in labels if name not in families] or ([] if labels else ["any variable"]):
        raise ValueError(f"there is no table for {name}, so the file may be cut off")
    try:
        graphlib.TopologicalSorter({child: names[1:] for child, (names, _) in families.items()}).prepare()
    except graphlib.CycleError as error:
        raise ValueError(f"its arrows form a cycle through {error.args[1][0]}") from None
    number, factors, cells = {name: i for i, name in enumerate(labels)}, [], 0
    for names, statements in families.values():
        cells = check_table_size(path, [len(labels[name]) for name in names], cells)
        scope = tuple(number[name] for name in [*names[1:], names[0]])
        factors.append(Factor(scope, _table(names, [labels[name] for name in names], statements)))
    return Network(list(labels), list(labels.values()), factors)


def read_bif(path: str) -> Network:
    try:
        return _parse(path, read_text(path))
    except InputError:
        raise
    except ValueError as error:
        raise InputError(f"{path} is not a valid BIF file: {error}.") from None
