"""What each result in a folder was made from, and which input it belongs to now."""

import json
import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import count
from pathlib import Path
from typing import Any, Literal, NamedTuple, Self

from pydantic import BaseModel, Field, model_validator

from demarcate.core.errors import InputError
from demarcate.experiment.summary import Summary
from demarcate.io.guard import is_below
from demarcate.run.sources import Item, stamp

Ruling = Literal["accepted", "excluded"]


class Record(BaseModel):
    """One input's results."""

    format: Literal[1] = 1
    identity: str
    digests: list[str] = Field(min_length=1)
    inputs: dict[str, str] = Field(min_length=1)
    """Stamps by path, the image's own first."""
    series: int | None = None
    relative: str | None = None
    """The image's path as seen from the output folder, which holds when both are moved."""
    files: dict[str, str]
    """Fingerprints by path within the output folder. Anything else counts as changed by hand."""
    summary: Summary
    done: bool = False
    stale: bool = False
    """The input was last seen changed or unreadable."""
    corrected: str | None = None
    """The fingerprint of the corrected overlay file that the other results now follow."""
    review: Ruling | None = None

    @model_validator(mode="after")
    def _check_paths(self) -> Self:
        if any(b"\0" in os.fsencode(path) for path in (*self.inputs, *self.files)):
            raise ValueError("not a path")
        if not all(is_below(file) and len(Path(file).parts) == 2 for file in self.files):
            raise ValueError("not the place of a result")
        return self

    @classmethod
    def read(cls, path: Path) -> Self | None:
        """None if the file is missing, damaged, or of a later format."""
        try:
            return cls.model_validate(json.loads(path.read_bytes()))
        except (FileNotFoundError, ValueError, RecursionError):
            return None

    @property
    def path(self) -> Path:
        """Where the image was last seen."""
        return Path(next(iter(self.inputs)))


def whereabouts(item: Item, root: Path) -> dict[str, Any]:
    """The fields of a record that say where its input is now."""
    return {
        "inputs": {str(path): stamp(path) for path in item.paths},
        "series": item.source.series,
        "relative": _relative(item, root),
        "stale": False,
    }


class Matched(NamedTuple):
    items: list[Item]
    """Under the names that their results have, or can take."""
    earlier: dict[str, str]
    """The name of each item's own record. It differs from the item's if the file was renamed."""


def match(
    items: Sequence[Item], records: Mapping[str, Record], root: Path, identity: str
) -> Matched:
    """Find each item's record, so that an input has one result however it is named or moved.

    A name depends on the other inputs of a run, so it cannot tell whose a record is.
    """
    found = _by_place(items, records, root)
    names = dict(found)
    free = {name: records[name] for name in sorted(records.keys() - found.values())}
    for index, name in _by_content(items, found, free):
        found[index] = name
        if records[name].path.name == items[index].paths[0].name:
            names[index] = name
    # The name of an input that has gone is not given away: the new file may be a changed copy.
    taken = {name.casefold() for name in found.values()} | {
        name.casefold()
        for name, record in records.items()
        if record.identity == identity and os.path.lexists(record.path)
    }
    planned = {item.name.casefold() for index, item in enumerate(items) if index not in names}
    for index, item in enumerate(items):
        if index not in names:
            others = (name for name in _longer_names(item) if name.casefold() not in planned)
            name = item.name
            while name.casefold() in taken:
                name = next(others)
            names[index] = name
            taken.add(name.casefold())
    return Matched(
        [replace(item, name=names[index]) for index, item in enumerate(items)],
        {names[index]: name for index, name in found.items()},
    )


def _relative(item: Item, root: Path) -> str | None:
    with suppress(ValueError):  # on another drive
        return Path(os.path.relpath(item.paths[0], root)).as_posix()
    return None


def _by_place(items: Sequence[Item], records: Mapping[str, Record], root: Path) -> dict[int, str]:
    """Records by the index of the item that lies where theirs did."""
    places: dict[tuple[str | None, int | str], str] = {}
    for name, record in records.items():
        for place in filter(None, (str(record.path), record.relative)):
            places[place, name if record.series is None else record.series] = name
    found: dict[str, int] = {}
    for place_of in (lambda item: str(item.paths[0]), lambda item: _relative(item, root)):
        placed = set(found.values())
        for index, item in enumerate(items):
            here = place_of(item)
            record_name = places.get((here, item.source.series)) or places.get((here, item.name))
            if record_name is not None and index not in placed:
                found.setdefault(record_name, index)
    return {index: name for name, index in found.items()}


def _by_content(
    items: Sequence[Item], found: Mapping[int, str], free: Mapping[str, Record]
) -> Iterator[tuple[int, str]]:
    """Items that are the inputs of `free` records, moved, renamed or copied with their folder.

    Equal content alone is not enough: all empty masks are equal.
    """
    by_digest: dict[str, list[str]] = {}
    for name, record in free.items():
        by_digest.setdefault(record.digests[0], []).append(name)

    def likeness(record: Record, path: Path) -> int:
        if record.path.parts[-2:] == path.parts[-2:]:
            return 3
        if os.path.lexists(record.path):
            return 0
        same_time = stamp(path) in record.inputs.values()
        return 2 if record.path.name == path.name else int(same_time)

    for index, item in enumerate(items):
        if by_digest and index not in found and not item.fault:
            with suppress(InputError):
                names = by_digest.get(item.digests()[0], [])
                scores = {name: likeness(free[name], item.paths[0]) for name in names}
                if any(scores.values()):
                    names.remove(best := max(scores, key=scores.__getitem__))
                    yield index, best


def _longer_names(item: Item) -> Iterator[str]:
    folder = item.paths[0].parent
    prefix = folder.parent.name if item.name == folder.name else folder.name
    name = item.name if item.name.startswith(f"{prefix}_") else f"{prefix}_{item.name}"
    yield name
    yield from (f"{name}_{number}" for number in count(2))
