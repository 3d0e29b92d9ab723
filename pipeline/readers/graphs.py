"""Graphs from DIMACS files and edge lists."""

import io
import re
from array import array
from collections import Counter

import numpy as np

from pipeline.limits import check_memory
from pipeline.readers.delimited import Row, Sheet, is_number
from pipeline.readers.text import kind_of, read_text
from samplers.errors import InputError
from samplers.streams import Array
from samplers.targets.graphs import Graph, check_size

_DIMACS = re.compile(r"^[ \t]*(p[ \t]+[a-z]+|e)[ \t]+\d+[ \t]+\d+", re.MULTILINE | re.IGNORECASE)
HEADERS = [
    *(["source", "target"], ["from", "to"], ["src", "dst"], ["node1", "node2"], ["nodea", "nodeb"]),
    *(["vertex1", "vertex2"], ["tail", "head"]),
]


def check_graph_fits(vertices: int, edges: float) -> None:
    check_size(vertices, edges)
    check_memory(150 * vertices + 120 * edges, f"A graph of {vertices:,} vertices and {edges:,.0f} edges")


def _dimacs(path: str, text: str) -> tuple[list[str], Array]:
    vertices, claimed, ends = 0, 0, array("q")
    for line, content in enumerate(io.StringIO(text.lower()), 1):
        match content.split():
            case ["e", first, second] if vertices and first.isdecimal() and second.isdecimal():
                pair = int(first[:18]), int(second[:18])
                if min(pair) < 1 or max(pair) > vertices:
                    raise InputError(
                        f"{path}, line {line}: vertices run from 1 to {vertices}, not to {first} or {second}."
                    )
                ends.extend(pair)
            case ["p", "edge" | "edges" | "col", first, second] if not vertices and (first + second).isdecimal():
                vertices, claimed = int(first[:18]), int(second[:18])
                check_graph_fits(vertices, claimed)
            case [kind, *_] if kind[0] not in "c#%" and (vertices or kind in ("p", "e", "f", "n")):
                raise InputError(
                    f"{path}, line {line}: cannot use {content.strip()[:60]!r}. A plain coloring problem has one "
                    "'p edge N M' line and then 'e U V' lines: no color lists, bands or weights."
                )
    if not vertices:
        raise InputError(f"{path} has no 'p edge N M' line.")
    edges = np.array(ends, np.int64).reshape(-1, 2) - 1
    if len(edges) < claimed or (len(edges) > claimed and len(np.unique(np.sort(edges), axis=0)) > claimed):
        raise InputError(
            f"{path} lists {len(edges)} edges, but its header says {claimed}. Is it cut off, or the header wrong?"
        )
    return list(map(str, range(1, vertices + 1))), edges


def _edge_rows(path: str, text: str) -> list[Row]:
    text = re.sub(r"(?m)^[ \t]*(#|%|//).*|[ \t]#[ \t].*", "", text)
    lines = [line for line in text.splitlines() if line.strip()]
    if 2 * sum(bool(re.search("[,;|\t]", line)) for line in lines) > len(lines):
        return Sheet(path, text).rows
    return [Row(line, content.split()) for line, content in enumerate(text.split("\n"), 1) if content.strip()]


def _below_header(rows: list[Row]) -> list[Row] | None:
    """The two end columns of the rows below a header, if there is one."""
    for at, row in enumerate(rows[:20]):
        titles = [re.sub(r"[\s_]", "", cell.lower()) for cell in row.cells]
        for pair in HEADERS:
            if set(pair) <= set(titles):
                columns = [titles.index(title) for title in pair]
                return [
                    Row(line, [c for i in columns for c in cells[i : i + 1] if c]) for line, cells in rows[at + 1 :]
                ]
    return None


def _edge_list(path: str, text: str) -> tuple[list[str], Array]:
    rows = _edge_rows(path, text)
    if (below := _below_header(rows)) is not None:
        rows = below
    elif len(rows) > 2:
        seen = Counter(cell for row in rows for cell in row.cells[:2])
        first, numbered = (rows[0].cells[:2], all(is_number(cell) for row in rows[1:] for cell in row.cells[:2]))
        if all(seen[cell] == 1 for cell in first) and (
            len(first) == 1 and " " in first[0] or numbered and not is_number(first[0])
        ):
            raise InputError(
                f"{path}, line {rows[0].line}: if this is a title or header, start it with # or write source,target."
            )
    numbering: dict[str, int] = {}
    ends = array("q")
    for line, cells in rows:
        # A third cell is a weight, or NetworkX's attributes; neither changes a coloring.
        if not all(cells) or not (len(cells) <= 2 or cells[2][0] == "{" or (len(cells) == 3 and is_number(cells[2]))):
            raise InputError(f"{path}, line {line}: expected two vertex names, or one for a vertex on its own.")
        numbers = [numbering.setdefault(name, len(numbering)) for name in cells[:2]]
        ends.extend(numbers if len(numbers) == 2 else [])
    return list(numbering), np.array(ends, np.int64).reshape(-1, 2)


def read_graph(path: str, drop_self_loops: bool = False) -> tuple[list[str], Graph]:
    """The vertices' labels, and the graph."""
    text = read_text(path)
    is_dimacs = kind_of(path) in (".col", ".dimacs", ".clq") or _DIMACS.search(text)
    names, edges = (_dimacs if is_dimacs else _edge_list)(path, text)
    loops = edges[:, 0] == edges[:, 1]
    if loops.any() and not drop_self_loops:
        raise InputError(
            f"{path}: vertex {names[edges[loops][0, 0]]} has a self-loop, so no coloring is proper. "
            "Add coloring.drop_self_loops=true to drop it."
        )
    return names, Graph(len(names), edges[~loops])
