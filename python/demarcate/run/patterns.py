"""Gather files into images by their names: by the user's pattern, or as an imager wrote them."""

import re
from collections import Counter
from collections.abc import Container, Mapping, Sequence
from dataclasses import replace
from itertools import product
from pathlib import Path

from demarcate.core.channels import channel_names
from demarcate.core.errors import InputError
from demarcate.core.progress import log, logging_to
from demarcate.experiment.units import TIME, hours
from demarcate.experiment.wells import WELL, as_well
from demarcate.io.names import image_name, natural_key
from demarcate.run.imagers import SUBFOLDERS, Fields, recognise, without_thumbnails
from demarcate.run.sources import Item, StoredImage

_AXES = ("frame", "slice", "channel")
_SYNONYMS = {"t": "frame", "z": "slice", "c": "channel", "col": "column"}
_SHAPES = {
    "well": WELL,
    "time": TIME,
    "frame": TIME,
    "slice": r"\d+",
    "row": r"[a-z]{1,2}|\d+",
    "column": r"\d+",
}
_COUNTED = ("plate", "well", "site", "time", "slice", "channel")
_MOST_FIELDS = 12

Files = dict[tuple[str, ...], list[Path]]
"""One image's files, by their frame, slice and channel."""


def gather(
    files: Sequence[Path], pattern: str | None, movie: bool
) -> tuple[list[Item], list[Path]]:
    """The images, and the files that no imager has named. One that lacks a file has a fault.

    Each time is an image of its own, but for a command that takes a `movie`.
    """
    files, images = without_thumbnails(files), list[Item]()
    if pattern is not None:
        return _images(_matched(files, pattern), pattern, movie), []
    for imager, named in recognise(files).items():
        counts = {name: len({f.get(name) for f in named.values()}) for name in _COUNTED}
        words = ", ".join(f"{n:,} {name}{'s' * (n > 1)}" for name, n in counts.items() if n > 1)
        log(f"Recognised {len(named):,} file(s) as {imager}'s: {words or 'one image'}.")
        images += _images(named, None, movie)
        files = [file for file in files if file not in named]
    return images, list(files)


def plate_folder(file: Path, pattern: str | None) -> Path:
    """The folder above all that the pattern, or an imager's scheme, speaks of."""
    if pattern is None:
        return Path(SUBFOLDERS.sub("", file.parent.as_posix()))
    return Path(*file.parts[: -len(re.split(r"[/\\]", pattern))])


def _matched(files: Sequence[Path], pattern: str) -> dict[Path, Fields]:
    expression, named = _compiled(pattern), {}
    for file in files:
        below = file.relative_to(plate_folder(file, pattern))
        names = (below.with_name(image_name(file)).as_posix(), below.as_posix())
        if found := next(filter(None, map(expression.fullmatch, names)), None):
            named[file] = found.groupdict()
    if not named:
        raise InputError(f"No file fits the pattern {pattern}. The first is {files[0].name}.")
    if others := [file.name for file in files if file not in named]:
        log(f"Skipped {len(others)} file(s) that do not fit the pattern, such as {others[0]}.")
    return named


def _images(named: Mapping[Path, Fields], pattern: str | None, movie: bool) -> list[Item]:
    images: dict[tuple[Path, tuple[tuple[str, str], ...]], Files] = {}
    for file, fields in named.items():
        fields = dict(fields)
        if movie and "time" in fields and "frame" not in fields:
            fields["frame"] = fields.pop("time")
        place = tuple(_plain(fields.pop(axis, "")) for axis in _AXES)
        key = plate_folder(file, pattern), tuple(fields.items())
        images.setdefault(key, {}).setdefault(place, []).append(file)
    depths = [Counter(c for _, c in {place[1:] for place in files}) for files in images.values()]
    seen = Counter(channel for depth in depths for channel in depth)
    channels = sorted((c for c, n in seen.items() if 2 * n >= len(images)), key=natural_key)
    if not channels:
        raise InputError("The images have no channel in common. Check or give a 'pattern'.")
    names = () if all(c.isdecimal() and len(c) < 3 for c in channels) else channel_names(channels)
    if not all(channel.isdecimal() for channel in channels if channel):
        log(f"The channels are {', '.join(f'c{n} {c}' for n, c in enumerate(channels, 1))}.")
    flat = {c for c in channels if 2 * sum(depth[c] == 1 for depth in depths) > seen[c]}
    gathered = []
    for (home, pairs), files in images.items():
        fields, item = _with_well(dict(pairs)), assembled(files, channels, flat)
        if pattern is None and len(item.paths) == 1:
            name = image_name(item.paths[0])
        else:
            name = "_".join((dict(pairs) if pattern else fields).values()) or home.name
        gathered.append(replace(item, name=name, fields=fields, channels=names))
    return gathered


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
    repeated = [f"(?P<{name}>" for name in names if names.count(name) > 1]
    free = ["[^/]" in part and not part.startswith(tuple(repeated)) for part in parts]
    # Free text that is followed by more need never be tried again: the next takes up the rest.
    for index in range(1, len(parts) - 2, 2):
        if free[index] and free[index + 2]:
            parts[index : index + 2] = f"(?>{parts[index]}", f"{parts[index + 1]})"
    return re.compile("".join(parts), re.IGNORECASE)


