"""The regions in which objects are counted: area ROIs, or labels such as those of classify."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
from roifile import ImagejRoi

from demarcate.core.errors import InputError
from demarcate.core.fields import Field
from demarcate.core.image import Image
from demarcate.inputs.marks import areas_among, marked, standing
from demarcate.inputs.request import Request
from demarcate.io.outlines import is_object

_OPTION = "by_region"
Marked = Image | Sequence[ImagejRoi]


class Regions(NamedTuple):
    """Those of one field."""

    read: Callable[[np.ndarray], np.ndarray]
    """The region of each pixel of a box as a whole number, or 0 for none."""
    names: Mapping[int, str] = {}

    def name(self, number: int) -> str:
        return self.names.get(number, str(number) if number else "")


def given_regions(request: Request) -> Marked | None:
    if _OPTION not in request.marks:
        return request.images.get(_OPTION)
    return areas_among((roi for roi in request.marks[_OPTION] if not is_object(roi)), _OPTION)


def regions_in(areas: Marked, image: Image, field: Field) -> Regions:
    """ROIs of one name are one region. Where two overlap, the smaller has the pixels."""
    if isinstance(areas, Image):
        return Regions(partial(_stored, areas, image, field._replace(c=0)))
    names = [roi.name or f"region {index}" for index, roi in enumerate(areas, 1)]
    numbers = {name: number for number, name in enumerate(dict.fromkeys(names), 1)}
    drawn = sorted(
        zip(areas, map(numbers.__getitem__, names), strict=True),
        key=lambda pair: (pair[0].left - pair[0].right) * (pair[0].bottom - pair[0].top),
    )
    by_number = {number: name for name, number in numbers.items()}
    return Regions(partial(standing(image, drawn), field), by_number)


def _stored(regions: Image, image: Image, field: Field, box: np.ndarray) -> np.ndarray:
    values = marked(regions, image, _OPTION, field, box)
    if not ((values >= 0) & (values < 2**31) & (values % 1 == 0)).all():
        raise InputError(f"'{_OPTION}' ({regions.name}) is no label image. Give labels or ROIs.")
    return values.astype(np.int32)
