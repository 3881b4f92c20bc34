"""What Process Folder's dialog learns from a look at the input folder."""

import os
from collections.abc import Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path

from demarcate.core.errors import InputError
from demarcate.experiment.units import common_unit
from demarcate.io.names import list_files
from demarcate.io.read import read_image
from demarcate.run.imagers import recognise
from demarcate.run.patterns import describe_grouping, propose

_MOST_FOLDERS = 100
"""The dialog looks while a path is being typed, which may then be that of a whole disk."""
_UNIT_FILES = 4


def files_in(folder: Path, recursive: bool, suffixes: tuple[str, ...]) -> list[Path]:
    folders = islice(os.walk(folder.expanduser()), _MOST_FOLDERS if recursive else 1)
    return [file for place, _, _ in folders for file in list_files(Path(place), suffixes)]


def advice(files: Sequence[Path], pattern: str) -> list[str]:
    """Lines on how `pattern` groups the files, as one text, and then any other to propose."""
    if not files:
        return ["Name a folder that holds images."]
    lines = describe_grouping(files, pattern or None)
    proposed = None if recognise(files) else propose([file.name for file in files])
    lines = lines or [f"Each of the {len(files):,} files is an image."]
    if proposed in (None, pattern):
        return ["\n".join(lines)]
    return ["\n".join([*lines, f"Their names suggest the pattern {proposed}"]), str(proposed)]


def unit_of(files: Sequence[Path]) -> str | None:
    """That of a few files, spread over the list. None if they cannot be read here."""
    with suppress(InputError):
        some = files[:: len(files) // _UNIT_FILES + 1]
        units = [read_image(file, lazy=True).calibration.unit for file in some]
        return common_unit(units) if units else None
    return None
