"""Write the tables, the plots and the page that speak of all the results in a folder."""

import json
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple

from pydantic import TypeAdapter

from demarcate.experiment.contact_sheet import report_page
from demarcate.experiment.layout import ImageRow
from demarcate.experiment.plate_map import read_plate_map
from demarcate.experiment.plates import Plates
from demarcate.experiment.tables import write_combined_table
from demarcate.experiment.units import common_units
from demarcate.io.atomic import atomically
from demarcate.io.tables import write_table
from demarcate.run import overview
from demarcate.run.methods import methods_text
from demarcate.run.patterns import plate_folder
from demarcate.run.store import Store

_FAILED = "failed.json"


class Failure(NamedTuple):
    problem: str
    fields: Mapping[str, str]
    path: str = ""


def plates_of(store: Store, failed: Mapping[str, Failure], log: Callable[[str], None]) -> Plates:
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
    units = common_units(
        [r.summary.units for r in records.values()], decided.units if decided else None
    )
    return Plates(rows, units, settings.readout, log)


def write_report(store: Store, failed: Mapping[str, Failure], log: Callable[[str], None]) -> Plates:
    plates, settings, write = plates_of(store, failed, log), store.settings, store.overview.write
    assert settings is not None
    store.write_settings()
    tables = {
        overview.WELLS: plates.wells if plates.place != ["file"] or plates.is_timed else (),
        overview.CONDITIONS: plates.conditions if plates.condition else (),
        overview.CURVES: plates.curves,
        overview.PLATES: plates.plates,
        overview.TIMECOURSE: plates.timecourse if plates.is_timed else (),
        overview.PHENOTYPES: plates.phenotypes,
        overview.SUMMARY: plates.images,
    }
    tables = {file: table for file, table in tables.items() if len(table)}
    files = _plots(plates, wanted=settings.readout is not None)
    methods = methods_text(settings, plates)
    drawings = [content for file, content in files.items() if file.endswith(".svg")]
    page = report_page(plates, drawings, methods, [*tables, overview.TABLE])
    for file, text in ((overview.SHEET, page), (overview.METHODS, methods)):
        files[file] = text.encode(errors="replace")
    store.overview.withdraw({*overview.OF_PLATES} - {*tables, *files})
    for file, content in files.items():
        write(file, partial(Path.write_bytes, data=content))
    for file, table in tables.items():
        write(file, partial(write_table, table=table))
    used = (name for name, row in plates.rows.items() if row.summary and row.review != "excluded")
    objects = {name: store.table(name) for name in used}
    write(overview.TABLE, lambda path: write_combined_table(path, objects, plates))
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
