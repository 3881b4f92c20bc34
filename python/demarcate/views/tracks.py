"""The further views of tracked objects: trails, plots, and the files of other programs."""

from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import tifffile
from roifile import ROI_TYPE, ImagejRoi

from demarcate.io.colours import label_colour
from demarcate.io.graphs import TrackGraph, write_geff, write_trackmate
from demarcate.io.outlines import roi_fields
from demarcate.io.rois import Place, position_fields
from demarcate.io.write import write_image
from demarcate.measuring.tables import measured
from demarcate.measuring.tracks import edges_of, founders_of
from demarcate.objects.labels import renumbered
from demarcate.objects.link_edits import write_edits
from demarcate.objects.store import Objects
from demarcate.views import plots
from demarcate.views.lineage import Tree
from demarcate.views.objects import objects_outcome, table_of
from demarcate.views.outcome import Outcome

_TAIL = 12
"""Positions in the line that trails a cell."""


def tracks_outcome(objects: Objects) -> Outcome:
    outcome, calibration = objects_outcome(objects), objects.image.calibration
    plotted = objects.shown.get("plot", "speed")

    def graph() -> TrackGraph:
        table = measured(objects).objects
        labels = replace(outcome.labels, name="", time_as_slices=False)
        return TrackGraph(table, edges_of(table), founders_of(table), labels)

    def course() -> np.ndarray:
        table = table_of(objects, first=0 if calibration.interval else 1)
        return plots.picture_of(plots.draw_course, table, plotted, calibration)

    if plotted != "speed":
        plots.check_column(measured(objects).objects, plotted)
    movies = "" if objects.image.time_as_slices or objects.image.rgb else "../overlays/"
    files: dict[str, Callable[[Path], None]] = {
        "ctc": partial(_write_challenge, objects),
        "trackmate.xml": lambda path: write_trackmate(path, graph(), f"{movies}{path.stem}.tif"),
        "geff.geff": lambda path: write_geff(path, graph()),
    }
    if not movies:  # TrackMate needs frames and channels, which the overlay's file then lacks
        frames = replace(objects.image, time_as_slices=False, rgb=False, overlay=(), properties={})
        files["trackmate.tif"] = lambda path: write_image(path, frames)
    if edits := tuple(edit.track for edit in objects.edits if edit.track):
        files["edits.json"] = lambda path: write_edits(path, edits)
    pictures = {
        "lineages": lambda: Tree(objects).picture(),
        "trajectories": lambda: plots.picture_of(
            plots.draw_trajectories, measured(objects).objects, calibration
        ),
        "plots": course,
    }
    return replace(
        outcome,
        drawings={"trails": partial(_trails, objects), **outcome.drawings},
        pictures={**pictures, **outcome.pictures},
        tables={"tracks": partial(table_of, objects, "tracks"), **outcome.tables},
        files={**files, **outcome.files},
    )


def _trails(objects: Objects) -> Iterator[ImagejRoi]:
    """For each cell in each frame, the line along which it or its mother came."""
    image, table = objects.image, measured(objects).objects
    places = [position_fields(Place(t, z), image) for t, z, _ in objects.by_field]
    tails: dict[int, deque[tuple[float, float]]] = {}
    for cell, parent, frame, x, y in table[["id", "parent", "frame", "x", "y"]].itertuples(False):
        if cell not in tails:
            tails[cell] = deque(tails.get(parent, ()), _TAIL)
        tails[cell].append((x / image.calibration.x, y / image.calibration.y))
        if len(tails[cell]) > 1:
            roi = ImagejRoi.frompoints(np.array(tails[cell], np.float32))
            fields = roi_fields(f"{cell} track", label_colour(cell), track=cell) | places[frame]
            yield replace(roi, roitype=ROI_TYPE.POLYLINE, **fields)


def _write_challenge(objects: Objects, folder: Path) -> None:
    """In the layout of the Cell Tracking Challenge. napari knows it by the name `01_RES`.

    It has no gaps: a cell that returns gets a new label, whose parent is its earlier one.
    """
    (folder := folder / "01_RES").mkdir(parents=True, exist_ok=True)
    highest = max(int(part.ids.max(initial=0)) for part in objects.parts)
    latest, rows, frames = dict[int, int](), dict[int, list[int]](), []
    for t, part in enumerate(objects.parts):
        for cell, mother in zip(part.ids.tolist(), part.known["parent"].tolist(), strict=True):
            if cell not in latest:
                rows[cell], latest[cell] = [cell, t, t, latest.get(mother, 0)], cell
            elif rows[latest[cell]][2] < t - 1:
                highest += 1
                rows[highest], latest[cell] = [highest, t, t, latest[cell]], highest
            rows[latest[cell]][2] = t
        frames.append(np.array([latest[cell] for cell in part.ids.tolist()], int))
    dtype = np.uint16 if highest < 2**16 else np.uint32
    digits = max(3, len(str(len(objects.parts) - 1)))
    for t, (part, ids) in enumerate(zip(objects.parts, frames, strict=True)):
        labels = renumbered(part.labels(part.box), part.ids, ids).astype(dtype)
        path = folder / f"mask{t:0{digits}}.tif"
        tifffile.imwrite(path, labels, photometric="minisblack", compression="zlib")
    np.savetxt(folder / "res_track.txt", np.reshape(sorted(rows.values()), (-1, 4)), fmt="%d")
