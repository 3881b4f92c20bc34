"""Write images as ImageJ's own TIFF."""

from collections.abc import Iterator
from io import BytesIO
from pathlib import Path
from typing import IO, Any

import numpy as np
import tifffile

from demarcate.core.errors import InputError
from demarcate.core.image import Image
from demarcate.core.limits import MAX_OBJECTS
from demarcate.io.calibration import imagej_fields

_CLASSIC_TIFF_BYTES = 2**32 - 2**25


def label_dtype(highest: int) -> np.dtype:
    """The smallest of ImageJ's pixel types that holds labels up to `highest`, from 16 bits."""
    if highest > MAX_OBJECTS:
        raise InputError(
            f"There are {highest:,} objects, and the limit is {MAX_OBJECTS:,} in one file. "
            "Set 'min_size' to drop specks, or divide the file."
        )
    return np.dtype(np.uint16 if highest < 2**16 else np.float32)


def write_image(target: Path | IO[bytes], image: Image) -> None:
    """Write pixels, calibration, LUT, overlay, selection and properties, a frame at a time."""
    t, z, c, y, x = image.pixels.shape
    t, z = (z, t) if image.time_as_slices else (t, z)
    dtype, low, high = _storage(image)
    rgb = image.rgb and dtype == np.uint8
    fields = imagej_fields(image.calibration) | _extras(image)
    fields |= {"axes": "TZCYXS", "hyperstack": sum(n > 1 for n in (t, z, 1 if rgb else c)) > 1}
    if c > 1 and not rgb:
        fields |= {"hyperstack": True, "mode": "composite" if image.rgb else "grayscale"}
    if image.lut is not None:
        fields |= {"min": low, "max": high}
        if c > 1:
            fields |= {"mode": "color", "LUTs": [image.lut] * c, "Ranges": (low, high) * c}

    def planes() -> Iterator[np.ndarray]:
        for index in range(image.frames):
            for channels in image.frame(index).astype(dtype, copy=False):
                yield from [np.moveaxis(channels, 0, -1)] if rgb else channels

    tifffile.imwrite(
        target,
        planes(),
        shape=(t, z, 1, y, x, 3) if rgb else (t, z, c, y, x, 1),
        dtype=dtype,
        imagej=True,
        photometric="rgb" if rgb else None,
        colormap=None if image.lut is None or c > 1 else image.lut.astype(np.uint16) * 257,
        resolution=(1 / image.calibration.x, 1 / image.calibration.y),
        metadata=fields,
        truncate=image.pixels.size * dtype.itemsize > _CLASSIC_TIFF_BYTES,
    )


def encode_image(image: Image) -> bytes:
    """The bytes of the TIFF file."""
    buffer = BytesIO()
    write_image(buffer, image)
    return buffer.getvalue()


def _storage(image: Image) -> tuple[np.dtype, float, float]:
    """The ImageJ pixel type for the image, and the range that its LUT spans."""
    dtype = image.pixels.dtype.newbyteorder("=")
    if dtype in (bool, np.uint8):
        return np.dtype(np.uint8), 0.0, 255.0
    if image.lut is None and (dtype == np.uint16 or dtype.kind == "f"):
        return (dtype if dtype == np.uint16 else np.dtype(np.float32)), 0.0, 0.0
    ranges = [(frame.min(), frame.max()) for frame in map(image.frame, range(image.frames))]
    low, high = float(np.min(ranges)), float(np.max(ranges))
    if dtype.kind == "f" or low < 0 or high >= 2**16:
        return np.dtype(np.float32), low, high
    return np.dtype(np.uint16), 0.0, max(high, 255.0)


def _extras(image: Image) -> dict[str, Any]:
    extras = {
        "Overlays": [roi.tobytes() for roi in image.overlay],
        "ROI": image.selection and image.selection.tobytes(),
        "Labels": [*image.names] * image.frames * image.slices * (not image.rgb),
        "Properties": dict(image.properties),
    }
    return {key: value for key, value in extras.items() if value}
