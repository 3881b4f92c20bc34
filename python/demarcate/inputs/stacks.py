"""What the planes of a stack are, where the file does not say: depth, time or bands.

Every file's planes with no stated meaning arrive as slices. A command that finds or measures
objects takes them as depth. `track` needs time and `classify` bands, so each takes the slices as
those, unless they have a z step. The result always says what was assumed.
"""

import math
from collections.abc import Sequence
from dataclasses import replace

from demarcate.core.engine import memory_here
from demarcate.core.errors import InputError
from demarcate.core.fields import Field
from demarcate.core.grid import shape_of
from demarcate.core.image import Image
from demarcate.core.limits import LARGE_PIXELS
from demarcate.inputs.calibration import lacks_z_step
from demarcate.inputs.request import Request

_AS_TIME = (
    "The stack has slices and no frames, so its slices were taken as time. "
    "If it is one volume, set the option 'slices' to 'depth'."
)
_NO_Z_STEP = (
    "Nobody gave the step between the slices, so what depends on it is left empty, such as "
    "volumes; 'pixels' counts the voxels. Give it in 'voxel_size' (x,y,z), or in Image > "
    "Properties. ImageJ keeps no step of exactly 1, so enter 1.0001 for that."
)
_BYTES_PER_PIXEL = 32
"""What it takes to hold two label images and compare them."""


def has_z_step(image: Image) -> bool:
    return image.calibration.z != 1 and not image.calibration.guessed_z


def depth_notes(image: Image, fields: Sequence[Field]) -> list[str]:
    """What was noted in reading the image, and what was assumed about the depth of its volumes."""
    notes = list(image.notes)
    if lacks_z_step(image.calibration, fields[0].ndim):
        notes.append(_NO_Z_STEP)
    elif fields[0].ndim == 3 and not image.calibration.has_size:
        notes.append(
            f"The stack has no calibration, so its {image.slices} planes were taken as a volume of "
            "cubic voxels. If that is wrong, set 'voxel_size', set 'stack' to slices, or say with "
            "'planes' that they are frames or channels. In ImageJ, use Image > Properties."
        )
    return notes


def as_movie(request: Request, slices: str) -> Request:
    """With time along the frames. `slices` is "time", "depth" or "auto"."""
    image = request.image
    if image.frames > 1 and image.slices > 1 and slices == "time":
        raise InputError("The movie has frames as well as slices. Leave the option 'slices' out.")
    if image.frames > 1 or image.slices == 1 or slices == "depth":
        return request
    if slices == "auto" and has_z_step(image):
        step = f"{image.calibration.z:g} {image.calibration.unit}"
        raise InputError(
            f"The stack has {image.slices} slices, {step} apart, and no frames. Set the option "
            "'slices' to 'time' if they are time points, or to 'depth' if they are one volume."
        )
    if slices == "auto":
        request = replace(request, image=replace(image, notes=[*image.notes, _AS_TIME]))
    return request.with_slices_as_time()


def holds_bands(request: Request, stack: str, model_channels: int | None) -> bool:
    """Whether the slices are spectral bands. `stack` is "bands", "slices" or "auto"."""
    image = request.image
    if stack == "bands" and image.channels > 1 and image.slices > 1:
        raise InputError("This stack has channels, so its slices cannot be bands. Use stack=auto.")
    if image.channels > 1 or image.slices == 1 or stack != "auto":
        return image.channels == 1 < image.slices and stack == "bands"
    if model_channels is not None:
        return model_channels > 1
    return not (has_z_step(image) or any(marks.slices > 1 for marks in request.images.values()))


def check_fits(image: Image, field: Field) -> None:
    """Refuse a plane or volume that has to be in memory whole, and cannot be."""
    pixels = math.prod(shape_of(image, field))
    if pixels > LARGE_PIXELS and _BYTES_PER_PIXEL * pixels > memory_here():
        raise InputError(
            f"{image.name} is {image.describe()}, and would need about "
            f"{_BYTES_PER_PIXEL * pixels / 1e9:.0f} GB of memory for this. Crop a part of it."
        )
