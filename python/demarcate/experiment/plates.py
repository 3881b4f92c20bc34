"""A run's one table of images, and every summary of it. The replicate is the well, not the cell."""

import re
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from demarcate.core.channels import named_column, numbered_column
from demarcate.core.progress import log
from demarcate.experiment.checks import flags_of, is_trusted
from demarcate.experiment.fits import Curve, fit_curve, steady_rise, z_prime
from demarcate.experiment.layout import CLOCK, ImageRow, Layout, words_of
from demarcate.experiment.summary import Summary
from demarcate.experiment.units import UNTIMED, Units, column_name
from demarcate.io.names import natural_key
from demarcate.measuring.columns import declared
from demarcate.measuring.section import SPARSE

_LAST = ("unit", "model", "flags", "notes", "review", "problem")
_RATES, _PERCENTS = ["doubling_time", "closing_rate"], ["percent_of_control", "percent_effect"]
_COUNTS = ("count", "count_per_image", "images", "wells")
_IMAGE = " image"
"""The index of a frame's image. No column of a plate map starts with a blank."""
_MOST_NAMED = 8


class Series(NamedTuple):
    """The wells of one drug at several doses. Controls belong to none."""

    about: dict[str, object]
    name: str
    unit: str
    wells: pd.DataFrame
    curve: Curve


