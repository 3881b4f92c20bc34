"""What the user drew, as arrays for one field: clumps, seed points and the area to look in."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from roifile import ImagejRoi
from scipy import ndimage

from demarcate.core.errors import InputError
from demarcate.core.fields import Field
from demarcate.core.grid import box_of, boxes_in, enclosing, extent, read, slices, whole_box
from demarcate.core.image import Image
from demarcate.inputs.masks import packed
from demarcate.inputs.request import Request, check_same_size
from demarcate.io.outlines import is_area
from demarcate.io.raster import is_points, roi_box, roi_pixels, roi_points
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


@dataclass(frozen=True, eq=False)
class Area:
    """Where to look in `image`."""

    image: Image
    marks: Marks
    boxes: np.ndarray
    """Around each of its parts, in any field. There is at least one."""

    def __call__(self, field: Field, box: np.ndarray) -> np.ndarray:
        return self.marks(field, box) != 0

    def around(self, field: Field, sampled: bool = False) -> np.ndarray:
        """Between a slide's annotations there may be only glass, so the largest is `sampled`."""
        is_slide = math.prod(self.image.pixels.shape[-2:]) > _SIDE**2
        largest = self.boxes[np.diff(self.boxes).prod(axis=1).argmax()]
        box = largest if sampled and is_slide else enclosing(self.boxes)
        return box if field.z is None else np.vstack([(0, 1), box[1:]])

    def share(self, fields: Sequence[Field]) -> float:
        """Of the pixels of these fields."""
        tiles = ((f, box) for f in fields for box in boxes_in(self.around(f), (1, _SIDE, _SIDE)))
        whole = len(fields) * math.prod(extent(whole_box(self.image, fields[0])))
        return sum(np.count_nonzero(self.marks(*tile)) for tile in tiles) / whole


def selected_area(request: Request) -> Area | None:
    """That of the option `within`, or else an area selection, which holds for every plane."""
    image, selection = request.image, request.selection
    whole = whole_box(image, Field(0, None, 0))
    if (within := request.images.get("within")) is not None:
        used = np.asarray(within.pixels.any(axis=(0, 2))).view(np.uint8)
        box = box_of(next(iter(ndimage.find_objects(used)), slices(whole)))
        box[0] = box[0] if within.slices > 1 else whole[0]
        marks = partial(marked, within, image, "within")
        marks(Field(0, 0, 0), np.outer((1, 1, 1), (0, 1)))  # it refuses a mask of another size
        return Area(image, marks, box[None])
    if "within" not in request.marks and (selection is None or not is_area(selection)):
        return None
    rois = areas_among(request.marks.get("within", filter(None, [selection])), "within")
    drawn = standing(image, [(roi, 1) for roi in rois])
    boxes = [[whole[0], *box] for box in drawn.boxes if np.diff(box).all()]
    if not boxes:
        raise InputError("The area to look in lies outside this image. Draw it again.")
    return Area(image, drawn, np.array(boxes))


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
    rois: Sequence[ImagejRoi], image: Image, field: Field, box: np.ndarray
) -> np.ndarray:
    """Area ROIs as labels; where two overlap, the earlier keeps the pixels.

    In a volume, ROIs of one name are one clump. If no name recurs, touching ROIs are.
    """
    areas, numbers = areas_among(rois, "clumps")[::-1], dict[str | int, int]()
    keys = [(field.z is None and roi.name) or index for index, roi in enumerate(areas)]
    numbered = zip(areas, (numbers.setdefault(key, len(numbers) + 1) for key in keys), strict=True)
    labels = Drawn.of(image, numbered, anywhere="")(field, box)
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
