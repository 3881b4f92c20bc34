"""Open an image file of any kind, or say in one line why that cannot be done."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from demarcate.core.channels import channel_names
from demarcate.core.errors import InputError, reading
from demarcate.core.image import Image
from demarcate.io import pictures, tiff, vendor, zarr
from demarcate.io.lazy import lazy_frames
from demarcate.io.names import PICTURE_SUFFIXES, TIFF_SUFFIXES, VENDOR_SUFFIXES, image_name, is_zarr


def list_contents(path: Path) -> tuple[list[Path], int]:
    """The files of its OME-TIFF set, or else only `path`, and the number of separate images."""
    with reading(path.name):
        if is_zarr(path):
            return [path], len(zarr.list_images(path))
        if path.suffix.lower() in VENDOR_SUFFIXES:
            return [path], vendor.count_series(path)
        return tiff.list_contents(path) if path.suffix.lower() in TIFF_SUFFIXES else ([path], 1)


def read(path: str | os.PathLike[str], *, series: int | None = None) -> Image:
    """Open an image file with its axes and its calibration.

    Parameters
    ----------
    path
        A TIFF, PNG, JPEG, BMP, GIF, OME-Zarr, SVS, NDPI, LSM or STK file or, with the `readers`
        extra, a CZI, ND2 or LIF file.
    series
        Which image to take, from 0, where the file holds several.

    Returns
    -------
    Image
        Its `.pixels` have the axes T, Z, C, Y, X. Those of a huge file stay on disk.

    Raises
    ------
    InputError
        If the file is missing, damaged or past a limit, or holds several images and `series`
        names none of them.
    """
    path = Path(path).expanduser()
    _, count = list_contents(path)
    if count > 1 if series is None else series not in range(count):
        raise InputError(
            f"{path.name} holds {count} series. "
            f"Choose one with demarcate.read(path, series=...), from 0 to {count - 1}."
        )
    return read_image(path, series=series or 0)


def read_image(path: Path, *, series: int = 0, lazy: bool = False) -> Image:
    """An image with ImageJ's axes and calibration. If `lazy`, or huge, its pixels stay on disk."""
    suffix = path.suffix.lower()
    with reading(path.name):
        if is_zarr(path):
            image = zarr.read_zarr(path, series, lazy)
        elif suffix in TIFF_SUFFIXES:
            image = tiff.read_tiff(path, series, lazy)
        elif suffix in PICTURE_SUFFIXES:
            image = pictures.read_picture(path)
        elif suffix in VENDOR_SUFFIXES:
            image = vendor.read_vendor(path, series, lazy)
        else:
            path.stat()
            raise InputError(
                f"{path.name} is not a kind of image that Demarcate reads. Save it as TIFF or PNG."
            )
    if image.pixels.dtype.kind not in "iuf":
        raise InputError(f"{path.name} holds {image.pixels.dtype} values. Save their magnitude.")
    return replace(image, name=image_name(path))


def read_frames(paths: Sequence[Path], name: str, grid: tuple[int, int] = (1, 1)) -> Image:
    """Files as one movie, read a frame at a time.

    Each frame is one file or, by `grid`, one for each of so many slices and channels.
    """
    first = read_image(paths[0])
    shape, dtype = first.pixels.shape[1:], first.pixels.dtype
    labels: list[str] = []
    for path in paths:
        pixels = (image := read_image(path, lazy=True)).pixels
        labels += image.names or [""] * image.channels
        if pixels.shape != (1, *shape):
            raise InputError(
                f"Frames must be of one size, but {paths[0].name} is {first.describe()} and "
                f"{path.name} is {Image(pixels).describe()}. Crop or pad them, "
                "or move what is no frame of this movie to another folder."
            )
        dtype = np.promote_types(dtype, pixels.dtype)
    slices, channels = grid

    def load(t: int) -> np.ndarray:
        frame_paths = paths[t * slices * channels : (t + 1) * slices * channels]
        parts = np.array([read_image(path).frame(0) for path in frame_paths], dtype)
        return parts.reshape(*grid, *shape).swapaxes(1, 2).reshape(whole)

    whole = (slices * shape[0], channels * shape[1], *shape[2:])
    movie = lazy_frames(load, (len(paths) // (slices * channels), *whole), dtype)
    rgb, names = first.rgb and channels == 1, channel_names(labels[: whole[1]])
    return Image(movie, name, first.calibration, rgb, names=names)
