"""What is kept of one image's results for the tables, the plots and the report of a run."""

from typing import Self

import numpy as np
import pandas as pd
from pydantic import BaseModel

from demarcate.core.image import Image
from demarcate.experiment.units import UNCALIBRATED, UNTIMED, Units, hours
from demarcate.measuring.columns import declared
from demarcate.measuring.tables import on_tissue
from demarcate.objects.columns import DOUBTFUL_OBJECT
from demarcate.views.outcome import Outcome


class Summary(BaseModel):
    rows: int = 0
    count: int | float = 0
    """Classes, or objects but for specks on a slide's glass. A movie has the mean of its frames."""
    doubtful: int = 0
    doubt: float = 0.0
    """One minus the mean confidence."""
    unit: str = UNCALIBRATED
    time_unit: str = UNTIMED
    medians: dict[str, float] = {}
    facts: dict[str, float | int | str] = {}
    frames: list[dict[str, float]] = []
    """The numbers of each frame of a movie, by their columns in `timecourse.csv`."""
    times: list[str] = []
    """Those of the frames, written as in a file's name."""
    channels: list[str] = []
    """Their names."""
    phenotypes: list[dict[str, int | float | str]] = []
    """Its rows of `phenotypes.csv`."""
    checks: dict[str, float] = {}
    """What its pixels are like, to compare with the run's other images."""
    notes: list[str] = []
    flags: list[str] = []
    storage: str = ""
    """A line on its files, where they are not the usual ones."""
    fields: dict[str, str] = {}
    """What the run found in the input's name."""
    thumbnail: str = ""
    """Its preview, small, as a data URL."""

    @property
    def units(self) -> Units:
        return Units(self.unit, self.time_unit)

    @classmethod
    def of(cls, outcome: Outcome, table: pd.DataFrame) -> Self:
        """Tissue classes, which have a `fraction`, have no typical size or brightness."""
        image, facts = outcome.backdrop, {**outcome.facts, **outcome.totals()}
        summary = cls(rows=len(table), facts=facts, channels=[*image.names])
        summary.unit, summary.time_unit = Units.of(image.calibration)
        summary.notes, summary.flags = [*outcome.notes], [*outcome.flags()]
        if "phenotypes" in outcome.tables:
            summary.phenotypes = outcome.tables["phenotypes"]().to_dict("records")
        if "fraction" in table:
            return summary.model_copy(update={"count": table["id"].nunique()})
        table = on_tissue(table)
        summary.count, summary.medians = len(table), _medians(table)
        if np.isfinite(summary.medians.get("confidence", np.nan)):
            summary.doubtful = int((table["confidence"] < DOUBTFUL_OBJECT).sum())
            summary.doubt = 1 - float(table["confidence"].mean())
        if image.frames > 1:
            summary._add_frames(table, image)
        return summary

    def _add_frames(self, table: pd.DataFrame, image: Image) -> None:
        """What the movie's objects cover is shared out among its frames, by their area."""
        self.count /= image.frames
        size = next(c for c in ("cell_area", "cell_volume", "area", "volume") if c in table)
        covered = [n for n in self.facts if "covered" in n and "_in_" not in n]
        for t in range(image.frames):
            rows = table[table["frame"] == t + 1]
            share = rows[size].sum() * image.frames / (table[size].sum() or 1)
            frame = {"count": len(rows), **{n: float(self.facts[n]) * share for n in covered}}
            if "positive" in rows and rows["positive"].notna().any():
                frame["percent_positive"] = 100 * rows["positive"].mean()
            self.frames.append(frame | {f"median_{c}": v for c, v in _medians(rows).items()})
            time = f"{image.calibration.times(t):f}{self.time_unit}"
            self.times.append(str(t + 1) if hours(time) is None else time)


def _medians(table: pd.DataFrame) -> dict[str, float]:
    """That of a column whose values were all withheld is NaN."""
    medians = {}
    numbers = table.select_dtypes("number")
    for name, values in zip(numbers, numbers.to_numpy(float, na_value=np.nan).T, strict=True):
        if len(values) and declared(name).median:
            known = values[np.isfinite(values)]
            medians[name] = float(np.median(known)) if len(known) else np.nan
    return medians
