"""The one calibration of images that lie on each other, and what takes its place."""

import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from demarcate.core.errors import InputError
from demarcate.core.image import Calibration, Image
from demarcate.io.calibration import convert

_ROUNDING = 0.01
"""Files state one size with more or fewer digits."""


def agreed(images: Sequence[Image]) -> Calibration:
    """An image that lost its size, z step or interval, as a PNG does, takes that of another.

    Sizes in an unnamed "unit" take the name of equal ones.
    Raises `InputError` if two state different ones.
    """
    sized = [image for image in images if image.calibration.unit != "pixel"]
    sized = sized or [image for image in images if image.calibration.has_size]
    sized.sort(key=lambda image: image.calibration.unit == "unit")
    first, *others = sized or images[:1]
    result = first.calibration
    for other in others:
        theirs = in_unit(other, result.unit).calibration
        if result.guessed_z and not theirs.guessed_z:
            result = replace(result, z=theirs.z, guessed_z=False)
        ndim = 3 if first.slices > 1 and not theirs.guessed_z else 2
        pairs = zip(result.spacing(ndim), theirs.spacing(ndim), strict=True)
        same = all(math.isclose(*pair, rel_tol=_ROUNDING) for pair in pairs)
        if theirs.unit not in (result.unit, "unit") or not same:
            raise InputError(
                f"The calibrations disagree: a pixel is {_in_words(first, ndim)} in {first.name}, "
                f"but {_in_words(other, ndim)} in {other.name}. Mend the wrong one in Image > "
                "Properties, or give the true one as 'voxel_size' ('spacing' in Python)."
            )
    timed = next((i.calibration for i in images if i.calibration.interval), result)
    return replace(result, interval=timed.interval, time_unit=timed.time_unit, clock=timed.clock)


def _in_words(image: Image, ndim: int) -> str:
    sides = " x ".join(f"{side:.4g}" for side in image.calibration.spacing(ndim)[::-1])
    return f"{sides} {image.calibration.unit}"


def in_unit(image: Image, unit: str) -> Image:
    """`image` with its calibration in `unit`, or as it is if the two cannot be compared."""
    old = image.calibration
    with suppress(InputError):
        z, y, x = (convert(size, old.unit, unit) for size in old.spacing(3))
        return replace(image, calibration=replace(old, z=z, y=y, x=x, unit=unit))
    return image


def with_spacing(image: Image, spacing: Sequence[float], unit: str) -> Image:
    """With these sizes along (z,) y and x. Without z, the image keeps its step if it has one."""
    old = in_unit(image, unit).calibration
    *depth, y, x = spacing
    depth = depth or ([old.z] if old.unit == unit and not old.guessed_z else [])
    new = replace(old, z=(*depth, x)[0], y=y, x=x, unit=unit, guessed_z=not depth)
    return replace(image, calibration=new)


def lacks_z_step(calibration: Calibration, ndim: int) -> bool:
    """Whether it is of a volume, whose depth does not have the unit of its other lengths."""
    return ndim == 3 and calibration.guessed_z and calibration.unit != "pixel"
