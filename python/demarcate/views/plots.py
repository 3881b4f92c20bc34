"""Plots: histograms, trajectories and courses over time."""

import math
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.patches import Patch

from demarcate.core.channels import named_column
from demarcate.core.errors import InputError
from demarcate.core.figures import panels, rendered
from demarcate.core.image import Calibration
from demarcate.io.colours import TYPE_COLOURS, paint_labels
from demarcate.measuring.columns import declared
from demarcate.measuring.positive import values_of
from demarcate.measuring.tracks import edges_of
from demarcate.objects.measures import Measures

HEIGHT = 600
_UNITS = {"length": "{length}", "speed": "{length}/{time}", "time": "{time}"}
_MOST_NAMED = 100
"""Up to this many cells there is room for their numbers."""


def _colours(ids: Any) -> np.ndarray:
    """Those of the outlines, darkened to show on white."""
    return paint_labels(np.asarray(ids, int)) / 255 * 0.8


def picture_of(
    draw: Callable[..., object], *arguments: Any, width: int = 700, right: int = 0
) -> np.ndarray:
    """What `draw(axes, *arguments)` draws, as (height, width, 3) uint8."""
    figure = panels(width, HEIGHT, right=right)
    draw(figure.axes[0], *arguments)
    return rendered(figure)


def histograms(table: pd.DataFrame, measures: Measures) -> np.ndarray:
    """A picture with one for each marker."""
    across = math.ceil(math.sqrt(count := len(measures.markers)))
    figure = panels(300 + 400 * across, 300 + 300 * math.ceil(count / across), count, across)
    for axes, marker in zip(figure.axes, measures.markers, strict=True):
        draw_histogram(axes, table, marker.column, measures)
    return rendered(figure)


def check_column(table: pd.DataFrame, column: str) -> None:
    if column not in table:
        raise InputError(f"There is no column {column!r} to plot. Choose from: {', '.join(table)}.")


def _draw_links(axes: Axes, table: pd.DataFrame, x: str, y: str, calibration: Calibration) -> None:
    """A line for each link, between the values of two columns."""
    edges, points = edges_of(table), table[[x, y]].to_numpy(float)
    colours = _colours(table["id"].to_numpy()[edges[:, 1]])
    axes.add_collection(LineCollection(list(points[edges]), colors=colours, linewidths=1))
    last = ~table["id"].duplicated(keep="last").to_numpy()
    axes.scatter(points[last, 0], points[last, 1], s=8, c=_colours(table["id"][last]))
    if last.sum() <= _MOST_NAMED:
        for cell, point in zip(table["id"][last], points[last], strict=True):
            axes.annotate(str(cell), point, (3, 2), textcoords="offset points", size=7)
    time = calibration.time_unit if calibration.interval else "frame"
    for axis, column in ((axes.xaxis, x), (axes.yaxis, y)):
        unit = _UNITS.get(declared(column).dimension, "").format(length=calibration.unit, time=time)
        axis.set_label_text(f"{column} ({unit})" if unit else column, parse_math=False)
    axes.autoscale_view()


def draw_trajectories(axes: Axes, table: pd.DataFrame, calibration: Calibration) -> None:
    """Each cell's path as seen from above, with a dot and its ID where it ends."""
    _draw_links(axes, table, "x", "y", calibration)
    axes.set(aspect="equal", adjustable="datalim")
    axes.yaxis.set_inverted(True)


def draw_course(axes: Axes, table: pd.DataFrame, column: str, calibration: Calibration) -> None:
    """A measurement over time: each cell's, and the median."""
    clock = "time" if calibration.interval else "frame"
    table = table.assign(time=calibration.times(table["frame"]))
    _draw_links(axes, table, clock, column, calibration)
    axes.plot(table.groupby(clock)[column].median(), color="black", linewidth=2.5, label="median")
    axes.locator_params("x", integer=clock == "frame")
    axes.legend(loc="upper right")


def draw_histogram(axes: Axes, table: pd.DataFrame, column: str, measures: Measures) -> None:
    """With a cut-off, the two sides have the colours of their outlines."""
    values = values_of(table, column)
    values = values[np.isfinite(values)]
    cutoffs = {marker.column: (n % 4, marker.cutoff) for n, marker in enumerate(measures.markers)}
    bit, cutoff = cutoffs.get(column, (0, None))
    axes.set_xlabel(named_column(column, measures.names), parse_math=False)
    axes.set_ylabel("objects")
    axes.locator_params("y", integer=True)
    if cutoff is None:
        axes.hist(values, 50)
        return
    colours = [f"#{bytes(TYPE_COLOURS[index]).hex()}" for index in (0, 1 << bit)]
    axes.hist([values[values < cutoff], values[values >= cutoff]], 50, color=colours, stacked=True)
    axes.axvline(cutoff, color="black", linestyle="--")
    axes.set_title(f"{np.sum(values >= cutoff):,} of {len(values):,} positive, from {cutoff:.4g}")


def axes_or_new(axes: Axes | None) -> Axes:
    from matplotlib import pyplot

    return axes or pyplot.subplots(layout="constrained")[1]


def show(picture: np.ndarray, ax: Axes | None) -> Axes:
    (axes := axes_or_new(ax)).imshow(picture, interpolation="antialiased")
    axes.set_axis_off()
    return axes


def colour_key(axes: Axes, colours: Mapping[str, Any]) -> None:
    """A legend beside the picture. The names are shown as they are."""
    patches = [Patch(color=colour) for colour in colours.values()]
    legend = axes.legend(patches, list(colours), loc="upper left", bbox_to_anchor=(1, 1))
    for text in legend.get_texts():
        text.set_parse_math(False)
