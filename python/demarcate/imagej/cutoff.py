"""The dialog in which a cut-off is set on a histogram. Cutoff.java is the other half."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from pydantic.fields import FieldInfo
from roifile import ImagejRoi

from demarcate.imagej import wire
from demarcate.imagej.forms import Form, Row
from demarcate.io.colours import positive_colour
from demarcate.io.outlines import roi_properties
from demarcate.io.rois import place_of
from demarcate.views.outcome import Outcome


def form(fields: Mapping[str, FieldInfo], column: str, cutoff: str, chosen: str) -> Form:
    """`column` and `cutoff` name the two options, and `chosen` is the value of the first."""
    colours = [f"#{bytes(positive_colour(side)).hex()}" for side in (False, True)]
    return Form(
        "Positive Cells",
        "Move the slider until the positive cells are orange, and the others blue. The cut-off "
        "is kept for this command, also in Process Folder.",
        {"": {name: fields[name] for name in (column, cutoff)}},
        lists={column: {chosen: chosen}},
        bottom=[Row("cutoff", "", column, cutoff, colours)],
        whole=True,
    )


def histograms(outcome: Outcome, rois: Sequence[ImagejRoi]) -> list[Any]:
    """The table's row for each of `rois`, and each column's name, proposed cut-off and values."""
    from demarcate.measuring.columns import declared
    from demarcate.measuring.positive import with_cutoff

    table, measures = outcome.table(), replace(outcome.result.specimen.measures, cutoff=None)
    keys = [key for key in ("id", "frame", "slice") if key in table]
    rows = {key: row for row, key in enumerate(table[keys].itertuples(index=False, name=None))}

    def row_of(roi: ImagejRoi) -> int:
        t, z, _ = place_of(roi, outcome.backdrop)
        return rows[(int(roi_properties(roi)["id"]), (t or 0) + 1, (z or 0) + 1)[: len(keys)]]

    fields = wire.counted(list(map(row_of, rois)))
    for name, column in table.select_dtypes("number").items():
        values = column.to_numpy(float, na_value=np.nan)
        if (declared(str(name)).median or name == measures.positive) and np.isfinite(values).any():
            cutoff = with_cutoff(replace(measures, positive=str(name)), table[[name]])[0].cutoff
            proposed = "" if cutoff is None else f"{cutoff:.5g}"
            fields += [name, proposed, values.astype(">f8").tobytes()]
    return fields


def share(outcome: Outcome) -> str:
    """The end of a run's line, if cells were called positive."""
    totals = outcome.totals() if "histograms" in outcome.pictures else {}
    if math.isnan(totals.get("percent_positive", math.nan)):
        return ""
    return f", {totals['percent_positive']:.1f} % positive from {totals['cutoff']:.4g}"
