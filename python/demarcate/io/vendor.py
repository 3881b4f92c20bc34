"""Read microscope makers' formats through BioIO, where it is installed."""

from dataclasses import replace
from datetime import timedelta
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

from demarcate.core.channels import channel_names
from demarcate.core.errors import InputError
from demarcate.core.image import Calibration, Image
from demarcate.core.limits import LARGE_PIXELS
from demarcate.io.axes import check_size, name_axes, to_five_axes
from demarcate.io.calibration import stamped

_ONE_IMAGE = "TCZYXS"


def can_read(path: Path) -> bool:
    """Whether the reader for this file's format is installed."""
    return all(map(find_spec, ("bioio", f"bioio_{path.suffix[1:].lower()}")))


def count_series(path: Path) -> int:
    """The number of separate images in the file."""
    return len(_list_series(path, _open(path)))


def read_vendor(path: Path, series: int = 0, lazy: bool = False) -> Image:
    """One series of a file."""
    file, kind = _open(path), path.suffix.lower()
    scene, chosen = _list_series(path, file)[series]
    file.set_scene(scene)
    array, axes, calibration, labels = _czi(path, file) if kind == ".czi" else _scene(file, False)
    if kind == ".lif" and (scan := _vertical_scan(path, scene)):
        array, axes = scan
        if "Y" not in axes:  # one plane, in which z runs down
            axes, calibration = axes.replace("Z", "Y"), replace(calibration, y=calibration.z)
    array = array[tuple(chosen.get(axis, slice(None)) for axis in axes)]
    axes = name_axes("".join(axis for axis in axes if axis not in chosen), array.shape)
    lazy = lazy or array.size > LARGE_PIXELS
    check_size(axes, array.shape, lazy)
    if "S" in axes and _is_blue_first(path):
        array = array[tuple([2, 1, 0] if axis == "S" else slice(None) for axis in axes)]
    pixels = to_five_axes(array if lazy else np.asarray(array), axes)
    if pixels.shape[0] > 1:
        stated = (file.time_interval or timedelta()).total_seconds()
        calibration = stamped(replace(calibration, interval=stated), _stamps(path, scene))
    rgb = "S" in axes and pixels.shape[2] == 3
    return Image(pixels, calibration=calibration, rgb=rgb, names=channel_names(labels))


def _open(path: Path) -> Any:
    if not can_read(path):
        raise InputError(
            f"Reading {path.suffix} files needs the 'readers' extra. "
            'Run pip install ".[readers]" in the Demarcate folder, or use Process Folder in Fiji.'
        )
    from bioio import BioImage

    if path.suffix.lower() == ".czi":
        # With the colours ("A") in chunks of their own, BioIO would read the first three times.
        return BioImage(path, chunk_dims=["Y", "X", "A"])
    return BioImage(path)


def _is_blue_first(path: Path) -> bool:
    """Whether the reader gives colours as they are stored: blue, green, red and perhaps alpha."""
    if path.suffix.lower() == ".nd2":
        from nd2 import is_legacy

        return not is_legacy(path)  # those hold JPEG 2000, whose decoder gives red first
    return path.suffix.lower() == ".czi"


def _list_series(path: Path, file: Any) -> list[tuple[int, dict[str, int]]]:
    """Each image's scene, and its index along further axes: phases, views, or Leica's tiles."""
    further: list[dict[str, int]] = [{}] * len(file.scenes)
    if path.suffix.lower() == ".czi":  # M counts the tiles of a mosaic, which are stitched
        sizes = {axis: n for axis, n in file.reader.dims.items() if axis not in _ONE_IMAGE + "M"}
        further = [sizes] * len(file.scenes)
    elif path.suffix.lower() == ".lif":
        from liffile import LifFile

        with LifFile(path) as lif:
            further = [
                {"M": image.sizes["M"]} if "M" in image.sizes else {} for image in lif.images
            ]
    return [
        (scene, dict(zip(sizes, index, strict=True)))
        for scene, sizes in enumerate(further)
        for index in np.ndindex(*sizes.values())
    ]


def _scene(file: Any, stitch: bool) -> tuple[Any, str, Calibration, Any]:
    """The scene as a Dask array with all its axes, which BioImage would drop, and its channels."""
    array = file.reader.mosaic_xarray_dask_data if stitch else file.reader.xarray_dask_data
    z, y, x = (size and abs(size) for size in file.physical_pixel_sizes)
    calibration = Calibration(z or x, y or x, x, "µm", guessed_z=not z) if x else Calibration()
    return array.data, "".join(array.dims), calibration, file.reader.channel_names or ()


def _czi(path: Path, file: Any) -> tuple[Any, str, Calibration, Any]:
    from aicspylibczi import CziFile
    from bioio_czi.metadata import UnsupportedMetadataError

    try:
        return _scene(file, stitch="M" in file.reader.dims.order)
    except UnsupportedMetadataError:  # BioIO gives no pixels without a calibration
        check_size(file.reader.dims.order, file.reader.dims.shape, lazy=False)
        czi = CziFile(path)
        array, sizes = czi.read_image(**{"S": file.current_scene_index} if "S" in czi.dims else {})
        axes = "".join({"S": "Q", "A": "S"}.get(axis, axis) for axis, _ in sizes)
        channels = czi.meta.iterfind(".//DisplaySetting/Channels/Channel")
        return array, axes, Calibration(), [channel.get("Name") for channel in channels]


def _vertical_scan(path: Path, scene: int) -> tuple[np.ndarray, str] | None:
    """A Leica series whose planes lie along x and z, which BioIO does not read."""
    from liffile import LifFile

    with LifFile(path) as lif:
        image = lif.images[scene]
        axes = "".join(image.dims)
        if not axes.endswith("ZX"):
            return None
        check_size(axes, image.shape, lazy=False)
        return image.asarray(), axes


def _stamps(path: Path, scene: int) -> dict[int, float]:
    """In seconds, by frame."""
    if path.suffix.lower() == ".lif":
        from liffile import LifFile

        with LifFile(path) as lif:
            return dict(enumerate(lif.images[scene].coords.get("T", [])))
    if path.suffix.lower() == ".nd2":
        from nd2 import ND2File

        with ND2File(path) as nd2:
            events = [] if nd2.is_legacy else nd2.events()[::-1]
        return {e["T Index"]: e["Time [s]"] for e in events if {"T Index", "Time [s]"} <= {*e}}
    return {}
