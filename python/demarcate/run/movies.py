"""Which files of a folder are the frames of one movie."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from demarcate.core.errors import InputError
from demarcate.core.image import Image
from demarcate.io.names import PICTURE_SUFFIXES, image_name, natural_key
from demarcate.io.read import list_contents, read_image
from demarcate.run.patterns import Files, assembled
from demarcate.run.sources import Item

_NUMBER = re.compile(r"(\d{4}-\d\d-\d\d(?:[-_:. T]\d\d){2,3}|\d\d(?:[-:.]\d\d){2}(?!\d)|\d+)")
"""A time stamp counts as one number."""
_WORDS = {
    "T": "t|tp|tm|time|timepoint|frame",
    "Z": "z|slice|plane",
    "C": "c|ch|chan|channel|w",
    "place": "p|pos|position|s|site|series|scene|well|xy|field|fov|movie",
}
"""What stands before a number in a file's name, and says what it counts."""
_CHALLENGE = re.compile(r"(mask|man_seg|man_track)?")
"""The Cell Tracking Challenge's names for frames, and a name that is only a number."""


def find_movies(files: Sequence[Path]) -> list[Item]:
    """Files of one folder are one movie if their names differ by a frame number alone.

    Numbers for the channel and the slice may differ too. A folder's only movie takes its name.
    """
    families: dict[tuple[str, ...], list[Path]] = {}
    for file in files:
        key = (*_parts(file)[::2], file.suffix.lower())
        families.setdefault(key, []).append(file)
    movies = [movie for family in families.values() for movie in _divide(family)]
    if sum(len(movie.paths) > 1 for movie in movies) == 1:
        folder = files[0].parent.name
        movies = [replace(m, name=folder) if len(m.paths) > 1 else m for m in movies]
    return sorted(movies, key=lambda movie: natural_key(movie.paths[0]))


def _parts(file: Path) -> list[str]:
    """Text and numbers in turn."""
    return _NUMBER.split(image_name(file))


def _header(file: Path) -> Image | None:
    """None for a picture, and for a file that cannot be read, which the run then reports."""
    with suppress(InputError):
        return None if file.suffix.lower() in PICTURE_SUFFIXES else read_image(file, lazy=True)
    return None


def _is_whole_movie(file: Path) -> bool:
    with suppress(InputError):
        if len(list_contents(file)[0]) > 1:
            return True
    header = _header(file)
    return header is not None and header.frames > 1


def _divide(family: list[Path]) -> Iterator[Item]:
    """The movies among files whose names differ only in their numbers."""
    whole = {file for file in family if len(family) == 1 or _is_whole_movie(file)}
    yield from map(Item.of, sorted(whole))
    names = {file: _parts(file) for file in family if file not in whole}
    axes = _axes(names) if names else {}
    if "T" not in axes:
        yield from map(Item.of, names)
        return
    groups: dict[tuple[str, ...], list[Path]] = {}
    others = [n for n in _varying(names) if n not in axes.values()]
    for file, parts in names.items():
        groups.setdefault(tuple(parts[n] for n in others), []).append(file)
    if len(groups) == len(names) == len({parts[axes["T"]] for parts in names.values()}):
        groups = {(): list(names)}  # the other numbers run along with the frame's
    for files in groups.values():
        yield _movie({f: names[f] for f in files}, axes) if files[1:] else Item.of(files[0])


def _varying(names: dict[Path, list[str]]) -> list[int]:
    return [n for n, column in enumerate(zip(*names.values(), strict=True)) if len(set(column)) > 1]


def _axes(names: dict[Path, list[str]]) -> dict[str, int]:
    """Which part of the names counts the frames ("T"), the slices and the channels."""
    first, parts = next(iter(names.items()))
    axes: dict[str, int] = {}
    unnamed = []
    for n in _varying(names):
        before = parts[n - 1].casefold()
        said = [a for a, w in _WORDS.items() if re.search(rf"(?<![a-z])({w})[-_ =]?$", before)]
        if not said:
            unnamed.append(n)
        elif said != ["place"]:
            axes[said[0]] = n
    if "T" not in axes and unnamed:
        # Numbered stacks may each be a movie, unless a z step or their names say otherwise.
        header = _header(first)
        plain_stack = (
            header and header.slices > 1 and header.calibration.z in (1, header.calibration.x)
        )
        if not plain_stack or _CHALLENGE.fullmatch(parts[unnamed[-1] - 1]):
            axes["T"] = unnamed[-1]
    return axes


def _movie(names: dict[Path, list[str]], axes: dict[str, int]) -> Item:
    """It is named after its files, without the numbers of `axes` and the words before them."""
    files: Files = {}
    for file, parts in names.items():
        files.setdefault(tuple(parts[axes[a]] if a in axes else "" for a in "TZC"), []).append(file)
    first = next(iter(names))
    parts = list(names[first])
    for axis, n in axes.items():
        word = rf"(?i)[-_ .]*((?<![a-z])({_WORDS[axis]}))?[-_ =]?$"
        parts[n - 1 : n + 1] = re.sub(word, "", parts[n - 1]), ""
    movie = assembled(files, sorted({place[2] for place in files}, key=natural_key))
    return replace(movie, name="".join(parts).strip("-_ .") or first.parent.name)
