"""Write the tables, the plots and the page that speak of all the results in a folder."""

import csv
import json
from codecs import BOM_UTF8
from collections.abc import Mapping
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple

from pydantic import TypeAdapter

from demarcate.core.progress import log
from demarcate.experiment.contact_sheet import report_page
from demarcate.experiment.layout import ImageRow
from demarcate.experiment.plate_map import read_plate_map
from demarcate.experiment.plates import Plates
from demarcate.experiment.units import column_name, common_units
from demarcate.io.atomic import atomically
from demarcate.io.tables import as_cell, as_text, encoding_for, write_table
from demarcate.run.methods import methods_text
from demarcate.run.patterns import plate_folder
from demarcate.run.store import METHODS, SHEET, SUMMARY, TABLE, Store

_FAILED = "failed.json"


class Failure(NamedTuple):
    problem: str
    fields: Mapping[str, str]
    path: str = ""


def plates_of(store: Store, failed: Mapping[str, Failure]) -> Plates:
    """The table of the store's current results, and of the images that `failed`."""
    records, settings, read = store.current(), store.settings, cache(read_plate_map)
    assert settings is not None
    decided = settings.decided

    def placed(row: ImageRow, path: Path) -> ImageRow:
        named, folder = settings.plate_map_of(path), plate_folder(path, settings.pattern)
        return replace(row, folder=folder, plate_map=read(named) if named else None)

    rows = {n: placed(ImageRow(None, f.fields, f.problem), Path(f.path)) for n, f in failed.items()}
    for name, record in records.items():
        summary, notes = record.summary, decided.notes if decided else []
        rows[name] = placed(
            ImageRow(summary, summary.fields, None, record.review, notes), record.path
        )
    units = [record.summary.units for record in records.values()]
    return Plates(rows, common_units(units, decided.units if decided else None), settings.readout)


def write_report(store: Store, failed: Mapping[str, Failure]) -> Plates:
    plates, settings = plates_of(store, failed), store.settings
    assert settings is not None
    tables = {
        "wells.csv": plates.wells if plates.place != ["file"] or plates.is_timed else (),
        "conditions.csv": plates.conditions if plates.condition else (),
        "curves.csv": plates.curves,
        "plates.csv": plates.plates,
        "timecourse.csv": plates.timecourse if plates.is_timed else (),
        "phenotypes.csv": plates.phenotypes,
        SUMMARY: plates.images,
    }
    tables = {file: table for file, table in tables.items() if len(table)}
    files = _plots(plates, wanted=settings.readout is not None)
    methods = methods_text(settings, plates)
    drawings = [content for file, content in files.items() if file.endswith(".svg")]
    page = report_page(plates, drawings, methods, [*tables, TABLE])
    files |= {SHEET: page.encode(errors="replace"), METHODS: methods.encode(errors="replace")}
    used = (name for name, row in plates.rows.items() if row.summary and row.review != "excluded")
    objects = {name: store.table(name) for name in used}
    store.write_overview(
        {file: partial(Path.write_bytes, data=content) for file, content in files.items()}
        | {file: partial(write_table, table=table) for file, table in tables.items()}
        | {TABLE: partial(_write_combined_table, tables=objects, plates=plates)}
    )
    with atomically(store.private / _FAILED, store.drafts) as path:
        path.write_text(json.dumps({"format": 1, "failed": failed}), "ascii")
    for line in plates.findings:
        log(line)
    return plates


def stored_failures(store: Store) -> dict[str, Failure]:
    """The images that failed in the last run."""
    try:
        listed = json.loads((store.private / _FAILED).read_bytes())["failed"]
        return TypeAdapter(dict[str, Failure]).validate_python(listed)
    except (OSError, ValueError, LookupError, TypeError):
        return {}


def _plots(plates: Plates, wanted: bool) -> dict[str, bytes]:
    """Their files. The count of a single image has no plot, unless one is `wanted`."""
    wanted |= (
        len(plates.images) > 1 or bool(plates.condition) or plates.readout != "count_per_image"
    )
    if not (wanted or plates.is_timed):
        return {}
    from demarcate.experiment.plate_plots import draw_readout, draw_timecourse, pictures

    plots = {"plot": draw_readout} if wanted else {}
    plots |= {"timecourse": draw_timecourse} if plates.is_timed else {}
    return {
        f"{name}.{suffix}": content
        for name, draw in plots.items()
        for suffix, content in pictures(draw, plates).items()
    }


def _write_combined_table(path: Path, tables: Mapping[str, Path], plates: Plates) -> None:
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
            own = {column: as_cell(value) for column, value in about.loc[name].dropna().items()}
            with table.open(encoding="utf-8-sig", newline="") as text:
                next(text)
                writer.writerows(row | own for row in csv.DictReader(text, headers[name]))