class Plates:
    """`images` is summary.csv. `wanted` names the readout, which is plotted and fitted."""

    def __init__(
        self, rows: Mapping[str, ImageRow], units: Units, wanted: str | None = None
    ) -> None:
        self.rows = rows = {name: rows[name] for name in sorted(rows, key=natural_key)}
        self.units, self.declared_as = units, {"count": "count"}
        """The name that each column has without the suffix of another unit."""
        used = [None if row.review == "excluded" else row.summary for row in rows.values()]
        self.channels = max((each.channels for each in used if each), key=len, default=[])
        """Their names."""
        results = pd.DataFrame(
            [self._results(*pair) for pair in zip(rows.values(), used, strict=True)]
        )
        taken = {*results, *_LAST, *_RATES, *_PERCENTS, *_COUNTS}
        self.layout = layout = Layout(rows, taken)
        self.place, self.condition = layout.place, layout.condition
        times = layout.table.get("time", pd.Series(np.nan, results.index))
        self.is_timed = times.nunique() > 1 or any(s.frames for s in used if s)
        unstained = sum(s.checks.get("unstained", 0) - 0.5 for s in used if s) > 0
        shown = {"open_area": self.is_timed, "confluence": unstained}
        hidden = [c for c, name in self.declared_as.items() if not shown.get(name, True)]
        self.measures = sorted(
            (c for c in self.declared_as if c == wanted or c not in (*hidden, *_LAST)),
            key=lambda c: c.startswith("median_"),
        )
        last = [c for c in _LAST if c in results or c in ("unit", "flags", "problem")]
        results = results.reindex(columns=[*self.measures, *last])
        if "corrections" in results:
            results["corrections"] = results["corrections"].fillna(0 * results["count"])
        self.flags = dict(zip(rows, flags_of(used, times), strict=True))
        results["flags"] = ["; ".join(flags) or None for flags in self.flags.values()]
        self.images = pd.concat([layout.table, results], axis=1)
        peers = words_of(self.images, self.condition).replace("", None)
        self.trusted = is_trusted(list(self.flags.values()), results["count"], peers, times)
        self.trusted |= pd.Series([row.review == "accepted" for row in rows.values()])
        self.readout = self._readout(wanted)

    def _results(self, row: ImageRow, summary: Summary | None) -> dict[str, object]:
        """An image that failed or was excluded keeps its row, with no numbers."""
        state = {"review": row.review} if row.review else {}
        if summary is None:
            return {**state, "problem": row.problem}
        medians = {f"median_{name}": value for name, value in summary.medians.items()}
        numbers = self._named({"count": summary.count, **summary.facts, **medians}, summary)
        if notes := [*row.shared_notes, *summary.notes]:
            state["notes"] = " ".join(notes)
        return {**numbers, "unit": summary.unit, **state}

    def _named(self, values: Mapping[str, object], summary: Summary) -> dict[str, object]:
        names = {column_name(name, summary.units, self.units): name for name in values}
        self.declared_as |= names
        return {column: values[name] for column, name in names.items()}

    def _combined(self, images: pd.DataFrame, use: pd.Series, more: Sequence[str]) -> pd.DataFrame:
        """A row for each well and each value of `more`, from the numbers of the images in `use`."""
        images = images.dropna(subset=self.place[-1:])
        keys = list(dict.fromkeys([*self.place, *more, *self.condition]))
        groups, use = images.groupby(keys, dropna=False).ngroup(), use[images.index]
        numbers = images.filter(self.measures).select_dtypes("number").where(use, axis=0)
        for tissue in numbers.filter(["tissue_area", "tissue_volume"]):
            # Beside sections, a field without one is full of tissue, or has specks on bare glass.
            density = numbers["density"]
            usual = density.where(numbers[tissue].notna()).groupby(groups).transform("median")
            whole = (numbers["count"] / density).where(density > SPARSE * usual, 0 * usual)
            numbers[tissue] = numbers[tissue].fillna(whole)
        rules = {c: declared(self.declared_as[c]).over_images for c in numbers}
        weights = pd.DataFrame({c: _weights(numbers, c, rules[c]) for c in numbers}, numbers.index)
        weights = weights.where(numbers.notna())
        table = (numbers * weights).groupby(groups).sum(min_count=1) / weights.groupby(groups).sum()
        summed = [c for c in numbers if rules[c] in ("sum", "count")]
        table[summed] = numbers[summed].groupby(groups).sum(min_count=1)
        count = numbers["count"].groupby(groups).count().rename("images")
        each = table[[c for c in numbers if rules[c] == "count"]].div(count, axis=0)
        flags = images["flags"].where(use).dropna().str.split("; ").explode()
        about = images[list(dict.fromkeys([*keys, *self.layout.named.values()]))]
        parts = [about.groupby(groups).first(), count, each.rename(columns=_per_image), table]
        joined = flags.groupby(groups).agg(lambda each: "; ".join(each.unique()))
        return pd.concat([*parts, joined], axis=1).reset_index(drop=True)

    @cached_property
    def phenotypes(self) -> pd.DataFrame:
        """Each image's types, behind its file, well and condition."""
        used = (None if row.review == "excluded" else row.summary for row in self.rows.values())
        rows = [(n, row) for n, each in enumerate(used) if each for row in each.phenotypes]
        table = pd.DataFrame([row for _, row in rows], [n for n, _ in rows])
        about = self.layout.table.rename(columns=lambda c: f"image_{c}" if c in table else c)
        return about.join(table, how="inner")

    @cached_property
    def _frames(self) -> pd.DataFrame:
        """A row for each image that has a time and each frame of a movie."""
        frames = pd.DataFrame(
            {_IMAGE: index, "time": time, **self._named(frame, row.summary)}
            for index, row in enumerate(self.rows.values())
            if row.summary and row.review != "excluded"
            for time, frame in zip(row.summary.times, row.summary.frames, strict=True)
        )
        stills = self.images.reset_index(names=_IMAGE)
        stills = stills.dropna(subset="time") if "time" in stills else stills[:0]
        if frames.empty:
            return stills
        about = self.images.drop(columns=[*self.measures, *CLOCK], errors="ignore")
        frames = self.layout.timed(frames.join(about, on=_IMAGE))
        stills = stills[~stills[_IMAGE].isin(frames[_IMAGE])]
        return pd.concat([frames, stills] if len(stills) else [frames], ignore_index=True)

    @cached_property
    def timecourse(self) -> pd.DataFrame:
        return self._combined(self._frames, self._frames[_IMAGE] >= 0, CLOCK)

    @cached_property
    def sound_timecourse(self) -> pd.DataFrame:
        """Without the images whose numbers cannot be trusted."""
        return self._combined(self._frames, self._frames[_IMAGE].map(self.trusted), CLOCK)

    @cached_property
    def clock_unit(self) -> str:
        """That of the rates and the plot over time: hours, if any image has them."""
        return "h" if (self._frames["time_unit"] == "h").any() else UNTIMED

    @cached_property
    def _rates(self) -> dict[str, tuple[float, float]]:
        """By well. Growth is that of the count or, for unstained cells, of the confluence."""
        rates, course = {}, self.sound_timecourse
        course = course[course["time_unit"] == self.clock_unit]
        for name, well in course.groupby(words_of(course, [*self.place, *self.condition])):
            time, amount = well["time"].to_numpy(), well.get("confluence", well["count_per_image"])
            growth = steady_rise(time, np.log2(amount.where(amount > 0)).to_numpy())
            closed = -np.asarray(well.get("open_area", time * np.nan))
            rates[name] = 1 / growth, steady_rise(time, closed)
        return rates

    def _by_well(self, use: pd.Series) -> pd.DataFrame:
        """Of a series of times, the one at which most wells of the plate end."""
        images, clock = self.images, CLOCK * ("time" in self.images)
        if clock:
            plates = words_of(images, self.layout.plate)
            ends = images.assign(time=images.groupby(self.place)["time"].transform("max"))
            ends = ends.drop_duplicates(self.place)["time"].groupby(plates)
            end = plates.map(ends.agg(lambda times: times.mode().max()))
            use = use & (images["time"].isna() | (images["time"] == end))
            images = images.assign(time=end.where(images["time"].notna()))
        wells = self._combined(images, use, clock)
        if self.is_timed:
            names = words_of(wells, [*self.place, *self.condition])
            rates = pd.DataFrame(self._rates, _RATES).T.reindex(names).set_axis(wells.index)
            wells = pd.concat([wells, rates.astype(float)], axis=1)
        return wells

    @cached_property
    def _all_wells(self) -> pd.DataFrame:
        return self._by_well(self.trusted | True)

    @cached_property
    def sound_wells(self) -> pd.DataFrame:
        """Without the images whose numbers cannot be trusted. All fits are to these."""
        wells = self._all_wells if self.trusted.all() else self._by_well(self.trusted)
        return self._with_percents(wells, wells)

    @cached_property
    def wells(self) -> pd.DataFrame:
        return self._with_percents(self._all_wells, self.sound_wells)

    def _with_percents(self, wells: pd.DataFrame, sound: pd.DataFrame) -> pd.DataFrame:
        plates, values = words_of(wells, self.layout.plate), wells[self.readout]
        roles = (self.layout.has_role(wells, role) for role in ("negative", "positive"))
        low, high = (sound[self.readout].where(r).groupby(plates).transform("mean") for r in roles)
        percents = 100 * values / low, 100 * (values - low) / (high - low)
        table = pd.DataFrame(dict(zip(_PERCENTS, percents, strict=True)))
        table = wells.join(table.where(np.isfinite(table)).dropna(axis=1, how="all"))
        return table[[*table.columns.drop("flags"), "flags"]]

    @property
    def numbers(self) -> list[str]:
        """The measures of `wells`, with those that matter most in front."""
        rest = self.wells.columns[list(self.wells).index("images") + 1 : -1]
        first = [self.readout, *_PERCENTS, "count_per_image", *_RATES]
        return list(dict.fromkeys([*(c for c in first if c in rest), *rest]))

    @property
    def usual_images(self) -> int:
        return int(self._all_wells["images"].mode().fillna(0).to_numpy().max(initial=0))

    @cached_property
    def conditions(self) -> pd.DataFrame:
        """Means and standard deviations over wells. Counts are scaled to a complete well."""
        wells, mapped = self.sound_wells, self.images[self.layout.mapped]
        known = words_of(wells, self.place).isin(words_of(mapped, self.place))
        wells = wells[known | wells[self.condition].notna().any(axis=1)]
        counts = [c for c in wells if c != _per_image(c) and _per_image(c) in wells]
        wells = wells.assign(**{c: wells[_per_image(c)] * self.usual_images for c in counts})
        groups = wells.groupby([*self.condition, *wells.filter(CLOCK)], dropna=False, sort=False)
        table = groups[self.numbers].agg(["mean", "std"])
        table.columns = [c if kind == "mean" else f"sd_{c}" for c, kind in table.columns]
        return pd.concat([groups["count"].count().rename("wells"), table], axis=1).reset_index()

    @cached_property
    def fitted(self) -> str:
        """The column that curves are fitted to. Several plates are compared by their controls."""
        wells = self.sound_wells.dropna(subset=self.readout)
        known = (c for c in _PERCENTS[::-1] if c in wells and wells[c].notna().all())
        several = words_of(wells, self.layout.plate).nunique() > 1
        return next(known, self.readout) if several else self.readout

    @cached_property
    def series(self) -> list[Series]:
        wells, named = self.sound_wells.dropna(subset=self.fitted), self.layout.named
        if (dose := named.get("dose")) is None:
            return []
        wells = wells[(wells[dose] >= 0) & ~self.layout.has_role(wells, "positive", "negative")]
        unit = [named["unit"]] if "unit" in named else []
        keys = [c for c in self.condition if c not in (dose, named.get("role"), *unit)]
        keys += [*wells.filter(CLOCK)]
        series = []
        for name, group in wells.groupby(words_of(wells, keys), sort=False):
            dosed, untreated = group[group[dose] > 0], group[group[dose] == 0]
            for own_unit, own in dosed.groupby(words_of(dosed, unit), sort=False):
                if own[dose].nunique() > 1:
                    own = pd.concat([untreated, own])
                    curve = fit_curve(own[dose].to_numpy(float), own[self.fitted].to_numpy(float))
                    series.append(Series(dict(own[keys].iloc[-1]), name, own_unit, own, curve))
        return series

    @cached_property
    def curves(self) -> pd.DataFrame:
        rows = (
            {**about, **curve._asdict(), "unit": unit, "readout": self.fitted, "wells": len(wells)}
            for about, _, unit, wells, curve in self.series
        )
        return pd.DataFrame(rows)

    @cached_property
    def plates(self) -> pd.DataFrame:
        """Each plate's controls. A ratio's Z′ is taken on its logarithm."""
        wells, rows = self.sound_wells.dropna(subset=self.readout), []
        for name, plate in wells.groupby(words_of(wells, self.layout.plate)):
            row, controls = {"plate": name, "readout": self.readout, "wells": len(plate)}, []
            for role in ("positive", "negative"):
                values = plate[self.readout][self.layout.has_role(plate, role)]
                row[f"{role}_wells"] = len(values)
                row |= {role: values.mean(), f"sd_{role}": values.std()}
                controls.append(np.log(values[values > 0]) if is_ratio(self.readout) else values)
            rows.append(row | {"z_prime": z_prime(*(values.to_numpy() for values in controls))})
        return pd.DataFrame(
            rows if self.layout.has_role(wells, "positive", "negative").any() else []
        )

    def _readout(self, wanted: str | None) -> str:
        """A column of `wells`. Counts are compared for each image."""
        wells = self._all_wells
        columns = [c for c in wells.select_dtypes("number") if c not in self.layout.table]
        for name in () if wanted is None else (_per_image(wanted), wanted, f"median_{wanted}"):
            for column in columns:
                if named_column(column, self.channels) == named_column(name, self.channels):
                    return column
        if wanted is not None:
            log(f"There is no column {wanted!r} to plot. Choose from: {', '.join(columns)}.")
        # The nuclear stain's own ratio says nothing about the cells.
        nuclear = {f"median_ratio_c{c:.0f}" for c in self.images.get("channel", ())}
        nuclear |= {named_column(column, self.channels) for column in nuclear}
        known = [c for c in columns if c == "count" or wells[c].notna().any()]
        return _per_image(max(known, key=lambda c: (declared(c).readout, c not in nuclear)))

    @cached_property
    def findings(self) -> list[str]:
        """What the log and the head of the report say."""

        def some(names: pd.Series) -> str:
            return ", ".join(names.iloc[:_MOST_NAMED]) + ", ..." * (len(names) > _MOST_NAMED)

        wells, lines = self._all_wells, []
        if "well" in self.place and (few := wells["images"] < self.usual_images).any():
            names = some(words_of(wells[few], self.place))
            lines.append(
                f"Wells with fewer than {self.usual_images} image(s): {names}. "
                "Counts are compared for each image."
            )
        doubted = "Left out of conditions and fits until accepted in the review"
        for is_kept, images in self.images.dropna(subset="flags").groupby(self.trusted):
            names = some(images["file"] + " (" + images["flags"] + ")")
            lines.append(f"{'Flagged' if is_kept else doubted}: {names}.")
        for _, name, unit, _, curve in self.series[:_MOST_NAMED]:
            lines.append(f"{name or 'The dose series'}: {curve.in_words(unit)}")
        scale = "the logarithm of " * is_ratio(self.readout) + self.readout
        for plate in self.plates.to_dict("records"):
            if not np.isnan(value := plate["z_prime"]):
                own = f" of {plate['plate']}" * (len(self.plates) > 1)
                lines.append(f"Z′ is {value:.2f} between the control wells{own}, on {scale}.")
        return lines

    def label(self, column: str) -> str:
        """A column's meaning in words, with its unit."""
        name, length = self.declared_as.get(column, column), self.units.length
        if name.startswith("fraction_"):
            return f"share of {re.sub(r'^(?=[0-9]+$)', 'class ', name.removeprefix('fraction_'))}"
        found, is_median = declared(name), name.startswith("median_")
        cube = "³" if any("volume" in c for c in self.measures) else "²"
        units = {"length": length, "size": length + cube, "surface": f"{length}²"}
        units |= {"time": self.units.time, "speed": f"{length}/{self.units.time}"}
        words = "median " * (is_median and found.words != name) + found.words
        start = numbered_column(name.partition("_in_")[0], self.channels)
        if numbers := re.findall(r"_c(\d+)(?=_|$)", start) if found.words != name else []:
            called = dict(enumerate(self.channels, 1))
            words += " in " + " and ".join(called.get(int(n), f"channel {n}") for n in numbers)
        elif kind := re.search(r"_([^_]+[+-])(_per_image)?$", start):
            words += f" of type {kind[1]}" * (found.words != name)
        words += f" in {name.partition('_in_')[2]}" * ("_in_" in name)
        known = name == column and found.dimension in units
        return f"{words} ({units[found.dimension]})" if known else words


def is_ratio(column: str) -> bool:
    return column.startswith("median_ratio_")


def _per_image(column: str) -> str:
    """The column that holds a count for each image. Any other is its own."""
    name, within, region = column.partition("_in_")
    return f"{name}_per_image{within}{region}" if declared(name).over_images == "count" else column


def _weights(numbers: pd.DataFrame, column: str, rule: str) -> pd.Series | float:
    """A column is weighted by the objects or the size that it is of, such as a region's."""
    within = "".join(column.partition("_in_")[1:])
    if rule == "weighted":
        counts = (column.replace("median_", "count_"), f"count{within}", "count")
        return numbers[next(name for name in counts if name in numbers and "count" in name)]
    sizes = [f"{size}{within}" if within else f"tissue_{size}" for size in ("area", "volume")]
    return numbers.filter(sizes).max(axis=1).fillna(1) if rule == "by_size" else 1.0
