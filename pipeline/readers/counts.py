"""Counts with optional exposures."""

import difflib

import numpy as np

from pipeline.readers.delimited import Sheet
from pipeline.readers.text import read_text
from samplers.errors import InputError
from samplers.streams import Array


def read_counts(path: str) -> tuple[Array, Array]:
    sheet = Sheet(path, read_text(path), ["count", "counts"])
    table = sheet.named_columns()
    if table is None or not table[1]:
        raise InputError(f"{path} needs a column named count, with at least one row.")
    header, rows = table
    for line, cells in rows:
        if any(cell.casefold() in ("total", "sum") for cell in cells):
            raise sheet.error(line, "this looks like a row of totals. Remove it.")

    def column(name: str) -> Array:
        at = [i for i, title in enumerate(header) if title in (name, f"{name}s")]
        if len(at) > 1 or (not at and (near := difflib.get_close_matches(name, header, cutoff=0.65))):
            raise InputError(
                f"{path}: which column is the {name}? Name just one so, not {near[0] if not at else name!r}."
            )
        return (
            sheet.numbers([(line, cells[at[0]]) for line, cells in rows], name, name == "count")
            if at
            else np.ones(len(rows))
        )

    counts, exposures = column("count"), column("exposure")
    for at in np.flatnonzero(counts != counts.round())[:1]:
        raise sheet.error(rows[at].line, f"the count {counts[at]:g} is not a whole number.")
    for at in np.flatnonzero(exposures == 0)[:1]:
        raise sheet.error(rows[at].line, "the exposure must be above 0.")
    return counts, exposures
