"""The plot of a run: dose curves, and the wells of each condition."""

from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter

from demarcate.core.fonts import families_for
from demarcate.experiment.plates import Plates, is_ratio

_MOST_CURVES, _ACROSS, _MOST_NAMED = 23, 4, 48
_BLUE = "#1f5fa8"
_REGION = " region"
"""No column of a plate map starts with a blank."""


def write_plot(path: Path, plates: Plates, readout: str) -> None:
    """A panel for each drug with several doses, one for all else, and one for any regions."""
    wells = plates.wells.dropna(subset=readout)
    dose, role, unit = (plates.renamed.get(name) for name in ("dose", "role", "unit"))
    curves = []
    if dose is not None:
        dosed = wells[wells[dose] > 0]
        dosed = dosed if role is None else dosed[~dosed[role].isin(["positive", "negative"])]
        series = _names(dosed, [c for c in plates.condition if c not in (dose, role, unit)])
        units = _names(dosed, [unit] if unit else [])
        curves = [
            item
            for item in dosed.groupby([series, units], sort=False)
            if item[1][dose].nunique() > 1
        ]
    curves = curves[:_MOST_CURVES]
    rest = wells.drop(index=[index for _, curve in curves for index in curve.index])
    if dose is not None and role is not None:  # a control is named without its dose of 0
        rest[dose] = rest[dose].mask((rest[dose] == 0) & rest[role].notna())
    groups = [(rest, plates.condition or plates.place)] * bool(len(rest) or not curves)
    if len(regions := _by_region(wells, plates.condition, readout)):
        groups.append((regions, [_REGION, *plates.condition]))
    panels = len(curves) + len(groups)
    across, down = min(panels, _ACROSS), -(-panels // _ACROSS)
    words = "".join([*wells.columns, *_names(wells, plates.condition or plates.place)])
    # A user's $ stays a $.
    with rc_context({"text.parse_math": False, "font.family": families_for(words)}):
        figure = Figure(figsize=(max(4 * across, 8), 4 * down), layout="constrained")
        grid = figure.subplots(down, across, sharey=True, squeeze=False)
        for axes, ((name, own_unit), curve) in zip(grid.flat, curves, strict=False):
            _draw_wells(axes, curve[dose], curve[readout], joined=True)
            axes.set(title=name, xscale="log", xlabel=f"dose ({own_unit})" if own_unit else "dose")
            _plain_numbers(axes.xaxis, (1,))
        for axes, (curve, columns) in zip(grid.flat[len(curves) :], groups, strict=False):
            _draw_groups(axes, curve, columns, readout)
        for axes in grid.flat[panels:]:
            axes.set_visible(False)
        for axes in grid[:, 0]:
            axes.set_ylabel(readout)
        if is_ratio(readout) and len(wells) and (wells[readout] > 0).all():
            grid[0, 0].set_yscale("log")
            _plain_numbers(grid[0, 0].yaxis, (1, 2, 5))
        figure.savefig(path, format="png", dpi=110, metadata={"Software": None})


def _by_region(wells: pd.DataFrame, condition: list[str], readout: str) -> pd.DataFrame:
    """A row for each well and region, from the columns READOUT_in_REGION."""
    start = f"{readout}_in_"
    names = {c: c.removeprefix(start) for c in wells if c.startswith(start)}
    long = wells[[*condition, *names]].melt(condition, var_name=_REGION, value_name=readout)
    return long.assign(**{_REGION: long[_REGION].map(names)}).dropna(subset=readout)


def _plain_numbers(axis: Axis, steps: tuple[int, ...]) -> None:
    axis.set_major_locator(LogLocator(subs=steps))
    axis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
    axis.set_minor_formatter(NullFormatter())


def _names(wells: pd.DataFrame, columns: list[str]) -> pd.Series:
    def word(value: object) -> str:
        return f"{value:g}" if isinstance(value, float) else str(value)

    rows = wells[columns].to_numpy()
    return pd.Series(
        [" ".join(word(v) for v in row if pd.notna(v)) for row in rows], wells.index, str
    )


def _draw_groups(axes: Axes, wells: pd.DataFrame, columns: list[str], readout: str) -> None:
    places, names = pd.factorize(_names(wells, columns))
    _draw_wells(axes, pd.Series(places, wells.index), wells[readout], joined=False)
    named = np.arange(0, len(names), len(names) // _MOST_NAMED + 1)
    texts = [name[:30] or "not in the map" for name in names[named]]
    axes.set_xticks(named, texts, rotation=30 if len(named) < 12 else 90, ha="right", fontsize=8)
    axes.set_xlim(-0.6, max(len(names), 1) - 0.4)


def _draw_wells(axes: Axes, x: pd.Series, y: pd.Series, joined: bool) -> None:
    """A dot for each well, and the mean and standard deviation at each `x`."""
    groups = y.groupby(x)
    axes.plot(x, y, "o", color=_BLUE, alpha=0.4, markersize=4)
    means, style = groups.mean(), "_-" if joined else "_"
    axes.errorbar(means.index, means, groups.std().fillna(0), fmt=style, color="black", lw=1, ms=12)
    axes.spines[["top", "right"]].set_visible(False)
