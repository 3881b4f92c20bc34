"""Cells that somebody has outlined, as ROIs or in a label image, and where that is complete."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import repeat
from typing import Any

import numpy as np
from roifile import ImagejRoi

from demarcate.core.errors import InputError
from demarcate.core.fields import Field, list_fields
from demarcate.core.grid import slices, whole_box
from demarcate.core.image import Image
from demarcate.geometry.clumps import find_clumps
from demarcate.geometry.sections import join_sections
from demarcate.inputs.marks import Drawn, areas_among, marked
from demarcate.inputs.mask_image import MaskImage, mask_channels
from demarcate.inputs.masks import as_regions
from demarcate.inputs.request import Request, check_same_size
from demarcate.inputs.stacks import check_fits
from demarcate.io.outlines import is_area, roi_properties
from demarcate.io.raster import is_points, roi_mask, roi_points
from demarcate.io.rois import Place, is_among, place_of, position_fields


@dataclass(frozen=True, eq=False)
class Outlines:
    """The cells of `image`, in `painted` or else in `rois`. `stack` is as for `list_fields`."""

    image: Image
    stack: str
    rois: Sequence[ImagejRoi] = ()
    painted: Image | None = None

    @classmethod
    def named(cls, request: Request, option: str, stack: str) -> "Outlines | None":
        """Those that `option` names, if it was given."""
        if option in request.images:
            check_same_size(request.image, request.images[option], option)
            return cls(request.image, stack, painted=request.images[option])
        return cls(request.image, stack, request.marks[option]) if option in request.marks else None

    @cached_property
    def channels(self) -> list[int]:
        """Those that hold labels."""
        fields = list_fields(self.image, self.stack, [0])
        return [0] if self.painted is None else mask_channels(self.painted, fields)

    @cached_property
    def fields(self) -> list[Field]:
        if self.painted is not None and not self.channels:
            raise InputError(
                f"{self.painted.name} is a grey or colour image, not labels or a mask."
            )
        return list_fields(self.image, self.stack, self.channels)

    @cached_property
    def mask(self) -> MaskImage | None:
        return None if self.painted is None else MaskImage(self.painted, self.fields)

    @property
    def is_points(self) -> bool:
        return any(map(is_points, self.rois)) and not self._areas

    def marked(self) -> list[Field]:
        """Of several fields, one without ROIs has not been looked at. It is not known as empty."""
        if self.painted is not None or len(self.fields) == 1:
            return self.fields
        places = [p[0] for p in self._points] if self.is_points else [a[0] for a in self._areas]
        planes = {(place.t or 0, z) for place in places for z in (place.z or 0, None)}
        return [field for field in self.fields if (field.t, field.z) in planes]

    def labels(self, field: Field) -> np.ndarray:
        """All of one field, in their only channel. In a mask, each connected piece is a cell."""
        check_fits(self.image, field)
        channel, *others = {each.c for each in self.fields}
        if others:
            name = (self.painted or self.image).name
            raise InputError(f"{name} has labels in {len(others) + 1} channels. Give one of them.")
        labels = self.read(field._replace(c=channel), whole_box(self.image, field))
        is_mask = self.mask is not None and not self.mask.is_numbered
        return find_clumps(labels > 0).labels() if is_mask else labels

    def read(self, field: Field, box: np.ndarray) -> np.ndarray:
        """Where ROIs overlap, the earlier keeps the pixels. A point is an object of one pixel."""
        if self.mask is not None:
            values = self.mask.values(field, box)
            if values.dtype.kind == "f" or values.min() < 0 or values.max() >= 2**31:
                regions = as_regions(values)
                return regions if regions.dtype != bool else regions * _label_of(values)
            return values.astype(np.int32, order="C")
        if field.z is None:  # its sections are joined over all of it
            volume, areas = self._drawn(field, whole_box(self.image, field)), self._areas_in(field)
            return (_owners(volume, areas)[volume] if areas else volume)[slices(box)]
        return self._drawn(field, box)

    def sections(self, field: Field) -> dict[int, list[tuple[int, ImagejRoi]]]:
        """Each cell's area ROIs, after their slices within the field, by its label."""
        areas, cells = self._areas_in(field), dict[int, list[tuple[int, ImagejRoi]]]()
        owners = np.arange(len(areas) + 1)
        if areas and field.z is None:
            owners = _owners(self._drawn(field, whole_box(self.image, field)), areas)
        for owner, area in zip(owners[1:].tolist(), areas, strict=True):
            cells.setdefault(owner, []).append(area)
        return cells

    def _areas_in(self, field: Field) -> list[tuple[int, ImagejRoi]]:
        return [(z, roi) for place, roi in self._areas if (z := _depth(place, field)) is not None]

    def _drawn(self, field: Field, box: np.ndarray) -> np.ndarray:
        """Each ROI has a number of its own."""
        if field.z is None:
            check_fits(self.image, field)
        points = enumerate(self._points if self.is_points else (), 1)
        items: list[Any] = [(place._replace(c=None), (y, x), n) for n, (place, y, x) in points]
        for number, (z, roi) in reversed(list(enumerate(self._areas_in(field), 1))):
            items.append((Place(z=z + (field.z or 0)), roi, number))
        return Drawn(self.image.pixels.shape[-2:], items)(field, box)

    @cached_property
    def _areas(self) -> list[tuple[Place, ImagejRoi]]:
        areas = filter(is_area, self.rois)
        return [(self._checked(place_of(roi, self.image), roi), roi) for roi in areas]

    @cached_property
    def _points(self) -> list[tuple[Place, int, int]]:
        return [
            (self._checked(place, roi), y, x)
            for roi in filter(is_points, self.rois)
            for place, y, x in roi_points(roi, self.image)
        ]

    def _checked(self, place: Place, roi: ImagejRoi) -> Place:
        frames, slices, _, height, width = self.image.pixels.shape
        if (place.t is None and frames > 1) or (place.z is None and slices > 1):
            raise InputError(
                f"The ROI '{roi.name}' belongs to no one slice or frame of {self.image.name}. "
                "Give each ROI its position, under Properties in the ROI Manager."
            )
        if (
            (place.t or 0) >= frames
            or (place.z or 0) >= slices
            or (roi.top > height or roi.left > width)
        ):
            raise InputError(
                f"The ROI '{roi.name}' lies outside {self.image.name} ({self.image.describe()}). "
                "Check that the ROIs belong to this image."
            )
        return place


