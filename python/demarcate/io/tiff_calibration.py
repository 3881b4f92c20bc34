"""The size of a voxel and the time between frames, wherever a kind of TIFF keeps them."""

import re
from collections.abc import Mapping
from typing import Any

from tifffile import RESUNIT, TiffFile, TiffPageSeries

from demarcate.core.image import Calibration
from demarcate.io.calibration import imagej_calibration, of_specimen, positive
from demarcate.io.ome import ome_calibration

_UNITS = {RESUNIT.INCH: "inch", RESUNIT.CENTIMETER: "cm"}


def tiff_calibration(
    tiff: TiffFile, series: TiffPageSeries, imagej: Mapping[str, Any]
) -> Calibration:
    """The calibration of one series of an open file, which has ImageJ's description `imagej`."""
    page = series.keyframe
    if series.kind == "ome":
        index = next(n for n, each in enumerate(tiff.series) if each is series)
        return ome_calibration(tiff.ome_metadata or "", index, series.name)
    if lsm := tiff.lsm_metadata:
        z, y, x = (1e6 * lsm[f"VoxelSize{axis}"] for axis in "ZYX")
        scanned = Calibration(z or x, y, x, "µm", lsm["TimeIntervall"], guessed_z=not z)
        return scanned if x else Calibration()
    if (stk := tiff.stk_metadata) and stk.get("SpatialCalibration"):
        y, x = (positive(stk.get(f"{axis}Calibration")) for axis in "YX")
        unit = stk.get("CalibrationUnits") or "pixel"
        z = abs(float(stk["ZDistance"][0]))
        return Calibration(z or x, y, x, unit, guessed_z=not z)
    if page.is_svs and (stated := re.search(r"\|MPP = ([\d.]+)", page.description)):
        size = positive(stated[1])
        return Calibration(size, size, size, "µm", guessed_z=True)
    x, y = (1 / positive(density) for density in page.resolution)
    if imagej:
        return of_specimen(imagej_calibration(imagej, y, x))
    unit = _UNITS.get(page.tags.valueof("ResolutionUnit"))
    return (
        Calibration() if unit is None else of_specimen(Calibration(x, y, x, unit, guessed_z=True))
    )
