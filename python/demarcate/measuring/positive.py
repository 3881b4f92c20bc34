"""Positive cells: those whose value in a marker's column reaches its cut-off, and cell types."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import product

import numpy as np
import pandas as pd

from demarcate.core.errors import InputError
from demarcate.io.colours import TYPE_COLOURS, Colour
from demarcate.objects.measures import Marker, Measures

_APART, _DOUBT = 1.7, 3.25
"""Two groups lie this many times their summed spreads apart. Cutting one group gives about 1.5,
and by chance up to the second number more, over the root of the smaller part's size."""
_FEWEST_IN_GROUP = 5
"""Fewer cells, or under one in a hundred, may be debris."""
_FEWEST_CONTROLS = 20
_MOST_COMBINED = 4
"""More markers have too many types for each to get columns of its own."""


def values_of(table: pd.DataFrame, column: str, names: Sequence[str] = ()) -> np.ndarray:
    """`names` are those of the channels."""
    numeric = table.select_dtypes("number").columns
    if column not in numeric:
        raise InputError(
            f"There is no channel or column {column.removeprefix('own_')!r}. "
            f"Choose from: {', '.join([*names, *numeric])}."
        )
    return table[column].to_numpy(float)


def with_cutoffs(
    measures: Measures, table: pd.DataFrame, controls: Sequence[bool] | np.ndarray = ()
) -> tuple[Measures, list[str]]:
    """With the missing cut-offs that these cells decide, and a note on each.

    `controls` marks the rows of negative controls.
    """
    markers, notes = measures.markers, []
    for index, marker in enumerate(markers):
        if marker.cutoff is None:
            markers[index], note = proposed(marker, measures, table, controls)
            notes.append(note)
    known = [marker for marker in markers if marker.cutoff is not None]
    several = ",".join(f"{marker.given}={marker.cutoff:.10g}" for marker in known) or None
    return replace(
        measures,
        positive=",".join(marker.given for marker in markers),
        cutoff=several if len(markers) > 1 else markers[0].cutoff,
        propose=len(known) == len(markers),
    ), notes


def proposed(
    marker: Marker,
    measures: Measures,
    table: pd.DataFrame,
    controls: Sequence[bool] | np.ndarray = (),
) -> tuple[Marker, str]:
    """Under uneven light, the marker of a plain mean becomes that of the even one."""
    column, called = marker.column, "positive" + f" for {marker.name}" * measures.has_types
    if marker.is_dab:
        cutoff = measures.dab_grades[0]
        return marker._replace(cutoff=cutoff), f"Cells are {called} from a {column} of {cutoff}."
    values = values_of(table, column, measures.names)
    if (even := f"even_{column}") in table and not table[even].equals(table[column]):
        column, values = even, values_of(table, even)
    negative = values[np.flatnonzero(controls)]
    found: float | None
    if len(negative := negative[np.isfinite(negative)]) >= _FEWEST_CONTROLS:
        found, source = _above(negative), f"{len(negative):,} cells of the negative controls"
    else:
        found, source = propose_cutoff(values), f"{np.isfinite(values).sum():,} cells"
    if found is None:
        return marker, (
            f"No cell is called {called} or negative: the {column} of {source} does not fall into "
            "two groups. Set 'cutoff', or name negative controls in a plate map."
        )
    marker = marker if column == marker.column else marker._replace(given=column, column=column)
    return marker._replace(cutoff=found), (
        f"Cells are {called} from {found:.4g} in {column}, proposed from {source}. "
        "To change it, set 'cutoff'."
    )


def _scaled(values: np.ndarray) -> tuple[np.ndarray, float]:
    """The sorted logarithms of their heights above a floor just under them, and that floor.

    Equal values, such as counts, are spread over the step between two values.
    """
    levels, counts = np.unique(values, return_counts=True)
    step = np.diff(levels).min() if len(levels) > 1 else 1.0
    ranks = np.arange(len(values)) - np.repeat(np.cumsum(counts) - (counts + 1) / 2, counts)
    spread = np.repeat(levels, counts) + step * ranks / np.repeat(counts, counts)
    heights, under = spread - spread[0], max(np.quantile(spread, 0.05) - spread[0], step)
    return np.log(heights + under), float(spread[0] - under)


