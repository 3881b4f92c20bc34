"""Units of length and time, and the calibration in ImageJ's description of a TIFF file."""

import math
import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from tifffile import imagej_description

from demarcate.core.channels import listed
from demarcate.core.errors import InputError
from demarcate.core.image import Calibration


class Unit(NamedTuple):
    name: str
    """As in OME-Zarr and GEFF."""
    symbol: str
    """As in ImageJ."""
    size: float
    """In µm or seconds."""


def _by_spelling(sizes: Mapping[str, float]) -> dict[str, Unit]:
    units = [(words.split(), size) for words, size in sizes.items()]
    return {word: Unit(words[0], words[1], size) for words, size in units for word in words}


LENGTHS = _by_spelling(
    {"angstrom Å": 1e-4, "nanometer nm": 1e-3, "micrometer µm μm um micron microns": 1.0}
    | {"millimeter mm": 1e3, "centimeter cm": 1e4, "meter m": 1e6, "inch inch in inches": 25400.0}
)
TIMES = _by_spelling(
    {"nanosecond ns": 1e-9, "microsecond µs": 1e-6, "millisecond ms msec": 1e-3}
    | {"second sec s seconds": 1, "minute min m minutes": 60, "hour h hr hrs hours": 3600}
    | {"day day d days": 86400}
)
_TAG_UNITS = ("cm", "inch", "inches")
"""All that a TIFF's resolution tags can state."""
_FINEST_PRINT = 1200
"""Dots per inch."""

_JITTER = 0.05
"""Steps in time that are all within this share of the usual one count as equal."""
_TIFFFILE_ESCAPES = "µ" not in imagej_description((1, 1), unit="µ")
"""From version 2026.12.12, tifffile writes and reads ImageJ's escapes by itself."""


def convert(size: float, unit: str, target: str) -> float:
    """`size` in the unit `target`."""
    if unit == target:
        return size
    if unit not in LENGTHS or target not in LENGTHS:
        raise InputError(
            f"The axes have the units {target!r} and {unit!r}, which cannot be compared. "
            "Give them one unit in ImageJ's Image > Properties."
        )
    return size * LENGTHS[unit].size / LENGTHS[target].size


def in_seconds(time: float, unit: str) -> tuple[float, str]:
    """A time in seconds or fractions of one as ImageJ's "sec". Longer units stay."""
    is_short = unit in TIMES and TIMES[unit].size <= 1
    return (time * TIMES[unit].size, "sec") if is_short else (time, unit)


def stamped(stated: Calibration, stamps: Mapping[int, float], unit: str = "s") -> Calibration:
    """Timed by the frames' time stamps, if they tell. A stated interval is only the planned one."""
    known = sorted((frame, time) for frame, time in stamps.items() if math.isfinite(time))
    frames, times = np.reshape(known, (-1, 2)).T
    steps = np.diff(times) / np.diff(frames)
    if not len(steps) or (step := float(np.median(steps))) <= 0:
        return stated
    is_uneven = frames[0] == 0 and steps.min() > 0 and np.abs(steps / step - 1).max() > _JITTER
    clock = np.interp(np.arange(frames[-1] + 1 if is_uneven else 0), frames, times - times[0])
    interval, unit = in_seconds(step, unit)
    return replace(stated, interval=interval, time_unit=unit, clock=tuple((clock / step).tolist()))


def positive(value: Any) -> float:
    """Files say "unknown" with zero or nothing, and give a downward z step a minus sign."""
    size = abs(float(value or 0))
    return size if 0 < size < math.inf else 1.0


def of_specimen(stated: Calibration) -> Calibration:
    """What a calibration in inches or centimetres says about the specimen.

    A microscope's pixels are given in µm. A whole number of dots per inch or centimetre, within
    a printer's reach, is the resolution of a screen or a print, and says nothing.
    """
    if stated.unit not in _TAG_UNITS:
        return stated
    per_inch = 1 / convert(stated.x, stated.unit, "inch")
    if round(per_inch) > _FINEST_PRINT:
        # Resolution tags have no z step. Cubic voxels are likelier than slices an inch apart.
        sizes = (stated.x if stated.z == 1 else stated.z, stated.y, stated.x)
        z, y, x = (convert(size, stated.unit, "µm") for size in sizes)
        return replace(
            stated, z=z, y=y, x=x, unit="µm", guessed_z=stated.guessed_z or stated.z == 1
        )
    if any(math.isclose(dots, round(dots), rel_tol=2e-4) for dots in (per_inch, 1 / stated.x)):
        return replace(stated, z=1.0, y=1.0, x=1.0, unit="pixel", guessed_z=False)
    return stated


def imagej_fields(calibration: Calibration) -> dict[str, Any]:
    """The entries of ImageJ's description that, with the resolution tags, hold `calibration`."""
    fields: dict[str, Any] = {"unit": _escape(calibration.unit)}
    if not calibration.guessed_z:
        fields["spacing"] = calibration.z
    if calibration.interval:
        fields |= {"finterval": calibration.interval, "tunit": _escape(calibration.time_unit)}
    if calibration.clock:
        fields["clock"] = ",".join(map(repr, calibration.clock))
    return fields


def imagej_calibration(fields: Mapping[str, Any], y: float, x: float) -> Calibration:
    """From ImageJ's description, and the pixel size of the resolution tags."""

    def text(key: str, default: str) -> str:
        return _unescape(str(fields.get(key, ""))).strip() or default

    unit = text("unit", "pixel")
    z = positive(fields.get("spacing"))
    if fields.get("slices", 1) > 1:
        z = convert(z, text("zunit", unit), unit)
    y = convert(y, text("yunit", unit), unit)
    timing = float(fields.get("finterval", 0)), text("tunit", "sec")
    clock = tuple(map(float, listed(fields.get("clock"))))
    return Calibration(z, y, x, unit, *timing, not fields.get("spacing"), clock)


def _escape(text: str) -> str:
    if _TIFFFILE_ESCAPES:
        return text
    return re.sub(r"[^ -\[\]-~]", lambda match: f"\\u{ord(match[0]):04X}", text)


def _unescape(text: str) -> str:
    if _TIFFFILE_ESCAPES:
        return text
    return text.encode("latin-1", "backslashreplace").decode("unicode_escape")
