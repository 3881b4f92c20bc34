"""The planes or volumes of an image that are worked on one at a time."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from demarcate.core.errors import InputError
from demarcate.core.image import Image, Slices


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

    def describe(self, image: Image) -> str:
        """Where it is, as the start of a message; empty if the image has no other field."""
        time = "slice" if image.time_as_slices else "frame"
        parts = [f"{time} {self.t + 1}"] * (image.frames > 1)
        parts += [f"slice {(self.z or 0) + 1}"] * (self.z is not None and image.slices > 1)
        parts += [f"channel {self.c + 1}"] * (image.channels > 1 and not image.rgb)
        return f"In {', '.join(parts)}: " if parts else ""


def list_fields(image: Image, stack: str, channels: Sequence[int]) -> list[Field]:
    """The fields in ImageJ's order. `stack` is "volume" or "slices"."""
    depths = [None] if stack == "volume" and image.slices > 1 else range(image.slices)
    return [Field(t, z, c) for t in range(image.frames) for z in depths for c in channels]


def with_margin(box: Slices, margin: Any) -> Slices:
    """One for all axes or for each. It may pass the far ends of an array, which slicing ignores."""
    margins = zip(box, np.broadcast_to(margin, len(box)).tolist(), strict=True)
    return tuple(slice(max(side.start - n, 0), side.stop + n) for side, n in margins)


def check_channel(channel: int, image: Image, option: str = "channel") -> int:
    """The index from 0 of a channel that the user counted from 1."""
    if channel > image.channels:
        hint = " If its slices are channels, set 'planes' to channels." * (
            image.slices > 1 == image.channels
        )
        raise InputError(
            f"Option '{option}' names c{channel}, but the last is c{image.channels}.{hint}"
        )
    return channel - 1
