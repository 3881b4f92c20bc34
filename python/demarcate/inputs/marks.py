"""What the user drew, as arrays for one field: clumps, seed points and the area to look in."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, Self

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
from demarcate.io.rois import Place, place_of

Seeds = Image | Callable[[Field], ArrayLike | None] | None
"""An image of dots, or a function that gives a field's rows of pixel coordinates."""

Marks = Callable[[Field, np.ndarray], np.ndarray]
"""Gives the number that the user has put on each pixel of a field's box, or 0."""

_SIDE = 4096
"""ROIs on a larger plane are filled anew for each box."""


@dataclass(eq=False)
class Drawn:
    """ROIs, and single pixels as their y and x, as `Marks`. Later ones lie on top."""

    shape: tuple[int, ...]
    items: Sequence[tuple[Place, ImagejRoi | tuple[int, int], int]]
    _kept: tuple[list[int], np.ndarray] | None = None

    @classmethod
    def of(cls, image: Image, rois: Iterable[tuple[ImagejRoi, int]], anywhere: str = "c") -> Self:
        """Each ROI has its number. Where it lies along the axes `anywhere` does not count."""
        free, items = dict.fromkeys(anywhere), list[Any]()
        for roi, number in rois:
            if is_points(roi):
                points = roi_points(roi, image)
                items += [(place._replace(**free), (y, x), number) for place, y, x in points]
            else:
                items.append((place_of(roi, image)._replace(**free), roi, number))
        return cls(image.pixels.shape[-2:], items)

    def __call__(self, field: Field, box: np.ndarray) -> np.ndarray:
        planes = []
        for z in range(*box[0]) if field.z is None else [field.z]:
            shown = [n for n, item in enumerate(self.items) if item[0].covers(field.t, z, field.c)]
            if math.prod(self.shape) > _SIDE**2:
                planes.append(self._filled(self._reaching(shown, box[1:]), box[1:]))
                continue
            if (kept := self._kept) is None or kept[0] != shown:
                kept = self._kept = shown, self._filled(shown, np.outer(self.shape, (0, 1)))
            planes.append(kept[1][slices(box, ndim=2)])
        return np.stack(planes).reshape(extent(box)[-field.ndim :])

    @cached_property
    def boxes(self) -> np.ndarray:
        """Along y and x: around each area, and around the plane for any other ROI."""
        whole = np.outer(self.shape, (0, 1))
        areas = (isinstance(roi, ImagejRoi) and is_area(roi) and roi for _, roi, _ in self.items)
        return np.reshape([roi_box(a, self.shape) if a else whole for a in areas], (-1, 2, 2))

    def _reaching(self, shown: list[int], box: np.ndarray) -> list[int]:
        near = ((self.boxes[..., 0] < box[:, 1]) & (self.boxes[..., 1] > box[:, 0])).all(axis=1)
        return [n for n in shown if near[n]]

    def _filled(self, shown: list[int], box: np.ndarray) -> np.ndarray:
        (top, bottom), (left, right) = box.tolist()
        plane = np.zeros((bottom - top, right - left), np.int32)
        for _, roi, number in (self.items[n] for n in shown):
            if isinstance(roi, ImagejRoi):
                plane[roi_pixels(roi, plane.shape, (top, left))] = number
            elif top <= roi[0] < bottom and left <= roi[1] < right:
                plane[roi[0] - top, roi[1] - left] = number
        return plane


def standing(image: Image, rois: Sequence[tuple[ImagejRoi, int]]) -> Drawn:
    """Areas that were all drawn in one frame hold for every frame, and likewise for slices."""
    places = [place_of(roi, image) for roi, _ in rois]
    once = (axis for axis in "tz" if len({getattr(place, axis) for place in places}) == 1)
    return Drawn.of(image, rois, anywhere="c" + "".join(once))


def areas_among(rois: Iterable[ImagejRoi], option: str) -> list[ImagejRoi]:
    if not (areas := list(filter(is_area, rois))):
        raise InputError(f"'{option}' holds no area ROI. Draw one, or leave it out.")
    return areas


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


def clump_labels(rois: Sequence[ImagejRoi], image: Image, field: Field, box: Box) -> np.ndarray:
    """Area ROIs as labels; where two overlap, the earlier keeps the pixels.

    In a volume, ROIs of one name are one clump. If no name recurs, touching ROIs are.
    """
    areas, numbers = areas_among(rois, "clumps")[::-1], dict[str | int, int]()
    keys = [(field.z is None and roi.name) or index for index, roi in enumerate(areas)]
    numbered = zip(areas, (numbers.setdefault(key, len(numbers) + 1) for key in keys), strict=True)
    labels = Drawn.of(image, numbered, anywhere="")(field, box_of(box))
    return labels if field.z is not None or len(numbers) < len(areas) else labels > 0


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
