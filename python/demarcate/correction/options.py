"""The options of Correct Objects."""

import re
from typing import Literal, get_args

from pydantic import field_validator

from demarcate.core.limits import MAX_COUNT
from demarcate.core.options import Options, option

OutlineAction = Literal["split", "merge", "delete", "add", "line", "brush", "erase", "undo", "redo"]
TrackAction = Literal["link", "unlink", "parent", "delete-track"]
TRACK_ACTIONS = get_args(TrackAction)


class CorrectOptions(Options):
    basic = "action count"

    action: Literal[OutlineAction, TrackAction, "next"] = option(
        "split",
        "Action",
        "Split the selected object (along a line, or at several points), merge or delete "
        "objects, or add the cell at a point or in an area. 'line' cuts the object that a line "
        "crosses, or merges those at its ends. 'brush' gives the selection to the object in which "
        "it begins, and 'erase' clears it. In tracks: "
        "link two cells, unlink one from its past, make the first the parent of the second, "
        "delete a track, or go to the next doubtful object or link.",
    )
    count: int = option(
        2,
        "Split into",
        "The number of objects, where no points say it.",
        unit="objects",
        ge=2,
        le=MAX_COUNT,
    )
    objects: str | None = option(
        None,
        "Object IDs",
        "IDs, as in 4,17, in place of a selection. With 'add' and 'brush', the object that grows. "
        "With 'link' and 'parent', the earlier track and then the later.",
    )
    drawn: str | None = option(
        None,
        "Drawn areas",
        "For 'add' in 3-D: one object's areas, each in its slice, in place of the selection.",
        role="marks",
    )
    image: str | None = option(
        None,
        "Intensity image",
        "The image to measure. Left out, the one that was measured before.",
        role="image",
    )
    slice: int | None = option(
        None, "Slice", "From 1. Left out, the one that is shown.", needs="slices", ge=1
    )
    frame: int | None = option(
        None,
        "Frame",
        "From 1. Left out, the one that is shown or, for 'link' and 'parent', "
        "the later track's first.",
        needs="frames",
        ge=1,
    )

    @field_validator("objects")
    @classmethod
    def _check_objects(cls, text: str | None) -> str | None:
        if text is not None and not re.fullmatch(r"\s*\d{1,9}([,;\s]+\d{1,9})*\s*", text):
            raise ValueError("Write whole numbers, as in 4,17")
        return text

    def ids(self, repeats: bool = False) -> list[int]:
        ids = list(map(int, re.findall(r"\d+", self.objects or "")))
        return ids if repeats else list(dict.fromkeys(ids))
