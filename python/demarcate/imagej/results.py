"""ImageJ's tables. New rows go below the user's, with the image's title as label."""

import re
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from demarcate.imagej import wire
from demarcate.imagej.host import Host
from demarcate.io.tables import as_text

if TYPE_CHECKING:
    import pandas as pd

RESULTS = "Results"
LABEL = "demarcate.results"
"""The image's property that says which rows of the Results table are its own."""
_BOOKKEEPING = ("confidence", "pixels", "channel", "clump", "k")
"""These columns come last, so that the window opens on the measurements."""


def cell(text: Any) -> str:
    """Text that stays one cell, and stays text when the table is saved and opened elsewhere."""
    # ImageJ quotes a cell that has a comma, but leaves the quotation marks in it as they are.
    return str(as_text(re.sub(r"[\t\r\n]", " ", str(text)).replace('"', "'")))


def rows(host: Host, columns: Sequence[str] = (), title: str = RESULTS) -> list[tuple[Any, ...]]:
    """Each row's label and its numbers in `columns`, with NaN for a column that is not there."""
    fields, width = host.texts("results", title, *wire.counted(columns)), len(columns) + 1
    return [
        (fields[start], *map(float, fields[start + 1 : start + width]))
        for start in range(0, len(fields), width)
    ]


def edit(
    host: Host, removed: Sequence[int], label: str, table: "pd.DataFrame", title: str = RESULTS
) -> None:
    """Delete rows by index, and append those of `table`."""
    last = [name for name in _BOOKKEEPING if name in table]
    last += [axis for axis in ("frame", "slice") if axis in table and (table[axis] <= 1).all()]
    table = table[[*table.columns.drop(last), *last]]
    host.call("edit_results", title, *wire.counted(sorted(removed)), *_fields(label, table))


def replace_rows(host: Host, label: str, table: "pd.DataFrame", title: str = RESULTS) -> None:
    """Put the rows of `table` in place of all that have this label."""
    earlier = [index for index, row in enumerate(rows(host, title=title)) if row[0] == label]
    edit(host, earlier, label, table, title)


def update(host: Host, label: str, table: "pd.DataFrame", keys: Sequence[str]) -> None:
    """Write the numbers of `table` into those of this label's rows that have the same `keys`."""
    places = {row[1:]: index for index, row in enumerate(rows(host, keys)) if row[0] == label}
    found = [places.get(key, -1) for key in table[list(keys)].itertuples(index=False, name=None)]
    numbers = table.select_dtypes("number")[[place >= 0 for place in found]]
    listed = wire.counted([place for place in found if place >= 0])
    host.call("update_results", *listed, *_columns(numbers))


def show(host: Host, title: str, label: str, table: "pd.DataFrame", behind: bool = False) -> None:
    """Show `table` in a window of its own. With `behind`, an open one is not raised."""
    host.call("show_table", title, behind, *_fields(label, table))


def _fields(label: str, table: "pd.DataFrame") -> list[Any]:
    return [len(table), label, *_columns(table)]


def _columns(table: "pd.DataFrame") -> list[Any]:
    fields: list[Any] = []
    for name, column in table.items():
        if column.dtype.kind in "biuf":
            numbers = column.to_numpy(float, na_value=float("nan")).astype(">f8")
            fields += [cell(name), False, numbers.tobytes()]
        else:
            fields += [cell(name), True, *wire.counted([cell(text) for text in column.fillna("")])]
    return fields
