"""Whatever a pyimagej user holds, as an ImagePlus."""

from dataclasses import replace
from typing import Any

import jpype
import numpy as np
from jpype import JClass

from demarcate.core.errors import InputError
from demarcate.core.image import Image
from demarcate.imagej.window import temporary_tiff
from demarcate.inputs.arrays import as_image, has_named_axes


def is_image(value: Any) -> bool:
    """Whether an option's value is pixels, and no name, number or ROIs."""
    if isinstance(value, jpype.JObject):
        return _is_dataset(value)
    return isinstance(value, Image) or getattr(value, "ndim", 0) >= 2


def to_imageplus(data: Any) -> Any:
    if isinstance(data, JClass("ij.ImagePlus")):
        return data
    if _is_dataset(data):
        return _of_dataset(data)
    if isinstance(data, jpype.JObject) or not (is_image(data) or has_named_axes(data)):
        raise InputError(
            "The image must be an ImagePlus, a Dataset, an xarray, an array or a path, "
            f"not {type(data).__name__}."
        )
    rgb = not has_named_axes(data) and data.ndim > 2 and data.shape[-1] == 3
    image = replace(as_image(data, -1), rgb=True) if rgb else as_image(data)
    if image.pixels.dtype.kind in "iu" and np.asarray(image.pixels.max()) > 2**24:
        raise InputError("ImageJ has no pixel type for whole numbers above 16,777,216.")
    with temporary_tiff(image) as path:
        imp = JClass("ij.io.Opener")().openImage(str(path))
    imp.setFileInfo(None)
    imp.setTitle(image.name)
    return imp


def _is_dataset(value: Any) -> bool:
    """Plain ImageJ has no such class to ask."""
    return any(kind.__name__ == "net.imagej.Dataset" for kind in type(value).__mro__)


def _of_dataset(dataset: Any) -> Any:
    """ImageJ2 takes an axis with no name for channels. Here it is depth, as in an array."""
    converter = dataset.context().service(JClass("org.scijava.convert.ConvertService"))
    imp = converter.convert(dataset, JClass("ij.ImagePlus"))
    axes = {str(dataset.axis(index).type()) for index in range(dataset.numDimensions())}
    if imp.getNChannels() == 1 or axes & {"Channel", "Z"}:
        return imp
    volume = JClass("ij.ImagePlus")(imp.getTitle(), imp.getStack())
    volume.setDimensions(1, imp.getNChannels(), imp.getNFrames())
    volume.setCalibration(imp.getCalibration())
    return volume
