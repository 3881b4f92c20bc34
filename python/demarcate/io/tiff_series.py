"""Which images a TIFF file holds, and whether all of their planes are there."""

import logging
import math
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple
from xml.etree import ElementTree

import numpy as np
from tifffile import COMPRESSION, TiffFile, TiffPageSeries, tiffcomment

from demarcate.core.errors import InputError
from demarcate.io.names import is_slide_photo, natural_key

_POSITIONS = "RPM"
"""tifffile's axes for the places of a stage and the tiles of a mosaic."""
_BEST_COMPRESSION = 500_000
"""Pixels for each byte. An empty 1-bit plane reaches about half of this."""


class Opened(NamedTuple):
    tiff: TiffFile
    imagej: dict[str, Any]
    """ImageJ's description, even where it no longer fits the pages."""
    files: list[Path]
    """All the files of an OME set, with that of its XML; otherwise the file itself."""


@contextmanager
def opened(path: Path) -> Iterator[Opened]:
    """Open a file, and raise where tifffile would log damage and go on with what is left."""
    with _strictly():
        with TiffFile(path) as tiff:
            imagej, flags, files = tiff.imagej_metadata or {}, _flags(tiff), [path]
            if xml := tiff.ome_metadata:
                path, files, flags["omexml"] = _ome_set(xml, path)
            if not flags:
                yield Opened(tiff, imagej, files)
                return
        with TiffFile(path, **flags) as tiff:
            yield Opened(tiff, imagej, files)


def _flags(tiff: TiffFile) -> dict[str, Any]:
    """The descriptions that tifffile is not to go by."""
    if tiff.is_ome:  # Micro-Manager's own summary lacks the calibration
        return {"is_mmstack": False}
    if tiff.is_shaped and not _fits_shape(tiff):
        return {"is_shaped": False}
    return {"is_imagej": False} if _is_stale(tiff) else {}


def _fits_shape(tiff: TiffFile) -> bool:
    """Whether tifffile's description is of all the pages, as they are now.

    An editor may have cropped them. Pages that were appended one by one are a stack to ImageJ.
    """
    first, *others = tiff.series
    fits = first.size == len(tiff.pages) * first.keyframe.size
    return not others and (fits or first.is_pyramidal or "truncated" in first.keyframe.description)


def _is_stale(tiff: TiffFile) -> bool:
    """Whether another program changed the pages, and kept ImageJ's description of the old ones."""
    stated = (tiff.imagej_metadata or {}).get("images", 1)
    if stated == 1 or tiff.is_micromanager:
        return False
    first, pages = tiff.pages.first, len(tiff.pages)
    # Past 4 GB, ImageJ writes one page with all the planes behind it.
    room = tiff.filehandle.size - first.dataoffsets[0]
    if pages == 1 and first.is_final and room >= 2 * first.nbytes:
        return False
    return stated not in (pages, pages * first.samplesperpixel)


def _ome_set(xml: str, path: Path) -> tuple[Path, list[Path], str | None]:
    """The file to open, all the files of its set, and their XML if a companion file holds it."""
    pointer = ElementTree.fromstring(xml).find("{*}BinaryOnly")
    holder = None if pointer is None else path.with_name(Path(pointer.attrib["MetadataFile"]).name)
    if holder is None or not holder.is_file():
        return path, _listed_files(xml, path), None
    is_companion = holder.suffix.lower() in (".ome", ".xml")
    xml = holder.read_text("utf-8") if is_companion else str(tiffcomment(holder))
    files = _listed_files(xml, path)
    if len(files) == 1:
        return path, files, None
    return (path, [*files, holder], xml) if is_companion else (holder, files, None)


def _listed_files(xml: str, path: Path) -> list[Path]:
    """The files that the XML lists, in natural order. A copy under another name stands alone."""
    listed = ElementTree.fromstring(xml).iterfind("{*}Image/{*}Pixels/{*}TiffData/{*}UUID")
    files = {path.parent / uuid.get("FileName", path.name) for uuid in listed}
    return sorted(files, key=natural_key) if path in files else [path]


