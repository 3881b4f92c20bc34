"""Ellipses, and the slices of ellipsoids, as ImageJ's elliptical ROIs."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

import numpy as np
from roifile import ROI_OPTIONS, ROI_SUBTYPE, ROI_TYPE, ImagejRoi

from demarcate.core.image import Image
from demarcate.io.outlines import roi_fields
from demarcate.io.rois import Place, position_fields

_ANGLES = np.linspace(0, 2 * np.pi, 72, endpoint=False)
_CIRCLE = np.column_stack([np.cos(_ANGLES), np.sin(_ANGLES)])
_COLOUR = (0, 255, 0)


def ellipse_rois(
    ellipses: tuple[np.ndarray, np.ndarray],
    ids: Iterable[int],
    spacing: Sequence[float],
    place: Place,
    on: Image,
) -> Iterator[ImagejRoi]:
    """ROIs for centres and shape matrices in physical units; in 3-D, one for each slice cut."""
    scale = np.asarray(spacing)
    centres, shapes = ellipses[0] / scale, ellipses[1] / np.outer(scale, scale)
    for label, centre, shape in zip(ids, centres, shapes, strict=True):
        if len(centre) == 2:
            yield _roi(label, centre, shape, position_fields(place, on))
            continue
        reach, lean = np.sqrt(shape[0, 0]), shape[1:, 0] / shape[0, 0]
        widest = shape[1:, 1:] - np.outer(lean, shape[0, 1:])
        for z in np.flatnonzero(np.abs(np.arange(on.slices) - centre[0]) < reach).tolist():
            height = z - centre[0]
            section = widest * (1 - (height / reach) ** 2)
            position = position_fields(place._replace(z=z), on)
            yield _roi(label, centre[1:] + lean * height, section, position)


def _roi(label: int, centre: np.ndarray, shape: np.ndarray, position: dict) -> ImagejRoi:
    values, vectors = np.linalg.eigh(shape[::-1, ::-1])
    minor, major = np.sqrt(values.clip(1e-6))
    middle = centre[::-1] + 0.5
    roi = ImagejRoi.frompoints(middle + (_CIRCLE * (minor, major)) @ vectors.T)
    roi.roitype, roi.subtype = ROI_TYPE.FREEHAND, ROI_SUBTYPE.ELLIPSE
    roi.options |= ROI_OPTIONS.OVERLAY_NAMES
    roi.x1, roi.y1 = middle - major * vectors[:, 1]
    roi.x2, roi.y2 = middle + major * vectors[:, 1]
    # ImageJ keeps the aspect ratio as a float in four bytes that roifile knows by other names.
    packed = np.array(minor / major, ">f4").tobytes()
    roi.arrow_style_or_aspect_ratio, roi.arrow_head_size = packed[:2]
    roi.rounded_rect_arc_size = int.from_bytes(packed[2:], signed=True)
    return replace(roi, **roi_fields(f"{label} ellipse", _COLOUR, ellipse=label), **position)
