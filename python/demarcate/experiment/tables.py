"""The table of all the objects of a run."""

import csv
from codecs import BOM_UTF8
from collections.abc import Mapping
from pathlib import Path

from demarcate.experiment.plates import Plates
from demarcate.experiment.units import column_name
from demarcate.io.tables import as_text, encoding_for


def write_combined_table(path: Path, tables: Mapping[str, Path], plates: Plates) -> None:
    """Join the inputs' tables, a row at a time, behind their file, well and condition."""
    about, headers = plates.layout.table.set_index("file", drop=False), {}
    units = {name: row.summary.units for name, row in plates.rows.items() if row.summary}
    encoding = encoding_for([*about, *about.to_numpy().flat])
    for name, table in tables.items():
        with table.open("rb") as file:
            line = file.readline()
        encoding = "utf-8-sig" if line.startswith(BOM_UTF8) else encoding
        header = next(csv.reader([line.decode("utf-8-sig")]))
        headers[name] = [as_text(column_name(c, units[name], plates.units)) for c in header]
    usual_first = sorted(tables, key=lambda name: units[name] != plates.units)
    columns = dict.fromkeys(column for name in usual_first for column in headers[name])
    about = about.rename(columns=lambda c: as_text(f"image_{c}" if c in columns else c))
    with path.open("w", encoding=encoding, errors="replace", newline="") as combined:
        writer = csv.DictWriter(combined, [*about, *columns])
        writer.writeheader()
        for name, table in tables.items():
            own = {
                column: f"{value:.10g}" if isinstance(value, float) else as_text(value)
                for column, value in about.loc[name].dropna().items()
            }
            with table.open(encoding="utf-8-sig", newline="") as text:
                next(text)
                writer.writerows(row | own for row in csv.DictReader(text, headers[name]))
