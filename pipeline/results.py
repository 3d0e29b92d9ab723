"""Reading runs and sweeps back."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from pipeline.store import ALL_STAGES, StageStore, read_record
from samplers.errors import InputError, unknown


@dataclass
class Job:
    folder: Path
    values: dict[str, Any]  # of the swept keys
    error: str | None

    @property
    def label(self) -> str:
        return ", ".join(f"{key}={value}" for key, value in self.values.items())


def is_sweep(path: Path) -> bool:
    if not any((path / name).exists() for name in ("sweep.json", "run.json")):
        raise InputError(f"{path} holds no run or sweep.")
    return (path / "sweep.json").exists()


def jobs(sweep: Path) -> list[Job]:
    found = []
    for record in sorted(sweep.glob("[0-9]*/job.json"), key=lambda path: int(path.parent.name)):
        error = record.with_name("error.txt")
        message = error.read_text("utf-8").partition("\n")[0] if error.exists() else None
        found.append(Job(record.parent, read_record(record)["values"], message))
    return found


def started_stages(run: Path) -> list[StageStore]:
    return [store for stage in ALL_STAGES if (store := StageStore(run, stage)).started]


def _table(store: StageStore, table: str) -> pd.DataFrame | None:
    if not store.started:
        return None
    store.facts()  # refuses a format that this release does not know
    if table in ("samples", "trace", *store.tables()):
        return store.read(table)
    if store.path("summary").exists():
        return None
    from pipeline.diagnose import diagnose  # the run is live or was stopped, so judge what there is

    return diagnose(store).get(table)


def load(path: str | Path, stage: str, table: str) -> pd.DataFrame:
    """One table of a run, live or finished. A sweep's jobs are joined, with a column per swept key."""
    path = Path(path).expanduser()
    if stage not in ALL_STAGES:
        raise unknown("stage", stage, ALL_STAGES)
    runs = jobs(path) if is_sweep(path) else [Job(path, {}, None)]
    # A job that only refused to resume still holds its finished results.
    usable = [job for job in runs if not job.error or StageStore(job.folder, stage).path("summary").exists()]
    frames = []
    for job in usable:
        frame = _table(StageStore(job.folder, stage), table)
        if frame is not None:
            plain = {key: json.dumps(v) if isinstance(v, list | dict) else v for key, v in job.values.items()}
            frames.append(frame.assign(**plain))
    if not frames:
        known = {name for job in usable for name in StageStore(job.folder, stage).tables()}
        raise (unknown("table", table, sorted(known)) if known else InputError(f"{path} has no results for {stage}."))
    return frames[0] if len(frames) == 1 else pd.concat(frames, ignore_index=True)


def by_chain(frame: pd.DataFrame, column: str) -> np.ndarray:
    """A column of `samples` or `trace` as an array (chains, draws)."""
    values = frame[column].to_numpy()
    if len(values) and isinstance(values[0], np.ndarray):
        values = np.stack(list(values))
    chains = int(frame["chain"].max()) + 1 if len(frame) else 1
    return values.reshape(-1, chains, *values.shape[1:]).swapaxes(0, 1)


def to_arviz(path: str | Path, stage: str) -> Any:
    """A run's draws as an ArviZ DataTree. Labels become indicators, since R-hat on their codes means nothing."""
    from arviz_base import from_dict

    if is_sweep(Path(path)):
        raise InputError(f"{path} is a sweep: give one job's folder.")
    samples, trace = load(path, stage, "samples"), load(path, stage, "trace")
    if stage == "sentences":
        samples = trace[trace.sweep.isin(samples.sweep)].drop(columns=["change_rate", "accept_rate"])
    draws = pd.get_dummies(samples, prefix_sep="=", columns=samples.select_dtypes("category").columns, dtype="int8")
    return from_dict({"posterior": {name: by_chain(draws, name) for name in draws.columns[2:]}})
