"""A user's changes to the links: what they do, and how they are stored."""

from collections.abc import Sequence
from itertools import pairwise
from os import PathLike
from pathlib import Path
from typing import Literal, Self

import numpy as np
from pydantic import (
    BaseModel,
    ConfigDict,
    NonNegativeInt,
    TypeAdapter,
    ValidationError,
    model_validator,
)

from demarcate.core.errors import InputError
from demarcate.objects.links import Links

Action = Literal["link", "unlink", "parent", "delete-track"]

DOUBTFUL_LINK = 0.8
"""A link of less confidence is worth a look."""


class TrackEdit(BaseModel):
    """It names objects by a pixel of each, so it holds whatever their numbers become."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    version: Literal[1] = 1
    action: Action
    objects: tuple[tuple[NonNegativeInt, ...], ...]
    """The frame, from 0, and a pixel's indices. The later cell is last."""

    @model_validator(mode="after")
    def _check_objects(self) -> Self:
        count = {"link": 2, "parent": 2, "unlink": 1}.get(self.action, len(self.objects))
        if len(self.objects) != count or not all(self.objects):
            raise ValueError(f"'{self.action}' takes {count} object(s)")
        if any(a[0] >= b[0] for a, b in pairwise(self.objects)) and self.action != "delete-track":
            raise ValueError("The earlier object comes first")
        return self


_EDITS = TypeAdapter(tuple[TrackEdit, ...])


def write_edits(path: Path, edits: tuple[TrackEdit, ...]) -> None:
    path.write_bytes(_EDITS.dump_json(edits) + b"\n")


def as_edits(edits: Sequence[TrackEdit] | str | PathLike[str]) -> tuple[TrackEdit, ...]:
    """Edits, or those of a file that `write_edits` wrote."""
    try:
        if isinstance(edits, str | PathLike):
            return _EDITS.validate_json(Path(edits).read_bytes())
        return _EDITS.validate_python(edits)
    except (ValidationError, OSError):
        raise InputError(
            "'edits' takes the .edits of earlier tracks, or their file in the folder 'edits'. "
            "What was given is missing, damaged, or from a newer Demarcate."
        ) from None


def inner_pixel(pixels: np.ndarray) -> list[int]:
    """The one of an object's pixels, (n, d), that is nearest their centre."""
    return list(pixels[((pixels - pixels.mean(axis=0)) ** 2).sum(axis=1).argmin()].tolist())


class LinkEditor:
    """Edits links. A track keeps its ID for as long as it keeps its first object."""

    def __init__(self, links: Links, ids: np.ndarray, first_frame: int = 0) -> None:
        """`ids` has each object's track. Messages count frames from `first_frame`."""
        self.links = Links(*(array.copy() for array in links))
        self.ids, self.time, self.first_frame = ids.copy(), links.time, first_frame
        self.highest = int(ids.max(initial=0))

    def choose(self, action: Action, cells: list[int], frame: int | None) -> list[int]:
        """The objects that an edit of these tracks is about, as `apply` takes them."""
        rows = [np.flatnonzero(self.ids == cell) for cell in cells]
        for cell, cell_rows in zip(cells, rows, strict=True):
            if cell < 1 or not len(cell_rows):
                raise InputError(f"There is no track {cell}.")
        if action == "delete-track":
            return list(np.concatenate(rows).tolist())
        later = rows[-1] if frame is None else rows[-1][self.time[rows[-1]] == frame]
        if not len(later):
            shown = (frame or 0) + self.first_frame
            raise InputError(f"Track {cells[-1]} is not in frame {shown}.")
        if action == "unlink":
            if self.links.previous[later[0]] < 0:
                raise InputError(f"Track {cells[-1]} begins here, and has no link to cut.")
            return [int(later[0])]
        earlier = rows[0][self.time[rows[0]] < self.time[later[0]]]
        if not len(earlier):
            raise InputError(
                f"Track {cells[0]} is not seen before frame "
                f"{self.time[later[0]] + self.first_frame}. Name the earlier track first, or give "
                f"the frame from which track {cells[-1]} is meant."
            )
        return [int(earlier[-1]), int(later[0])]

    def apply(self, action: Action, objects: list[int]) -> None:
        """Make one edit. An edit that is refused changes nothing."""
        previous, born, confidence = self.links[1:]
        if action == "delete-track":
            cut = np.isin(previous, objects)
            cut[objects] = True
            previous[cut], born[cut], confidence[cut], self.ids[objects] = -1, False, np.nan, 0
        elif action == "unlink":
            self._cut(objects[0])
        else:
            earlier, later = objects
            others = np.setdiff1d(np.flatnonzero(previous == earlier), [later])
            if action == "parent" and len(others) > 1:
                raise InputError(f"Track {self.ids[earlier]} has two daughters. Unlink one first.")
            self._cut(later)
            if action == "link":
                previous[others], born[others], confidence[others] = -1, False, np.nan
            else:
                born[others], confidence[others] = True, 1
            previous[later], born[later], confidence[later] = earlier, action == "parent", 1
        self._renumber()

    def _cut(self, later: int) -> None:
        """A daughter who loses her sister this way is her mother, going on."""
        previous, born, confidence = self.links[1:]
        if born[later]:
            born[previous == previous[later]] = False
        previous[later], confidence[later] = -1, np.nan

    def _renumber(self) -> None:
        heads = self.links.heads()
        firsts = np.flatnonzero((heads == np.arange(len(heads))) & (self.ids > 0))
        repeated = np.delete(firsts, np.unique(self.ids[firsts], return_index=True)[1])
        self.ids[repeated] = self.highest + 1 + np.arange(len(repeated))
        self.ids, self.highest = self.ids[heads], self.highest + len(repeated)
