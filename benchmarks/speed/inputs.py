"""What is timed. No network learned from these images, and no code was tuned for speed on them."""

from collections.abc import Mapping
from functools import cache
from itertools import product
from pathlib import Path

import numpy as np
import tifffile
import zarr

from benchmarks.data import DATA, cell_images

Scene = Mapping[str, np.ndarray]
"""Arrays by their role. `found` stands for another program's labels."""


def _with_labels(image: np.ndarray, labels: np.ndarray) -> dict[str, np.ndarray]:
    mask, found = (labels > 0).astype(np.uint8) * 255, np.roll(labels, 2, axis=1)
    return {"image": image, "labels": labels, "mask": mask, "found": found}


def _tenfold(array: np.ndarray, y_axis: int = 0, are_labels: bool = False) -> np.ndarray:
    """Two rows of five copies, in which labels stay distinct."""
    copies = [array + (array > 0) * array.max() * n if are_labels else array for n in range(10)]
    rows = [np.concatenate(copies[start : start + 5], y_axis + 1) for start in (0, 5)]
    return np.concatenate(rows, y_axis).astype(array.dtype)


@cache
def scene(large: bool) -> Scene:
    """100 nuclei, an H&E section and four frames of an epidermis, each about 500 pixels square.

    The nuclei are 30 pixels wide, which is the size to which Cellpose would rescale them.
    """
    nuclei = DATA / "unseen" / "ucsb_nuclei"
    image, labels = (
        tifffile.imread(nuclei / k / "nuclei_figure_1.tif")[:512, :512]
        for k in ("images", "labels")
    )
    section = tifffile.imread(DATA / "unseen" / "cpm15" / "images" / "image02.tif")
    movie = tifffile.imread(DATA / "movies" / "epidermis" / "labels" / "area1.tif")[-4:]
    if large:
        image, labels = _tenfold(image), _tenfold(labels, are_labels=True)
        section, movie = _tenfold(section), _tenfold(movie, 1, are_labels=True)
    return _with_labels(image, labels) | {"section": section, "movie": movie}


@cache
def bbbc039(large: bool) -> Scene:
    """The first validation image. The models learned from this set's training images."""
    image, labels = (cell_images("bbbc039", "validation", kind)[0] for kind in ("images", "labels"))
    if large:
        image, labels = _tenfold(image), _tenfold(labels, are_labels=True)
    return _with_labels(image, labels)


def tiny() -> Scene:
    """96 by 64 pixels, with a few nuclei."""
    return _with_labels(*(scene(False)[role][200:264, 200:296] for role in ("image", "labels")))


def block() -> Scene:
    """A volume with two lone nuclei and two pairs. It wraps round, and they cross its borders."""
    shape, radii = (32, 128, 128), (7, 13, 15)
    centres = [(1, 30, 30), (15, 118, 65), (17, 140, 67), (20, 60, 116), (19, 62, 142), (9, 80, 50)]
    offsets = np.mgrid[tuple(slice(-r, r + 1) for r in radii)].reshape(3, -1).T
    ball, mask = offsets[((offsets / radii) ** 2).sum(axis=1) < 1], np.zeros(shape, np.uint8)
    for centre in centres:
        mask[tuple(((ball + centre) % shape).T)] = 255
    noise = np.random.default_rng(0).normal(20, 4, shape)
    return {"mask": mask, "image": (mask / 2 + noise).clip(0).astype(np.uint8)}


def write_tiff(path: Path, role: str, array: np.ndarray) -> None:
    path.parent.mkdir(exist_ok=True)
    axes = {"movie": "TYX", "section": "YXS"}.get(role, "YX")
    tifffile.imwrite(path, array, imagej=True, metadata={"axes": axes})


def write_zarr(path: Path, piece: np.ndarray, copies: tuple[int, ...]) -> None:
    """So many copies of `piece` along each axis, each a stored chunk."""
    shape = tuple(np.multiply(piece.shape, copies).tolist())
    array = zarr.create_array(path, shape=shape, chunks=piece.shape, dtype="u1", zarr_format=2)
    array[tuple(map(slice, piece.shape))] = piece
    stored = (path / ".".join("0" * piece.ndim)).read_bytes()
    for index in product(*map(range, copies)):
        (path / ".".join(map(str, index))).write_bytes(stored)
