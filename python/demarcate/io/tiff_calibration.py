"""The size of a voxel and the time between frames, wherever a kind of TIFF keeps them."""

import re
from collections.abc import Mapping
from functools import lru_cache
from itertools import product
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

from tifffile import RESUNIT, TiffFile, TiffPageSeries

from demarcate.core.errors import InputError
from demarcate.core.image import Calibration
from demarcate.io.calibration import (
    convert,
    imagej_calibration,
    in_seconds,
    of_specimen,
    positive,
    stamped,
)

_UNITS = {RESUNIT.INCH: "inch", RESUNIT.CENTIMETER: "cm"}
_METAXPRESS = re.compile(r'id="spatial-calibration-(\w+)" type="\w+" value="([^"]*)"')
_HARMONY = re.compile("PerkinElmer|Revvity|Harmony")
"""In the tag Make or the makers' private one. Their slide scanners' QPTIFF has sound tags."""


def tiff_calibration(
    tiff: TiffFile, series: TiffPageSeries, imagej: Mapping[str, Any]
) -> Calibration:
    """The calibration of one series of an open file, which has ImageJ's description `imagej`."""
    page = series.keyframe
    if series.kind == "ome":
        return _ome_timed(pixels := ome_pixels(tiff, series), _ome_calibration(pixels))
    if lsm := tiff.lsm_metadata:
        z, y, x = (1e6 * lsm[f"VoxelSize{axis}"] for axis in "ZYX")
        scanned = Calibration(z or x, y, x, "µm", lsm["TimeIntervall"], guessed_z=not z)
        return stamped(scanned, dict(enumerate(lsm.get("TimeStamps", ())))) if x else Calibration()
    if (stk := tiff.stk_metadata) and stk.get("SpatialCalibration"):
        y, x = (positive(stk.get(f"{axis}Calibration")) for axis in "YX")
        unit = stk.get("CalibrationUnits") or "pixel"
        z = abs(float(stk["ZDistance"][0]))
        return Calibration(z or x, y, x, unit, guessed_z=not z)
    if page.is_svs and (stated := re.search(r"\|MPP = ([\d.]+)", page.description)):
        size = positive(stated[1])
        return Calibration(size, size, size, "µm", guessed_z=True)
    meta = dict(_METAXPRESS.findall(page.description))
    if page.is_metaseries and meta.get("state") == "on":
        y, x = (positive(meta.get(axis)) for axis in "yx")
        return Calibration(x, y, x, meta["units"].replace("um", "µm") or "pixel", guessed_z=True)
    x, y = (1 / positive(density) for density in page.resolution)
    if imagej and series.kind != "mmstack":  # Micro-Manager's tags are in cm, whatever it says
        return of_specimen(imagej_calibration(imagej, y, x))
    if _HARMONY.search(str([page.tags.valueof(271), page.tags.valueof(65500)])) and not page.is_qpi:
        return _harmony_calibration(Path(tiff.filehandle.path))
    unit = _UNITS.get(page.tags.valueof("ResolutionUnit"))
    return (
        Calibration() if unit is None else of_specimen(Calibration(x, y, x, unit, guessed_z=True))
    )


def _harmony_calibration(path: Path) -> Calibration:
    """Harmony's tags hold the camera's pixel. The specimen's is in the export's index alone."""
    for folder, kind in product(path.parents[:2], (".idx", "", ".ref")):
        if (index := folder / f"Index{kind}.xml").is_file():
            return _index_calibration(index, index.stat().st_mtime_ns)
    return Calibration()


@lru_cache(64)
def _index_calibration(index: Path, changed: int) -> Calibration:
    """Kept until the index has `changed`: it lists every file of a plate, and can be huge."""
    stated = re.findall(rb'<ImageResolution[XY] Unit="m">([\d.Ee+-]+)<', index.read_bytes())
    size, *others = {round(1e6 * float(size), 6) for size in set(stated)} or {0.0}
    known = Calibration(size, size, size, "µm", guessed_z=True)
    return known if size and not others else Calibration()


def ome_pixels(tiff: TiffFile, series: TiffPageSeries) -> ElementTree.Element:
    """The element of one series. Images without pixels are no series, so its name counts too."""
    images, name = ElementTree.fromstring(tiff.ome_metadata or "").findall("{*}Image"), series.name
    index = next(n for n, each in enumerate(tiff.series) if each is series)
    image = next((each for each in images[index:] if each.get("Name") == name), images[index])
    pixels = image.find("{*}Pixels")
    if pixels is None:
        raise InputError("The file's OME-XML describes no pixels. Export it again.")
    return pixels


def _ome_calibration(pixels: ElementTree.Element) -> Calibration:
    sizes = pixels.attrib
    timing = in_seconds(float(sizes.get("TimeIncrement", 0)), sizes.get("TimeIncrementUnit", "s"))
    if "PhysicalSizeX" not in sizes:
        return Calibration(1.0, 1.0, 1.0, "pixel", *timing)
    unit = sizes.get("PhysicalSizeXUnit", "µm")

    def size(axis: str) -> float:
        key = f"PhysicalSize{axis}" if f"PhysicalSize{axis}" in sizes else "PhysicalSizeX"
        return convert(positive(sizes[key]), sizes.get(f"{key}Unit", "µm"), unit)

    return Calibration(size("Z"), size("Y"), size("X"), unit, *timing, "PhysicalSizeZ" not in sizes)


def _ome_timed(pixels: ElementTree.Element, stated: Calibration) -> Calibration:
    stamps: dict[int, float] = {}
    unit = "s"
    for plane in pixels.iterfind("{*}Plane[@DeltaT]"):
        stamps.setdefault(int(plane.attrib["TheT"]), float(plane.attrib["DeltaT"]))
        unit = plane.get("DeltaTUnit", "s")
    return stamped(stated, stamps, unit)
