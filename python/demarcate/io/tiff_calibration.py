"""The size of a voxel and the time between frames, wherever a kind of TIFF keeps them."""

import re
from collections.abc import Mapping
from functools import lru_cache
from itertools import product
from pathlib import Path
from typing import Any

from tifffile import RESUNIT, TiffFile, TiffPageSeries

from demarcate.core.image import Calibration
from demarcate.io.calibration import imagej_calibration, median_step, of_specimen, positive
from demarcate.io.ome import ome_calibration, ome_pixels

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
        return ome_calibration(ome_pixels(tiff, series))
    if lsm := tiff.lsm_metadata:
        z, y, x = (1e6 * lsm[f"VoxelSize{axis}"] for axis in "ZYX")
        interval = median_step(dict(enumerate(lsm.get("TimeStamps", ())))) or lsm["TimeIntervall"]
        scanned = Calibration(z or x, y, x, "µm", interval, guessed_z=not z)
        return scanned if x else Calibration()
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
