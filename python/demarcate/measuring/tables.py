"""The tables of an image's objects, and what takes all of them: neighbours, cut-off and totals."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import product
from typing import Any

import numpy as np
import pandas as pd
import scipy

from demarcate.core.errors import InputError
from demarcate.core.fields import Field
from demarcate.core.grid import box_of, boxes_in
from demarcate.core.image import Calibration
from demarcate.inputs.calibration import lacks_z_step
from demarcate.io.calibration import convert
from demarcate.measuring.columns import declared
from demarcate.measuring.positive import propose_cutoff, values_of, with_positive
from demarcate.measuring.rows import Rows, context_of, rows_of
from demarcate.measuring.scene import Context
from demarcate.measuring.tracks import movie_facts, track_table, with_steps
from demarcate.objects.edits import corrected_keys
from demarcate.objects.measures import Measures
from demarcate.objects.store import Objects, Part

_TILE_PIXELS = 2**24
_UNSTAINED = 0.25
"""Of the median cell's brightness above the background."""


@dataclass(frozen=True, eq=False)
class Measured:
    """The tables of one image, as they are computed. Users get them through `presented`."""

    objects: pd.DataFrame
    tables: dict[str, pd.DataFrame]
    """Those of "spots", "regions" and "tracks", where there are such."""
    totals: dict[str, float]
    """The image's columns in `summary.csv`. Areas and densities are means over its planes."""
    notes: tuple[str, ...]
    measures: Measures
    """With the cut-off that was used."""
    flags: tuple[str, ...] = ()
    """As in `Outcome`."""


def presented(table: pd.DataFrame, no_depth: bool, first: int) -> pd.DataFrame:
    """With frames, slices and channels from `first`. With `no_depth`, what needs that is empty."""
    changes: dict[str, Any] = {}
    for name in table.columns:
        if no_depth and declared(name).depends_on_z:
            changes[name] = np.nan
        elif first and declared(name).is_index:
            changes[name] = table[name] + first
    return table.assign(**changes) if changes else table


def has_no_depth(calibration: Calibration, ndim: int) -> bool:
    return ndim == 3 and lacks_z_step(calibration)


def measured(objects: Objects) -> Measured:
    if Measured not in objects.cache:
        objects.cache[Measured] = _gathered(objects)
    result: Measured = objects.cache[Measured]
    return result


def _gathered(objects: Objects) -> Measured:
    specimen, rows = objects.specimen, dict(zip(objects.parts, rows_of(objects), strict=True))
    measures, calibration, unit = (
        specimen.measures,
        objects.image.calibration,
        objects.image.calibration.unit,
    )
    no_depth = has_no_depth(calibration, objects.ndim)
    fields = [
        _of_field(objects, {p: rows[p] for p in parts}) for parts in objects.by_field.values()
    ]
    table = pd.concat([table for table, _ in fields], ignore_index=True)
    totals, notes, tables = {}, [], {}
    if measures.positive is not None:
        if no_depth and declared(measures.positive).depends_on_z:
            raise InputError(f"'{measures.positive}' needs the step between the slices. Give it.")
        values, cutoff = values_of(table, measures.positive), measures.cutoff
        if cutoff is None:
            cutoff, note = propose_cutoff(values, measures.positive)
            notes.append(note)
        table, totals = with_positive(table, measures.positive, cutoff), {"cutoff": cutoff}
        measures = replace(measures, cutoff=cutoff)
    contexts = [context_of(specimen, field, measures) for field in objects.by_field]
    totals = _coverage(table, contexts, unit) | _shares(table) | totals
    if spots := [spots for _, spots in fields if spots is not None]:
        tables["spots"] = pd.concat(spots, ignore_index=True)
        tables["spots"].insert(0, "spot", np.arange(1, len(tables["spots"]) + 1))
    if specimen.regions is not None:
        tables["regions"] = regions = _region_table(table, contexts, unit)
        for row in regions.to_dict("records"):
            name = row.pop("region")
            totals |= {f"{c}_in_{name}": value for c, value in row.items() if not math.isnan(value)}
    if objects.tracked:
        table, tables["tracks"] = _with_tracks(table, calibration, len(objects.parts))
        totals = movie_facts(table, tables["tracks"]) | totals
    known = {n: v for n, v in totals.items() if not (no_depth and declared(n).depends_on_z)}
    return Measured(
        table, tables, known, tuple(notes), measures, ("no z step",) if no_depth else ()
    )


def _of_field(objects: Objects, rows: Mapping[Part, Rows]) -> tuple[pd.DataFrame, Any]:
    """The tables of one field's objects and of its spots, if any were looked for."""
    field, unit = next(iter(rows)).field, objects.image.calibration.unit
    tables = [_with_known(found.objects, part) for part, found in rows.items()]
    table = tables[0] if len(tables) == 1 else pd.concat(tables).sort_values("id")
    table = _without_unstained_ratios(_located(table, field, unit, objects.tracked))
    if objects.specimen.measures.shape:
        edited = [label for place, label in corrected_keys(objects) if place == field]
        table = _with_nearest(table).assign(edited=table["id"].isin(edited).astype(int))
    if not (spots := [found.spots for found in rows.values() if found.spots is not None]):
        return table, None
    ordered = pd.concat(spots).sort_values("parent", kind="stable")
    return table, _located(ordered, field, unit, objects.tracked)


