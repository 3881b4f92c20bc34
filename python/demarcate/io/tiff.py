"""Read TIFF files: plain ones, ImageJ's hyperstacks, OME-TIFF, and instruments' own kinds."""

import math
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from roifile import ImagejRoi
from tifffile import EXTRASAMPLE, PHOTOMETRIC, TiffPageSeries

from demarcate.core.channels import channel_names, labelled
from demarcate.core.image import Image
from demarcate.core.limits import LARGE_PIXELS
from demarcate.io.axes import check_size, name_axes, to_five_axes
from demarcate.io.intensity import measured, value_table
from demarcate.io.lazy_tiff import lazy_tiff
from demarcate.io.pictures import as_palette, with_alpha
from demarcate.io.tiff_calibration import ome_pixels, tiff_calibration
from demarcate.io.tiff_series import check_complete, list_images, opened, planes_of

_COLOURED = (PHOTOMETRIC.RGB, PHOTOMETRIC.YCBCR)
_FEW_CHANNELS = 16


def list_contents(path: Path) -> tuple[list[Path], int]:
    """The files that are read with this one, and itself, and how many images they hold."""
    with opened(path) as file:
        return [each for each in file.files if each.is_file()], len(list_images(file.tiff))


def read_tiff(path: Path, series: int = 0, lazy: bool = False) -> Image:
    """One series of a file."""
    with opened(path) as (tiff, imagej, _):
        whole, position = list_images(tiff)[series]
        pages, notes = planes_of(whole, position)
        bare = whole.kind == "shaped" and "axes" not in (tiff.shaped_metadata or [{}])[0]
        axes = name_axes(_bare_axes(pages) if bare else pages.axes, pages.shape)
        lazy = lazy or math.prod(pages.shape) > LARGE_PIXELS
        check_size(axes, pages.shape, lazy)
        check_complete(tiff, pages)
        samples = pages.shape[axes.index("S")] if "S" in axes else 1
        colours = samples - (samples > 1 and _has_alpha(pages, bare))
        if lazy:
            image = Image(lazy_tiff(pages, axes, colours))
            if colours < samples and any(pages.keyframe.extrasamples):
                image = replace(image, alpha=lazy_tiff(pages, axes, samples)[:, :, -1:])
        else:
            array = pages.asarray()
            array = array.astype(np.uint8) if array.dtype == bool else array
            image = (
                with_alpha(array, axes) if colours < samples else Image(to_five_axes(array, axes))
            )
        page = pages.keyframe
        interleaved = colours == 3 or (axes[-1] == "C" and page.samplesperpixel == 3)
        if page.photometric == PHOTOMETRIC.PALETTE and page.colormap is not None:
            lut = page.colormap // (257 if page.colormap.max() > 255 else 1)
            image = replace(image, palette=as_palette(lut))
        labels = imagej.get("Labels", ())
        names = labelled([labels] if isinstance(labels, str) else labels, image.pixels.shape)
        if whole.kind == "ome":
            channels = ome_pixels(tiff, whole).iterfind("{*}Channel")
            names = channel_names(channel.get("Name") for channel in channels)
        image = replace(
            image,
            names=names,
            calibration=tiff_calibration(tiff, whole, imagej),
            rgb=interleaved and image.channels == 3 and page.photometric in _COLOURED,
            notes=notes,
        )
        return _with_imagej_extras(image, imagej)


def _bare_axes(pages: TiffPageSeries) -> str:
    """For an array that tifffile saved without the names of its axes, and so had to guess."""
    *leading, height, width, last = (0, *pages.shape)
    if pages.axes == "SYX":  # it tags any three or four planes as colours
        return "ZYX"
    if leading and pages.axes[-1] == "X" and last <= _FEW_CHANNELS <= min(height, width) / 2:
        return pages.axes[:-3] + "YXC"
    return pages.axes


def _has_alpha(pages: TiffPageSeries, bare: bool) -> bool:
    """Whether the last sample is opacity. tifffile calls any fourth channel so."""
    page = pages.keyframe
    if bare and (page.bitspersample != 8 or pages.axes[-1] != "S"):
        return False
    if page.samplesperpixel == 4 and page.photometric in _COLOURED and page.bitspersample == 8:
        return True
    alpha = (EXTRASAMPLE.ASSOCALPHA, EXTRASAMPLE.UNASSALPHA)
    return any(extra in alpha for extra in page.extrasamples[-1:])


def _with_imagej_extras(image: Image, fields: dict[str, Any]) -> Image:
    overlay = fields.get("Overlays", [])
    coefficients = [fields[key] for n in range(5) if (key := f"c{n}") in fields]
    table = None if image.rgb else value_table(fields.get("cf"), coefficients, image.pixels.dtype)
    return replace(
        image,
        pixels=measured(image.pixels, table),
        palette=image.palette if table is None else None,
        selection=ImagejRoi.frombytes(fields["ROI"]) if "ROI" in fields else None,
        overlay=[
            ImagejRoi.frombytes(data)
            for data in ([overlay] if isinstance(overlay, bytes) else overlay)
        ],
        properties=fields.get("Properties", {}),
    )
