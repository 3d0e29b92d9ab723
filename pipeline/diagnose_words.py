"""The sentence stage's own diagnostics, from its `samples` table."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from samplers.diagnostics import words
from samplers.diagnostics.verdict import Evidence
from samplers.streams import Array

MOST_INDICATORS = 32


class WordStudy(NamedTuple):
    indicators: dict[str, Array]
    tables: dict[str, pd.DataFrame]
    figures: dict[str, Any]


def _overlap(codes: Array, thin: int, evidence: Evidence) -> pd.DataFrame:
    chains, draws, _ = codes.shape
    lags = np.unique(np.geomspace(1, draws // 2, 20).round().astype(int)) if draws > 1 else np.empty(0, int)
    within, between = words.overlap_by_lag(codes, lags), words.overlap_between(codes)
    error = within.std(1, ddof=1) / np.sqrt(chains) if chains > 1 else np.full(len(lags), np.nan)
    if len(lags) and within[-1].mean() - between > max(4 * error[-1], 0.02):
        evidence.objections.append(
            f"After {lags[-1] * thin} sweeps a chain still has {within[-1].mean():.0%} of its words, "
            f"against {between:.1%} shared between chains."
        )
    return pd.DataFrame(
        {"lag": lags * thin, "within_chains": within.mean(1), "error": error, "between_chains": between}
    )


def _traps(codes: Array, samples: pd.DataFrame, facts: dict[str, Any], evidence: Evidence) -> pd.DataFrame:
    chains, free = len(codes), np.array(facts["free_slots"])
    final, sweeps = samples.sentence.tail(chains).tolist(), samples.sweep.to_numpy()[::chains]
    # With few words to choose from, chains share them by chance.
    collapsed, trapped = words.collapsed(codes) if facts["many_words"] else [], words.trapped(codes)
    rows = []
    for kind, chain, since, positions in collapsed + trapped:
        held = " ".join(
            w if i in free[positions] or i not in free else "_" for i, w in enumerate(final[chain].split(" "))
        )
        rows.append((kind, chain, sweeps[since], held, final[chain]))
    if collapsed:
        evidence.remarks.append(
            f"{len(collapsed)} of {chains} chains collapsed into {rows[0][3]!r}, as in {rows[0][4]!r}"
        )
    if trapped:
        evidence.objections.append(f"{len(trapped)} of {chains} chains are trapped, as in {rows[len(collapsed)][4]!r}")
    return pd.DataFrame(rows, columns=["kind", "chain", "since_sweep", "held", "sentence"])


def describe_words(samples: pd.DataFrame, facts: dict[str, Any], evidence: Evidence) -> WordStudy:
    """Also adds what it finds to `evidence`."""
    free, settings = facts["free_slots"], facts["settings"]
    numbers, vocabulary = pd.factorize(samples.sentence.str.split(" ").explode())
    codes = numbers.reshape(-1, settings["chains"], len(numbers) // len(samples)).swapaxes(0, 1)[..., free]
    indicators: dict[str, Array] = {}
    positions = []
    for slot, column in zip(free, np.moveaxis(codes, -1, 0)):
        top = words.commonest(column)
        if len(indicators) < MOST_INDICATORS:
            indicators[f"word_{slot + 1}={vocabulary[top]}"] = column == top
        changes = (np.diff(column) != 0).mean() if column.shape[1] > 1 else np.nan
        positions.append((slot + 1, changes, len(np.unique(column)), vocabulary[top], (column == top).mean()))
        if changes == 0 and positions[-1][2] == 1 and not facts.get("single_state"):
            evidence.objections.append(f"Word {slot + 1} never changed.")
    tables = {
        "positions": pd.DataFrame(
            positions, columns=["position", "change_rate", "distinct_words", "commonest", "share"]
        ),
        "overlap": _overlap(codes, settings["thin"], evidence),
        "traps": _traps(codes, samples, facts, evidence),
    }
    return WordStudy(indicators, tables, {"distinct_sentences": samples.sentence.nunique()})