def _depth(place: Place, field: Field) -> int | None:
    """Its slice within the field, if it lies there."""
    t, z = place.t or 0, place.z or 0
    return z - (field.z or 0) if t == field.t and field.z in (None, z) else None


def in_every_frame(rois: Sequence[ImagejRoi], image: Image) -> Sequence[ImagejRoi]:
    """A ROI that belongs to no one frame of a movie, once for each."""
    placed = []
    for roi in rois:
        if (place := place_of(roi, image)).t is None and image.frames > 1:
            for t in range(image.frames):
                position: dict[str, Any] = position_fields(place._replace(t=t), image)
                placed.append(replace(roi, **position))
        else:
            placed.append(roi)
    return placed


def _label_of(values: np.ndarray) -> np.int32:
    """The one value of a mask if it can be a label, or else 1."""
    value = values.max()
    return np.int32(value if 0 < value < 2**31 and value % 1 == 0 else 1)


def _owners(volume: np.ndarray, areas: Sequence[tuple[int, ImagejRoi]]) -> np.ndarray:
    """Sections of one name are one cell. Where names do not tell, those that overlap are."""
    names = [roi_properties(roi).get("id", roi.name) for _, roi in areas]
    once_a_slice = len({(z, n) for (z, _), n in zip(areas, names, strict=True)}) == len(areas)
    if once_a_slice and (len(set(names)) < len(names) or roi_properties(areas[0][1])):
        owners = np.r_[0, np.unique(names, return_inverse=True)[1] + 1]
    else:
        sizes = np.bincount(volume.ravel(), minlength=len(areas) + 1)
        owners = join_sections(list(volume), sizes)
    return owners.astype(np.int32)


def complete_area(request: Request, field: Field, cells: Sequence[ImagejRoi]) -> np.ndarray | None:
    """Where the outlines are complete, as one plane if that holds for all slices.

    It is the option `within` or the selection, unless that is one of `cells`. None is everywhere.
    """
    if "within" in request.images:
        within = request.images["within"]
        inside = marked(within, request.image, "within", field, whole_box(request.image, field))
        return as_regions(inside[0] if field.ndim == 3 and within.slices == 1 else inside) > 0
    selection, shape = request.selection, request.image.pixels.shape
    if "within" not in request.marks:
        if not selection or not is_area(selection) or is_among(selection, cells):
            return None
        return roi_mask(selection, shape)
    areas = areas_among(request.marks["within"], "within")
    drawn = Drawn.of(request.image, zip(areas, repeat(1)))
    if field.z is None and all(place.z is None for place, _, _ in drawn.items):
        field = field._replace(z=0)
    return drawn(field, whole_box(request.image, field)) > 0
