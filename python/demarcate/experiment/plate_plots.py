"""The plots of a run: dose curves, the wells of each condition, and the course over time."""

from collections.abc import Callable
from io import BytesIO
from typing import Any

import numpy as np
import pandas as pd
from matplotlib import colormaps, rc_context
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter

from demarcate.core.figures import families_for
from demarcate.experiment.layout import words_of
from demarcate.experiment.plates import Plates, Series, is_ratio

_MOST_CURVES, _ACROSS, _MOST_NAMED, _MOST_LINES = 23, 4, 48, 24
_BLUE = "#1f5fa8"
_REGION = " region"
"""No column of a plate map starts with a blank."""


def pictures(draw: Callable[[Figure, Plates], None], plates: Plates) -> dict[str, bytes]:
    """The files of a plot, by their suffix. In the SVG, text stays text."""
    words = "".join([*plates.measures, *words_of(plates.images, plates.condition + plates.place)])
    style: Any = {"svg.fonttype": "none", "svg.hashsalt": "plot"}
    files = {"png": {"Software": None}, "svg": {"Creator": None, "Date": None}}
    # A user's $ stays a $.
    with rc_context({"text.parse_math": False, "font.family": families_for(words), **style}):
        draw(figure := Figure(layout="constrained"), plates)
        for axes in figure.axes:
            axes.spines[["top", "right"]].set_visible(False)
        saved = {}
        for kind, metadata in files.items():
            figure.savefig(file := BytesIO(), format=kind, dpi=110, metadata=metadata)
            figure.set_layout_engine("none")
            saved[kind] = file.getvalue()
    return saved


def draw_readout(figure: Figure, plates: Plates) -> None:
    """A panel for each drug with several doses, one for all else, and one for any regions."""
    readout, named, series = plates.fitted, plates.layout.named, plates.series[:_MOST_CURVES]
    wells = (plates.sound_wells if plates.condition else plates.wells).dropna(subset=readout)
    rest = wells.drop(index=[index for each in series for index in each.wells.index])
    names = plates.layout.captions(rest) if plates.condition else words_of(rest, plates.place)
    groups = [(names, rest[readout])] * bool(len(rest) or not series)
    if len(regions := _by_region(wells, plates.condition, readout)):
        groups.append((words_of(regions, [_REGION, *plates.condition]), regions[readout]))
    panels = len(series) + len(groups)
    across, down = min(panels, _ACROSS), -(-panels // _ACROSS)
    figure.set_size_inches(max(4 * across, 8), 4 * down)
    grid = figure.subplots(down, across, sharey=True, squeeze=False)
    for axes, each in zip(grid.flat, series, strict=False):
        _draw_curve(axes, each, named["dose"], readout)
    for axes, group in zip(grid.flat[len(series) :], groups, strict=False):
        _draw_groups(axes, *group)
    for axes in grid.flat[panels:]:
        axes.set_visible(False)
    for axes in grid[:, 0]:
        axes.set_ylabel(plates.label(readout), wrap=True)
    if is_ratio(readout) and len(wells) and (wells[readout] > 0).all():
        grid[0, 0].set_yscale("log")
        _plain_numbers(grid[0, 0].yaxis, (1, 2, 5))


def draw_timecourse(figure: Figure, plates: Plates) -> None:
    """The readout, the count and the cover: each condition's mean and standard deviation."""
    course = plates.sound_timecourse
    course = course[course["time_unit"] == plates.clock_unit]
    cover = "confluence" if "confluence" in course else "percent_covered"
    others = ["count_per_image", cover] * (not plates.readout.startswith("fraction_"))
    columns = list(course.filter(dict.fromkeys([plates.readout, *others])))
    names = plates.layout.captions(course) if plates.condition else words_of(course, plates.place)
    groups = list(course.groupby(names.replace("", "not in the map"), sort=False))
    few = len(groups) <= 10
    colours = colormaps["tab10" if few else "turbo"](
        np.arange(len(groups)) / (10 if few else len(groups))
    )
    figure.set_size_inches(4 * len(columns) + 2, 4)
    (panels,) = figure.subplots(1, len(columns), squeeze=False)
    for axes, column in zip(panels, columns, strict=True):
        for colour, (name, wells) in zip(colours, groups, strict=True):
            values = wells.groupby("time")[column]
            mean, spread = values.mean(), values.std().fillna(0)
            axes.plot(mean.index, mean, ".-", color=colour, label=str(name)[:40])
            axes.fill_between(
                mean.index, mean - spread, mean + spread, color=colour, alpha=0.15, lw=0
            )
        axes.set_xlabel("time (h)" if plates.clock_unit == "h" else "frame")
        axes.set_ylabel(plates.label(column), wrap=True)
    if 1 < len(groups) <= _MOST_LINES:
        figure.legend(handles=axes.lines[:], loc="outside right upper", fontsize=8, frameon=False)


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


def _draw_curve(axes: Axes, series: Series, dose: str, readout: str) -> None:
    _, name, unit, wells, curve = series
    doses, values = wells[dose][wells[dose] > 0], wells[readout][wells[dose] > 0]
    _draw_wells(axes, doses, values)
    axes.set(xscale="log", xlabel=f"dose ({unit})" if unit else "dose")
    axes.set_title(f"{name}\n{curve.in_words(unit)}", fontsize=10)
    _plain_numbers(axes.xaxis, (1,))
    if not curve.problem:
        axes.plot(fine := np.geomspace(doses.min(), doses.max(), 100), curve.at(fine), color=_BLUE)


def _draw_groups(axes: Axes, labels: pd.Series, values: pd.Series) -> None:
    places, names = pd.factorize(labels)
    _draw_wells(axes, pd.Series(places, values.index), values)
    named = np.arange(0, len(names), len(names) // _MOST_NAMED + 1)
    texts = [name[:30] or "not in the map" for name in names[named]]
    axes.set_xticks(named, texts, rotation=30 if len(named) < 12 else 90, ha="right", fontsize=8)
    axes.set_xlim(-0.6, max(len(names), 1) - 0.4)


def _draw_wells(axes: Axes, x: pd.Series, y: pd.Series) -> None:
    """A dot for each well, and the mean and standard deviation at each `x`."""
    groups = y.groupby(x)
    axes.plot(x, y, "o", color=_BLUE, alpha=0.4, markersize=4)
    means = groups.mean()
    axes.errorbar(means.index, means, groups.std().fillna(0), fmt="_", color="black", lw=1, ms=12)
