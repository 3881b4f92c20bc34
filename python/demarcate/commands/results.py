"""One input's results as files."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from pydantic import BaseModel

from demarcate.commands.contract import Outcome
from demarcate.io.guard import fingerprint
from demarcate.io.preview import encode_picture, preview
from demarcate.io.rois import write_rois
from demarcate.io.tables import write_table
from demarcate.io.write import write_image

if TYPE_CHECKING:
    import pandas as pd

FOLDERS = ("labels", "rois", "tables", "overlays", "previews")
"""Those that every command fills."""

DOUBTFUL_BELOW = 0.6


_NOT_MEASURES = {"id", "frame", "slice", "channel", "clump", "parent", "x", "y", "z", "angle"}
_NOT_MEASURES |= {"on_edge", "edited", "positive", "grade"}

Facts = Mapping[str, float | int | str]


class Summary(BaseModel):
    """What summary.csv and the contact sheet say of one result."""

    rows: int = 0
    count: int = 0
    """Objects, tracked cells or classes."""
    doubtful: int = 0
    doubt: float = 0.0
    """One minus the mean confidence."""
    unit: str = "pixel"
    medians: dict[str, float] = {}
    facts: dict[str, float | int | str] = {}
    notes: list[str] = []
    fields: dict[str, str] = {}
    """What the run's pattern found in the input's name."""

    @classmethod
    def of(
        cls, columns: Iterable[tuple[Any, Any]], notes: Sequence[str], facts: Facts | None = None
    ) -> Self:
        """From a table's named columns, which are needed only one at a time."""
        summary = cls(notes=list(notes), facts=dict(facts or {}))
        for name, column in columns:
            if name == "id":
                summary.rows, summary.count = len(column), len(np.unique(column))
            if name in _NOT_MEASURES or column.dtype.kind not in "iuf":
                continue
            values = np.asarray(column, float)
            if not len(values := values[np.isfinite(values)]):
                continue
            summary.medians[name] = float(np.median(values))
            if name == "confidence":
                summary.doubtful = int((values < DOUBTFUL_BELOW).sum())
                summary.doubt = 1 - float(values.mean())
        return summary

    @classmethod
    def of_table(cls, table: "pd.DataFrame", notes: Sequence[str], facts: Facts) -> Self:
        """Tissue classes have no typical size. Each has its share, as a mean over the frames."""
        if "fraction" not in table:
            return cls.of(table.items(), notes, facts)
        shares = table.groupby("id")["fraction"].mean().items()
        shown = {f"fraction_{number}": float(share) for number, share in shares}
        return cls.of(table[["id"]].items(), notes, {**shown, **facts})


def result_path(root: Path, kind: str, name: str, suffix: str) -> Path:
    """Where the result of one kind goes, in a folder that exists."""
    (root / kind).mkdir(parents=True, exist_ok=True)
    return root / kind / f"{name}{suffix}"


def write_results(outcome: Outcome, root: Path, name: str) -> Summary:
    """Write everything that `outcome` offers to `root/KIND/name.SUFFIX`."""
    write_image(result_path(root, "labels", name, ".tif"), outcome.labels)
    table = outcome.table()
    write_table(result_path(root, "tables", name, ".csv"), table)
    rois = list(outcome.rois())
    write_rois(result_path(root, "rois", name, ".zip"), rois)
    picture = preview(outcome.labels, outcome.backdrop, rois)
    for kind, draw in outcome.drawings.items():
        drawn = list(draw())
        write_rois(result_path(root, kind, name, ".zip"), drawn)
        rois += drawn
    overlay = replace(outcome.backdrop, overlay=rois, selection=None)
    overlay = replace(overlay, calibration=outcome.labels.calibration)
    write_image(result_path(root, "overlays", name, ".tif"), overlay)
    result_path(root, "previews", name, ".png").write_bytes(encode_picture(picture))
    for kind, make_image in outcome.images.items():
        write_image(result_path(root, kind, name, ".tif"), make_image())
    for kind, make_table in outcome.tables.items():
        write_table(result_path(root, kind, name, ".csv"), make_table())
    for kind, make_picture in outcome.pictures.items():
        result_path(root, kind, name, ".png").write_bytes(encode_picture(make_picture()))
    for key, write in outcome.files.items():
        write(result_path(root, Path(key).stem, name, Path(key).suffix))
    return Summary.of_table(table, outcome.notes, {**outcome.facts, **outcome.totals()})


def fingerprints(folder: Path) -> dict[str, str]:
    """Of each result in a folder of drafts, by its path there."""
    paths = sorted(folder.glob("*/*"))
    return {p.relative_to(folder).as_posix(): fingerprint(p) for p in paths if p.name[:2] != "._"}
