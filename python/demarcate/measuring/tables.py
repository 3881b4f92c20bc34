"""The tables of an image's objects, and what takes all of them: neighbours, cut-off and totals."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise, product
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from demarcate.core.errors import InputError
from demarcate.core.fields import Field
from demarcate.core.grid import box_over, boxes_in
from demarcate.inputs.calibration import lacks_z_step
from demarcate.io.calibration import convert
from demarcate.measuring.columns import declared
from demarcate.measuring.glow import is_blurred
from demarcate.measuring.levels import Level
from demarcate.measuring.overlaps import Layered
from demarcate.measuring.positive import all_types, members, with_cutoffs, with_positive
from demarcate.measuring.rows import Rows, context_of, rows_of
from demarcate.measuring.scene import Context
from demarcate.measuring.section import find_section
from demarcate.measuring.spatial import HotSpot, find_hot_spot, nearest, with_neighbours
from demarcate.measuring.tracks import movie_facts, with_tracks
from demarcate.objects.edits import corrected_keys
from demarcate.objects.measures import Measures
from demarcate.objects.store import Objects, Part

_TILE_PIXELS = 2**24
_DIM = 1 / 6
"""Of the brightness of a typical cell that expresses the marker."""
_SPECKS = 3
"""So many objects, or one in a hundred, may be bright without being cells."""

Totals = dict[str, Any]
Places = dict[str, tuple[pd.DataFrame, float]]
"""The cells and the size of each region, over all fields."""


@dataclass(frozen=True, eq=False)
class Measured:
    """The tables of one image, as they are computed. Users get them through `presented`."""

    objects: pd.DataFrame
    tables: dict[str, pd.DataFrame]
    """Those of "spots", "regions", "phenotypes" and "tracks", where there are such."""
    totals: dict[str, float]
    """The image's columns in `summary.csv`. Counts and areas are means over its frames."""
    notes: tuple[str, ...]
    measures: Measures
    """With the cut-off that was used."""
    flags: tuple[str, ...] = ()
    """As in `Outcome`."""
    hot_spot: HotSpot | None = None

    @cached_property
    def _rows(self) -> dict[tuple[int | None, ...], int]:
        keys = self.objects.filter(["frame", "slice", "channel", "id"]).to_numpy(int).tolist()
        return {tuple(key): row for row, key in enumerate(keys)}

    def row(self, field: Field, label: int) -> int:
        """Where an object is in `objects`."""
        place = zip(("frame", "slice", "channel"), field, strict=True)
        return self._rows[*(index for name, index in place if name in self.objects), label]


def presented(table: pd.DataFrame, no_depth: bool, first: int) -> pd.DataFrame:
    """With frames, slices and channels from `first`. With `no_depth`, what needs that is empty."""
    changes: dict[str, Any] = {}
    for name in table.columns:
        if no_depth and declared(name).depends_on_z:
            changes[name] = np.nan
        elif first and declared(name).is_index:
            changes[name] = table[name] + first
    return table.assign(**changes) if changes else table


def measured(objects: Objects) -> Measured:
    if Measured not in objects.cache:
        objects.cache[Measured] = _gathered(objects)
    result: Measured = objects.cache[Measured]
    return result


