"""What is kept of one image's results for the tables, the plot and the page of a run."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Self

import numpy as np
from pydantic import BaseModel

from demarcate.measuring.columns import declared
from demarcate.objects.columns import DOUBTFUL_OBJECT

if TYPE_CHECKING:
    import pandas as pd


class Summary(BaseModel):
    rows: int = 0
    count: int = 0
    """Objects, tracked cells or classes."""
    doubtful: int = 0
    doubt: float = 0.0
    """One minus the mean confidence."""
    unit: str = "pixel"
    medians: dict[str, float] = {}
    facts: dict[str, float | int | str] = {}
    notes: list[str] = []
    flags: list[str] = []
    storage: str = ""
    """A line on its files, where they are not the usual ones."""
    fields: dict[str, str] = {}
    """What the run's pattern found in the input's name."""

    @classmethod
    def of(
        cls, table: "pd.DataFrame", notes: Sequence[str], facts: Mapping[str, float | int | str]
    ) -> Self:
        """Tissue classes, which have a `fraction`, have no typical size or brightness."""
        summary = cls(
            rows=len(table), count=table["id"].nunique(), notes=list(notes), facts=dict(facts)
        )
        for name, column in () if "fraction" in table else table.select_dtypes("number").items():
            values = np.asarray(column, float)
            if declared(name).median and len(values := values[np.isfinite(values)]):
                summary.medians[name] = float(np.median(values))
                if name == "confidence":
                    summary.doubtful = int((values < DOUBTFUL_OBJECT).sum())
                    summary.doubt = 1 - float(values.mean())
        return summary
