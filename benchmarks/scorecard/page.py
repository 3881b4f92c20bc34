"""The scorecard's tables in docs/figures.md. Each follows a comment with its name."""

import re
from typing import Any

import pandas as pd

from benchmarks.data import ROOT

PAGE = ROOT / "docs" / "figures.md"


def _place(name: str) -> re.Pattern[str]:
    return re.compile(rf"(?<=<!-- scorecard {name} -->\n)(\|.*\n)*")


def _text(value: Any) -> str:
    if isinstance(value, str):
        return value
    return "" if pd.isna(value) else f"{value:,.0f}" if value == int(value) else f"{value:.3f}"


def write(name: str, table: pd.DataFrame) -> str:
    """Put `table` in place of the one of this name, and return its text."""
    rows = [["", *table.columns], ["---", *("---" if c == "Wrong" else "--:" for c in table)]]
    for title, *values in table.itertuples():
        rows.append(
            [
                f"`{title}`" if title.isidentifier() and title.islower() else title,
                *map(_text, values),
            ]
        )
    text = "".join(f"| {' | '.join(row)} |\n" for row in rows)
    page, found = _place(name).subn(lambda _: text, PAGE.read_text("utf-8"))
    assert found == 1, f"{PAGE} has no place for {name}"
    PAGE.write_text(page, "utf-8")
    return text


def documented(name: str, column: str) -> float:
    """The pooled figure in this column of a table."""
    found = _place(name).search(PAGE.read_text("utf-8"))
    assert found is not None
    header, *_, last = ([cell.strip() for cell in row.split("|")] for row in found[0].splitlines())
    return float(last[header.index(column)])
