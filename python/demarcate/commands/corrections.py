"""The record of an image's corrections. It is a property of the image, and so is saved with it."""

from typing import Literal

import numpy as np
from pydantic import BaseModel, ConfigDict, ValidationError
from roifile import ImagejRoi

from demarcate.commands.overlaid import ObjectRoi, is_object, outlines_of
from demarcate.core.errors import InputError
from demarcate.core.image import Image
from demarcate.tracking.edits import TrackEdit

PROPERTY = "demarcate.corrections"


class Edit(BaseModel):
    """The ROIs that one correction took from the overlay, and those that it put there."""

    model_config = ConfigDict(ser_json_bytes="base64", val_json_bytes="base64")

    before: list[bytes]
    after: list[bytes]
    track: TrackEdit | None = None
    """Where it changed links, and no outline. Version 1 had none of these."""


class _Record(BaseModel):
    version: Literal[1, 2] = 2
    size: tuple[int, int, int, int]
    has_objects: bool
    """False once the corrections themselves have emptied the overlay."""
    edits: list[Edit]


def _size(image: Image) -> tuple[int, int, int, int]:
    t, z, _, y, x = image.pixels.shape
    return t, z, y, x


def read_edits(image: Image) -> list[Edit]:
    """The corrections in order. Removing the overlay, or cropping the image, ends them."""
    if not image.properties.get(PROPERTY):
        return []
    try:
        record = _Record.model_validate_json(image.properties[PROPERTY])
    except ValidationError:
        raise InputError(
            "This image's corrections are damaged, or from a newer Demarcate. "
            "Update it, or find the objects again with 'discard_corrections'."
        ) from None
    removed = record.has_objects and not any(map(is_object, image.overlay))
    return [] if removed or record.size != _size(image) else record.edits


def write_edits(edits: list[Edit], image: Image) -> str:
    """The value of `PROPERTY` for `image` as corrected; empty for no corrections."""
    has_objects = any(map(is_object, image.overlay))
    record = _Record(size=_size(image), has_objects=has_objects, edits=edits)
    return record.model_dump_json() if edits else ""


def decoded(rois: list[bytes]) -> list[ImagejRoi]:
    return [ImagejRoi.frombytes(data) for data in rois]


def corrected_frames(image: Image) -> dict[int, tuple[np.ndarray, np.ndarray]]:
    """What the user has settled, as `{frame from 0: (region, labels)}`, both with axes Z, Y, X.

    Within `region`, `labels` is the truth: a number of its own for each object, and 0 where one
    was deleted. The numbers are not IDs. Where time is saved as slices, it is Z here too.
    """
    _, *shape = _size(image)
    frames: dict[int, tuple[np.ndarray, np.ndarray]] = {}
    numbers: dict[tuple[int, int, int], int] = {}

    def settle(outline: ObjectRoi, number: int) -> None:
        if outline.t not in frames:
            frames[outline.t] = np.zeros(shape, bool), np.zeros(shape, np.int32)
        region, labels = frames[outline.t]
        region[outline.z][outline.pixels] = True
        labels[outline.z][outline.pixels] = number

    for step, edit in enumerate(edit for edit in read_edits(image) if edit.track is None):
        for outline in outlines_of(decoded(edit.before), image):
            settle(outline, 0)
        for outline in outlines_of(decoded(edit.after), image):
            settle(outline, numbers.setdefault((step, *outline.key), len(numbers) + 1))
    return frames
