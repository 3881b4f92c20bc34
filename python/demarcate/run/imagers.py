"""Recognise the folders of plate imagers by the names of their files."""

import re
from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path

from demarcate.core.progress import log
from demarcate.experiment.units import DATE
from demarcate.experiment.wells import as_well
from demarcate.io.names import image_name

Fields = dict[str, str]

_WELL = r"(?P<well>[A-Z]{1,2}\d\d?)"
_GUID = r"[\dA-F]{8}(?:-[\dA-F]{4}){3}-[\dA-F]{12}"
SCHEMES = {
    "Harmony": r"(?P<well>r\d\dc\d\d)f(?P<site>\d+)p(?P<slice>\d+)-ch(?P<channel>\d+)"
    r"(?:sk|t)(?P<time>\d+)(?:fk1fl1)?",
    "Incucyte": rf"(?P<plate>.+)_{_WELL}_(?P<site>\d+)_(?P<time>\d+d\d\dh\d\dm|{DATE})",
    "EVOS": r"(?P<plate>.+)_R_p(?P<time>\d+)(?:_z(?P<slice>\d+))?_\d+_"
    rf"{_WELL}f(?P<site>\d+)d(?P<channel>\d)",
    "Yokogawa CV": r"(?P<plate>.+)_(?P<well>[A-Z]\d\d(?:\.[a-d][1-4])?)_T(?P<time>\d{4})"
    r"F(?P<site>\d{3})L\d\dA\d\dZ(?P<slice>\d+)C(?P<channel>\d\d)",
    "Yokogawa CQ1": r"(?P<well>W\d{4})F(?P<site>\d{4})T(?P<time>\d{4})"
    r"Z(?P<slice>\d+)C(?P<channel>\d)",
    "ImageXpress": rf"(?P<plate>.+)_{_WELL}(?:_s(?P<site>\d+))?(?:_w(?P<channel>\d)|(?={_GUID}))"
    rf"(?:{_GUID})?",
    # Each step of a Cytation's protocol is an acquisition of its own, as a plate is.
    "Cytation": rf"{_WELL}_(?P<plate>-?\d+)_(?P<channel>\d+)_(?P<site>\d+)(?:Z(?P<slice>\d+))?"
    r"_[^_]+_(?P<time>\d{3})",
    "IN Cell": r"(?:(?P<plate>.+)_)?(?P<well>[A-Z]{1,2} - \d+)\((?:fld (?P<site>\d+) ?)?"
    r"(?:wv (?P<channel>.+?))?(?: z (?P<slice>\d+))?(?: time (?P<time>\d+) - \d+ ms)?\)",
}
"""Of a file's name without its suffix."""
_THUMBNAIL = re.compile(rf".+_[A-Z]{{1,2}}\d\d(_s\d+)?(_w\d)?_[Tt]humb({_GUID})?")
_DISPLAYED = re.compile(r".+_(D|M|T[RDM])_p\d+(_z\d+)?_\d+_[A-Z]\d\df\d+(d\d)?")
"""The copies that an EVOS saves for display, and as overlays and tiles."""
SUBFOLDERS = re.compile(r"(/TimePoint_(?P<time>\d+))?(/ZStep_(0|(?P<slice>\d+)))?$")
"""Those in which an ImageXpress keeps one plate."""
_TIMES = ("Index*.xml", rb'<MeasurementTimeOffset Unit="s">([\d.E+]+)<')
_COLUMNS = ("../MeasurementResult.ome.xml", rb'<Plate [^>]*?Columns="(\d+)"')


def without_thumbnails(files: Sequence[Path]) -> list[Path]:
    kept = [file for file in files if not _THUMBNAIL.fullmatch(image_name(file))]
    if any(re.fullmatch(SCHEMES["EVOS"], image_name(file)) for file in kept):
        kept = [file for file in kept if not _DISPLAYED.fullmatch(image_name(file))]
    if kept and len(kept) < len(files):
        log(f"Skipped {len(files) - len(kept):,} thumbnail(s) and copies for display.")
    return kept or list(files)


def recognise(files: Sequence[Path]) -> dict[str, dict[Path, Fields]]:
    """The files that each imager has named, with their fields."""
    found: dict[str, dict[Path, Fields]] = {}
    index = cache(_read_index)
    for file in files:
        for imager, scheme in SCHEMES.items():
            if not (named := re.fullmatch(scheme, image_name(file))):
                continue
            below = SUBFOLDERS.search(file.parent.as_posix())
            fields = {
                k: v for each in (named, below) if each for k, v in each.groupdict().items() if v
            }
            if imager == "Harmony":
                fields["time"] = _harmony_time(fields["time"], index(file.parent, *_TIMES))
            elif imager == "Yokogawa CQ1":
                fields["well"] = _numbered_well(fields["well"], index(file.parent, *_COLUMNS))
            if imager == "Yokogawa CQ1" or as_well(fields["well"]):
                found.setdefault(imager, {})[file] = fields
            break
    return found


def _read_index(folder: Path, name: str, wanted: bytes) -> list[float]:
    """The distinct numbers that are `wanted` of an index file, rising, if there is such a file."""
    with suppress(OSError, ValueError):
        for path in sorted(folder.glob(name)):
            return sorted({*map(float, re.findall(wanted, path.read_bytes()))})
    return []


def _harmony_time(number: str, seconds: list[float]) -> str:
    known = len(seconds) > 1 and 0 < int(number) <= len(seconds)
    return f"{seconds[int(number) - 1]:f}".rstrip("0").rstrip(".") + "s" if known else number


def _numbered_well(name: str, columns: list[float]) -> str:
    """A CQ1 counts along the rows. Without the plate's width, its own name stays."""
    if len(columns) != 1 or not columns[0]:
        return name
    row, column = divmod(int(name[1:]) - 1, int(columns[0]))
    return as_well(f"r{row + 1}c{column + 1}") or name
