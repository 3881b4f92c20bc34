"""The table and the ROIs of objects that were found batch by batch, in the order of their IDs."""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import chain, groupby
from pathlib import Path
from typing import Any, NamedTuple, cast

import numpy as np
import pandas as pd
from roifile import ImagejRoi

from demarcate.chunked.dividing import Divided, Source
from demarcate.chunked.numbering import Numbered
from demarcate.chunked.runs import paint
from demarcate.chunked.tiles import Grid
from demarcate.chunked.work import Crew, Work
from demarcate.commands.measured import locate
from demarcate.commands.objects import object_style
from demarcate.core.progress import steps
from demarcate.io.ellipses import ellipse_rois
from demarcate.io.outlines import label_roi, outlines
from demarcate.io.rois import Place, position_fields, write_rois
from demarcate.io.tables import encoding_for, write_table

_ROWS_AT_ONCE = 2**18


class _Encoded(NamedTuple):
    """All that is needed to sort a ROI and to write it."""

    order: tuple[int, ...]
    name: str
    data: bytes

    def tobytes(self) -> bytes:
        return self.data


def write_object_table(
    work: Work[Source], path: Path, numbered: Sequence[Numbered], divided: Sequence[Divided]
) -> Iterator[tuple[str, np.ndarray]]:
    """Write the table a part at a time. Returns its columns of numbers, each read in its turn."""
    unit, part_path = work.source.image.calibration.unit, work.scratch / "rows.csv"
    kinds = dict.fromkeys(found.columns for found in divided)
    headers = [locate(pd.DataFrame(columns=kind), numbered[0].batch.field, unit) for kind in kinds]
    header = pd.concat(headers)
    pages = list(_pages(numbered))
    write_table(path, header, encoding_for([unit] if pages else []))
    kept: dict[str, Path] = {}
    with path.open("ab") as file:
        for parts, first in steps(pages, "Writing the table", len(pages)):
            rows = pd.concat([_rows(work, part, first) for part in parts]).sort_values("id")
            rows = locate(rows, parts[0].batch.field, unit).reindex(columns=header.columns)
            write_table(part_path, rows)
            file.write(part_path.read_bytes().partition(b"\n")[2])
            for name, column in rows.select_dtypes("number").items():
                with kept.setdefault(str(name), work.scratch / f"{name}.column").open("ab") as own:
                    own.write(column.to_numpy(float).tobytes())
    return ((name, np.fromfile(file)) for name, file in kept.items())


def write_outlines(crew: Crew[Source], path: Path, grid: Grid, parts: Sequence[Numbered]) -> None:
    """Write a ROI for each object in each of its slices."""
    _write(path, crew.each(partial(_outlines, grid=grid), parts, "Tracing outlines"))


def write_ellipses(crew: Crew[Source], path: Path, grid: Grid, parts: Sequence[Numbered]) -> None:
    """Write each object's ellipse, or the slices of its ellipsoid."""
    _write(path, crew.each(partial(_ellipses, grid=grid), parts, "Drawing ellipses"))


def _pages(numbered: Sequence[Numbered]) -> Iterator[tuple[list[Numbered], int]]:
    """Ranges of IDs within one field: the batches that have some of them, and the first."""
    for _, group in groupby((p for p in numbered if len(p.ids)), lambda part: part.batch.field):
        parts = list(group)
        lows, highs = np.array([part.ids[[0, -1]] for part in parts]).T
        for first in range(lows.min(), highs.max() + 1, _ROWS_AT_ONCE):
            within = np.flatnonzero((lows < first + _ROWS_AT_ONCE) & (highs >= first))
            yield [parts[index] for index in within], first


def _table(work: Work[Any], part: Numbered) -> pd.DataFrame:
    (records,) = work.load(f"objects-{part.batch.number}", "table")
    return pd.DataFrame(records).assign(id=part.ids, clump=part.clumps)


def found_columns(work: Work[Any], part: Numbered) -> pd.DataFrame:
    """What dividing has told of each object, by its ID."""
    return _table(work, part).set_index("id")[["clump", "k", "confidence"]]


def _rows(work: Work[Any], part: Numbered, first: int) -> pd.DataFrame:
    return _table(work, part)[(part.ids >= first) & (part.ids < first + _ROWS_AT_ONCE)].copy()


def _write(path: Path, found: list[list[_Encoded]]) -> None:
    rois = sorted(chain.from_iterable(found), key=lambda roi: roi.order)
    write_rois(path, cast("list[ImagejRoi]", rois))


def _outlines(work: Work[Source], part: Numbered, grid: Grid) -> list[_Encoded]:
    (t, depth, c), box = part.batch.field, part.batch.box
    runs, objects = work.load(f"objects-{part.batch.number}", "runs", "objects")
    styles = [object_style(*row) for row in found_columns(work, part).itertuples()]
    corner = box[:0:-1, 0].astype(np.int32)
    found = []
    for z, plane in enumerate(paint(runs, objects + 1, box), int(box[0, 0]) + (depth or 0)):
        place = Place(t, z, c if len(grid.channels) > 1 else None)
        position = position_fields(place, work.source.backdrop)
        for index, loops in outlines(plane).items():
            label, moved = int(part.ids[index - 1]), [loop + corner for loop in loops]
            roi = label_roi(label, moved, styles[index - 1], position)
            found.append(_Encoded((t, z, c, label), roi.name, roi.tobytes()))
    return found


def _ellipses(work: Work[Source], part: Numbered, grid: Grid) -> list[_Encoded]:
    field, source = part.batch.field, work.source
    place = Place(field.t, field.z, field.c if len(grid.channels) > 1 else None)
    centres, shapes = work.load(f"objects-{part.batch.number}", "centres", "shapes")
    spacing = source.settings(field).spacing
    found = []
    for i, label in enumerate(part.ids.tolist()):
        one = centres[i : i + 1], shapes[i : i + 1]
        rois = ellipse_rois(one, [label], spacing, place, source.backdrop)
        found += [_Encoded((label,), roi.name, roi.tobytes()) for roi in rois]
    return found
