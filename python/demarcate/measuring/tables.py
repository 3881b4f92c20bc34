"""The tables of an image's objects, and what takes all of them: neighbours, cut-off and totals."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import product
from typing import Any, NamedTuple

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
from demarcate.measuring.levels import Level
from demarcate.measuring.overlaps import Layered
from demarcate.measuring.positive import with_cutoff, with_positive
from demarcate.measuring.rows import Rows, context_of, rows_of
from demarcate.measuring.scene import Context
from demarcate.measuring.section import find_section
from demarcate.measuring.tracks import movie_facts, track_table, with_steps
from demarcate.objects.edits import corrected_keys
from demarcate.objects.measures import Measures
from demarcate.objects.store import Objects, Part

_TILE_PIXELS = 2**24
_DIM = 1 / 6
"""Of the brightness of a typical cell that expresses the marker."""
_SPECKS = 3
"""So many objects, or one in a hundred, may be bright without being cells."""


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
    table = pd.concat([each.table for each in fields], ignore_index=True)
    totals, notes, tables = dict[str, Any](), [], {}
    flags = ["no z step"] * no_depth + _unknown_ratios(table)
    if measures.positive is not None:
        if no_depth and declared(measures.positive).depends_on_z:
            raise InputError(f"'{measures.positive}' needs the step between the slices. Give it.")
        if measures.cutoff is None and measures.propose:
            measures, note = with_cutoff(measures, _on_tissue(table))
            notes.append(note)
        table, totals = with_positive(table, measures), {"cutoff": measures.cutoff}
        if measures.cutoff is None:
            totals = {"percent_positive": math.nan, "cutoff": math.nan}
            flags.append("no cut-off")
    contexts = [context_of(specimen, field, measures) for field in objects.by_field]
    totals = _coverage(table, fields, contexts[0], unit) | _shares(_on_tissue(table)) | totals
    totals |= {f"count_{c}": int(table[c].count()) for c in table if c.startswith("ratio_")}
    if spots := [each.spots for each in fields if each.spots is not None]:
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
    return Measured(table, tables, known, tuple(notes), measures, tuple(flags))


class _FieldTables(NamedTuple):
    table: pd.DataFrame
    spots: pd.DataFrame | None
    tissue: float | None
    """Its area, on a slide."""
    hidden: int
    """As in `Layered`."""


def _of_field(objects: Objects, rows: Mapping[Part, Rows]) -> _FieldTables:
    (first, (*_, baseline)), *_ = rows.items()
    field, specimen, unit = first.field, objects.specimen, objects.image.calibration.unit
    tables = [_with_known(found.objects, part) for part, found in rows.items()]
    table = tables[0] if len(tables) == 1 else pd.concat(tables).sort_values("id")
    table = _located(table, field, unit, objects.tracked)
    for channel, level in enumerate(baseline.levels, 1):
        if (name := f"ratio_c{channel}") in table:
            table = table.assign(**{name: table[name].where(_has_ratio(table, channel, level))})
    if section := find_section(context_of(specimen, field, specimen.measures), baseline, table):
        table = table.assign(on_tissue=section.holds.astype(int))
    if specimen.measures.shape:
        edited = [label for place, label in corrected_keys(objects) if place == field]
        table = _with_nearest(table).assign(edited=table["id"].isin(edited).astype(int))
    spots = None
    if found := [each.spots for each in rows.values() if each.spots is not None]:
        ordered = pd.concat(found).sort_values("parent", kind="stable")
        spots = _located(ordered, field, unit, objects.tracked)
    hidden = first.labels.hidden if isinstance(first.labels, Layered) else 0
    return _FieldTables(table, spots, section.area if section else None, hidden)


def _with_known(table: pd.DataFrame, part: Part) -> pd.DataFrame:
    return table.assign(**{name: v for name, v in part.known.items() if v.ndim == 1})


def _located(table: pd.DataFrame, field: Field, unit: str, tracked: bool) -> pd.DataFrame:
    """With its frame, slice and channel after its first column, and the unit of length last."""
    place = {"frame": field.t} | ({} if tracked else {"slice": field.z, "channel": field.c})
    columns = {name: index for name, index in place.items() if index is not None}
    first, *rest = ((name, values.to_numpy()) for name, values in table.items())
    return pd.DataFrame(dict([first, *columns.items(), *rest, ("unit", unit)]))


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


def _on_tissue(table: pd.DataFrame) -> pd.DataFrame:
    return table[table["on_tissue"] != 0] if "on_tissue" in table else table


def _coverage(
    table: pd.DataFrame, fields: Sequence[_FieldTables], each: Context, unit: str
) -> dict[str, float]:
    """Confluence and density: on a slide, within the tissue."""
    table, pixel = _on_tissue(table), math.prod(each.spacing)
    sizes = table[each.size_name]
    if "cell" in table:  # a cell counts once, however many nuclei it has
        sizes = (table[f"cell_{each.size_name}"] / table["nuclei"]).fillna(sizes)
    covered = float(sizes.sum())
    covered -= pixel * sum(field.hidden for field in fields)
    whole = sum(field.tissue or math.prod(each.shape) * pixel for field in fields)
    tissue = {"tissue_count": len(table), "tissue_area": whole / len(fields)}
    return {
        f"covered_{each.size_name}": covered / len(fields),
        "percent_covered": 100 * covered / whole,
        **_densities(len(table), whole, len(each.shape), unit),
        **(tissue if "on_tissue" in table else {}),
    }


def _has_ratio(table: pd.DataFrame, channel: int, level: Level) -> np.ndarray:
    """The cells that express the marker. The others have a ratio near 1, which says nothing.

    The typical expressing cell is sought from the brightest down, so their share does not count.
    """
    ring = f"ring_cytoplasm_c{channel}"
    nucleus = f"nucleus_mean_c{channel}"
    nucleus = nucleus if nucleus in table else f"mean_c{channel}"
    columns = [nucleus, ring if ring in table else f"cytoplasm_mean_c{channel}"]
    inner, outer = table[columns].to_numpy(float).T - table[f"background_c{channel}"].to_numpy()
    # The cytoplasm is the larger part, so this hardly changes when the marker moves.
    signal, seen = (inner + 3 * outer) / 4, np.maximum(inner, outer) > 2 * level.noise
    if not seen.any():
        return seen
    falling = np.sort(signal[seen])[::-1]
    typical = min(max(_SPECKS, len(falling) // 100), (len(falling) - 1) // 2)
    while (lower := int(np.sum(falling > _DIM * falling[typical])) // 2) > typical:
        typical = lower
    seen &= signal > _DIM * falling[typical]
    # A cytoplasm that cannot be told from the ground is nothing to divide by.
    return seen & (seen.any() and np.median(outer[seen]) > level.tolerance)


def _unknown_ratios(table: pd.DataFrame) -> list[str]:
    names = [column.removeprefix("ratio_") for column in table if column.startswith("ratio_")]
    flags = [f"no bare ground in {c}" for c in names if table[f"background_{c}"].isna().any()]
    none = bool(names and len(table)) and not any(table[f"ratio_{c}"].count() for c in names)
    return flags or ["no marker in the cytoplasm"] * none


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
