"""One unit of length for all the files of a run."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import replace

from demarcate.commands.contract import Request
from demarcate.core.errors import InputError
from demarcate.core.image import Image
from demarcate.io.calibration import convert
from demarcate.options.base import Options, traits

UNCALIBRATED = "pixel"
CALIBRATED_COLUMNS = {
    "area",
    "volume",
    "x",
    "y",
    "z",
    "major",
    "middle",
    "minor",
    "diameter",
    "step",
    "speed",
    "mean_speed",
    "path_length",
    "displacement",
    "perimeter",
    "feret",
    "min_feret",
    "surface",
    "nearest_neighbour",
    "density",
    *(
        f"{part}_{size}"
        for part in ("ring", "cell", "cytoplasm", "covered")
        for size in ("area", "volume")
    ),
}
"""Those whose numbers depend on the unit."""


def unit_of(request: Request) -> str:
    """A mask that has lost its calibration is measured in that of its intensity image."""
    unit = request.image.calibration.unit
    if unit == UNCALIBRATED and "image" in request.images:
        return request.images["image"].calibration.unit
    return unit


def common_unit(units: Iterable[str]) -> str:
    """The one unit of the calibrated files, or µm if they have several that can be compared."""
    counts = Counter(unit for unit in units if unit != UNCALIBRATED)
    lengths = [unit for unit in counts if _factor(unit, "µm")]
    if len(lengths) > 1:
        return "µm"
    return (lengths or [unit for unit, _ in counts.most_common(1)] or [UNCALIBRATED])[0]


def in_unit(image: Image, unit: str) -> Image:
    """`image` with its calibration in `unit`, or as it is if the two cannot be compared."""
    old = image.calibration
    if old.unit == unit or (factor := _factor(old.unit, unit)) is None:
        return image
    z, y, x = (size * factor for size in old.spacing(3))
    return replace(image, calibration=replace(old, z=z, y=y, x=x, unit=unit))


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
    own = "has no calibration" if unit == UNCALIBRATED else f"is calibrated in {unit}"
    return f"It {own}, but this run's unit is {wanted}"


def column_name(column: str, unit: str, wanted: str) -> str:
    """In a table of all files, sizes in another unit than the run's get columns of their own."""
    return f"{column}_{unit}" if unit != wanted and column in CALIBRATED_COLUMNS else column


def _factor(unit: str, target: str) -> float | None:
    try:
        return convert(1.0, unit, target)
    except InputError:
        return None
