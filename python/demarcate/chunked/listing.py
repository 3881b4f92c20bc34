"""The table and the ROIs of objects that were found batch by batch, in the order of their IDs."""

from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import chain, groupby
from pathlib import Path
from typing import NamedTuple, cast

import numpy as np
import pandas as pd
from roifile import ImagejRoi

from demarcate.chunked.numbering import Numbered
from demarcate.chunked.workers import Workers
from demarcate.commands.dividing import RequestJob
from demarcate.commands.measured import locate
from demarcate.commands.objects import object_style
from demarcate.core.progress import steps
from demarcate.io.ellipses import ellipse_rois
from demarcate.io.outlines import label_roi, outlines
from demarcate.io.rois import Place, position_fields, write_rois
from demarcate.io.tables import encoding_for, write_table
from demarcate.pipeline.executor import Job
from demarcate.pipeline.runs import paint
from demarcate.pipeline.tiles import Grid

_ROWS_AT_ONCE = 2**18


class _Encoded(NamedTuple):
    """All that is needed to sort a ROI and to write it."""

    order: tuple[int, ...]
    name: str
    data: bytes

    def tobytes(self) -> bytes:
        return self.data


def write_object_table(
    workers: Workers[RequestJob],
    path: Path,
    numbered: Sequence[Numbered],
    kinds: Iterable[tuple[str, ...]],
) -> Iterator[tuple[str, np.ndarray]]:
    """Write the table a part at a time. Returns its columns of numbers, each read in its turn.

    `kinds` are the sets of columns that the batches have.
    """
    job, scratch = workers.job, workers.scratch
    unit, part_path = job.image.calibration.unit, scratch / "rows.csv"
    headers = [locate(pd.DataFrame(columns=kind), numbered[0].batch.field, unit) for kind in kinds]
    header = pd.concat(headers)
    pages = list(_pages(numbered))
    write_table(path, header, encoding_for([unit] if pages else []))
    kept: dict[str, Path] = {}
    with path.open("ab") as file:
        for parts, first in steps(pages, "Writing the table", len(pages)):
            rows = pd.concat([_rows(job, part, first) for part in parts]).sort_values("id")
            rows = locate(rows, parts[0].batch.field, unit).reindex(columns=header.columns)
            write_table(part_path, rows)
            file.write(part_path.read_bytes().partition(b"\n")[2])
            for name, column in rows.select_dtypes("number").items():
                with kept.setdefault(str(name), scratch / f"{name}.column").open("ab") as own:
                    own.write(column.to_numpy(float).tobytes())
    return ((name, np.fromfile(file)) for name, file in kept.items())


def write_outlines(
    workers: Workers[RequestJob], path: Path, grid: Grid, parts: Sequence[Numbered]
) -> None:
    """Write a ROI for each object in each of its slices."""
    _write(path, workers.each(partial(_outlines, grid=grid), parts, "Tracing outlines"))


def write_ellipses(
    workers: Workers[RequestJob], path: Path, grid: Grid, parts: Sequence[Numbered]
) -> None:
    """Write each object's ellipse, or the slices of its ellipsoid."""
    _write(path, workers.each(partial(_ellipses, grid=grid), parts, "Drawing ellipses"))


def _pages(numbered: Sequence[Numbered]) -> Iterator[tuple[list[Numbered], int]]:
    """Ranges of IDs within one field: the batches that have some of them, and the first."""
    for _, group in groupby((p for p in numbered if len(p.ids)), lambda part: part.batch.field):
        parts = list(group)
        lows, highs = np.array([part.ids[[0, -1]] for part in parts]).T
        for first in range(lows.min(), highs.max() + 1, _ROWS_AT_ONCE):
            within = np.flatnonzero((lows < first + _ROWS_AT_ONCE) & (highs >= first))
            yield [parts[index] for index in within], first


def _table(job: Job, part: Numbered) -> pd.DataFrame:
    (records,) = job.store.load(f"objects-{part.batch.number}", "table")
    return pd.DataFrame(records).assign(id=part.ids, clump=part.clumps)


def found_columns(job: Job, part: Numbered) -> pd.DataFrame:
    """What dividing has told of each object, by its ID."""
    return _table(job, part).set_index("id")[["clump", "k", "confidence"]]


def _rows(job: Job, part: Numbered, first: int) -> pd.DataFrame:
    return _table(job, part)[(part.ids >= first) & (part.ids < first + _ROWS_AT_ONCE)].copy()


def _write(path: Path, found: list[list[_Encoded]]) -> None:
    rois = sorted(chain.from_iterable(found), key=lambda roi: roi.order)
    write_rois(path, cast("list[ImagejRoi]", rois))


def _outlines(job: RequestJob, part: Numbered, grid: Grid) -> list[_Encoded]:
    (t, depth, c), box = part.batch.field, part.batch.box
    runs, objects = job.store.load(f"objects-{part.batch.number}", "runs", "objects")
    rows = found_columns(job, part).assign(ndim=grid.ndim).itertuples()
    styles = [object_style(*row) for row in rows]
    corner = box[:0:-1, 0].astype(np.int32)
    found = []
    for z, plane in enumerate(paint(runs, objects + 1, box), int(box[0, 0]) + (depth or 0)):
        place = Place(t, z, c if len(grid.channels) > 1 else None)
        position = position_fields(place, job.backdrop)
        for index, loops in outlines(plane).items():
            label, moved = int(part.ids[index - 1]), [loop + corner for loop in loops]
            roi = label_roi(label, moved, styles[index - 1], position)
            found.append(_Encoded((t, z, c, label), roi.name, roi.tobytes()))
    return found


def _ellipses(job: RequestJob, part: Numbered, grid: Grid) -> list[_Encoded]:
    field = part.batch.field
    place = Place(field.t, field.z, field.c if len(grid.channels) > 1 else None)
    centres, shapes = job.store.load(f"objects-{part.batch.number}", "centres", "shapes")
    spacing = job.settings(field).spacing
    found = []
    for i, label in enumerate(part.ids.tolist()):
        one = centres[i : i + 1], shapes[i : i + 1]
        rois = ellipse_rois(one, [label], spacing, place, job.backdrop)
        found += [_Encoded((label,), roi.name, roi.tobytes()) for roi in rois]
    return found
