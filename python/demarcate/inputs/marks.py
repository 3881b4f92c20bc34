"""What the user drew, as arrays for one field: clumps, seed points and the area to look in."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from roifile import ImagejRoi

from demarcate.core.errors import InputError
from demarcate.core.fields import Box, Field
from demarcate.core.grid import box_of, boxes_in, enclosing, extent, read, slices, whole_box
from demarcate.core.image import Image
from demarcate.inputs.masks import packed
from demarcate.inputs.request import Request, check_same_size
from demarcate.io.raster import is_area, is_points, roi_box, roi_mask, roi_pixels, roi_points
from demarcate.io.rois import place_of

Seeds = Image | Callable[[Field], ArrayLike | None] | None
"""An image of dots, or a function that gives a field's rows of pixel coordinates."""

_SIDE = 4096


class DrawnArea:
    """The mask of area ROIs on a slide. It is filled a window at a time, when it is indexed."""

    ndim = 2

    def __init__(self, rois: Sequence[ImagejRoi], shape: tuple[int, ...]) -> None:
        self.shape, boxes = shape[-2:], ((roi, roi_box(roi, shape)) for roi in rois if is_area(roi))
        self.areas = [(roi, box) for roi, box in boxes if np.diff(box).all()]
        if not self.areas:
            raise InputError("'within' holds no area on this image. Draw one, or leave it out.")
        every = np.array([box for _, box in self.areas])
        self.box = slices(enclosing(every))
        self.largest = slices(every[np.diff(every).prod(axis=1).argmax()])

    def __getitem__(self, window: Box) -> np.ndarray:
        low, high = box_of(window)[1:].T
        mask = np.zeros(high - low, bool)
        for roi, box in self.areas:
            if (box[:, 0] < high).all() and (box[:, 1] > low).all():
                mask[roi_pixels(roi, mask.shape, tuple(low.tolist()))] = True
        return mask

    def mean(self) -> float:
        tiles = (slices(box, ndim=2) for box in boxes_in(box_of(self.box), (_SIDE,) * 3))
        return sum(np.count_nonzero(self[tile]) for tile in tiles) / math.prod(self.shape)


def selected_area(request: Request) -> Any:
    """The plane's pixels inside an area selection, which holds for every plane, or `within`.

    It is None, a mask, or on a slide a `DrawnArea`.
    """
    if "within" in request.marks:
        area = DrawnArea(request.marks["within"], request.image.pixels.shape)
        is_slide = math.prod(area.shape) > _SIDE**2
        return area if is_slide else area[tuple(slice(0, n) for n in area.shape)]
    if (within := request.images.get("within")) is not None:
        field = Field(0, None if within.slices > 1 else 0, 0)
        return marked(within, request.image, "within", field, whole_box(within, field)) != 0
    selection = request.selection
    if selection is None or not is_area(selection):
        return None
    return roi_mask(selection, request.image.pixels.shape)


def marked(marks: Image, image: Image, option: str, field: Field, box: np.ndarray) -> np.ndarray:
    """A box of a mask or label image that lies on `image`. A single plane holds for every plane."""
    channel = None if marks.rgb else field.c if marks.channels == image.channels else 0
    if marks.pixels.shape[:2] + marks.pixels.shape[3:] == (1, 1, *image.pixels.shape[3:]):
        shown = read(marks, Field(0, 0, 0), np.vstack([(0, 1), box[1:]]), channel)
    else:
        check_same_size(image, marks, option)
        shown = read(marks, field, box, channel)
    return np.broadcast_to(packed(shown) if marks.rgb else shown[0], extent(box)[-field.ndim :])


def clump_labels(
    rois: Sequence[ImagejRoi], image: Image, field: Field, box: Box | None = None
) -> np.ndarray:
    """Area ROIs as labels; where two overlap, the earlier keeps the pixels.

    In a volume, ROIs of one name are one clump. If no name recurs, touching ROIs are.
    """
    areas = [roi for roi in rois if is_area(roi)]
    if not areas:
        raise InputError("'clumps' holds no area ROI. Outline the clumps, or leave it out.")
    box = box or field.whole(image)
    down, across = box[-2:]
    depths = range(box[0].start, box[0].stop) if field.z is None else [field.z]
    labels = np.zeros((len(depths), down.stop - down.start, across.stop - across.start), np.int32)
    numbers: dict[str | int, int] = {}
    for index, roi in reversed(list(enumerate(areas))):
        place = place_of(roi, image)
        planes = [i for i, z in enumerate(depths) if place.covers(field.t, z, field.c)]
        key = (roi.name or index) if field.z is None else index
        number = numbers.setdefault(key, len(numbers) + 1)
        if planes:
            rows, columns = roi_pixels(roi, labels.shape, (down.start, across.start))
            labels[np.array(planes)[:, None], rows, columns] = number
    if field.z is not None:
        return labels[0]
    return labels if len(numbers) < len(areas) else labels > 0


def seeds_of(request: Request) -> Seeds:
    """Those of the option `seeds`, or else the selected points."""
    if "seeds" in request.values:
        return lambda field: request.values["seeds"]
    if "seeds" not in request.images:
        return partial(_seed_points, request)
    check_same_size(request.image, request.images["seeds"], "seeds")
    return request.images["seeds"]


def _seed_points(request: Request, field: Field) -> np.ndarray | None:
    """The field's seeds as (n, d) pixel coordinates, or None if it has none."""
    rois = request.marks.get("seeds", [request.selection] if request.selection else [])
    points = [p for roi in rois if is_points(roi) for p in roi_points(roi, request.image)]
    if "seeds" in request.marks and not points:
        raise InputError("'seeds' holds no point ROI. Mark the cells with the Multi-point tool.")
    if field.z is not None:
        found = [(y, x) for place, y, x in points if place.covers(field.t, field.z, field.c)]
        return np.array(found) if found else None
    if any(place.z is None for place, _, _ in points):
        raise InputError("A seed point belongs to no slice. Click each seed in its own slice.")
    deep = [(p.z, y, x) for p, y, x in points if p.covers(field.t, p.z or 0, field.c)]
    return np.array(deep) if deep else None
