"""The folder of a run. Every file appears whole or not at all, and the checkpoint says which parts count."""

import json
import os
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from filelock import FileLock, Timeout

from pipeline.schema import STAGES
from samplers.errors import InputError
from samplers.streams import Array, Streams
from samplers.sweeps import Chains, threads

FORMAT = 1
CELLS_PER_THREAD = 2**21
ALL_STAGES = (*STAGES, "custom")
STREAMED = ("samples", "trace")
RUN_FILES = ("run.json", "sweep.json", "config.yaml", "multirun.yaml", "report.html", *ALL_STAGES)


def write_atomically(path: Path, write: Callable[[Any], object]) -> None:
    partial = path.with_name(f".{path.name}.partial")  # Parquet readers pass over hidden files
    try:
        with partial.open("wb") as file:
            write(file)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def _write_part(path: Path, table: pa.Table) -> None:
    """With the encodings that are quickest to write: the defaults take up to six times as long."""
    table = pa.Table.from_arrays(table.columns, schema=pa.schema(f.with_nullable(False) for f in table.schema))
    numbers = {f.name: f.type for f in table.schema if pa.types.is_primitive(f.type)}
    options = {
        "use_dictionary": [name for name in table.column_names if name not in numbers] + ["state.list.element"],
        "column_encoding": {name: "DELTA_BINARY_PACKED" for name in numbers if pa.types.is_integer(numbers[name])},
        "compression": "zstd" if "sentence" in table.column_names else "none",
        "write_statistics": ["sweep"],
    }
    write_atomically(path, lambda file: pq.write_table(table, file, **options))


def write_text(path: Path, text: str) -> None:
    write_atomically(path, lambda file: file.write(text.encode()))


def write_record(path: Path, record: Mapping[str, Any]) -> None:
    write_text(path, json.dumps({"format": FORMAT, **record}, indent=1, ensure_ascii=False))


def read_record(path: Path) -> dict[str, Any]:
    record = json.loads(path.read_text("utf-8"))
    if record["format"] != FORMAT:
        raise InputError(f"{path} has format {record['format']}, and this release reads {FORMAT}. Upgrade it.")
    return record


def check_unclaimed(out: Path, marker: str, resume: bool) -> None:
    """Refuse a folder where a new run, or one that `marker` does not identify, would overwrite something."""
    if out.exists() and not out.is_dir():
        raise InputError(f"out={out} is a file, not a folder.")
    taken = [name for name in RUN_FILES if (out / name).exists()]
    if marker in taken and not resume:
        raise InputError(f"{out} already holds a run. Add resume=true to go on with it, or choose another out.")
    if taken and marker not in taken:
        raise InputError(f"{out} already holds {taken[0]}, from other work. Choose another out.")


@contextmanager
def locked(out: Path) -> Iterator[None]:
    out.mkdir(parents=True, exist_ok=True)
    try:
        lock = FileLock(out / ".lock").acquire(timeout=0)
    except Timeout:
        raise InputError(f"Another process is writing to {out}.") from None
    with lock:
        yield


@dataclass
class Checkpoint:
    chains: Chains
    tallies: dict[str, Array]
    seconds: float = 0.0
    model_rows: int = 0


class StageStore:
    def __init__(self, run: Path, stage: str) -> None:
        self.stage, self.folder = stage, run / stage
        self._checkpoint = self.folder / "checkpoint.npz"

    @property
    def started(self) -> bool:
        return (self.folder / "stage.json").exists()

    def facts(self) -> dict[str, Any]:
        return read_record(self.folder / "stage.json")

    def write_facts(self, facts: Mapping[str, Any]) -> None:
        self.folder.mkdir(exist_ok=True)
        write_record(self.folder / "stage.json", facts)

    def path(self, table: str) -> Path:
        return self.folder / f"{table}.parquet"

    def tables(self) -> list[str]:
        return sorted(path.stem for path in self.folder.glob("*.parquet"))

    def write(self, name: str, table: Any) -> None:
        """Store a pandas table."""
        write_atomically(self.path(name), lambda file: table.to_parquet(file, index=False))

    def append(self, name: str, table: pa.Table, chains: int) -> None:
        """Add whole sweeps, as parts named by their first. An empty part stands in until there are rows."""
        folder = self.path(name)
        folder.mkdir(exist_ok=True)
        placeholder = folder / f"part-{0:012}.parquet"
        if not len(table):
            if not any(folder.glob("part-*")):
                _write_part(placeholder, table)
            return
        # Encoding a draw takes as long as sampling it, so large tables are shared among the cores.
        shares = min(threads(), 1 + len(table) * table.num_columns // CELLS_PER_THREAD)
        rows = -(-len(table) // chains // shares) * chains
        parts = [table.slice(first, rows) for first in range(0, len(table), rows)]
        with ThreadPoolExecutor(shares) as pool:
            list(pool.map(_write_part, [folder / f"part-{p['sweep'][0].as_py():012}.parquet" for p in parts], parts))
        placeholder.unlink(missing_ok=True)

    def saved_sweep(self) -> int:
        if not self._checkpoint.exists():
            return 0
        with np.load(self._checkpoint) as saved:
            return int(saved["sweep"])

    def _parts(self, name: str, committed: bool, sweep: int) -> list[Path]:
        return [p for p in sorted(self.path(name).glob("part-*")) if (int(p.stem[5:]) <= sweep) == committed]

    def read(self, name: str, sweep: int | None = None, columns: list[str] | None = None) -> Any:
        """A table in pandas. A streamed one ends at the checkpoint, or at the earlier one of `sweep`."""
        if name not in STREAMED:
            return pq.read_table(self.path(name), columns=columns).to_pandas()
        parts = self._parts(name, True, self.saved_sweep() if sweep is None else sweep)
        parts = [part for part in parts if int(part.stem[5:])] or parts  # the empty stand-in only if alone
        tables = [pq.ParquetFile(part).read(columns) for part in parts]
        return pa.concat_tables(
            tables or [pa.table({"chain": pa.array([], "int32"), "sweep": pa.array([], "int64")})]
        ).to_pandas()

    def reopen(self) -> None:
        """Before more sampling: drop parts that no checkpoint covers, and results that will be out of date."""
        for name in sorted(self.tables(), key=lambda name: name != "summary"):
            stale = self._parts(name, False, self.saved_sweep()) if name in STREAMED else [self.path(name)]
            for path in stale:
                path.unlink()

    def save(self, checkpoint: Checkpoint) -> None:
        chains = checkpoint.chains
        arrays: dict[str, Any] = {"state": chains.state, "streams": chains.rng.words, "sweep": chains.sweep}
        arrays |= {"seconds": checkpoint.seconds, "model_rows": checkpoint.model_rows}
        arrays |= {f"memory.{name}": values for name, values in chains.memory.items()}
        arrays |= {f"tally.{name}": values for name, values in checkpoint.tallies.items()}
        write_atomically(self._checkpoint, lambda file: np.savez(file, allow_pickle=False, **arrays))

    def checkpoint(self) -> Checkpoint | None:
        if not self._checkpoint.exists():
            return None
        with np.load(self._checkpoint, allow_pickle=False) as saved:
            memory, tallies = (
                {name.removeprefix(kind): saved[name] for name in saved.files if name.startswith(kind)}
                for kind in ("memory.", "tally.")
            )
            chains = Chains(saved["state"], Streams(saved["streams"]), int(saved["sweep"]), memory)
            return Checkpoint(chains, tallies, float(saved["seconds"]), int(saved["model_rows"]))
