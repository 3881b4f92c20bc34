"""A command's outcome, put into ImageJ."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import cache
from math import isnan
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from pydantic import create_model
from roifile import ImagejRoi

from demarcate.catalogue import Command
from demarcate.core.image import Image
from demarcate.core.options import Options, option
from demarcate.imagej import results
from demarcate.imagej.window import Window
from demarcate.inputs.request import Request
from demarcate.io.outlines import roi_properties
from demarcate.objects.store import Cell
from demarcate.views.outcome import Outcome

if TYPE_CHECKING:
    from demarcate.run.saving import Saver

LABELS, CUT_MASK = "demarcate.labels", "demarcate.cut-masks"
"""Links from an image to its labels and its cut mask."""
SOURCES = {"image": "demarcate.measured", "by_region": "demarcate.by-region"}
"""Links to the images that it was measured with, by the options that named them."""

ROW_KEYS = ("frame", "id", "pixels")
"""The columns by which an object's row is found again."""


class ImageJOptions(Options):
    """Where the results go, besides the overlay."""

    basic = "label_image table roi_manager"

    label_image: bool = option(False, "Label image", "Also open the labels as an image.")
    table: bool = option(False, "Results table", "Also add a row for each to the Results table.")
    roi_manager: bool = option(False, "ROI Manager", "Also add the ROIs to the ROI Manager.")
    replace: bool = option(
        False,
        "Clear what is there",
        "First empty the overlay and, where they are ticked, the ROI Manager and the Results.",
    )
    discard_corrections: bool = option(
        False, "Discard corrections", "Find the objects anew, although some were corrected by hand."
    )
    rois: str | None = option(
        None,
        "ROIs",
        "Areas are the clumps to split, or limit where the command looks; points are seeds.",
        role="marks",
    )
    save: str | None = option(
        None,
        "Save results in",
        "A folder for the labels, ROI file, table, overlay and the rest, laid out as in the shell.",
        role="new file",
    )
    overwrite: bool = option(
        False,
        "Overwrite saved results",
        "Replace this image's results there. Edited files are moved aside.",
    )


@cache
def output_options(command: Command) -> type[ImageJOptions]:
    """`ImageJOptions`, with a tick for each of the command's further results."""
    ticks: dict[str, Any] = {
        extra.key: (bool, option(extra.shown, extra.label, "Also show this result."))
        for extra in command.extras
    }
    return create_model("Outputs", __base__=ImageJOptions, **ticks)


def is_wanted(key: str, outputs: ImageJOptions) -> bool:
    """A further result with no tick of its own was asked for by an option of the command."""
    return bool(getattr(outputs, key, True))


def saver(window: Window, outputs: ImageJOptions, inputs: Iterable[Path]) -> "Saver | None":
    """What writes the shell's files, if `save` asks for them."""
    if outputs.save is None:
        return None
    from demarcate.run.saving import Saver

    return Saver(outputs.save, window.name, outputs.overwrite, inputs)


def with_sources(window: Window, request: Request, options: Iterable[str] = SOURCES) -> Request:
    """The objects of a mask are measured in the image that they were split with, and so on."""
    images = dict(request.images)
    for name in set(options) - images.keys():
        if (other := window.linked(SOURCES[name])) and other.size == window.size:
            images[name] = other.image(lazy=True)
    return replace(request, images=images)


def remember(window: Window, outcome: Outcome, sources: Mapping[str, Window]) -> None:
    """Let the image keep what its overlay does not tell of its objects."""
    for key, text in outcome.properties().items():
        window.set_property(key, text)
    for name, link in SOURCES.items():
        window.link(link, sources.get(name))


def drawings(outcome: Outcome, outputs: ImageJOptions) -> list[ImagejRoi]:
    wanted = (draw for key, draw in outcome.drawings.items() if is_wanted(key, outputs))
    return [roi for draw in wanted for roi in draw()]


def replace_overlay(window: Window, rois: Iterable[ImagejRoi], classes: bool, clear: bool) -> None:
    """New tissue classes replace earlier ones, and new objects earlier objects. The rest stays."""

    def is_outdated(roi: ImagejRoi) -> bool:
        properties = roi_properties(roi)
        return bool(properties) and ("class" in properties) == classes

    removed = [index for index, roi in enumerate(window.overlay) if clear or is_outdated(roi)]
    window.edit_overlay(removed, rois)


def add_to_manager(window: Window, rois: list[ImagejRoi], clear: bool) -> None:
    host = window.host
    if not host.about.has_display:
        host.log("With no display there is no ROI Manager. The ROIs are in the overlay.")
        return
    host.edit_manager(range(len(host.manager()) if clear else 0), rois)


def rows_of(window: Window, cells: Iterable[Cell]) -> list[int] | None:
    """Where the Results table has these objects of the image. None if it has no row of its."""
    label = window.properties.get(results.LABEL)
    rows = results.rows(window.host, ROW_KEYS) if label else []
    latest = {row[1:]: i for i, row in enumerate(rows) if row[0] == label and not isnan(row[2])}
    if not latest:
        return None
    keys = ((cell.field.t + 1, cell.id, len(cell.voxels)) for cell in cells)
    return [latest[key] for key in keys if key in latest]


def add_to_results(
    window: Window, outcome: Outcome, clear: bool, stale: list[int] | None = None
) -> None:
    """`stale` are the rows of the objects that the new ones replace."""
    label = results.cell(window.title)
    removed = range(len(results.rows(window.host))) if clear else stale or []
    results.edit(window.host, removed, label, outcome.table())


def show_images(window: Window, outcome: Outcome, outputs: ImageJOptions, labels: str) -> None:
    """`labels` is the kind, and so the end of the title, of the label image."""
    if outputs.label_image:
        window.show(labels, outcome.labels)
    for key in outcome.rasters:
        if key != "labels" and is_wanted(key, outputs):
            window.show(key, outcome.image(key))
    for key, make_picture in outcome.pictures.items():
        # A person has just seen the histogram in its dialog.
        if is_wanted(key, outputs) and not (key == "histograms" and window.host.about.is_person):
            window.show(key, as_picture(make_picture()))
    for key, make_table in outcome.tables.items():
        if is_wanted(key, outputs):
            title = f"{window.name}-{key}"
            results.show(window.host, title, results.cell(window.title), make_table())


def as_picture(pixels: np.ndarray) -> Image:
    return Image(np.moveaxis(pixels, -1, 0)[None, None], rgb=True)