def _plain(value: str) -> str:
    return str(int(value)) if value.isdecimal() else value


def assembled(files: Files, channels: list[str], flat: Container[str] = ()) -> Item:
    """With no name yet. A channel that is `flat` has one plane, which serves every slice."""
    stacked = {place[2] for place in files if place[1]}  # their projections are left out
    files = {p: paths for p, paths in files.items() if p[1] or p[2] not in stacked}
    frames = sorted({place[0] for place in files}, key=lambda t: (hours(t) or 0, natural_key(t)))
    slices = sorted({place[1] for place in files if place[2] not in flat}, key=natural_key)
    planes = {place[2]: place[1] for place in files if place[2] in flat}
    places = [(t, planes.get(c, z), c) for t, z, c in product(frames, slices or [""], channels)]
    fault = None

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
    source = StoredImage(paths, grid=(len(slices) or 1, len(channels)))
    return Item("", source, fault=fault, times=() if None in map(hours, frames) else tuple(frames))


def _with_well(fields: Fields) -> Fields:
    row, column = fields.get("row", ""), fields.get("column", "")
    written = fields.get("well") or (f"r{row}c{column}" if row.isdecimal() else row + column)
    well = as_well(written)
    return fields | {"well": well} if well else fields


def propose(names: Sequence[str]) -> str | None:
    """A pattern for these file names, if they differ in a well or a channel alone, and numbers.

    A number counts channels, slices or frames only if the word before it says so.
    """
    well = r"(?<![A-Za-z0-9])[A-P](?:[-_]?\d\d|\d)(?!\d)"
    split = [re.split(rf"({well}|(?:\d+[dh])+\d+m|\d+)", name) for name in names]
    if len({tuple(parts[::2]) for parts in split}) != 1:
        return None
    words = {"channel": "c|ch|channel|w", "site": "s|f|fld|site|field|xy", "slice": "z"}
    words |= {"time": "t|time", "row": "r"}
    pattern, used = "", list[str]()
    for index, values in enumerate(zip(*split, strict=True)):
        before = re.split(r"[^a-z]", pattern.rstrip("-_ ").lower())[-1]
        name = next((n for n, word in words.items() if re.fullmatch(word, before)), "n")
        name = "column" if re.search(r"(?i)r(\d+|\{row\})c$", pattern) else name
        name = "time" if hours(values[0]) is not None else name
        name = "well" if as_well(values[0]) else name
        if index % 2 == 0 or (len(set(values)) == 1 and name not in ("row", "column")):
            pattern += values[0]
            continue
        used.append(f"{name}{index}" if name in used else name)
        pattern += f"{{{used[-1]}}}"
    return pattern if {"well", "column", "channel"} & {*used} else None


def describe_grouping(files: Sequence[Path], pattern: str | None) -> list[str]:
    """Lines for a dialog on how the files are gathered, if they are."""
    lines: list[str] = []
    try:
        with logging_to(lines.append):
            images = gather(files, pattern, False)[0]
    except InputError as error:
        return [str(error)]
    if not images:
        return []
    paths = images[0].paths
    first = ", ".join(path.name for path in paths[:2]) + ", ..." * (len(paths) > 2)
    lines += [f"{image.name}: {image.fault}" for image in images if image.fault][:1]
    return [f"The grouping gives {len(images)} image(s). The first is {first}", *lines]
