"""One unit of length for all the files of a run."""

from collections import Counter
from collections.abc import Iterable

from demarcate.core.errors import InputError
from demarcate.core.options import Options, traits
from demarcate.io.calibration import convert
from demarcate.measuring.columns import declared

UNCALIBRATED = "pixel"


def common_unit(units: Iterable[str]) -> str:
    """The one unit of the calibrated files, or µm if they have several that can be compared."""
    counts = Counter(unit for unit in units if unit != UNCALIBRATED)
    lengths = [unit for unit in counts if _factor(unit, "µm")]
    if len(lengths) > 1:
        return "µm"
    return (lengths or [unit for unit, _ in counts.most_common(1)] or [UNCALIBRATED])[0]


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
    state = "has no calibration" if unit == UNCALIBRATED else f"is calibrated in {unit}"
    return f"It {state}, but this run's unit is {wanted}"


def column_name(column: str, unit: str, wanted: str) -> str:
    """In a table of all files, sizes in another unit than the run's get columns of their own."""
    return f"{column}_{unit}" if unit != wanted and declared(column).is_calibrated else column


def _factor(unit: str, target: str) -> float | None:
    try:
        return convert(1.0, unit, target)
    except InputError:
        return None
