"""The dialog that sets cut-offs on histograms. Cutoff.java and Gates.java are the other half."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from pydantic.fields import FieldInfo
from roifile import ImagejRoi

from demarcate import measuring
from demarcate.core.channels import listed, named_column
from demarcate.core.fields import Field
from demarcate.imagej.forms import Form, Row
from demarcate.io.colours import TYPE_COLOURS
from demarcate.io.outlines import roi_properties
from demarcate.io.rois import place_of
from demarcate.objects.measures import Marker
from demarcate.views.outcome import Outcome


def form(fields: Mapping[str, FieldInfo], column: str, cutoff: str, chosen: str) -> Form:
    """`column` and `cutoff` name the two options, and `chosen` is the value of the first."""
    several = len(listed(chosen)) > 1
    colours = [f"#{bytes(colour).hex()}" for colour in TYPE_COLOURS[: None if several else 2]]
    return Form(
        "Positive Cells",
        "Drag in a histogram or the plot until each cell has the right colour: blue if it is "
        "negative. The cut-offs are kept for this command, also in Process Folder.",
        {"": {name: fields[name] for name in (column, cutoff)}},
        lists={column: {chosen: chosen}},
        bottom=[Row("cutoff", "", column, cutoff, colours)],
    )


def histograms(outcome: Outcome, rois: Sequence[ImagejRoi]) -> dict[str, Any]:
    """The table's row for each of `rois`, and each marker's name, proposed cut-off and values.

    Beside a lone marker, every other column is offered.
    """
    objects, found = outcome.result, measuring.tables.measured(outcome.result)
    table, measures = found.objects, objects.specimen.measures

    def row_of(roi: ImagejRoi) -> int:
        t, z, c = place_of(roi, outcome.backdrop)
        field = Field(t or 0, z or 0, objects.channels[0] if c is None else c)
        return found.row(field, int(roi_properties(roi)["id"]))

    markers = {marker.column: marker for marker in measures.markers}
    if len(markers) == 1:
        columns = [c for c in table.select_dtypes("number") if measuring.columns.declared(c).median]
        others = {c: Marker(named_column(c, measures.names), c, c, None) for c in columns}
        markers = others | markers
    offered = []
    for column, marker in markers.items():
        values = table[column].to_numpy(float, na_value=np.nan)
        if np.isfinite(values).any() or len(measures.markers) > 1:
            cutoff = measuring.positive.proposed(marker, measures, table[[column]])[0].cutoff
            text = "" if cutoff is None else f"{cutoff:.5g}"
            offered.append({"name": marker.given, "proposal": text, "values": values})
    return {"rows": list(map(row_of, rois)), "markers": offered}


def share(outcome: Outcome) -> str:
    """The end of a run's line, if cells were called positive."""
    totals = outcome.totals() if "histograms" in outcome.pictures else {}
    if math.isnan(totals.get("percent_positive", math.nan)):
        return ""
    source = f"from {totals['cutoff']:.4g}" if "cutoff" in totals else "for every marker"
    return f", {totals['percent_positive']:.1f} % positive {source}"
