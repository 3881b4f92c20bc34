"""The pixels that a ROI marks, by ImageJ's rules."""

from math import comb

import numpy as np
import scipy
import skimage
from roifile import ROI_OPTIONS, ROI_TYPE, ImagejRoi

from demarcate.core.image import Image
from demarcate.core.limits import MAX_SIDE
from demarcate.geometry.clumps import ranges
from demarcate.io.outlines import CLOSE, MOVE, is_area
from demarcate.io.rois import Place, place_of, place_of_index

_CURVE_STEPS = np.linspace(0, 1, 33)[1:, None]

Pixels = tuple[np.ndarray, np.ndarray]
"""Rows and columns, to index a plane with."""


def is_points(roi: ImagejRoi) -> bool:
    return roi.roitype == ROI_TYPE.POINT


def roi_pixels(roi: ImagejRoi, shape: tuple[int, ...], origin: tuple[int, int] = (0, 0)) -> Pixels:
    """The pixels that lie in an area, under a line, or at points.

    They are those of a window of `shape`, whose first pixel is row and column `origin`.
    """
    height, width = shape[-2:]
    if is_area(roi):
        return _fill([loop - origin[::-1] for loop in _loops(roi)], height, width)
    points = np.asarray(roi.coordinates(), float)
    if not is_points(roi):
        thickness = roi.float_stroke_width or roi.stroke_width
        points = _smoothed(roi, points) - origin[::-1]
        if thickness <= 1 or not np.ptp(points, axis=0).any():
            return _line(points, height, width)
        # As in ImageJ's Line to Area, only a straight line runs between the pixels' corners.
        bands = _bands(points + 0.5 * (roi.roitype != ROI_TYPE.LINE), thickness / 2)
        y, x = np.hstack([_fill([band], height, width) for band in bands])
        return np.divmod(np.unique(y * width + x), width)
    x, y = np.floor(points - origin[::-1] + 0.5).astype(np.intp).T
    return _within(y, x, height, width)


def roi_mask(
    roi: ImagejRoi, shape: tuple[int, ...], origin: tuple[int, int] = (0, 0)
) -> np.ndarray:
    """`roi_pixels` as a bool plane."""
    mask = np.zeros(shape[-2:], bool)
    mask[roi_pixels(roi, shape, origin)] = True
    return mask


def roi_box(roi: ImagejRoi, shape: tuple[int, ...]) -> np.ndarray:
    """The start and stop, along y and x, of an area's part of a plane of `shape`."""
    corners = np.concatenate(_loops(roi))[:, ::-1]
    ends = np.column_stack([np.floor(corners.min(axis=0)), np.ceil(corners.max(axis=0))])
    return ends.clip(0, np.array(shape[-2:])[:, None]).astype(int)


def roi_points(roi: ImagejRoi, image: Image) -> list[tuple[Place, int, int]]:
    """The place, row and column of each point. Those of one ROI may lie in different planes."""
    x, y = np.floor(np.asarray(roi.coordinates(), float) + 0.5).astype(int).T.tolist()
    indices = [0] * len(x) if roi.counter_positions is None else roi.counter_positions.tolist()
    places = [place_of_index(i, image) if i else place_of(roi, image) for i in indices]
    return list(zip(places, y, x, strict=True))


def _loops(roi: ImagejRoi) -> list[np.ndarray]:
    if roi.multi_coordinates is not None:
        return _flatten(roi.multi_coordinates.astype(float))
    if roi.roitype not in (ROI_TYPE.RECT, ROI_TYPE.OVAL):
        return [_smoothed(roi, np.asarray(roi.coordinates(), float))]
    low, high = np.array([roi.left, roi.top], float), np.array([roi.right, roi.bottom], float)
    if roi.subpixelrect:  # the whole-number bounds have 16 bits, and wrap round
        low += np.rint(([roi.xd, roi.yd] - low) / 2**16) * 2**16
        high += np.rint((np.add(low, [roi.widthd, roi.heightd]) - high) / 2**16) * 2**16
    radii = (high - low) / 2
    if roi.roitype == ROI_TYPE.RECT:
        radii = np.minimum(radii, roi.rounded_rect_arc_size / 2)
    angles = (np.arange(2048) + 0.5) * np.pi / 1024
    circle = np.column_stack([np.cos(angles), np.sin(angles)])
    return [np.where(circle > 0, high - radii, low + radii) + circle * radii]