@contextmanager
def _strictly() -> Iterator[None]:
    damage: list[str] = []
    thread = threading.get_ident()

    def note(record: logging.LogRecord) -> bool:
        message = record.getMessage()
        # Planes that a series lacks are not damage in themselves: `planes_of` looks at them.
        # Nor is a description that no longer fits the pages.
        lacking = any(kind in message for kind in ("OME series", "MMStack", "shaped series"))
        bad = record.levelno >= logging.ERROR or "missing" in message
        if record.thread == thread and bad and not lacking:
            damage.append(message.rpartition("> ")[2])
        return record.thread != thread

    logger = logging.getLogger("tifffile")
    logger.addFilter(note)
    try:
        yield
    except InputError:
        if not damage:
            raise
    finally:
        logger.removeFilter(note)
    if damage:
        raise ValueError(damage[0])


def list_images(tiff: TiffFile) -> list[tuple[TiffPageSeries, int]]:
    """Each image as its series and its stage position. Thumbnails and a slide's label are none."""
    found = list(tiff.series)
    if found[0].kind == "generic":
        sides = [max(each.keyframe.imagewidth, each.keyframe.imagelength) for each in found]
        found = [each for each, side in zip(found, sides, strict=True) if 2 * side > max(sides)]
        found = [each for each in found if not each.keyframe.is_reduced] or found
    elif found[0].kind == "ome":
        found = [each for each in found if not is_slide_photo(each.name)] or found
    else:
        found = found[:1]
    return [(series, n) for series in found for n in range(_count_positions(series))]


def _count_positions(series: TiffPageSeries) -> int:
    sizes = zip(series.axes, series.shape, strict=True)
    return math.prod(n for axis, n in sizes if axis in _POSITIONS and series.kind != "shaped")


def planes_of(series: TiffPageSeries, position: int) -> tuple[TiffPageSeries, tuple[str, ...]]:
    """The planes of one position, up to the last whole frame, and a note if frames are lacking."""
    positions = _count_positions(series)
    if positions == 1 and series.kind not in ("ome", "mmstack"):
        return series, ()
    pages, plane = list(series), series.keyframe.shape
    if positions == 1 and None not in pages:
        return series, ()
    axes, grid = series.axes[: -len(plane)], np.arange(len(pages))
    moved = [n for n, axis in enumerate(axes) if axis in _POSITIONS]
    grid = np.moveaxis(grid.reshape(series.shape[: len(axes)]), moved, range(len(moved)))
    grid = grid.reshape(positions, *grid.shape[len(moved) :])[position]
    kept = "".join(axis for axis in axes if axis not in _POSITIONS)
    present, notes = np.array([page is not None for page in pages]), []
    if "T" in kept:
        frames = np.moveaxis(grid, kept.index("T"), 0)
        whole = present[frames].reshape(len(frames), -1).all(axis=1)
        taken = int(whole.argmin())
        if taken and not whole[taken:].any():
            grid = grid.take(range(taken), kept.index("T"))
            notes.append(f"Only the first {taken} of the {len(whole)} planned frames are there.")
    if not present[grid].all():
        raise InputError(
            f"{np.count_nonzero(~present[grid])} of the image's {grid.size} planes are in none of "
            "its files. Keep all the files of an OME-TIFF set in one folder, under their own names."
        )
    chosen = [pages[n] for n in grid.flat]
    shape, axes = (*grid.shape, *plane), kept + series.axes[-len(plane) :]
    part = TiffPageSeries(chosen, shape, series.dtype, axes, multifile=series.is_multifile)
    return part, tuple(notes)


def check_complete(tiff: TiffFile, pages: TiffPageSeries) -> None:
    """Compare the header with the file's length, before any memory is set aside."""
    first, length = pages.keyframe, tiff.filehandle.size
    if first.compression == COMPRESSION.NONE and not pages.is_multifile:
        stored = math.prod(pages.shape) * first.bitspersample // 8
        if stored > length and all(first.databytecounts):
            raise ValueError(f"its header describes {stored:,} bytes, and it has {length:,}")
    packed = first.databytecounts[0]  # 0 stands for an empty tile
    if (
        len(first.dataoffsets) < math.prod(first.chunked)
        or math.prod(first.chunks) > packed * _BEST_COMPRESSION > 0
    ):
        raise ValueError("its header describes more pixels than it holds")
    last = pages[-1] or first
    end = max(
        start + size for start, size in zip(last.dataoffsets, last.databytecounts, strict=True)
    )
    if end > length and not pages.is_multifile:
        raise ValueError(f"its pixels end at byte {end:,}, and it has {length:,}")
