"""The table of all the objects of a run."""

import csv
from codecs import BOM_UTF8
from collections.abc import Mapping
from pathlib import Path

from demarcate.experiment.summary import Summary
from demarcate.experiment.units import column_name
from demarcate.io.tables import as_text, encoding_for


def write_combined_table(
    path: Path, tables: Mapping[str, Path], summaries: Mapping[str, Summary], unit: str
) -> None:
    """Join the inputs' tables under a `file` column, a row at a time."""
    headers, encoding = {}, encoding_for(tables)
    for name, table in tables.items():
        with table.open("rb") as file:
            line = file.readline()
        encoding = "utf-8-sig" if line.startswith(BOM_UTF8) else encoding
        header = next(csv.reader([line.decode("utf-8-sig")]))
        headers[name] = [as_text(column_name(c, summaries[name].unit, unit)) for c in header]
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
