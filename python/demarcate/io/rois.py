"""ImageJ's ROI files, and where in a stack a ROI lies."""

import logging
import zipfile
from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

import numpy as np
from roifile import ImagejRoi

from demarcate.core.errors import InputError, reading
from demarcate.core.image import Image
from demarcate.core.limits import MAX_SIDE
from demarcate.io.geojson import parse_geojson
from demarcate.io.names import is_litter

_LARGEST_ROI_BYTES = 2**28

# What it would print about a damaged ROI is said in the error.
logging.getLogger("roifile").addHandler(logging.NullHandler())


class Place(NamedTuple):
    """Frame, slice and channel, from 0. None stands for all of them."""

    t: int | None = None
    z: int | None = None
    c: int | None = None

    def covers(self, t: int, z: int, c: int) -> bool:
        return self.t in (None, t) and self.z in (None, z) and self.c in (None, c)


def _stack_shape(image: Image) -> tuple[int, int, int]:
    return image.frames, image.slices, 1 if image.rgb else image.channels


def place_of_index(index: int, image: Image) -> Place:
    """The place of ImageJ's stack index, which counts from 1; 0 is everywhere."""
    frames, slices, channels = _stack_shape(image)
    if index <= 0 or frames * slices * channels == 1:
        return Place()
    t, rest = divmod(index - 1, slices * channels)
    return Place(t, rest // channels, rest % channels if channels > 1 else None)


def place_of(roi: ImagejRoi, image: Image) -> Place:
    """Where ImageJ shows `roi` on `image`."""
    t, z = roi.t_position, roi.z_position
    stated = (z, t, roi.c_position) if image.time_as_slices else (t, z, roi.c_position)
    shape = _stack_shape(image)
    if any(stated):
        return Place(*(p - 1 if p and n > 1 else None for p, n in zip(stated, shape, strict=True)))
    frames, slices, channels = shape
    if roi.position > 0 and channels > 1 and frames * slices > 1:
        return Place(z=roi.position - 1) if slices > 1 else Place(t=roi.position - 1)
    return place_of_index(roi.position, image)


def position_fields(place: Place, image: Image) -> dict[str, int]:
    """The fields of an `ImagejRoi` that put it at `place` on `image`."""
    frames, slices, channels = _stack_shape(image)
    t, z, c = (0 if index is None else index + 1 for index in place)
    if channels > 1 or (frames > 1 and slices > 1):
        t, z = (1, t) if image.time_as_slices else (t, z)
        return {"t_position": t, "z_position": z, "c_position": c}
    return {"position": t if frames > 1 else z if slices > 1 else 0}


def read_rois(path: Path) -> list[ImagejRoi]:
    """Of a .roi file, a ROI Manager's .zip or GeoJSON. A .roi with no name takes its file's."""
    with reading(path.name):
        if path.suffix.lower() == ".geojson":
            return [_checked(roi) for roi in parse_geojson(path.read_bytes())]
        if path.suffix.lower() != ".zip":
            return [_decode(path.read_bytes(), path)]
        with zipfile.ZipFile(path) as archive:
            files = (entry for entry in archive.infolist() if not is_litter(Path(entry.filename)))
            entries = [entry for entry in files if entry.filename.lower().endswith(".roi")]
            if archive.namelist() and not entries:
                raise InputError(f"{path.name} holds no ROIs. Save them from the ROI Manager.")
            if sum(entry.file_size for entry in entries) > _LARGEST_ROI_BYTES:
                raise InputError(f"{path.name} holds over {_LARGEST_ROI_BYTES:,} bytes of ROIs.")
            return [_decode(archive.read(entry), Path(entry.filename)) for entry in entries]


def _decode(data: bytes, path: Path) -> ImagejRoi:
    roi = ImagejRoi.frombytes(data)
    roi.name = roi.name or path.stem
    return _checked(roi)


def _checked(roi: ImagejRoi) -> ImagejRoi:
    """Raise for a ROI that ImageJ cannot have written."""
    path = roi.multi_coordinates
    points = np.asarray(roi.coordinates() if path is None else path)
    sizes = [roi.float_stroke_width, roi.stroke_width, roi.xd, roi.yd, roi.widthd, roi.heightd]
    if not points.size or not all((np.abs(n) <= 2 * MAX_SIDE).all() for n in (points, sizes)):
        raise ValueError("a ROI's coordinates are missing or out of range")
    if min(roi.t_position, roi.z_position, roi.c_position) < 0:
        raise ValueError("a ROI's position is negative")
    i = 0
    while path is not None and i != len(path):
        # The steps of a Java path: move, line, two kinds of curve, and close.
        numbers = {0: 2, 1: 2, 2: 4, 3: 6, 4: 0}.get(path[i])
        if numbers is None or path[0] != 0 or i + numbers >= len(path):
            raise ValueError("a composite ROI's path is broken")
        i += 1 + numbers
    return roi


def write_rois(path: Path, rois: Iterable[ImagejRoi]) -> None:
    """Write a new .zip for the ROI Manager. Entries are named after their ROIs."""
    seen: Counter[str] = Counter()
    with zipfile.ZipFile(path, "w") as archive:
        for roi in rois:
            stem = "".join(ch if ch.isalnum() or ch in " -" else "_" for ch in roi.name) or "roi"
            seen[stem] += 1
            repeat = f".{seen[stem]}" if seen[stem] > 1 else ""
            archive.writestr(zipfile.ZipInfo(f"{stem}{repeat}.roi"), roi.tobytes())


def is_among(roi: ImagejRoi, others: Iterable[ImagejRoi]) -> bool:
    return any(same_shape(roi, other) for other in others)


def same_shape(a: ImagejRoi, b: ImagejRoi) -> bool:
    """Whether two ROIs are copies, as far as their kind and bounds tell."""
    facts = ("roitype", "left", "top", "right", "bottom", "n_coordinates", "shape_roi_size")
    return all(getattr(a, fact) == getattr(b, fact) for fact in facts)