def _above(controls: np.ndarray) -> float:
    """Three standard deviations above the median, which quartiles keep safe from outliers."""
    scaled, floor = _scaled(controls)
    median, upper = np.quantile(scaled, [0.5, 0.75])
    return floor + float(np.exp(median + 3 * (upper - median) / 0.6745))


def propose_cutoff(values: np.ndarray) -> float | None:
    """Between two groups, if there are such, and as many of their spreads from each.

    Medians and quantiles describe the groups, so outliers do not move them. A way to part the cells
    must agree with its own cut. Of those that part about the most cells, the clearest is taken.
    """
    if len(values := values[np.isfinite(values)]) < 2 * _FEWEST_IN_GROUP:
        return None
    scaled, floor = _scaled(values)
    n = len(scaled)
    sizes = np.geomspace(max(_FEWEST_IN_GROUP, n // 100), n / 2, 400).astype(int)
    below, smaller = np.r_[sizes, n - sizes], np.tile(sizes, 2)
    quantiles = np.array([[0.5], [0.84]])
    low, inner_low = np.interp(quantiles * below - 0.5, range(n), scaled)
    high, inner_high = np.interp(n - quantiles * (n - below) - 0.5, range(n), scaled)
    spreads = inner_low - low + high - inner_high + 1e-12
    cuts = low + (high - low) * np.clip((inner_low - low) / spreads, 0.25, 0.75)
    apart = (high - low) / spreads
    clear = apart > _APART + _DOUBT / np.sqrt(smaller)
    clear &= np.abs(np.searchsorted(scaled, cuts) - below) <= smaller // 12
    best = np.argmax(apart * clear * (smaller >= 0.7 * np.max(smaller * clear)))
    return floor + float(np.exp(cuts[best])) if clear.any() else None


def with_positive(table: pd.DataFrame, measures: Measures) -> pd.DataFrame:
    """Add `positive`, 1 for all markers or else 0, and each marker's own call and the phenotype.

    An object with no value has none of them. A marker with no cut-off is no part of a phenotype.
    """
    columns, calls, words = {}, {}, np.full(len(table), "", object)
    known, markers = np.ones(len(table), bool), measures.markers
    if len({marker.name for marker in markers}) < len(markers):
        raise InputError("'positive' names a marker twice.")
    for marker in markers:
        _, name, column, cutoff = marker
        values = values_of(table, column, measures.names)
        has_value = np.where(np.isnan(values), np.nan, 1)
        calls[f"positive_{name}"] = has_value * (np.nan if cutoff is None else values >= cutoff)
        if cutoff is not None:
            words += np.array([f" {name}-", f" {name}+"], object)[(values >= cutoff).astype(int)]
            known &= ~np.isnan(values)
        if marker.is_dab:
            columns["grade"] = np.digitize(values, measures.dab_grades) * has_value
    columns = {"positive": np.prod([*calls.values()], axis=0), **columns}
    columns |= calls if len(markers) > 1 else {}
    if measures.has_types:
        columns["phenotype"] = pd.Series(np.where(known, words, ""), table.index, str).str.lstrip()
    return pd.concat([table, pd.DataFrame(columns, table.index)], axis=1)


def all_types(measures: Measures) -> list[str]:
    """Every phenotype, if there are few enough markers."""
    names = [marker.name for marker in measures.markers if marker.cutoff is not None]
    signs = product("+-", repeat=len(names)) if 0 < len(names) <= _MOST_COMBINED else ()
    return [" ".join(map(str.__add__, names, each)) for each in signs]


def members(table: pd.DataFrame, measures: Measures) -> dict[str, np.ndarray]:
    """The cells of each type or, with many markers, those positive for each, by a column's end."""
    if types := all_types(measures):
        return {each.replace(" ", ""): (table["phenotype"] == each).to_numpy() for each in types}
    names = (marker.name for marker in measures.markers if marker.cutoff is not None)
    return {f"{name}+": (table[f"positive_{name}"] == 1).to_numpy() for name in names}


def colours_of(table: pd.DataFrame, measures: Measures) -> list[Colour]:
    """Of each row's type."""
    markers, index = measures.markers, np.zeros(len(table), int)
    for number, marker in enumerate(markers):
        calls = table[f"positive_{marker.name}" if len(markers) > 1 else "positive"]
        index |= (calls == 1).to_numpy() << number % 4
    return [TYPE_COLOURS[each] for each in index.tolist()]
