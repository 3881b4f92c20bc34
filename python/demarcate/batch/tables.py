"""The tables of a whole run: a row for each object, and a row for each image."""

import csv
from codecs import BOM_UTF8
from collections.abc import Mapping
from pathlib import Path

from demarcate.batch.results import Summary
from demarcate.batch.units import column_name
from demarcate.io.names import natural_key
from demarcate.io.tables import as_text, encoding_for, write_table


def write_combined_table(
    path: Path, tables: Mapping[str, Path], summaries: Mapping[str, Summary], unit: str
) -> None:
    """Join the inputs' tables under a `file` column, a row at a time."""
    headers, encoding = {}, encoding_for(tables)
    for name, table in tables.items():
        with table.open("rb") as file:
            line = file.readline()
        encoding = "utf-8-sig" if line.startswith(BOM_UTF8) else encoding
        own = next(csv.reader([line.decode("utf-8-sig")]))
        headers[name] = [as_text(column_name(c, summaries[name].unit, unit)) for c in own]
    usual_first = sorted(tables, key=lambda name: summaries[name].unit != unit)
    columns = dict.fromkeys(["file", *(column for name in usual_first for column in headers[name])])
    with path.open("w", encoding=encoding, errors="replace", newline="") as combined:
        writer = csv.DictWriter(combined, list(columns))
        writer.writeheader()
        for name, table in tables.items():
            with table.open(encoding="utf-8-sig", newline="") as text:
                next(text)
                rows = csv.DictReader(text, headers[name])
                writer.writerows(row | {"file": as_text(name)} for row in rows)


def write_summary(
    path: Path, summaries: Mapping[str, Summary], failures: Mapping[str, str], unit: str
) -> None:
    """A row for every image. One that failed has no count, and says why."""
    import pandas as pd

    rows: dict[str, dict[str, object]] = {name: {"problem": why} for name, why in failures.items()}
    facts: dict[str, object] = {}
    medians: dict[str, object] = {}
    for name, summary in summaries.items():
        own = {column_name(c, summary.unit, unit): v for c, v in summary.facts.items()}
        middle = {
            f"median_{column_name(c, summary.unit, unit)}": v for c, v in summary.medians.items()
        }
        rows[name] = {"count": summary.count, **own, **middle, "unit": summary.unit}
        facts |= own
        medians |= middle
    columns = ["file", "count", *facts, *medians, "unit", "problem"]
    listed = [rows[name] | {"file": name} for name in sorted(rows, key=natural_key)]
    write_table(path, pd.DataFrame(listed, columns=columns))
