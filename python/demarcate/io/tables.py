"""Tables as CSV files that spreadsheets open safely."""

from collections.abc import Iterable
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any

if TYPE_CHECKING:
    import pandas as pd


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
    texts = [name for name, dtype in table.dtypes.items() if dtype.kind == "O"]
    encoding = encoding_for([*table, *(word for name in texts for word in table[name].unique())])
    safe = table.assign(**{name: table[name].map(as_cell, "ignore") for name in texts})
    safe.rename(columns=as_text).to_csv(
        target,
        index=False,
        float_format="%.10g",
        lineterminator="\r\n",
        encoding=encoding,
        errors="replace",
    )
