"""What the terminal shows: a progress bar, then a few lines per stage."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress, TextColumn
from rich.text import Text

from pipeline.store import StageStore

COLORS = {"mixed": "green", "not_mixed": "yellow", "reducible": "red"}


def say(*parts: str | tuple[str, str]) -> None:
    """Print as plain text, whatever markup the user's labels may look like."""
    Console(soft_wrap=True).print(Text.assemble(*parts))


@contextmanager
def progress(stage: str, done: int) -> Iterator[Callable[[int, int], None]]:
    columns = (*Progress.get_default_columns(), MofNCompleteColumn(), TextColumn("sweeps"))
    console = Console(stderr=True)
    with Progress(
        *columns, console=console, transient=True, refresh_per_second=4, disable=not console.is_terminal
    ) as bar:
        task = bar.add_task(stage, total=None, completed=done)
        yield lambda sweep, total: bar.update(task, completed=sweep, total=total)


def announce(out: Path) -> None:
    say(f"Writing to {out}")


def show_stage(store: StageStore) -> None:
    summary = store.read("summary").iloc[0]
    say((f"\n{store.stage}: ", "bold"), (summary.verdict, f"bold {COLORS[summary.verdict]}"), f". {summary.reason}")
    say(f"  Law: {summary.law}")
    say(f"  {summary.moves}: {summary.updates:,} updates in {summary.seconds:.2f} s.")
    if "total_variation" in summary:
        say(
            f"  Total variation from the exact law: {summary.total_variation:.4f} "
            f"(as many independent draws: {summary.noise_floor:.4f})."
        )
    if store.stage == "sentences":
        samples = store.read("samples")
        for sentence in samples.sentence[samples.sweep == samples.sweep.max()].head(8):
            say((f"    {sentence}", "italic"))


def show_report(path: Path) -> None:
    say(f"\nReport: {path}")
