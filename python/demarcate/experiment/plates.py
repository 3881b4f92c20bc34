"""A run's results by image, by well and by condition. The replicate is the well, not the cell."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from demarcate.experiment.plate_map import PlateMap
from demarcate.experiment.summary import Summary
from demarcate.experiment.units import column_name
from demarcate.experiment.wells import well_in
from demarcate.io.names import natural_key
from demarcate.measuring.columns import declared

_CONDITIONS = ("role", "drug", "dose", "unit", "condition")
_NO_CONDITION = r"(?i)(rep(licate)?|row|col(umn)?|notes?|comments?|remarks?|.*file.*)"


@dataclass(frozen=True)
class ImageRow:
    """What is known of one image. One that failed has no summary."""

    summary: Summary | None
    fields: Mapping[str, str]
    problem: str | None = None
    review: str | None = None
    shared_notes: Sequence[str] = ()
    """Those that hold for the whole run."""


class Plates:
    def __init__(
        self,
        rows: Mapping[str, ImageRow],
        unit: str,
        plate_map: PlateMap | None,
        log: Callable[[str], None],
    ) -> None:
        names = sorted(rows, key=natural_key)
        results = pd.DataFrame([_results(rows[name], unit) for name in names])
        if "corrections" in results:
            results["corrections"] = results["corrections"].fillna(0 * results["count"])
        last = [c for c in ("unit", "model", "flags", "notes", "review", "problem") if c in results]
        self.measures = sorted(
            dict.fromkeys(["count", *results.columns.drop(last)]), key=lambda c: c[:7] == "median_"
        )
        results = results.reindex(
            columns=list(dict.fromkeys([*self.measures, "unit", *last[:-1], "problem"]))
        )
        taken = {"file", *results, "images", "wells"}
        fields = pd.DataFrame([dict(rows[name].fields) for name in names], range(len(names)))
        fields = fields.rename(columns=lambda c: f"name_{c}" if c in taken else c)
        if plate_map and plate_map.key == "well" and "well" not in fields:
            fields["well"] = [well_in(name) for name in names]
        described = _described(names, fields, plate_map, log)
        self.renamed = {c: _free_name(c, {*taken, *fields}, set(described)) for c in described}
        units = {row.summary.unit for row in rows.values() if row.summary} - {unit}
        self.columns = {c: declared(_without_suffix(c, units)) for c in self.measures}
        self.described = list(self.renamed.values())
        parts = [pd.DataFrame({"file": names}), fields, described.rename(columns=self.renamed)]
        self.images = pd.concat([*parts, results], axis=1)
        self.place = [c for c in ("plate", "well") if c in fields and "well" in fields] or ["file"]

    @cached_property
    def wells(self) -> pd.DataFrame:
        """Counts are summed over a well's images. With no wells, each image is a replicate."""
        images = self.images
        numbers = images[self.measures].select_dtypes("number")
        keys = [images[column] for column in self.place]
        rules = {c: self.columns[c].over_images for c in numbers}
        counted = pd.DataFrame(
            {c: images["count"] if rules[c] == "weighted" else 1.0 for c in numbers}, images.index
        )
        weights = counted.where(numbers.notna())
        means = (numbers * weights).groupby(keys).sum(min_count=1) / weights.groupby(keys).sum()
        summed = [c for c in numbers if rules[c] == "sum"]
        means[summed] = numbers[summed].groupby(keys).sum(min_count=1)
        means.insert(0, "images", images["count"].groupby(keys).count())
        return images[self.described].groupby(keys).first().join(means).reset_index()

    @cached_property
    def condition(self) -> list[str]:
        """The map's columns that say how a well was treated."""
        wells = self.wells
        return [
            name
            for original, name in self.renamed.items()
            if original in _CONDITIONS
            or not (re.fullmatch(_NO_CONDITION, original) or wells[name].nunique() == len(wells))
        ] or self.described[:1]

    @cached_property
    def conditions(self) -> pd.DataFrame:
        """The mean and the standard deviation over each condition's wells."""
        wells = self.wells.dropna(subset=self.condition, how="all")
        groups = wells.groupby(self.condition, dropna=False, sort=False)
        table = groups[[c for c in self.measures if c in wells]].agg(["mean", "std"])
        table.columns = [c if kind == "mean" else f"sd_{c}" for c, kind in table.columns]
        table.insert(0, "wells", groups["count"].count())
        return table.reset_index()

    def readout(self, wanted: str | None) -> str | None:
        """The column of `wells` to plot, or None if the `wanted` one is not there."""
        columns = [c for c in self.measures if c in self.wells]
        if wanted is not None:
            return next((c for c in (wanted, f"median_{wanted}") if c in columns), None)
        # The nuclear stain's own ratio says nothing about the cells.
        nuclear = {f"median_ratio_c{c:.0f}" for c in self.images.get("channel", ())}
        ranks = {c: (self.columns[c].readout, c not in nuclear) for c in columns}
        return max((c for c in columns if ranks[c][0]), key=ranks.__getitem__, default=None)

    def z_prime(self, readout: str) -> float | None:
        """Zhang's Z′ between the control wells. A ratio is taken on its logarithm."""
        values, roles = self.wells[readout], self.wells.get(self.renamed.get("role"))
        if roles is None:
            return None
        values = np.log(values.where(values > 0)) if is_ratio(readout) else values
        high, low = (values[roles == role].dropna() for role in ("positive", "negative"))
        if min(len(high), len(low)) < 2 or high.mean() == low.mean():
            return None
        return float(1 - 3 * (high.std() + low.std()) / abs(high.mean() - low.mean()))


def is_ratio(column: str) -> bool:
    return column.startswith("median_ratio_")


def _free_name(column: str, taken: set[str], others: set[str]) -> str:
    """For a column of the plate map. `others` are all of the map's own."""
    name = column
    while name in taken or (name != column and name in others):
        name = f"map_{name}"
    return name


def _without_suffix(column: str, units: set[str]) -> str:
    return next((column.removesuffix(f"_{u}") for u in units if column.endswith(f"_{u}")), column)


def _results(row: ImageRow, unit: str) -> dict[str, object]:
    """An image that failed or was excluded keeps its row, with no numbers."""
    state = {"review": row.review} if row.review else {}
    if (summary := row.summary) is None or row.review == "excluded":
        return {**state, "problem": row.problem}
    facts = {column_name(c, summary.unit, unit): v for c, v in summary.facts.items()}
    medians = {
        f"median_{column_name(c, summary.unit, unit)}": v for c, v in summary.medians.items()
    }
    return {
        "count": summary.count,
        **facts,
        **medians,
        "unit": summary.unit,
        "flags": "; ".join(summary.flags),
        **({"notes": " ".join(notes)} if (notes := [*row.shared_notes, *summary.notes]) else {}),
        **state,
        "problem": None,
    }


def _described(
    names: list[str], fields: pd.DataFrame, plate_map: PlateMap | None, log: Callable[[str], None]
) -> pd.DataFrame:
    if plate_map is None:
        return pd.DataFrame(index=fields.index)
    places = fields.reindex(columns=["well", "plate"]).astype(object).fillna("").to_numpy()
    entries = [plate_map.entry(name, *place) for name, place in zip(names, places, strict=True)]
    if lacking := [name for name, entry in zip(names, entries, strict=True) if entry is None]:
        hint = " Name the well and the plate in 'pattern'." * (len(lacking) == len(names))
        log(f"The plate map says nothing of {len(lacking)} image(s), such as {lacking[0]}.{hint}")
    return pd.DataFrame([entry or {} for entry in entries], fields.index, plate_map.columns)