def _gathered(objects: Objects) -> Measured:
    specimen, rows = objects.specimen, dict(zip(objects.parts, rows_of(objects), strict=True))
    measures, calibration = specimen.measures, objects.image.calibration
    no_depth = lacks_z_step(calibration, objects.ndim)
    fields = [
        _of_field(objects, {p: rows[p] for p in parts}) for parts in objects.by_field.values()
    ]
    table = pd.concat([each.table for each in fields], ignore_index=True)
    if blurred := is_blurred(objects, table):
        table = table.assign(**{name: np.nan for name in table if declared(name).needs_ends})
    notes, tables, hot_spot = list[str](), {}, None
    for marker in measures.markers:
        if no_depth and declared(marker.column).depends_on_z:
            raise InputError(f"'{marker.given}' needs the step between the slices. Give it.")
    if measures.propose and any(marker.cutoff is None for marker in measures.markers):
        measures, notes = with_cutoffs(measures, on_tissue(table))
    table = with_positive(table, measures) if measures.markers else table
    totals, flags = _cutoffs(measures)
    flags = (
        ["no z step"] * no_depth + ["blurred along z"] * blurred + _unknown_ratios(table) + flags
    )
    ends = pairwise(np.cumsum([0, *(len(each.table) for each in fields)]))
    by_field = {field: table[a:b] for field, (a, b) in zip(objects.by_field, ends, strict=True)}
    if radius := measures.neighbours:
        typed = ((cells, members(cells, measures)) for cells in by_field.values())
        table = pd.concat(with_neighbours(*each, radius) for each in typed)
    if area := measures.hot_spot:
        circles = (find_hot_spot(on_tissue(t), area, field) for field, t in by_field.items())
        hot_spot = max(filter(None, circles), key=lambda spot: spot[:2], default=None)
        names = (f"hot_spot_{name}" for name in ("percent", "count", "x", "y"))
        totals |= dict(zip(names, hot_spot or [math.nan] * 4, strict=False))
    contexts = [context_of(specimen, field, measures) for field in objects.by_field]
    rates = _Rates(len({field.t for field in objects.by_field}), objects.ndim, calibration.unit)
    cells, whole = on_tissue(table), sum(field.tissue or contexts[0].size for field in fields)
    covered = _coverage(cells, fields, contexts[0], whole)
    if any(field.may_be_colony for field in fields):
        whole, flags = math.nan, [*flags, "section or colony"]
    totals = covered | rates.densities(len(cells), whole) | _shares(cells) | totals
    totals |= {f"count_{c}": rates.each(table[c].count()) for c in table if c.startswith("ratio_")}
    if spots := [each.spots for each in fields if each.spots is not None]:
        tables["spots"] = pd.concat(spots, ignore_index=True)
        tables["spots"].insert(0, "spot", np.arange(1, len(tables["spots"]) + 1))
    regions = {} if specimen.regions is None else _by_region(table, contexts)
    if specimen.regions is not None:
        tables["regions"], more = _region_table(regions, contexts[0].size_name, rates)
        totals |= more
    if measures.has_types:
        tables["phenotypes"], more = _phenotypes({"": (cells, whole)} | regions, measures, rates)
        totals |= more
    if objects.tracked:
        table, tables["tracks"] = with_tracks(table, calibration, len(objects.parts))
        totals = movie_facts(table, tables["tracks"]) | totals
    known = {n: v for n, v in totals.items() if not (no_depth and declared(n).depends_on_z)}
    return Measured(table, tables, known, tuple(notes), measures, tuple(flags), hot_spot)


def _cutoffs(measures: Measures) -> tuple[Totals, list[str]]:
    """Their columns, and the flags for those that are missing."""
    totals, flags, several = Totals(), [], len(measures.markers) > 1
    for _, name, _, cutoff in measures.markers:
        totals["cutoff" + f"_{name}" * several] = math.nan if cutoff is None else cutoff
        flags += ["no cut-off" + f" for {name}" * several] * (cutoff is None)
    return ({"percent_positive": math.nan} if flags else {}) | totals, flags


class _FieldTables(NamedTuple):
    table: pd.DataFrame
    spots: pd.DataFrame | None
    tissue: float
    """Its area on a slide, or that which was searched for cells. It is 0 for the whole field."""
    may_be_colony: bool
    hidden: int
    """As in `Layered`."""


def _of_field(objects: Objects, rows: Mapping[Part, Rows]) -> _FieldTables:
    (first, (*_, baseline)), *_ = rows.items()
    field, specimen, unit = first.field, objects.specimen, objects.image.calibration.unit
    tables = [{**own.objects, **part.columns} for part, own in rows.items()]
    table = (
        tables[0] if len(tables) == 1 else pd.concat(map(pd.DataFrame, tables)).sort_values("id")
    )
    table = _located(table, field, unit, objects.tracked)
    for channel, level in enumerate(baseline.levels, 1):
        if (name := f"ratio_c{channel}") in table:
            table = table.assign(**{name: table[name].where(_has_ratio(table, channel, level))})
    context = context_of(specimen, field, specimen.measures)
    tissue = float(objects.facts.get("percent_searched", 0)) / 100 * context.size
    section = None if tissue else find_section(context, baseline, table, objects.image.frames > 1)
    if section and not section.may_be_colony:
        table, tissue = table.assign(on_tissue=section.holds.astype(int)), section.area
    if specimen.measures.shape:
        edited = [label for place, label in corrected_keys(objects) if place == field]
        table = table.assign(
            nearest_neighbour=nearest(table, np.ones(len(table), bool)),
            edited=table["id"].isin(edited).astype(int),
        )
    spots = None
    if found := [each.spots for each in rows.values() if each.spots is not None]:
        ordered = pd.concat(found).sort_values("parent", kind="stable")
        spots = _located(ordered, field, unit, objects.tracked)
    hidden = first.labels.hidden if isinstance(first.labels, Layered) else 0
    return _FieldTables(table, spots, tissue, bool(section and section.may_be_colony), hidden)


def _located(table: Any, field: Field, unit: str, tracked: bool) -> pd.DataFrame:
    """With its frame, slice and channel after its first column, and the unit of length last."""
    place = {"frame": field.t} | ({} if tracked else {"slice": field.z, "channel": field.c})
    columns = {name: index for name, index in place.items() if index is not None}
    first, *rest = ((name, np.asarray(values)) for name, values in table.items())
    return pd.DataFrame(dict([first, *columns.items(), *rest, ("unit", unit)]))


