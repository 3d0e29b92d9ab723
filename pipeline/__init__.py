"""Run the stages with `python -m pipeline`, and read their results with these functions."""

from importlib import import_module
from typing import Any

# Imported on first use, so that the command starts quickly.
_HOMES = {"load": "results", "to_arviz": "results", "score": "scoring", "redo": "report.page"}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'pipeline' has no attribute {name!r}")
    return getattr(import_module(f"pipeline.{_HOMES[name]}"), name)