def _with_known(table: pd.DataFrame, part: Part) -> pd.DataFrame:
    return table.assign(**{name: v for name, v in part.known.items() if v.ndim == 1})


def _located(table: pd.DataFrame, field: Field, unit: str, tracked: bool) -> pd.DataFrame:
    """With its frame, slice and channel after its first column, and the unit of length last."""
    place = {"frame": field.t} | ({} if tracked else {"slice": field.z, "channel": field.c})
    columns = {name: index for name, index in place.items() if index is not None}
    first, *rest = table.columns
    return table.assign(**columns, unit=unit)[[first, *columns, *rest, "unit"]]


def _with_tracks(
    table: pd.DataFrame, calibration: Calibration, frames: int
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The table with times and speeds, and that of the tracks."""
    interval, unit = calibration.interval or 1.0, calibration.unit
    table.insert(2, "parent", table.pop("parent"))
    table = with_steps(table.drop(columns="unit"), interval).assign(unit=unit)
    if calibration.interval:
        table.insert(3, "time", table["frame"] * interval)
        table["time_unit"] = calibration.time_unit
    time_unit = calibration.time_unit if calibration.interval else "frame"
    return table, track_table(table, frames - 1, interval).assign(unit=unit, time_unit=time_unit)


def _coverage(table: pd.DataFrame, contexts: Sequence[Context], unit: str) -> dict[str, float]:
    """Confluence and density."""
    each, planes = contexts[0], len(contexts)
    covered = float(table.get(f"cell_{each.size_name}", table[each.size_name]).sum())
    whole = math.prod(each.shape) * math.prod(each.spacing) * planes
    return {
        f"covered_{each.size_name}": covered / planes,
        "percent_covered": 100 * covered / whole,
        **_densities(len(table), whole, len(each.shape), unit),
    }


def _without_unstained_ratios(table: pd.DataFrame) -> pd.DataFrame:
    """A cell that does not express the marker has a ratio near 1, which says nothing."""
    for name in [column.removeprefix("ratio_") for column in table if column.startswith("ratio_")]:
        outer = table.get(f"ring_cytoplasm_{name}", table.get(f"cytoplasm_mean_{name}"))
        signal = np.fmax(table[f"mean_{name}"], outer) - table[f"background_{name}"]
        stained = signal > max(_UNSTAINED * signal.median(), 0)
        table = table.assign(**{f"ratio_{name}": table[f"ratio_{name}"].where(stained)})
    return table


def _with_nearest(table: pd.DataFrame) -> pd.DataFrame:
    centres = table[[axis for axis in "xyz" if axis in table]].to_numpy(float)
    nearest = scipy.spatial.KDTree(centres).query(centres, [2])[0][:, 0]
    return table.assign(nearest_neighbour=np.where(np.isfinite(nearest), nearest, np.nan))


def _densities(count: int, size: float, ndim: int, unit: str) -> dict[str, float]:
    densities = {"density": count / size}
    with suppress(InputError):  # the unit is no length
        densities[f"per_mm{ndim}"] = count / size * convert(1.0, "mm", unit) ** ndim
    return densities


def _shares(table: pd.DataFrame) -> dict[str, float]:
    """With no objects there are none."""
    percents = {"percent_positive": "positive", "h_score": "grade"}
    shares = {name: 100 * table[c].mean() for name, c in percents.items() if c in table}
    shares |= {f"mean_{c}": table[c].mean() for c in table if c.startswith("spots_")}
    return {name: float(share) for name, share in shares.items() if not math.isnan(share)}


def _region_table(table: pd.DataFrame, contexts: Sequence[Context], unit: str) -> pd.DataFrame:
    """A row for each region, also for one with no objects."""
    pixels, first = Counter[str](), contexts[0]
    side = round(_TILE_PIXELS ** (1 / len(first.shape)))
    boxes = list(boxes_in(box_of(first.whole), (side,) * 3))
    for context, box in product(contexts, boxes):
        assert context.regions is not None
        numbers, counts = np.unique(context.regions.read(box), return_counts=True)
        for number, count in zip(numbers.tolist(), counts.tolist(), strict=True):
            pixels[context.regions.name(number)] += count
    rows = []
    for name in filter(None, pixels):
        in_region, size = table[table["region"] == name], pixels[name] * math.prod(first.spacing)
        rates = _densities(len(in_region), size, len(first.shape), unit) | _shares(in_region)
        rows.append({"region": name, "count": len(in_region), first.size_name: size, **rates})
    return pd.DataFrame(rows, columns=None if rows else ["region", "count"])
