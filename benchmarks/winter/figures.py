"""The paper's Figures 3, 4A and 4B, and error against eccentricity."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from benchmarks.winter.rivals import METHODS
from demarcate.splitting.simulate import balanced_error, overlapping_ellipses

_LABEL = "Balanced error (%), with 95 % interval"
_COLOURS = {name: f"C{i}" for i, name in enumerate(METHODS)}
_MARKERS = dict(zip(METHODS, "os^vD<>P", strict=True))


def _p_text(p: float) -> str:
    if np.isnan(p):
        return ""
    return "p < 1e-15, " if p < 1e-15 else f"p = {p:.2g}, "


def by_method(summary: pd.DataFrame) -> Figure:
    """Bars, with each method's t-test against PR."""
    figure = Figure((12, 4.2), layout="constrained")
    panels = figure.subplots(1, 2, sharex=True, sharey=True)
    for axes, (ndim, rows) in zip(panels, summary.groupby("ndim"), strict=True):
        bars = axes.barh(
            rows.method, rows.error, xerr=rows.interval, color=rows.method.map(_COLOURS), capsize=3
        )
        notes = [f"{r.error:.1f}  ({_p_text(r.p)}n = {r.clumps})" for r in rows.itertuples()]
        axes.bar_label(bars, notes, padding=4, fontsize=8)
        axes.set(title=f"{ndim}-D, K = 2 to 5; t-tests against PR", xlabel=_LABEL)
    panels[0].set_xlim(0, 1.5 * (summary.error + summary.interval).max())
    panels[0].invert_yaxis()
    return figure


def _curves(axes: Axes, summary: pd.DataFrame, x: str) -> None:
    for name, rows in summary.groupby("method", sort=False):
        style = {"color": _COLOURS[name], "marker": _MARKERS[name], "label": name}
        axes.errorbar(rows[x], rows.error, rows.interval, capsize=2, markersize=4, **style)
    axes.set_ylabel(_LABEL)
    axes.grid(alpha=0.3)


def by_count(summary: pd.DataFrame) -> Figure:
    """Error against K."""
    figure = Figure((12, 4.8), layout="constrained")
    panels = figure.subplots(1, 2, sharey=True)
    for axes, (ndim, rows) in zip(panels, summary.groupby("ndim"), strict=True):
        _curves(axes, rows, "k")
        axes.set(title=f"{ndim}-D", xlabel="K", xticks=rows.k.unique())
    panels[0].set_ylim(bottom=0)
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside right upper")
    return figure


def by_eccentricity(summary: pd.DataFrame) -> Figure:
    """Error against eccentricity, on an axis that is even in the logarithm of the axis ratio."""
    figure = Figure((8.5, 4.8), layout="constrained")
    axes = figure.subplots()
    summary = summary.assign(stretch=-np.log(1 - summary.eccentricity**2) / 2)
    _curves(axes, summary, "stretch")
    axes.set_xticks(summary.stretch.unique(), [f"{e:g}" for e in summary.eccentricity.unique()])
    axes.set(title="2-D, K = 2 to 5", xlabel="Eccentricity of every ellipse", ylim=(0, None))
    figure.legend(loc="outside right upper")
    return figure


def examples() -> Figure:
    """Every method on the first three clumps of three ellipses, with the true outlines."""
    figure = Figure((2 * len(METHODS), 6.6), layout="constrained")
    for seed, row in enumerate(figure.subplots(3, len(METHODS))):
        mask, members, _ = overlapping_ellipses(3, seed=seed)
        for axes, (name, method) in zip(row, METHODS.items(), strict=True):
            labels = method(mask, 3, (1.0, 1.0))
            axes.imshow(np.ma.masked_equal(labels, 0), cmap="Set2", vmin=1, vmax=8)
            for member in members:
                axes.contour(member, [0.5], colors="black", linewidths=0.8)
            axes.set_title(f"{name}\n{balanced_error(members, labels):.1%}", fontsize=9)
            axes.set_axis_off()
    return figure
