"""A joint distribution as a CSV: a column per variable and the weight last, or a labelled matrix."""

from collections import Counter

import numpy as np

from pipeline.readers.delimited import Row, Sheet, is_number
from pipeline.readers.network import Network, check_table_size
from pipeline.readers.text import read_text
from samplers.errors import InputError
from samplers.targets.constraints import Factor

WEIGHT_NAMES = {"weight", "w", "p", "prob", "probability", "count", "counts", "n", "freq", "frequency", "mass"}
TOTALS = {"total", "sum", "totals", "grand total"}


def _header_and_body(sheet: Sheet) -> tuple[Row, list[Row]]:
    """Title rows are shorter than the table, or are followed by another row of names."""
    widths = Counter(len(row.cells) for row in sheet.rows if len(row.cells) > 2)
    if not widths:
        raise InputError(f"{sheet.path} needs at least two variables and then a weight, each in a column.")
    width, rows = max(widths, key=lambda w: (widths[w], w)), sheet.rows
    at = next(i for i, row in enumerate(rows) if len(row.cells) == width)
    below = rows[at + 1].cells if at + 1 < len(rows) else []
    if below and rows[at].cells[0] and (not below[0] or below[-1].casefold() in WEIGHT_NAMES):
        at += 1
    header, body = rows[at], rows[at + 1 :]
    if not body or (header.cells[0] and is_number(header.cells[-1])):
        raise sheet.error(header.line, "expected a header that names the variables and the weight, with rows below it.")
    for row in body:
        if len(row.cells) != width or not all(row.cells):
            raise sheet.error(row.line, f"expected {width} filled cells, as in the header on line {header.line}.")
    return header, body


def _as_long_table(sheet: Sheet, header: Row, body: list[Row]) -> tuple[list[str], list[Row]]:
    named_weight = header.cells[-1].casefold() in WEIGHT_NAMES
    firsts = [row.cells[0] for row in body]
    if header.cells[0]:
        misplaced = [name for name in header.cells[:-1] if name.casefold() in ("prob", "probability")]
        last_is_label = not any(is_number(row.cells[-1]) for row in body)
        if not named_weight and (misplaced or last_is_label or "weight" in map(str.casefold, header.cells)):
            raise sheet.error(
                header.line, f"the weights go in the last column, not {header.cells[-1]!r}. Name it weight or p."
            )
        if not named_weight and len(set(firsts)) == len(body) and all(is_number(c) for r in body for c in r.cells[1:]):
            raise sheet.error(
                header.line, "if this is a matrix, empty its corner cell; if not, name the last column weight."
            )
        return header.cells[:-1], body
    row_numbers = any(firsts == [str(i + base) for i in range(len(body))] for base in (0, 1))
    if named_weight and row_numbers:  # as pandas and R write them
        return header.cells[1:-1], [Row(line, cells[1:]) for line, cells in body]
    if TOTALS & {header.cells[-1].casefold(), firsts[-1].casefold()}:
        raise InputError(f"{sheet.path} seems to end in a row or column of totals. Remove it.")
    pairs = [
        Row(line, [cells[0], label, cell]) for line, cells in body for label, cell in zip(header.cells[1:], cells[1:])
    ]
    return ["row", "column"], pairs


def read_joint_table(path: str) -> Network:
    sheet = Sheet(path, read_text(path))
    header, body = _header_and_body(sheet)
    names, rows = _as_long_table(sheet, header, body)
    if len(set(names)) < len(names) or not all(header.cells[1:]):
        raise sheet.error(header.line, "each column needs a name of its own.")
    weights = sheet.numbers([(line, cells[-1]) for line, cells in rows], "weight")
    numbering: list[dict[str, int]] = [{} for _ in names]
    lines: dict[tuple[int, ...], int] = {}
    for line, cells in rows:
        key = tuple(known.setdefault(label, len(known)) for known, label in zip(numbering, cells))
        if key in lines:
            raise sheet.error(line, f"the labels {cells[:-1]} already stand on line {lines[key]}.")
        lines[key] = line
    if not weights.any():
        raise InputError(f"{path}: every weight is 0.")
    sizes = [len(known) for known in numbering]
    check_table_size(path, sizes)
    table = np.zeros(sizes)
    table[tuple(zip(*lines))] = weights / weights.max()
    return Network(names, [list(known) for known in numbering], [Factor(tuple(range(len(names))), table)])
