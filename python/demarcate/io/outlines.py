"""Labels as ROIs that run along pixel edges, so that ImageJ fills exactly the label."""

import math
from collections.abc import Mapping
from functools import lru_cache
from typing import Any

import numpy as np
from roifile import ROI_OPTIONS, ROI_TYPE, ImagejRoi

from demarcate.core.errors import InputError
from demarcate.core.parallel import kernel
from demarcate.io.colours import Colour

FORMAT_VERSION = 1
"""Of the properties on an object's ROI: `demarcate` (this number), `id`, and what is known."""

MOVE, LINE, QUADRATIC, CUBIC, CLOSE = range(5)
"""The steps of a composite ROI's path."""

_AREAS = (ROI_TYPE.POLYGON, ROI_TYPE.RECT, ROI_TYPE.OVAL, ROI_TYPE.FREEHAND, ROI_TYPE.TRACED)
_LARGEST_SHORT = 2**15 - 1
_SHOW_NAMES = ROI_OPTIONS.OVERLAY_NAMES


def roi_properties(roi: ImagejRoi) -> Mapping[str, str]:
    """The properties of a ROI that Demarcate made; none for anyone else's."""
    return _parse(roi.props) if "demarcate: " in roi.props else {}


@lru_cache(maxsize=2**17)
def _parse(props: str) -> Mapping[str, str]:
    pairs = (line.partition(": ") for line in props.splitlines())
    properties = {key: value for key, _, value in pairs}
    if properties.get("demarcate", str(FORMAT_VERSION)) != str(FORMAT_VERSION):
        raise InputError("Another version of Demarcate made this overlay. Update, or remove it.")
    return properties if "demarcate" in properties else {}


def is_area(roi: ImagejRoi) -> bool:
    return roi.roitype in _AREAS


def is_object(roi: ImagejRoi) -> bool:
    """Whether it outlines an object: it is no tissue class, ellipse, track or ROI of the user's."""
    properties = roi_properties(roi)
    return "id" in properties and "class" not in properties and is_area(roi)


def stroke(colour: Colour) -> bytes:
    """An opaque colour as a ROI stores it."""
    return bytes((255, *colour))


def roi_fields(name: str, colour: Colour, /, **properties: Any) -> dict[str, Any]:
    """Those that say how one of Demarcate's ROIs looks, and what it carries."""
    stored = {"demarcate": FORMAT_VERSION, **properties}
    props = "".join(f"{key}: {value}\n" for key, value in stored.items())
    return {"name": name, "stroke_color": stroke(colour), "props": props}


def trace(plane: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The (x, y) corners of all loops, where each loop ends among them, and each loop's label."""
    padded = np.zeros((plane.shape[0] + 2, plane.shape[1] + 2), np.int32)
    padded[1:-1, 1:-1] = plane
    return _trace(padded)


def outlines(plane: np.ndarray, left: int = 0, top: int = 0) -> dict[int, list[np.ndarray]]:
    """Each label's closed loops, outer ones and holes alike, as (x, y) pixel corners."""
    corners, ends, owners = trace(plane)
    corners += np.array((left, top), np.int32)
    loops: dict[int, list[np.ndarray]] = {}
    start = 0
    for owner, end in zip(owners.tolist(), ends.tolist(), strict=True):
        loops.setdefault(owner, []).append(corners[start:end])
        start = end
    return dict(sorted(loops.items()))


def area_roi(loops: list[np.ndarray], **fields: Any) -> ImagejRoi:
    """A traced polygon or, for several loops, fractions or over 16 bits, a composite ROI."""
    corners = loops[0] if len(loops) == 1 else np.concatenate(loops)
    is_whole = corners.dtype.kind == "i" or not (corners % 1).any()
    left, top = map(math.floor, corners.min(axis=0).tolist())
    right, bottom = map(math.ceil, corners.max(axis=0).tolist())
    roi = ImagejRoi(left=left, top=top, right=right, bottom=bottom, options=_SHOW_NAMES, **fields)
    if is_whole and len(loops) == 1 and max(right, bottom, len(corners)) <= _LARGEST_SHORT:
        roi.roitype = ROI_TYPE.TRACED if corners.dtype.kind == "i" else ROI_TYPE.POLYGON
        roi.integer_coordinates = (corners - (left, top)).astype(np.int32)
        roi.n_coordinates = len(corners)
    else:
        roi.roitype = ROI_TYPE.RECT
        roi.multi_coordinates = np.concatenate([_path(loop) for loop in loops])
        roi.shape_roi_size = roi.multi_coordinates.size
    return roi


def _path(loop: np.ndarray) -> np.ndarray:
    path = np.full(3 * len(loop) + 1, LINE, np.float32)
    path[0], path[-1] = MOVE, CLOSE
    path[1::3], path[2::3] = loop.T
    return path


@kernel
def _trace(padded: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Walk each boundary with its label on the right, joining pixels that meet at a corner."""
    height, width = padded.shape
    flat = padded.ravel()
    edges = 0
    for p in range(width, flat.size):
        edges += flat[p] != flat[p - width]
    corners = np.empty((4 * edges, 2), np.int32)
    ends = np.empty(2 * edges, np.int64)
    owners = np.empty(2 * edges, np.int32)
    walked = np.zeros(flat.size, np.bool_)
    # Corner p is the top left of pixel p. Headings: east, south, west, north.
    forward = (1, width, -1, -width)
    ahead_right = (0, -1, -width - 1, -width)
    n = loops = 0
    for start in range(width, (height - 1) * width):
        label = flat[start]
        if label == 0 or flat[start - width] == label or walked[start]:
            continue
        p, heading = start, 0
        while True:
            if heading == 0:
                walked[p] = True
            p += forward[heading]
            left = (heading + 3) % 4
            if flat[p + ahead_right[left]] == label:
                turned = left
            elif flat[p + ahead_right[heading]] == label:
                turned = heading
            else:
                turned = (heading + 1) % 4
            if turned != heading:
                corners[n, 0], corners[n, 1] = p % width - 1, p // width - 1
                n += 1
            heading = turned
            if p == start and heading == 0:
                break
        ends[loops], owners[loops] = n, label
        loops += 1
    return corners[:n], ends[:loops], owners[:loops]
