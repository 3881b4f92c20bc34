"""The files of Process Folder's input: how they are opened, and what its dialogs learn of them."""

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import cache
from itertools import islice
from pathlib import Path
from typing import Any

from demarcate.core.errors import InputError
from demarcate.core.image import Image
from demarcate.experiment.units import common_unit
from demarcate.imagej.host import Host
from demarcate.imagej.subject import Subject, kind_of
from demarcate.imagej.window import Window
from demarcate.io.names import list_files
from demarcate.io.read import read_image
from demarcate.run.imagers import recognise
from demarcate.run.patterns import describe_grouping, propose
from demarcate.run.sources import Reader, image_suffixes

_IMAGE_FORMATS = (
    "czi nd2 lif lof lsm zvi oib oif oir vsi ims dv r3d stk ics ome nrrd mrc dm3 dm4 dcm pic ipl "
    "flex sld svs ndpi scn"
)
"""Bio-Formats also claims .txt, .csv, .xml and the like, which in most folders are no images."""
_MOST_FOLDERS = 100
"""The dialog looks while a path is being typed, which may then be that of a whole disk."""
_UNIT_FILES = 4


def reader_of(host: Host) -> Reader | None:
    """None where Bio-Formats is not installed."""

    def read(path: Path, series: int) -> Image:
        with _opened(host, path, series, lazy=False) as image:
            return image

    readable = set(host.texts("formats"))
    suffixes = tuple(f".{kind}" for kind in _IMAGE_FORMATS.split() if kind in readable)
    reader = Reader(suffixes, lambda path: int(host.texts("count_series", path)[0]), read)
    return reader if suffixes else None


@contextmanager
def _opened(host: Host, path: Path, series: int, lazy: bool) -> Iterator[Image]:
    window = Window(host, host.texts("open_series", path, series, lazy)[0])
    try:
        yield replace(window.image(lazy), name=path.stem)
    finally:
        host.call("release", window.handle)


def files_in(host: Host, values: Mapping[str, Any]) -> list[Path]:
    if not values.get("input"):
        return []
    if (path := Path(values["input"]).expanduser()).is_file():
        return [path]
    folders = islice(os.walk(path), _MOST_FOLDERS if values.get("recursive") == "true" else 1)
    suffixes = image_suffixes(reader_of(host))
    return [file for place, _, _ in folders for file in list_files(Path(place), suffixes)]


def subject_of(host: Host, values: Mapping[str, Any]) -> Subject:
    """What a few files tell of the images in the folder that the option `input` names."""
    files, unit = files_in(host, values), Subject.unit
    with suppress(InputError):
        some = files[:: len(files) // _UNIT_FILES + 1]
        units = [read_image(file, lazy=True).calibration.unit for file in some]
        unit = common_unit(units) if units else unit

    def kind() -> str:
        for file in files[:1]:
            with suppress(InputError):
                return kind_of(read_image(file, lazy=True))
            with suppress(InputError), _opened(host, file, 0, lazy=True) as image:
                return kind_of(image)
        return ".unknown"

    unit = "µm" if values.get("voxel_size") else unit
    return Subject(unit, name=values.get("input") or "", kind=cache(kind))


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
