"""The methods that Demarcate is measured against."""

import time
from collections.abc import Callable, Sequence
from typing import Any

import jpype
import numpy as np
from scipy import ndimage
from skimage import filters, morphology, segmentation

from tests.support import imagej_class

PEAK_DEPTH = 0.5
"""In micrometres: how far a maximum of the 3-D peer's distance map rises above its saddle."""


def _processor(mask: np.ndarray) -> Any:
    pixels = np.where(mask, np.int8(-1), np.int8(0)).ravel()
    height, width = mask.shape
    return imagej_class("ij.process.ByteProcessor")(
        width, height, jpype.JArray(jpype.JByte)(pixels)
    )


def components(mask: np.ndarray) -> np.ndarray:
    """Label the 8- or 26-connected components: the result of not splitting at all."""
    return ndimage.label(mask, np.ones((3,) * mask.ndim))[0]


def watershed(mask: np.ndarray) -> np.ndarray:
    """Labels from ImageJ's Process > Binary > Watershed; its cut lines stay background."""
    processor = _processor(mask)
    imagej_class("ij.plugin.filter.EDM")().toWatershed(processor)
    return components(np.array(processor.getPixels()).reshape(mask.shape) != 0)


def watershed_seconds(
    masks: Sequence[np.ndarray], clock: Callable[[], float] = time.perf_counter
) -> float:
    """The time of `new EDM().toWatershed(ip)` alone, over all masks. Discard the first calls."""
    processors = [_processor(mask) for mask in masks]
    edm = imagej_class("ij.plugin.filter.EDM")
    start = clock()
    for processor in processors:
        edm().toWatershed(processor)
    return clock() - start


def watershed_3d(mask: np.ndarray, spacing: Sequence[float]) -> np.ndarray:
    """scikit-image's watershed of the calibrated distance map, from its deep maxima."""
    distance = ndimage.distance_transform_edt(mask, sampling=spacing)
    markers = components(morphology.h_maxima(distance, PEAK_DEPTH))
    return segmentation.watershed(-distance, markers, mask=mask, connectivity=3)


def otsu(image: np.ndarray) -> np.ndarray:
    """A mask of bright objects: a blur of one pixel, Otsu's threshold, and holes filled."""
    blurred = ndimage.gaussian_filter(image.astype(float), 1)
    return ndimage.binary_fill_holes(blurred > filters.threshold_otsu(blurred))


def otsu_watershed(image: np.ndarray) -> np.ndarray:
    """Labels from a raw image, the way most ImageJ users get them."""
    return watershed(otsu(image))
