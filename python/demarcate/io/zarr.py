"""Read OME-Zarr images (NGFF 0.4 and 0.5), their plates and collections, and bare Zarr arrays."""

import json
import math
from itertools import count, takewhile
from pathlib import Path
from typing import Any

import numpy as np

from demarcate.core.channels import channel_names
from demarcate.core.errors import InputError
from demarcate.core.image import Calibration, Image, read_window
from demarcate.core.limits import LARGE_PIXELS
from demarcate.io.axes import check_size, name_axes
from demarcate.io.calibration import LENGTHS, TIMES, convert
from demarcate.io.lazy import check_chunks, lazy_pixels
from demarcate.io.names import is_slide_photo

ORIGIN = "ome-zarr origin"
"""The property that keeps an image's translation: a JSON list of z, y and x, in pixels."""

_PLAIN_CODECS = {
    *("blosc", "zstd", "zlib", "gzip", "bz2", "lzma", "lz4", "delta", "shuffle", "packbits"),
    *("astype", "bitround", "quantize", "fixedscaleoffset", "crc32", "crc32c", "fletcher32"),
}
"""Zarr 2 takes any codec by name, and one of them is pickle."""


def list_images(path: Path) -> list[Path]:
    """The folder of each image: `path` itself, or those in a plate, a well or a collection."""
    attributes = _attributes(path)
    if "multiscales" in attributes or _is_array(path):
        return [path]
    if "plate" in attributes:
        wells = [_child(path, well["path"]) for well in attributes["plate"]["wells"]]
        images = [image for well in wells for image in _well_images(well)]
    elif "well" in attributes:
        images = _well_images(path)
    elif "labels" in attributes:
        images = [_child(path, name) for name in attributes["labels"]]
    else:
        named = [_child(path, name) for name in _attributes(path / "OME").get("series", [])]
        images = named or list(takewhile(Path.is_dir, (path / str(n) for n in count())))
        names = {each: _attributes(each).get("multiscales", [{}])[0].get("name") for each in images}
        images = [each for each in images if not is_slide_photo(str(names[each]))] or images
    if not images:
        raise InputError(
            f"{path.name} holds no OME-Zarr image. Name the folder of one image or array in it."
        )
    return images


def read_zarr(path: Path, series: int = 0, lazy: bool = False) -> Image:
    """One image at full resolution. If `lazy`, or huge, its pixels stay on disk."""
    folder = list_images(path)[series]
    scales = None if _is_array(folder) else _attributes(folder)["multiscales"][0]
    shown = _attributes(folder).get("omero", {}).get("channels", ())
    if scales:
        folder = _child(folder, scales["datasets"][0]["path"])
    stored = _open_array(folder)
    axes = name_axes(_axes(scales, stored), stored.shape)
    lazy = lazy or math.prod(stored.shape) > LARGE_PIXELS
    check_size(axes, stored.shape, lazy)
    check_chunks(stored, (file.stat().st_size for file in folder.rglob("*") if file.is_file()))
    pixels = lazy_pixels(stored, path.name, axes)
    pixels = pixels if lazy else read_window(pixels, (slice(None),) * 5)
    if not scales:
        return Image(pixels, rgb="S" in axes)
    calibration, origin = _geometry(scales, axes)
    properties = {ORIGIN: json.dumps(origin)} if any(origin) else {}
    names = channel_names(channel.get("label") for channel in shown)
    return Image(pixels, calibration=calibration, properties=properties, names=names)


def _json(path: Path) -> dict[str, Any]:
    return json.loads(path.read_bytes()) if path.is_file() else {}


def _attributes(folder: Path) -> dict[str, Any]:
    attributes = _json(folder / "zarr.json").get("attributes") or _json(folder / ".zattrs")
    return attributes.get("ome", attributes)


def _is_array(folder: Path) -> bool:
    return (folder / ".zarray").is_file() or _json(folder / "zarr.json").get("node_type") == "array"


def _child(folder: Path, name: str) -> Path:
    if Path(name).anchor or ".." in Path(name).parts:
        raise InputError(f"{folder.name} refers to {name!r}, outside itself. Save it again.")
    return folder / name


def _well_images(well: Path) -> list[Path]:
    return [_child(well, image["path"]) for image in _attributes(well)["well"]["images"]]


def _open_array(folder: Path) -> Any:
    import zarr

    if not _is_array(folder):
        raise ValueError(f"its array {folder.name!r} is missing")
    store = zarr.storage.LocalStore(folder, read_only=True)
    header = _json(folder / "zarr.json") or _json(folder / ".zarray")
    for codec in filter(None, [header.get("compressor"), *(header.get("filters") or [])]):
        if codec["id"] not in _PLAIN_CODECS:
            raise InputError(
                f"The pixels are stored with the codec {codec['id']!r}, which Demarcate does not "
                "run. Save them with Blosc, Zstandard or gzip."
            )
    return zarr.open_array(store, zarr_format=3 if (folder / "zarr.json").is_file() else 2)


def _axes(scales: dict[str, Any] | None, stored: Any) -> str:
    """The axes in tifffile's letters, with "Q" for one of no stated meaning."""
    if scales:
        listed = scales.get("axes", "tczyx")
    elif all(names := getattr(stored.metadata, "dimension_names", None) or [None]):
        listed = names
    elif stored.ndim == 3 and stored.shape[-1] == 3:
        return "YXS"
    else:
        return "YX".rjust(stored.ndim, "Q")[-stored.ndim :]
    if len(listed) != stored.ndim:
        raise ValueError(f"it names {len(listed)} axes, and has {stored.ndim}")
    letters = ""
    for axis in listed:
        name, kind = (axis, None) if isinstance(axis, str) else (axis["name"], axis.get("type"))
        known = name.upper() if name.upper() in ("T", "C", "Z", "Y", "X") else "Q"
        letters += {"time": "T", "channel": "C"}.get(kind or name, known)
    return letters if "X" in letters else f"{letters[:-2]}YX"


def _geometry(scales: dict[str, Any], axes: str) -> tuple[Calibration, list[float]]:
    """The calibration, and where the first pixel lies."""
    scale, shift = np.ones(len(axes)), np.zeros(len(axes))
    for level in (scales["datasets"][0], scales):
        for step in level.get("coordinateTransformations") or []:
            factor = np.abs(np.asarray(step.get("scale", 1), float))
            factor = np.where(np.isfinite(factor) & (factor > 0), factor, 1)
            scale, shift = scale * factor, shift * factor + step.get("translation", 0)
    sizes = dict(zip(axes, scale.tolist(), strict=True))
    symbols = {unit.name: unit.symbol for unit in (*LENGTHS.values(), *TIMES.values())}
    units = {
        letter: symbols.get(axis["unit"], str(axis["unit"]))
        for letter, axis in zip(axes, scales.get("axes", axes), strict=True)
        if isinstance(axis, dict) and axis.get("unit")
    }
    unit = units.get("X", "pixel")
    z, y, x = (
        convert(sizes.get(axis, sizes["X"]), units.get(axis, unit) if "X" in units else unit, unit)
        for axis in "ZYX"
    )
    timing = (sizes["T"], units["T"]) if "T" in units else (0.0, "sec")
    origin = dict(zip(axes, (shift / scale).tolist(), strict=True))
    guessed = "Z" not in units
    return Calibration(z, y, x, unit, *timing, guessed), [origin.get(axis, 0.0) for axis in "ZYX"]
