"""Gather files into images by a pattern of their names, as plate imagers write them."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from itertools import product
from pathlib import Path

from demarcate.core.errors import InputError
from demarcate.experiment.wells import WELL, as_well
from demarcate.io.names import image_name, natural_key
from demarcate.run.movies import FileGroup

_AXES = ("frame", "slice", "channel")
_SYNONYMS = {"t": "frame", "time": "frame", "z": "slice", "c": "channel", "col": "column"}
_SHAPES = {
    "well": WELL,
    "frame": r"\d+",
    "slice": r"\d+",
    "row": r"[a-z]{1,2}|\d+",
    "column": r"\d+",
}
_MOST_FIELDS = 12

Fields = dict[str, str]
Files = dict[tuple[str, ...], list[Path]]
"""One image's files, by their frame, slice and channel."""


def gather(
    files: Sequence[Path], pattern: str, log: Callable[[str], None]
) -> list[tuple[FileGroup, Fields]]:
    """Each image with its fields. One that lacks a file has a fault, and the others are sound."""
    expression, depth = _compiled(pattern), len(re.split(r"[/\\]", pattern))
    images: dict[tuple[Path, tuple[tuple[str, str], ...]], Files] = {}
    others = []
    for file in files:
        folders = "".join(f"{part}/" for part in file.parts[-depth:-1])
        names = (folders + file.name, folders + image_name(file))
        if not (found := next(filter(None, map(expression.fullmatch, names[::-1])), None)):
            others.append(file.name)
            continue
        fields = found.groupdict()
        place = tuple(_plain(fields.pop(axis, "")) for axis in _AXES)
        home = file.parents[min(depth, len(file.parents)) - 1]
        images.setdefault((home, tuple(fields.items())), {}).setdefault(place, []).append(file)
    if not images:
        raise InputError(f"No file fits the pattern {pattern}. The first is {files[0].name}.")
    if others:
        log(f"Skipped {len(others)} file(s) that do not fit the pattern, such as {others[0]}.")
    seen = Counter(
        channel
        for image_places in images.values()
        for channel in {place[2] for place in image_places}
    )
    channels = sorted((c for c, n in seen.items() if 2 * n >= len(images)), key=natural_key)
    if not channels:
        raise InputError(f"With the pattern {pattern}, the images have no channel in common.")
    if not all(channel.isdecimal() for channel in channels if channel):
        log(f"The channels are {', '.join(f'c{n} {c}' for n, c in enumerate(channels, 1))}.")
    return [
        (
            _image("_".join(v for _, v in fields) or home.name, image_places, channels),
            _with_well(dict(fields)),
        )
        for (home, fields), image_places in images.items()
    ]


def _compiled(pattern: str) -> re.Pattern[str]:
    parts, names = [], []
    for index, part in enumerate(re.split(r"(\{[^{}]*\}|\*+)", pattern.replace("\\", "/"))):
        name = part[1:-1].strip().lower()
        name = _SYNONYMS.get(name, name)
        if index % 2 == 0:
            if "{" in part or "}" in part:
                raise InputError(f"The pattern {pattern} has a brace with no partner.")
            parts.append(re.escape(part))
        elif part[0] == "*":
            parts.append("[^/]*?")
        elif not re.fullmatch(r"[a-z]\w*", name, re.ASCII):
            raise InputError(f"The pattern's field {part} needs a plain name, as in {{well}}.")
        else:
            shape = _SHAPES.get(name, "[^/]+?")
            parts.append(f"(?P={name})" if name in names else f"(?P<{name}>{shape})")
            names.append(name)
    if not names or len(parts) // 2 > _MOST_FIELDS:
        raise InputError(
            f"A pattern has 1 to {_MOST_FIELDS} fields, as in {{well}}_w{{channel}}.tif."
        )
    return re.compile("".join(parts), re.IGNORECASE)


def _plain(value: str) -> str:
    return str(int(value)) if value.isdecimal() else value


def _image(name: str, files: Files, channels: list[str]) -> FileGroup:
    frames, slices = (sorted({place[axis] for place in files}, key=natural_key) for axis in (0, 1))
    places, fault = list(product(frames, slices, channels)), None

    def words(place: tuple[str, ...]) -> str:
        return ", ".join(
            f"{axis} {value}" for axis, value in zip(_AXES, place, strict=True) if value
        )

    if missing := [place for place in places if place not in files]:
        fault = f"It has no file for {words(missing[0])}."
    elif extra := sorted(files.keys() - places):
        fault = f"It has a file for {words(extra[0])}, which most other images lack."
    elif twins := next((paths for paths in files.values() if len(paths) > 1), None):
        fault = f"The pattern does not tell {twins[0].name} from {twins[1].name}. Add a field."
    paths = tuple(path for place in (files if fault else places) for path in files[place])
    return FileGroup(name, paths, (len(slices), len(channels)), fault)


def _with_well(fields: Fields) -> Fields:
    row, column = fields.get("row", ""), fields.get("column", "")
    written = fields.get("well") or (f"r{row}c{column}" if row.isdecimal() else row + column)
    well = as_well(written)
    return fields | {"well": well} if well else fields


def propose(names: Sequence[str]) -> str | None:
    """A pattern for these file names, if they differ in a well or a channel alone, and numbers."""
    split = [re.split(r"((?<![A-Za-z0-9])[A-P][-_]?\d\d(?!\d)|\d+)", name) for name in names]
    if len({tuple(parts[::2]) for parts in split}) != 1:
        return None
    words = {"channel": "c|ch|channel|w|d", "site": "s|f|fld|site|field|xy", "slice": "z|p"}
    words |= {"frame": "t|time|sk", "row": "r"}
    pattern, used = "", list[str]()
    for index, values in enumerate(zip(*split, strict=True)):
        if len(set(values)) == 1:
            pattern += values[0]
            continue
        before = re.split(r"[^a-z]", pattern.rstrip("-_ ").lower())[-1]
        name = next((n for n, word in words.items() if re.fullmatch(word, before)), "n")
        name = "well" if as_well(values[0]) else "column" if used[-1:] == ["row"] else name
        used.append(f"{name}{index}" if name in used else name)
        pattern += f"{{{used[-1]}}}"
    return pattern if {"well", "row", "channel"} & {*used} else None


def describe_grouping(files: Sequence[Path], pattern: str) -> list[str]:
    """Lines for a dialog on what `pattern` makes of the files."""
    lines: list[str] = []
    try:
        images = [image for image, _ in gather(files, pattern, lines.append)]
    except InputError as error:
        return [str(error)]
    first = ", ".join(path.name for path in images[0].paths[:2]) + ", ..." * (
        len(images[0].paths) > 2
    )
    lines += [f"{image.name}: {image.fault}" for image in images if image.fault][:1]
    return [f"The pattern gives {len(images)} image(s). The first is {first}", *lines]