def on_tissue(table: pd.DataFrame) -> pd.DataFrame:
    """Without the specks on a slide's glass."""
    return table[table["on_tissue"] != 0] if "on_tissue" in table else table


class _Rates(NamedTuple):
    frames: int
    ndim: int
    unit: str

    def each(self, count: int) -> float:
        """A movie's count is the mean over its frames."""
        return int(count) / self.frames if self.frames > 1 else int(count)

    def densities(self, count: int, size: float) -> dict[str, float]:
        densities = {"density": count / size}
        with suppress(InputError):  # the unit is no length
            densities[f"per_mm{self.ndim}"] = (
                count / size * convert(1.0, "mm", self.unit) ** self.ndim
            )
        return densities


def _coverage(
    table: pd.DataFrame, fields: Sequence[_FieldTables], each: Context, whole: float
) -> Totals:
    """Confluence, of the `whole` size: on a slide, that of the tissue."""
    sizes = table[each.size_name]
    if "cell" in table:  # a cell counts once, however many nuclei it has
        sizes = (table[f"cell_{each.size_name}"] / table["nuclei"]).fillna(sizes)
    hidden = math.prod(each.spacing) * sum(field.hidden for field in fields)
    covered = float(sizes.sum(skipna=False)) - hidden
    tissue = {f"tissue_{each.size_name}": whole / len(fields)}
    return {
        f"covered_{each.size_name}": covered / len(fields),
        "percent_covered": 100 * covered / whole,
        **(tissue if any(field.tissue for field in fields) else {}),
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
    lacking = (c for c in names if table[f"background_{c}"][table[f"mean_{c}"].notna()].hasnans)
    flags = [f"no bare ground in {c}" for c in lacking]
    if len(table) and any(table[c].isna().all() for c in table if c.startswith("manders_")):
        flags.append("no signal or no bare ground for Manders")
    none = bool(names and len(table)) and not any(table[f"ratio_{c}"].count() for c in names)
    return flags or ["no marker in the cytoplasm"] * none


def _shares(table: pd.DataFrame) -> dict[str, float]:
    """With no objects there are none."""
    percents = {"percent_positive": "positive", "h_score": "grade"}
    percents |= {f"percent_{c}": c for c in table if c.startswith("positive_")}
    shares = {name: 100 * table[c].mean() for name, c in percents.items() if c in table}
    shares |= {f"mean_{c}": table[c].mean() for c in table if c.startswith("spots_")}
    return {name: float(share) for name, share in shares.items() if not math.isnan(share)}


def _by_region(table: pd.DataFrame, contexts: Sequence[Context]) -> Places:
    pixels, first = Counter[str](), contexts[0]
    side = round(_TILE_PIXELS ** (1 / len(first.shape)))
    boxes = list(boxes_in(box_over(first.shape), (side,) * 3))
    for context, box in product(contexts, boxes):
        assert context.regions is not None
        labels = context.regions.read(box)
        numbers, counts = np.unique(labels[labels > 0], return_counts=True)
        for number, count in zip(numbers.tolist(), counts.tolist(), strict=True):
            pixels[context.regions.name(number)] += count
    pixel = math.prod(first.spacing)
    return {name: (table[table["region"] == name], n * pixel) for name, n in pixels.items()}


def _region_table(regions: Places, size_name: str, rates: _Rates) -> tuple[pd.DataFrame, Totals]:
    """A row for each region, also for one with no objects."""
    rows, totals = [], Totals()
    for name, (cells, size) in regions.items():
        numbers = {"count": rates.each(len(cells)), size_name: size / rates.frames}
        numbers |= rates.densities(len(cells), size) | _shares(cells)
        rows.append({"region": name, **numbers})
        totals |= {f"{column}_in_{name}": value for column, value in numbers.items()}
    return pd.DataFrame(rows, columns=None if rows else ["region", "count"]), totals


def _phenotypes(places: Places, measures: Measures, rates: _Rates) -> tuple[pd.DataFrame, Totals]:
    """A row for each type in each region. The whole image is the region "".

    Types get totals only if all are listed, so that one which an image lacks is 0 in its well.
    """
    rows, totals, every = [], Totals(), all_types(measures)
    for region, (table, size) in places.items():
        counts = table["phenotype"].value_counts().drop("", errors="ignore").sort_index()
        if len(table) and not counts.any():  # they lack a marker
            continue
        for name, count in (counts.reindex(every, fill_value=0) if every else counts).items():
            percent = 100 * count / (counts.sum() or np.nan)
            numbers = {"count": rates.each(count), "percent": percent}
            numbers |= rates.densities(count, size)
            rows.append({"region": region, "phenotype": name, **numbers})
            end = name.replace(" ", "") + f"_in_{region}" * bool(region)
            totals |= {f"{c}_{end}": v for c, v in numbers.items() if every and not math.isnan(v)}
    return pd.DataFrame(rows, columns=None if rows else ["region", "phenotype", "count"]), totals