def _smoothed(roi: ImagejRoi, points: np.ndarray) -> np.ndarray:
    """The spline through the points, where the user asked ImageJ to fit one."""
    if not roi.options & ROI_OPTIONS.SPLINE_FIT or len(points) < 3:
        return points
    knots = np.vstack([points, points[:1]]) if is_area(roi) else points
    along = np.cumsum([0, *np.sqrt(np.hypot(*np.diff(knots, axis=0).T)).clip(1e-3)])
    spline = scipy.interpolate.CubicSpline(
        along, knots, bc_type="periodic" if is_area(roi) else "natural"
    )
    return spline(np.linspace(0, along[-1], 32 * len(knots)))


def _flatten(path: np.ndarray) -> list[np.ndarray]:
    """A composite ROI's path as polygons. Its curves are Bézier's, of the step's own degree."""
    loops: list[list[np.ndarray]] = []
    i = 0
    while i < len(path):
        step = int(path[i])
        count = 0 if step == CLOSE else max(step, 1)
        points = path[i + 1 : i + 1 + 2 * count].reshape(-1, 2)
        i += 1 + 2 * count
        if step == MOVE:
            loops.append([])
        if count > 1:
            s, controls = _CURVE_STEPS, [loops[-1][-1], *points]
            terms = [
                comb(count, k) * s**k * (1 - s) ** (count - k) * p for k, p in enumerate(controls)
            ]
            points = np.sum(terms, axis=0)
        loops[-1].extend(points)
    return [np.array(loop) for loop in loops]


def _nearest(values: np.ndarray, highest: int) -> np.ndarray:
    return np.floor(values + 0.5).clip(0, highest).astype(np.intp)


def _fill(loops: list[np.ndarray], height: int, width: int) -> Pixels:
    """The pixels whose centres lie inside an odd number of loops."""
    x0, y0 = np.concatenate(loops).T
    x1, y1 = np.concatenate([np.roll(loop, -1, axis=0) for loop in loops]).T
    first, last = _nearest(np.sort([y0, y1], axis=0), height)
    edge, row = np.arange(len(y0)).repeat(last - first), ranges(first, last - first)
    slope = (x1 - x0)[edge] / (y1 - y0)[edge]
    crossing = _nearest(x0[edge] + (row + 0.5 - y0[edge]) * slope + 1e-8, width)
    order = np.lexsort((crossing, row))
    starts, stops = crossing[order].reshape(-1, 2).T
    return row[order[::2]].repeat(stops - starts), ranges(starts, stops - starts)


def _line(points: np.ndarray, height: int, width: int) -> Pixels:
    """The pixels of a thin line."""
    corners = np.floor(points + 0.5).clip(-MAX_SIDE, MAX_SIDE).astype(int).tolist()
    ends = zip(corners, corners[1:] or corners, strict=False)
    y, x = np.hstack([skimage.draw.line(y0, x0, y1, x1) for (x0, y0), (x1, y1) in ends])
    return _within(y, x, height, width)


def _bands(points: np.ndarray, reach: float) -> list[np.ndarray]:
    """A rectangle along each step of a line, and the wedges between those at each bend."""
    points = points[[True, *np.diff(points, axis=0).any(axis=1)]]
    steps = np.diff(points, axis=0)
    across = steps[:, ::-1] * (1, -1) * reach / np.hypot(*steps.T)[:, None]
    starts, ends, before, after = points[:-1], points[1:], across[:-1], across[1:]
    rectangles = np.stack([starts + across, ends + across, ends - across, starts - across], axis=1)
    wedges = points[1:-1, None] + np.stack([before, after, -before, -after], axis=1)
    return [*rectangles, *wedges]


def _within(y: np.ndarray, x: np.ndarray, height: int, width: int) -> Pixels:
    inside = (x >= 0) & (x < width) & (y >= 0) & (y < height)
    return y[inside], x[inside]
