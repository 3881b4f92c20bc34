"""ImageJ's tables. New rows go below the user's, with the image's title as label."""

import re
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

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
    return list(map(tuple, host.call("results", title=title, columns=columns)))


def edit(
    host: Host, removed: Sequence[int], label: str, table: "pd.DataFrame", title: str = RESULTS
) -> None:
    """Delete rows by index, and append those of `table`."""
    last = [name for name in _BOOKKEEPING if name in table]
    last += [axis for axis in ("frame", "slice") if axis in table and (table[axis] <= 1).all()]
    table = table[[*table.columns.drop(last), *last]]
    new = {"label": label, "count": len(table), "columns": _columns(table)}
    host.call("edit_results", title=title, removed=sorted(removed), **new)


def replace_rows(host: Host, label: str, table: "pd.DataFrame", title: str = RESULTS) -> None:
    """Put the rows of `table` in place of all that have this label."""
    earlier = [index for index, row in enumerate(rows(host, title=title)) if row[0] == label]
    edit(host, earlier, label, table, title)


def update(host: Host, label: str, table: "pd.DataFrame", keys: Sequence[str]) -> None:
    """Write the numbers of `table` into those of this label's rows that have the same `keys`."""
    places = {row[1:]: index for index, row in enumerate(rows(host, keys)) if row[0] == label}
    found = [places.get(key, -1) for key in table[list(keys)].itertuples(index=False, name=None)]
    numbers = table.select_dtypes("number")[[place >= 0 for place in found]]
    host.call("update_results", rows=[n for n in found if n >= 0], columns=_columns(numbers))


def show(host: Host, title: str, label: str, table: "pd.DataFrame", behind: bool = False) -> None:
    """Show `table` in a window of its own. With `behind`, an open one is not raised."""
    new = {"label": label, "count": len(table), "columns": _columns(table)}
    host.call("show_table", title=title, behind=behind, **new)


def _columns(table: "pd.DataFrame") -> dict[str, Any]:
    return {
        cell(name): column.to_numpy(float, na_value=float("nan"))
        if column.dtype.kind in "biuf"
        else map(cell, column.fillna(""))
        for name, column in table.items()
    }
