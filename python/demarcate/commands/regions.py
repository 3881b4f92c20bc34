"""The regions in which objects are counted: area ROIs, or labels such as those of classify."""

from functools import partial

import numpy as np
from roifile import ImagejRoi

from demarcate.commands.contract import Request
from demarcate.commands.overlaid import is_object
from demarcate.core.errors import InputError
from demarcate.core.fields import Box, Field, check_same_size
from demarcate.core.image import Image
from demarcate.io.raster import is_area, roi_pixels
from demarcate.io.rois import place_of
from demarcate.measuring.scene import Regions
from demarcate.objects.masks import packed

_OPTION = "by_region"


def regions_of(request: Request, field: Field) -> Regions | None:
    """ROIs of one name are one region. Where two overlap, the smaller has the pixels."""
    if _OPTION in request.images:
        check_same_size(request.image, request.images[_OPTION], _OPTION)
        return Regions(partial(_stored, request.images[_OPTION], field))
    if _OPTION not in request.marks:
        return None
    areas = [roi for roi in request.marks[_OPTION] if is_area(roi) and not is_object(roi)]
    if not areas:
        raise InputError(f"'{_OPTION}' holds no area ROI. Outline the regions, or leave it out.")
    names = [roi.name or f"region {index}" for index, roi in enumerate(areas, 1)]
    numbers = {name: number for number, name in enumerate(dict.fromkeys(names), 1)}
    drawn = sorted(
        zip(map(numbers.__getitem__, names), areas, strict=True),
        key=lambda pair: (pair[1].left - pair[1].right) * (pair[1].bottom - pair[1].top),
    )
    by_number = {number: name for name, number in numbers.items()}
    return Regions(partial(_painted, drawn, request.image, field), by_number)


def _stored(image: Image, field: Field, box: Box) -> np.ndarray:
    channels = field.channels(image, box)
    values = packed(channels) if image.rgb else channels[0]
    if not ((values >= 0) & (values < 2**31) & (values == values.round())).all():
        raise InputError(f"'{_OPTION}' ({image.name}) is no label image. Give labels or ROIs.")
    return values.astype(np.int32)


def _painted(
    drawn: list[tuple[int, ImagejRoi]], image: Image, field: Field, box: Box
) -> np.ndarray:
    numbers = np.zeros([side.stop - side.start for side in box], np.int32)
    depths = range(box[0].start, box[0].stop) if field.z is None else [field.z]
    planes = numbers.reshape(-1, *numbers.shape[-2:])
    for number, roi in drawn:
        place = place_of(roi, image)._replace(c=None)
        pixels = roi_pixels(roi, numbers.shape, (box[-2].start, box[-1].start))
        for plane, z in zip(planes, depths, strict=True):
            if place.covers(field.t, z, 0):
                plane[pixels] = number
    return numbers
