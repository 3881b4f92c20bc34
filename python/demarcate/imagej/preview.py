"""The part of a movie that a preview works on: the frame that is shown."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from roifile import ImagejRoi

from demarcate.core.image import Image
from demarcate.inputs.request import Request
from demarcate.io.raster import is_points
from demarcate.io.rois import place_of, position_fields


def shown_part(request: Request, t: int) -> tuple[Request, Callable[[ImagejRoi], ImagejRoi]]:
    """The request for frame `t` alone, and a function that puts a ROI of it in that frame.

    Marks may lie in any frame, so a request that has some stays whole.
    """
    whole = request.image
    has_points = request.selection is not None and is_points(request.selection)
    if whole.frames == 1 or request.marks or has_points:
        return request, lambda roi: roi

    def frame_of(image: Image) -> Image:
        fits = image.frames == whole.frames
        return replace(image, pixels=image.pixels[t : t + 1]) if fits else image

    part = frame_of(whole)

    def put_back(roi: ImagejRoi) -> ImagejRoi:
        position: dict[str, Any] = position_fields(place_of(roi, part)._replace(t=t), whole)
        return replace(replace(roi, position=0), **position)

    images = {name: frame_of(image) for name, image in request.images.items()}
    return replace(request, image=part, images=images), put_back
