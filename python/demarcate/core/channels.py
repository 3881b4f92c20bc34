"""The names of channels, and of their columns. Nothing here imports a numerical library."""

import re
from collections.abc import Iterable, Sequence

from demarcate.core.errors import InputError

_NUMBERING = re.compile(r"(?i)|c\d+|c:\d+/.*|channel:\d.*")
"""What Bio-Formats and BioIO call a channel that has no name."""


def channel_names(labels: Iterable[object]) -> tuple[str, ...]:
    """A file's labels as names that options can list, or none unless they tell all apart."""
    lines = (str(label or "").strip().partition("\n")[0] for label in labels)
    names = tuple(re.sub(r"[\s,=]+", " ", line).strip() for line in lines)
    distinct = len({name.casefold() for name in names}) == len(names)
    return names if distinct and not any(map(_NUMBERING.fullmatch, names)) else ()


def labelled(labels: Sequence[str], shape: Sequence[int]) -> tuple[str, ...]:
    """From ImageJ's labels of the first planes. Those of a plain stack name its slices."""
    frames, slices, channels, *_ = shape
    return channel_names(labels[:channels]) if channels > 1 or frames * slices == 1 else ()


def listed(text: str | None) -> list[str]:
    return [item.strip() for item in text.split(",")] if text else []


def find_channel(text: str, names: Sequence[str]) -> int | None:
    """The index of the channel with this name, in any case, or with a number as in 2 or c2."""
    keys, key = [name.casefold() for name in names], text.strip().casefold()
    if key in keys:
        return keys.index(key)
    return int(number[1]) - 1 if (number := re.fullmatch(r"c?([1-9]\d?\d?)", key)) else None


def channel_index(text: str, names: Sequence[str], option: str) -> int:
    if (index := find_channel(text, names)) is None:
        known = f"They are {', '.join(names)}." if names else "They have no names: give 'names'."
        raise InputError(f"'{option}' names {text!r}, which is none of the channels. {known}")
    return index


def numbered_column(column: str, names: Sequence[str]) -> str:
    """With its channels' numbers in place of their names.

    >>> numbered_column("cell_mean_cd3", ["DAPI", "CD3"])
    'cell_mean_c2'
    """
    for name in sorted(names, key=len, reverse=True):
        if found := re.fullmatch(rf"(?i)(.+)_{re.escape(name)}", column):
            is_pair = found[1].startswith(("pearson_", "manders_"))
            start = numbered_column(found[1], names) if is_pair else found[1]
            return f"{start}_c{names.index(name) + 1}"
    return column


def named_column(column: str, names: Sequence[str]) -> str:
    """With its channels' names in place of their numbers. A region keeps its name."""
    start, *region = column.partition("_in_")
    by_number = {f"c{number}": name for number, name in enumerate(names, 1)}
    return "_".join(by_number.get(word, word) for word in start.split("_")) + "".join(region)
