"""The planes or volumes of an image that are worked on one at a time."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from demarcate.core.errors import InputError
from demarcate.core.image import Calibration, Image
from demarcate.core.windows import read_window

Box = tuple[slice, ...]
"""A part of a field, along (Z,) Y and X."""


class Field(NamedTuple):
    """One plane or, where `z` is None, one volume. Indices count from 0."""

    t: int
    z: int | None
    c: int

    @property
    def ndim(self) -> int:
        return 3 if self.z is None else 2

    @property
    def depth(self) -> int | slice:
        """Its index along the Z axis."""
        return slice(None) if self.z is None else self.z

    def whole(self, image: Image) -> Box:
        """The box that covers all of it."""
        _, z, _, y, x = image.pixels.shape
        return (slice(0, z), slice(0, y), slice(0, x))[-self.ndim :]

    def channels(self, image: Image, box: Box | None = None) -> np.ndarray:
        """All channels of `image` here, or in a box of it, with axes C, (Z,) Y, X."""
        box = box or self.whole(image)
        depth = box[0] if self.z is None else slice(self.z, self.z + 1)
        window = (slice(self.t, self.t + 1), depth, slice(None), *box[-2:])
        volume = read_window(image.pixels, window)[0].swapaxes(0, 1)
        return volume if self.z is None else volume[:, 0]

    def describe(self, image: Image) -> str:
        """Where it is, as the start of a message; empty if the image has no other field."""
        parts = [f"frame {self.t + 1}"] * (image.frames > 1)
        parts += [f"slice {(self.z or 0) + 1}"] * (self.z is not None and image.slices > 1)
        parts += [f"channel {self.c + 1}"] * (image.channels > 1 and not image.rgb)
        return f"In {', '.join(parts)}: " if parts else ""


def list_fields(image: Image, stack: str, channels: Sequence[int]) -> list[Field]:
    """The fields in ImageJ's order. `stack` is "volume" or "slices"."""
    depths = [None] if stack == "volume" and image.slices > 1 else range(image.slices)
    return [Field(t, z, c) for t in range(image.frames) for z in depths for c in channels]


def image_notes(image: Image, fields: Sequence[Field]) -> list[str]:
    """What was noted in reading the image, and what was assumed about a stack's slices."""
    if (
        fields[0].ndim == 2
        or set(image.calibration.spacing(3)) != {1}
        or image.calibration.unit != "pixel"
    ):
        return list(image.notes)
    assumed = (
        f"The stack has no calibration, so its {image.slices} planes were taken as a volume of "
        "cubic voxels. If that is wrong, set 'voxel_size', set 'stack' to slices, or say with "
        "'planes' that they are frames or channels. In ImageJ, use Image > Properties."
    )
    return [*image.notes, assumed]


def check_channel(channel: int, image: Image) -> int:
    """The index from 0 of a channel that the user counted from 1."""
    if channel > image.channels:
        hint = " If its slices are channels, set 'planes' to channels." * (
            image.slices > 1 == image.channels
        )
        raise InputError(
            f"Option 'channel' is {channel}, but the image has {image.channels}.{hint}"
        )
    return channel - 1


def check_same_size(image: Image, other: Image, option: str) -> None:
    """Refuse a second image that does not lie pixel for pixel on the first."""
    ours, theirs = image.pixels.shape, other.pixels.shape
    if ours[:2] + ours[3:] != theirs[:2] + theirs[3:]:
        raise InputError(
            f"The input is {image.describe()}, but '{option}' ({other.name}) is "
            f"{other.describe()}. They must match in all but channels."
        )


def with_calibration_of(image: Image, other: Image | None, option: str = "image") -> Image:
    """An image that lost its calibration, as a PNG does, takes that of one that lies on it."""
    if other is None:
        return image
    check_same_size(image, other, option)
    lost = image.calibration == Calibration()
    return replace(image, calibration=other.calibration) if lost else image
