"""Bring an object into view: that of a table's row or a lineage, or the next doubtful one."""

from collections.abc import Mapping
from dataclasses import replace
from math import nan
from typing import Any

from roifile import ImagejRoi

from demarcate import views
from demarcate.imagej import results
from demarcate.imagej.host import Host
from demarcate.imagej.window import Window
from demarcate.inputs.request import Request
from demarcate.io.outlines import roi_properties
from demarcate.io.rois import place_of
from demarcate.objects.overlay import read_objects
from demarcate.objects.tracks import check_tracked

_SHOWN = "shown"
"""The property of a selection that was made to show an object, and so limits no command."""


def select(window: Window, roi: ImagejRoi, t: int, z: int) -> None:
    marked = replace(roi, props=f"{roi.props.rstrip()}\n{_SHOWN}: 1\n")
    window.call("select", slice=z + 1, frame=t + 1, roi=marked)


def only_shows(selection: ImagejRoi | None) -> bool:
    return selection is not None and _SHOWN in roi_properties(selection)


def show_clicked(host: Host, click: Mapping[str, Any]) -> None:
    """Select the object of a table's row, or the cell at a pixel of the lineage in its frame."""
    if click["request"] == "row":
        row = click["numbers"]
        # A spot's row has no ID of its own. A missing number is NaN, which equals no ID.
        wanted = row.get("id", row.get("parent", nan))
        if wanted.is_integer() and (window := _window_of(host, click["label"])):
            _show(window, wanted, row)
        return
    window = Window.active(host)
    check_tracked(objects := read_objects(Request(window.layout())))
    label, frame = views.lineage.Tree(objects).cell_at(click["x"], click["y"])
    _show(window, label, {"frame": frame})
    host.call("status", line=f"Cell {label} in frame {frame}")


def _show(window: Window, wanted: float, row: Mapping[str, float]) -> None:
    image, found = window.layout(), {}
    for roi in window.overlay:
        properties = roi_properties(roi)
        if float(properties.get("id", properties.get("measured", "nan"))) == wanted:
            t, z, _ = (index or 0 for index in place_of(roi, image))
            place = {"frame": int(properties.get("frame", t + 1)), "slice": z + 1}
            if not any(0 < row.get(axis, nan) != at for axis, at in place.items()):
                found[t, z] = roi
    if not found:
        window.host.call("status", line=f"'{window.title}' no longer has object {wanted:.0f}")
        return
    t = min(found)[0]  # a track's row names no frame
    depths = sorted(z for frame, z in found if frame == t)
    z = depths[len(depths) // 2]
    select(window, found[t, z], t, z)


def _window_of(host: Host, label: str) -> Window | None:
    """An image keeps the label of its rows when it is renamed."""
    windows = [w for title in host.call("titles") if (w := Window.find(host, title))]
    by_property = (w for w in windows if w.properties.get(results.LABEL) == label)
    return next(by_property, next((w for w in windows if results.cell(w.title) == label), None))
