"""Tables as people save them: any of the usual separators, empty rows, a title, decimal commas."""

import csv
import io
import re
from collections import Counter
from collections.abc import Collection, Sequence
from itertools import islice
from typing import NamedTuple

import numpy as np

from samplers.errors import InputError
from samplers.streams import Array

SEPARATORS = "\t;|,"  # on a tie the comma loses, since it may be a decimal one
_NUMBER = re.compile(r"[+-]?(\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d+)?", re.ASCII)
_MAYBE_THOUSANDS = re.compile(r"[1-9]\d{0,2}[.,]\d{3}")


class Row(NamedTuple):
    line: int
    cells: list[str]


def is_number(cell: str) -> bool:
    return _NUMBER.fullmatch(cell) is not None


def _split(text: str, separator: str, most: int | None = None) -> list[Row]:
    """Rows that hold something, without their empty cells at the end."""
    reader, rows = (csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True, strict=most is None), [])
    for cells in islice(reader, most):
        cells = [cell.strip() for cell in cells]
        while cells and not cells[-1]:
            cells.pop()
        if cells:
            rows.append(Row(reader.line_num, cells))
    return rows


class Sheet:
    def __init__(self, path: str, text: str, names: Collection[str] = ()) -> None:
        """With `names`, the separator is one that sets a header cell of such a name apart."""
        self.path, self.names = path, names
        try:
            self.separator = max(SEPARATORS, key=lambda separator: self._fit(_split(text[: 2**17], separator, 500)))
            rows = _split(text, self.separator)
        except csv.Error as error:
            raise InputError(f"{path} is not a readable table (is a quote left open?): {error}.") from None
        margin = min((next(i for i, cell in enumerate(row.cells) if cell) for row in rows), default=0)
        self.rows = [Row(line, cells[margin:]) for line, cells in rows]
        if not self.rows:
            raise InputError(f"{path} has no rows.")

    def _header_of(self, rows: Sequence[Row]) -> int | None:
        return next((i for i, row in enumerate(rows) if any(cell.casefold() in self.names for cell in row.cells)), None)

    def _fit(self, rows: list[Row]) -> tuple[int, int]:
        header = self._header_of(rows)
        if header is not None:
            return 1, len(rows[header].cells)
        return 0, max(Counter(len(row.cells) for row in rows if len(row.cells) > 1).values(), default=0)

    def error(self, line: int, problem: str) -> InputError:
        return InputError(f"{self.path}, line {line}: {problem}")

    def named_columns(self) -> tuple[list[str], list[Row]] | None:
        """The header in lower case and the rows below it, if a row holds one of the names looked for."""
        at = self._header_of(self.rows)
        if at is None:
            return None
        header, body = [cell.casefold() for cell in self.rows[at].cells], self.rows[at + 1 :]
        if sum(name in self.names for name in header) > 1:
            raise self.error(self.rows[at].line, f"more than one column could be the {next(iter(self.names))}.")
        for row in body:
            if len(row.cells) > len(header):
                raise self.error(row.line, f"{len(row.cells)} cells under a header of {len(header)}.")
        return header, [Row(line, cells + [""] * (len(header) - len(cells))) for line, cells in body]

    def numbers(self, cells: Sequence[tuple[int, str]], what: str, whole: bool = False) -> Array:
        """Numbers that are finite and not negative, from (line, cell) pairs."""
        for line, cell in cells:
            if not is_number(cell):
                raise self.error(
                    line, f"the {what} {cell!r} is not a plain number." if cell else f"the {what} is missing."
                )
        sure = {mark for _, cell in cells for mark in ".," if mark in cell and not _MAYBE_THOUSANDS.fullmatch(cell)}
        decimal = sure or (set() if whole or self.separator == ";" else {"."})
        for line, cell in cells:
            if _MAYBE_THOUSANDS.fullmatch(cell) and {cell[-4]} != decimal:
                raise self.error(
                    line, f"in {cell!r}, {cell[-4]!r} may mark thousands or decimals. Drop it, or add a final 0."
                )
        values = np.array([float(cell.replace(",", ".")) for _, cell in cells])
        for at in np.flatnonzero((values < 0) | np.isinf(values))[:1]:
            raise self.error(cells[at][0], f"the {what} {cells[at][1]} is negative or too large.")
        return values
