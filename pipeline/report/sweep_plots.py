"""A sweep's results against its swept keys."""

from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from pipeline.report.style import GREY, log_scale, panels, short, styled
from pipeline.results import load
from pipeline.store import read_record
from samplers.diagnostics.verdict import LEAST_ESS, R_HAT_LIMIT

MEASURES = {"r_hat": "worst R-hat", "ess": "least ESS", "change_rate": "change rate"}
MOST_R_HAT = 4.0


@styled
def against_key(sweep: str | Path, stage: str, key: str) -> Figure:
    """R-hat, ESS and change rate against one swept key. Filled points mixed; R-hat is cut off at 4."""
    summary = load(sweep, stage, "summary")
    summary["r_hat"] = summary.r_hat.clip(upper=MOST_R_HAT)
    others = [other for other in read_record(Path(sweep) / "sweep.json")["keys"] if other != key]
    numeric = pd.api.types.is_numeric_dtype(summary[key]) and summary[key].dtype != bool
    summary["x"], names = (summary[key], []) if numeric else pd.factorize(summary[key].map(str))
    summary["line"] = [", ".join(f"{k.split('.')[-1]}={row[k]}" for k in others) for _, row in summary.iterrows()]
    figure, axes = panels(len(MEASURES), 3.2)
    for ax, (measure, title) in zip(axes, MEASURES.items()):
        for number, (line, rows) in enumerate(summary.sort_values("x", kind="stable").groupby("line", sort=False)):
            style, mixed = {"color": f"C{number}", "marker": "o"}, rows[rows.verdict == "mixed"]
            ax.plot(
                rows.x,
                rows[measure],
                linestyle="-" if numeric else "",
                markerfacecolor="white",
                label=short(line),
                **style,
            )
            ax.plot(mixed.x, mixed[measure], linestyle="", **style)
        if not numeric:
            ax.set_xticks(
                np.arange(len(names)),
                [short(name.split("/")[-1], 11 if len(names) > 3 else 15) for name in names],
                fontsize=7.5,
            )
            ax.set_xlim(-0.5, len(names) - 0.5)
        elif pd.api.types.is_integer_dtype(summary[key]):
            ax.xaxis.get_major_locator().set_params(integer=True)
        ax.set(title=title, xlabel=key)
    axes[0].axhline(R_HAT_LIMIT, color=GREY, linestyle=":")
    axes[1].axhline(LEAST_ESS, color=GREY, linestyle=":")
    log_scale(axes[1])
    axes[1].set_ylim(10 ** np.floor(np.log10(np.nanmin([*summary.ess, 100]))), 2 * np.nanmax([*summary.ess, 600]))
    axes[2].set_ylim(0, 1)
    if others:
        axes[2].legend(fontsize=8)
    return figure
