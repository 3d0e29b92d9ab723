"""Plots of one stage of a run. Each takes the run's folder and the stage, and gives None if it does not apply."""

from pathlib import Path
from typing import Any

import matplotlib
import numpy as np
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure

from pipeline.report.style import BLUE, GREY, ORANGE, legend_beside, log_scale, panels, short, styled
from pipeline.results import by_chain
from pipeline.store import StageStore

TRACED_CHAINS = 4
TRACE_POINTS = 400


def _table(run: str | Path, stage: str, name: str, columns: list[str] | None = None) -> Any:
    store = StageStore(Path(run), stage)
    table = store.read(name, columns=columns) if name in store.tables() else None
    return table if table is not None and len(table) else None


@styled
def traces(run: str | Path, stage: str) -> Figure | None:
    """Traces of the three slowest statistics. An indicator is averaged over a window; burn-in is shaded."""
    store, diagnostics = StageStore(Path(run), stage), _table(run, stage, "diagnostics")
    if diagnostics is None:
        return None
    names = [
        name
        for name in diagnostics.sort_values("ess_bulk").statistic
        if not name.startswith("word_") or stage != "sentences"
    ]
    trace = store.read("trace", columns=["chain", "sweep", *names[:3]])
    figure, axes = panels(len(names[:3]))
    for ax, name in zip(axes, names):
        is_indicator = trace[name].dtype == np.int8
        sweeps, values = by_chain(trace, "sweep")[0], by_chain(trace, name)[:TRACED_CHAINS]
        width = max(len(sweeps) // (60 if is_indicator else TRACE_POINTS), 1)
        windows = values[:, : len(sweeps) // width * width].reshape(len(values), -1, width)
        shown = windows.mean(-1) if is_indicator else windows[..., 0]
        ax.plot(sweeps[::width][: shown.shape[1]], shown.T, linewidth=0.7, alpha=0.8)
        ax.axvspan(0, min(store.facts()["settings"]["burn_in"], sweeps[-1]), color=GREY, alpha=0.15, linewidth=0)
        ax.locator_params(axis="x", nbins=4)
        ax.set(title=short(name), xlabel="sweep")
    return figure


@styled
def autocorrelation(run: str | Path, stage: str) -> Figure | None:
    """Autocorrelation of the slowest statistics. It stays high where chains disagree."""
    if (table := _table(run, stage, "autocorrelation")) is None:
        return None
    figure, (ax,) = panels(1)
    high = table.lag[table.autocorrelation > 0.05].max()
    shown = table[table.lag <= max(2 * high, 10 * table.lag.unique()[:2].max())]
    lines = {
        short(name): ax.plot(rows.lag, rows.autocorrelation, linewidth=1.2)[0]
        for name, rows in shown.groupby("statistic", sort=False)
    }
    ax.axhline(0, color=GREY, linewidth=0.6)
    ax.set(xlabel="lag in sweeps", ylabel="autocorrelation", ylim=(min(-0.1, shown.autocorrelation.min()), 1.05))
    legend_beside(ax, lines.values(), lines)
    return figure


@styled
def mixing(run: str | Path, stage: str) -> Figure | None:
    """Total variation from the law by sweep: exact, measured across chains, and bounded by couplings."""
    curve, bound = _table(run, stage, "mixing"), _table(run, stage, "coupling")
    if curve is None and bound is None:
        return None
    figure, (ax,) = panels(1)
    if curve is not None:
        curve = curve.head(max(int((curve.exact > 1e-4).sum()) + 2, 8))
        ax.plot(curve.sweep, curve.exact, color=BLUE, label="exact, from this run's starts")
    if curve is not None and "measured" in curve:
        ax.plot(curve.sweep, curve.measured, "o", color=ORANGE, markersize=3, label="measured across chains")
        ax.axhline(curve.noise_floor[0], color=GREY, linestyle=":", label="measured on independent draws")
    if bound is not None:
        bound = bound[(bound.bound > 0) & (bound.sweep <= (np.inf if curve is None else curve.sweep.max()))]
        unmet = f" ({bound.unmet.max()} pairs never met)" if bound.unmet.max() > 0 else ""
        ax.plot(bound.sweep, bound.bound, color="#2b8a3e", linestyle="--", label=f"coupling bound{unmet}")
    log_scale(ax)
    ax.set(xlabel="sweep", ylabel="total variation", ylim=(1e-4, 1.5))
    ax.xaxis.get_major_locator().set_params(integer=True)
    legend_beside(ax)
    return figure


@styled
def marginals(run: str | Path, stage: str = "joint") -> Figure | None:
    """Sampled means with two MCSE on each side, against their exact values."""
    table = _table(run, stage, "diagnostics")
    table = (
        None
        if table is None or stage == "poisson_gamma"
        else table[table.exact.between(0, 1) & (table.statistic != "log_density")].head(24)
    )
    if table is None or not len(table):
        return None
    figure, (ax,) = panels(1, 0.19 * len(table) + 1)
    rows = np.arange(len(table))
    ax.errorbar(
        table["mean"], rows, xerr=2 * table.mcse.fillna(0), fmt="o", color=ORANGE, markersize=3.5, label="sampled"
    )
    ax.plot(table.exact, rows, "|", color=BLUE, markersize=11, label="exact")
    ax.set_yticks(rows, [short(name, 24) for name in table.statistic])
    ax.set(xlabel="probability", ylim=(len(table) - 0.4, -0.6))
    ax.get_gridspec().update(left=0.27)
    ax.set_position(ax.get_subplotspec().get_position(figure))
    ax.legend(ncols=2, loc="lower right", bbox_to_anchor=(1, 0.97))
    return figure


@styled
def posteriors(run: str | Path, stage: str = "poisson_gamma") -> Figure | None:
    """Histograms of the draws against the exact posterior."""
    exact = _table(run, stage, "posterior")
    if exact is None or (samples := _table(run, stage, "samples", list(exact.variable.unique()))) is None:
        return None
    figure, axes = panels(exact.variable.nunique())
    for ax, (name, curve) in zip(axes, exact.groupby("variable", sort=False)):
        low, high = samples[name].quantile([0.0005, 0.9995])
        bins = np.arange(np.floor(low) - 1.5, high + 2) if name == "s" else np.linspace(low, high + 1e-12, 50)
        counts, edges = np.histogram(samples[name], bins)
        heights = counts / len(samples) / np.diff(edges)
        ax.stairs(heights, edges, fill=True, color=ORANGE, alpha=0.5, label="draws")
        ax.plot(curve.value, curve.density, "o" if name == "s" else "-", color=BLUE, markersize=3, label="exact")
        ax.set(title=name, xlim=edges[[0, -1]], ylim=(0, 1.2 * heights.max() or 1))
    axes[0].set_ylabel("density")
    axes[0].legend()
    return figure


@styled
def coloring(run: str | Path, stage: str = "coloring") -> Figure | None:
    """The last coloring of chain 0."""
    import networkx as nx

    store = StageStore(Path(run), stage)
    edges, checkpoint = store.facts().get("edges"), store.checkpoint() if stage == "coloring" else None
    if edges is None or checkpoint is None:
        return None
    colors, graph = checkpoint.chains.state[0], nx.Graph(map(tuple, edges))
    graph.add_nodes_from(range(len(colors)))
    layout = nx.spectral_layout(graph) if len(colors) > 150 else nx.spring_layout(graph, seed=0)
    if len(colors) <= 150 and nx.is_connected(graph):
        layout = nx.kamada_kawai_layout(graph)
    points = np.array([layout[vertex] for vertex in range(len(colors))])
    figure, (ax,) = panels(1, 4.6)
    ax.add_collection(
        LineCollection(list(points[np.array(edges, int).reshape(-1, 2)]), color="#bbbbbb", linewidth=0.6, zorder=1)
    )
    palette = matplotlib.colormaps["tab10" if colors.max() < 10 else "turbo"]
    shades = palette(colors if colors.max() < 10 else colors / colors.max())
    ax.scatter(*points.T, c=shades, s=min(260, 9000 / len(colors)), edgecolors="white", linewidths=0.5, zorder=2)
    for point, name in zip(points, store.read("variables").variable if len(colors) <= 40 else []):
        ax.text(*point, short(name, 10), ha="center", va="center", fontsize=7)
    ax.set_axis_off()
    return figure


@styled
def word_mixing(run: str | Path, stage: str = "sentences") -> Figure | None:
    """How long words last in a chain, and how often each position changes between stored sweeps."""
    overlap, positions = _table(run, stage, "overlap"), _table(run, stage, "positions")
    if overlap is None:
        return None
    figure, (left, right) = panels(2)
    left.errorbar(overlap.lag, overlap.within_chains, 2 * overlap.error, color=BLUE, label="the same chain, later")
    left.axhline(overlap.between_chains[0], color=ORANGE, label="another chain")
    left.set(xlabel="lag in sweeps", ylabel="share of words in common", ylim=(0, 1))
    left.legend()
    right.bar(positions.position, positions.change_rate, color=BLUE)
    right.set(xlabel="word", ylabel="change rate", ylim=(0, 1))
    right.xaxis.get_major_locator().set_params(integer=True)
    return figure


ALL = (traces, autocorrelation, mixing, marginals, posteriors, coloring, word_mixing)
