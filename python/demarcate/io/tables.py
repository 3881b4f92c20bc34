"""Tables as CSV files that spreadsheets open safely."""

from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import pandas as pd


def as_text(value: Any) -> Any:
    """Put an apostrophe before text that a spreadsheet would run as a formula."""
    risky = isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@"))
    return f"'{value}" if risky else value


def encoding_for(texts: Iterable[Any]) -> str:
    """UTF-8, with the mark that Excel needs where there is more than ASCII, such as µm."""
    return "utf-8" if all(str(text).isascii() for text in texts) else "utf-8-sig"


def write_table(path: Path, table: "pd.DataFrame", encoding: str | None = None) -> None:
    """Write UTF-8 CSV with decimal points, whatever the locale."""
    texts = table.select_dtypes(exclude=["number", "bool"]).columns
    words = [*table.columns, *(word for name in texts for word in table[name].unique())]
    safe = table.assign(**{name: table[name].map(as_text) for name in texts})
    safe.rename(columns=as_text).to_csv(
        path,
        index=False,
        float_format="%.10g",
        lineterminator="\r\n",
        encoding=encoding or encoding_for(words),
        errors="replace",
    )
