"""report.html: one file with its plots inside, and no script."""

import base64
import io
import warnings
from collections.abc import Callable
from importlib.resources import files
from pathlib import Path
from typing import Any

import jinja2
import matplotlib
import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from pipeline.diagnose import write_diagnostics
from pipeline.report import plots
from pipeline.report.style import STYLE
from pipeline.report.sweep_plots import against_key
from pipeline.results import is_sweep, jobs, load, started_stages
from pipeline.store import StageStore, locked, read_record, write_text

MOST_ROWS = 40
HISTORY_SWEEPS = 20
# Tables that the page shows, with their headings.
SHOWN = {
    "exact": "Exact analysis of the chain",
    "traps": "Chains that were caught",
    "distance": "Distance from the reference",
    "law_distances": "Distances between the exact laws",
    "steps": "The first updates of chain 0",
}


def _picture(plot: Callable[..., Figure | None], *arguments: Any) -> dict[str, str] | None:
    figure, png = plot(*arguments), io.BytesIO()
    if figure is None:
        return None
    with matplotlib.rc_context(STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph|Matplotlib currently does not support")  # scripts that the font lacks
        figure.savefig(png, format="png", dpi=96, pil_kwargs={"compress_level": 2})
    return {"png": base64.b64encode(png.getvalue()).decode(), "caption": plot.__doc__ or ""}


def _cell(value: Any) -> str:
    if isinstance(value, float):
        return "" if np.isnan(value) else f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.5g}"
    return "" if value is None else str(value)


def _rows(title: str, table: pd.DataFrame, most: int = MOST_ROWS) -> dict[str, Any]:
    table = table.loc[:, (table.notna() & (table.astype(str) != "")).any()]
    title += f" ({most} of {len(table):,} rows)" if len(table) > most else ""
    return {
        "title": title,
        "header": list(table),
        "rows": [list(map(_cell, row)) for row in table.head(most).itertuples(index=False)],
    }


def sentence_history(store: StageStore, chain: int = 0) -> list[tuple[int, list[tuple[str, bool]]]]:
    """A chain's first stored sweeps, each word with whether it is new."""
    samples = store.read("samples").query("chain == @chain").head(HISTORY_SWEEPS)
    words = [sentence.split(" ") for sentence in samples.sentence]
    return [
        (s, [(w, w != old) for w, old in zip(now, before)])
        for s, now, before in zip(samples.sweep, words, words[:1] + words)
    ]


def _stage(store: StageStore) -> dict[str, Any]:
    diagnostics = store.read("diagnostics").sort_values("ess_bulk")
    tables = [_rows(title, store.read(name)) for name, title in SHOWN.items() if name in store.tables()]
    if "incompatibility" in store.tables():
        sums = store.read("incompatibility").log_ratio_sum.abs()
        tables.append(
            _rows("Size of the log-ratio sum around a rectangle, 0 for a true joint", sums.describe().to_frame().T)
        )
    return {
        "name": store.stage,
        "summary": store.read("summary").iloc[0].to_dict(),
        "pictures": [p for plot in plots.ALL if (p := _picture(plot, store.folder.parent, store.stage))],
        "history": sentence_history(store) if store.stage == "sentences" else [],
        "tables": [table for table in [*tables, _rows("Diagnostics, slowest first", diagnostics)] if table["rows"]],
    }


def _sweep(folder: Path) -> dict[str, Any]:
    keys, everything = read_record(folder / "sweep.json")["keys"], jobs(folder)
    finished = [job for job in everything if not job.error]
    stages = []
    for name in dict.fromkeys(store.stage for job in finished for store in started_stages(job.folder)):
        summary = load(folder, name, "summary")
        counts = ", ".join(f"{count} {verdict}" for verdict, count in summary.verdict.value_counts().items())
        shown = summary[[*keys, "verdict", "reason", "r_hat", "ess", "change_rate", "seconds"]]
        tables = [_rows(f"Verdicts: {counts}", shown, 1000)]
        if all(StageStore(job.folder, name).path("distance").exists() for job in finished):
            distance = load(folder, name, "distance").query(
                "measure in ['classifier_auc', 'log_p_difference', 'reachable_share']"
            )
            tables.append(_rows(SHOWN["distance"], distance[[*keys, *distance.columns.drop(keys)]], 1000))
        pictures = [_picture(against_key, folder, name, key) for key in keys]
        stages.append({"name": name, "tables": tables, "pictures": pictures})
    return {"sweep": True, "stages": stages, "jobs": everything}


def write_report(folder: Path) -> Path:
    if is_sweep(folder):
        content = _sweep(folder)
    else:
        stages = [_stage(store) for store in started_stages(folder) if store.path("summary").exists()]
        content = {
            "stages": stages,
            "record": read_record(folder / "run.json"),
            "config": (folder / "config.yaml").read_text("utf-8"),
        }
    template = jinja2.Template(files("pipeline.report").joinpath("page.html").read_text("utf-8"), autoescape=True)
    write_text(folder / "report.html", template.render(title=folder.resolve().name, **content))
    return folder / "report.html"


def redo(path: str | Path) -> Path:
    """Work out the diagnostics and the report again from the stored tables. Returns the report's path."""
    folder = Path(path).expanduser()
    runs = [job.folder for job in jobs(folder) if not job.error] if is_sweep(folder) else []
    with locked(folder):
        for run in runs:
            redo(run)
        for store in started_stages(folder):
            write_diagnostics(store)
        return write_report(folder)
