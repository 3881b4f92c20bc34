"""Tables as CSV files that spreadsheets open safely."""

import codecs
import csv
from collections.abc import Iterable
from contextlib import nullcontext
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any

if TYPE_CHECKING:
    import pandas as pd

_ROWS = 4096
"""So many are turned into text at a time."""


def as_text(value: Any) -> Any:
    """Put an apostrophe before text that a spreadsheet would run as a formula."""
    risky = isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@"))
    return f"'{value}" if risky else value


def encoding_for(texts: Iterable[Any]) -> str:
    """UTF-8, with the mark that Excel needs where there is more than ASCII, such as µm."""
    return "utf-8" if all(str(text).isascii() for text in texts) else "utf-8-sig"


def as_cell(value: Any) -> Any:
    """A number has ten digits and a decimal point, whatever the locale."""
    return f"{value:.10g}" if isinstance(value, float) else as_text(value)


def write_table(target: Path | IO[bytes], table: "pd.DataFrame") -> None:
    """pandas' own writer would take longer over a small table than it took to measure it."""
    texts = [name for name, dtype in table.dtypes.items() if dtype.kind == "O"]
    encoding = encoding_for([*table, *(word for name in texts for word in table[name].unique())])
    with target.open("wb") if isinstance(target, Path) else nullcontext(target) as file:
        writer = csv.writer(codecs.getwriter(encoding)(file, "replace"))
        writer.writerow(map(as_text, table))
        for start in range(0, len(table), _ROWS):
            rows = table.iloc[start : start + _ROWS].to_numpy(object, na_value=None)
            writer.writerows(map(as_cell, row) for row in rows.tolist())
