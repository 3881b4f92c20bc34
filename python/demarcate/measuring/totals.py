"""What takes all the objects of an image: neighbours, the cut-off, and counts by region."""

import math
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import product

import numpy as np
import pandas as pd
import scipy

from demarcate.core.errors import InputError
from demarcate.io.calibration import convert
from demarcate.measuring.pipeline import Rows
from demarcate.measuring.positive import propose_cutoff, values_of, with_positive
from demarcate.measuring.scene import Context

_TILE_PIXELS = 2**24
_UNSTAINED = 0.25
"""Of the median cell's brightness above the background."""


@dataclass(frozen=True, eq=False)
class Measured:
    """The tables of one image."""

    objects: pd.DataFrame
    tables: dict[str, pd.DataFrame]
    """Those of "spots" and of "regions", if they were asked for."""
    totals: dict[str, float]
    """The image's columns in `summary.csv`. Areas and densities are means over its planes."""
    notes: tuple[str, ...] = ()


def gather(parts: Sequence[tuple[Context, Rows]], unit: str) -> Measured:
    """Join the rows of all planes or volumes of an image."""
    contexts = [context for context, _ in parts]
    measures, first = contexts[0].measures, contexts[0]
    own = [_without_unstained_ratios(rows.objects) for _, rows in parts]
    own = list(map(_with_nearest, own)) if measures.shape else own
    table = pd.concat(own, ignore_index=True)
    edited = table.pop("edited") if "edited" in table else 0  # only an overlay's objects say
    if measures.shape:
        table["edited"] = edited
    totals, notes, tables = {}, [], {}
    if measures.positive is not None:
        values, cutoff = values_of(table, measures.positive), measures.cutoff
        if cutoff is None:
            cutoff, note = propose_cutoff(values, measures.positive)
            notes.append(note)
        table, totals = with_positive(table, measures.positive, cutoff), {"cutoff": cutoff}
    covered = float(table.get(f"cell_{first.size_name}", table[first.size_name]).sum())
    totals = coverage(len(table), covered, first, len(parts), unit) | _shares(table) | totals
    if spots := [rows.spots for _, rows in parts if rows.spots is not None]:
        tables["spots"] = pd.concat(spots, ignore_index=True)
        tables["spots"].insert(0, "spot", np.arange(1, len(tables["spots"]) + 1))
    if first.regions is not None:
        tables["regions"] = regions = _region_table(table, contexts, unit)
        for row in regions.to_dict("records"):
            name = row.pop("region")
            totals |= {
                f"{column}_in_{name}": value
                for column, value in row.items()
                if not math.isnan(value)
            }
    return Measured(table, tables, totals, tuple(notes))


def coverage(count: int, covered: float, each: Context, planes: int, unit: str) -> dict[str, float]:
    """Confluence and density, for objects in so many planes or volumes of one size."""
    whole = math.prod(each.shape) * math.prod(each.spacing) * planes
    return {
        f"covered_{each.size_name}": covered / planes,
        "percent_covered": 100 * covered / whole,
        **_densities(count, whole, len(each.shape), unit),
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
    spans = [[slice(i, min(i + side, n)) for i in range(0, n, side)] for n in first.shape]
    for context, box in product(contexts, product(*spans)):
        assert context.regions is not None
        numbers, counts = np.unique(context.regions.read(box), return_counts=True)
        for number, count in zip(numbers.tolist(), counts.tolist(), strict=True):
            pixels[context.regions.name(number)] += count
    rows = []
    for name in filter(None, pixels):
        own, size = table[table["region"] == name], pixels[name] * math.prod(first.spacing)
        rates = _densities(len(own), size, len(first.shape), unit) | _shares(own)
        rows.append({"region": name, "count": len(own), first.size_name: size, **rates})
    return pd.DataFrame(rows, columns=None if rows else ["region", "count"])
