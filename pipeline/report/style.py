"""The look that all plots share."""

from collections.abc import Callable
from functools import wraps
from typing import Any

import matplotlib
from matplotlib.figure import Figure

BLUE, ORANGE, GREY = "#2563a8", "#d9730d", "#777777"
VERDICT_COLORS = {"mixed": "#2b8a3e", "not_mixed": ORANGE, "reducible": "#c92a2a"}
STYLE: Any = {
    "text.parse_math": False,  # a $ in a label is a dollar sign
    "font.size": 9,
    "axes.titlesize": 9.5,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
    "axes.formatter.useoffset": False,
}


def styled(plot: Callable[..., Figure | None]) -> Callable[..., Figure | None]:
    return wraps(plot)(matplotlib.rc_context(STYLE)(plot))


def panels(count: int, height: float = 2.6) -> tuple[Figure, list[Any]]:
    """Up to three panels a row. Margins are fixed, since automatic layout doubles the drawing time."""
    columns = min(count, 3)
    rows = -(-count // columns)
    width = (6.5, 8.5, 10.5)[columns - 1]
    figure = Figure((width, height * rows))
    margins = {"left": 0.75 / width, "right": 0.98, "bottom": 0.5 / height / rows, "top": 1 - 0.3 / height / rows}
    grid = figure.add_gridspec(rows, columns, wspace=0.32, hspace=0.55, **margins)
    return figure, [figure.add_subplot(grid[divmod(i, columns)]) for i in range(count)]


def legend_beside(axes: Any, *entries: Any) -> None:
    """To the right of a lone panel, where it hides no data."""
    figure, box = axes.figure, axes.get_position()
    figure.set_figwidth(figure.get_figwidth() / 0.7)
    axes.set_position([box.x0 * 0.7, box.y0, box.width * 0.7, box.height])
    axes.legend(*entries, loc="upper left", bbox_to_anchor=(1.01, 1), fontsize=8)


def log_scale(axes: Any) -> None:
    """With plain numbers, as the usual labels need the math parsing that is off."""
    axes.set_yscale("log")
    axes.yaxis.set_major_formatter(lambda value, _: f"{value:g}")
    axes.yaxis.set_minor_formatter(lambda value, _: "")


def short(text: object, most: int = 34) -> str:
    return str(text) if len(str(text)) <= most else f"{str(text)[: most - 1]}…"
