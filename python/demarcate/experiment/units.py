"""One unit of length and one of time for all the files of a run."""

import re
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from typing import NamedTuple

from demarcate.core.errors import InputError
from demarcate.core.image import Calibration
from demarcate.core.options import Options, traits
from demarcate.io.calibration import LENGTHS, TIMES
from demarcate.measuring.columns import declared

UNCALIBRATED, UNTIMED = "pixel", "frame"
DATE = r"\d{4}y\d\dm\d\dd_\d\dh\d\dm"
TIME = rf"{DATE}|(?:\d+(?:\.\d+)?(?:days?|d|hours?|hrs?|h|min|m|sec|s))+|\d+"
"""In a file's name: a date, a time such as 01d12h00m or 30min, or the number of a frame."""


class Units(NamedTuple):
    length: str = UNCALIBRATED
    time: str = UNTIMED

    @classmethod
    def of(cls, calibration: Calibration) -> "Units":
        return cls(calibration.unit, calibration.time_unit if calibration.interval else UNTIMED)


def common_unit(units: Iterable[str]) -> str:
    """The one unit of the calibrated files, or µm if they have several that can be compared."""
    counts = Counter(unit for unit in units if unit != UNCALIBRATED)
    lengths = [unit for unit in counts if unit in LENGTHS]
    if len(lengths) > 1:
        return "µm"
    return (lengths or [unit for unit, _ in counts.most_common(1)] or [UNCALIBRATED])[0]


def common_units(units: list[Units], decided: Units | None = None) -> Units:
    """Those that were `decided` where some file has them. Time has the commonest unit."""
    lengths, times = [u.length for u in units], [u.time for u in units]
    timed = sorted({*times} - {UNTIMED}) or [UNTIMED]
    return Units(
        decided.length if decided and decided.length in lengths else common_unit(lengths),
        decided.time if decided and decided.time in timed else max(timed, key=times.count),
    )


def in_time_unit(calibration: Calibration, unit: str) -> Calibration:
    """As it is, if the two units cannot be compared."""
    if not (calibration.interval and {calibration.time_unit, unit} <= TIMES.keys()):
        return calibration
    factor = TIMES[calibration.time_unit].size / TIMES[unit].size
    return replace(calibration, interval=calibration.interval * factor, time_unit=unit)


def hours(time: str) -> float | None:
    """Of a `TIME`, or None if it has no unit. A date's are counted from the year 1."""
    if re.fullmatch(DATE, time := time.lower()):
        with suppress(ValueError):
            since = datetime.strptime(time, "%Yy%mm%dd_%Hh%Mm") - datetime.min
            return since.total_seconds() / 3600
    parts = re.findall(r"(\d+\.?\d*)([a-z]+)", time)
    if not parts or any(unit not in TIMES for _, unit in parts):
        return None
    return sum(float(number) * TIMES[unit].size for number, unit in parts) / 3600


def check_lengths(options: Options, unit: str, wanted: str) -> None:
    """Refuse a file in `unit` if an option gives a size in the run's unit, `wanted`."""
    for name, field in type(options).model_fields.items():
        if traits(field).unit.startswith("calibrated") and getattr(options, name):
            raise InputError(
                f"{mismatch(unit, wanted)}, so '{name}' would mean another size in it. "
                "Run it into another folder, or set 'voxel_size'."
            )


def mismatch(unit: str, wanted: str) -> str:
    """The start of a sentence on a file whose unit is not the run's."""
    states = {UNCALIBRATED: "has no calibration", UNTIMED: "has no frame interval"}
    return f"It {states.get(unit, f'is calibrated in {unit}')}, but this run's unit is {wanted}"


def column_name(column: str, own: Units, wanted: Units) -> str:
    """In a table of all files, numbers in other units than the run's get columns of their own."""
    found = declared(column)
    depends = found.is_calibrated, found.dimension in ("speed", "time")
    units = zip(depends, own, wanted, strict=True)
    return column + "".join(f"_{ours}" for used, ours, theirs in units if used and ours != theirs)
