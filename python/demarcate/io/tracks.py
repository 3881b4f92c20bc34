"""Tracks as ROIs, and as a folder in the layout of the Cell Tracking Challenge."""

from collections import deque
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import tifffile
from roifile import ROI_TYPE, ImagejRoi

from demarcate.core.image import Calibration, Image
from demarcate.io.colours import label_colour
from demarcate.io.outlines import FORMAT_VERSION, stroke
from demarcate.io.rois import Place, position_fields

if TYPE_CHECKING:
    import pandas as pd

_TAIL = 12
"""Positions in the line that trails a cell."""


def track_rois(
    table: "pd.DataFrame", calibration: Calibration, places: list[Place], on: Image
) -> Iterator[ImagejRoi]:
    """For each row of a table in frame order, the line along which the cell or its mother came."""
    tails: dict[int, deque[tuple[float, float]]] = {}
    for cell, parent, frame, x, y in table[["id", "parent", "frame", "x", "y"]].itertuples(False):
        if cell not in tails:
            tails[cell] = deque(tails.get(parent, ()), _TAIL)
        tails[cell].append((x / calibration.x, y / calibration.y))
        if len(tails[cell]) > 1:
            roi = ImagejRoi.frompoints(np.array(tails[cell], np.float32), name=f"{cell} track")
            roi.roitype, roi.stroke_color = ROI_TYPE.POLYLINE, stroke(label_colour(cell))
            roi.props = f"demarcate: {FORMAT_VERSION}\ntrack: {cell}\n"
            for name, value in position_fields(places[frame], on).items():
                setattr(roi, name, value)
            yield roi


def write_challenge(
    folder: Path, frames: Iterable[np.ndarray], length: int, rows: np.ndarray
) -> None:
    """Write `maskNNN.tif` for each frame, and `res_track.txt` with one of `rows` on each line.

    They go into `01_RES`, as in the challenge: napari's readers know the folder by that ending.
    """
    folder = folder / "01_RES"
    folder.mkdir(parents=True, exist_ok=True)
    dtype = np.uint16 if len(rows) < 2**16 else np.uint32
    digits = max(3, len(str(length - 1)))
    for t, labels in enumerate(frames):
        path = folder / f"mask{t:0{digits}}.tif"
        tifffile.imwrite(path, labels.astype(dtype), photometric="minisblack", compression="zlib")
    np.savetxt(folder / "res_track.txt", rows, fmt="%d")
