"""Write the tables, the plot and the page that speak of all the results in a folder."""

import json
from collections.abc import Callable, Mapping
from html import escape
from pathlib import Path

from demarcate.experiment.contact_sheet import write_contact_sheet
from demarcate.experiment.heat_map import heat_maps
from demarcate.experiment.plate_map import read_plate_map
from demarcate.experiment.plates import ImageRow, Plates, is_ratio
from demarcate.experiment.tables import write_combined_table
from demarcate.experiment.units import common_unit
from demarcate.io.atomic import atomically
from demarcate.io.names import natural_key
from demarcate.io.tables import write_table
from demarcate.run.methods import methods_text
from demarcate.run.overview import CONDITIONS, METHODS, PLOT, SHEET, SUMMARY, TABLE, WELLS
from demarcate.run.store import Store

_FAILED = "failed.json"


def write_report(store: Store, failed: Mapping[str, ImageRow], log: Callable[[str], None]) -> str:
    """Of the store's current results, and of the images that `failed`. Returns their unit."""
    records, settings, write = store.current(), store.settings, store.overview.write
    assert settings is not None
    summaries = {name: records[name].summary for name in sorted(records, key=natural_key)}
    units = [summary.unit for summary in summaries.values()]
    unit = settings.decided.unit if settings.decided else ""
    unit = unit if unit in units else common_unit(units)
    shared = settings.decided.notes if settings.decided else []
    rows = {n: ImageRow(s, s.fields, None, records[n].review, shared) for n, s in summaries.items()}
    plate_map = None if settings.plate_map is None else read_plate_map(Path(settings.plate_map))
    plates = Plates({**failed, **rows}, unit, plate_map, log)
    used = {name: s for name, s in summaries.items() if records[name].review != "excluded"}
    tables = {name: store.table(name) for name in used}

    store.write_settings()
    shown = _write_plates(store, plates, settings.readout, log)
    of_plates = [file for file in (WELLS, CONDITIONS) if (store.guard.root / file).exists()]
    files = [SUMMARY, *of_plates, TABLE, METHODS]
    failures = {name: str(failed[name].problem) for name in sorted(failed)}
    reviews = {name: record.review for name, record in records.items()}
    write(SHEET, lambda path: write_contact_sheet(path, summaries, failures, reviews, shown, files))
    methods = methods_text(settings, summaries.values())
    write(METHODS, lambda path: path.write_text(methods, "utf-8", "replace"))
    write(SUMMARY, lambda path: write_table(path, plates.images))
    write(TABLE, lambda path: write_combined_table(path, tables, used, unit))
    with atomically(store.private / _FAILED, store.drafts) as path:
        listed = {name: (row.problem, row.fields) for name, row in failed.items()}
        path.write_text(json.dumps({"format": 1, "failed": listed}), "ascii")
    return unit


def stored_failures(store: Store) -> dict[str, ImageRow]:
    """The images that failed in the last run."""
    try:
        listed = json.loads((store.private / _FAILED).read_bytes())["failed"]
        return {
            name: ImageRow(None, dict(fields), str(why)) for name, (why, fields) in listed.items()
        }
    except (OSError, ValueError, LookupError, TypeError):
        return {}


def _write_plates(
    store: Store, plates: Plates, wanted: str | None, log: Callable[[str], None]
) -> str:
    """Returns the page's part on them."""
    write = store.overview.write
    if "well" in plates.place:
        write(WELLS, lambda path: write_table(path, plates.wells))
    if plates.condition:
        write(CONDITIONS, lambda path: write_table(path, plates.conditions))
    if (readout := plates.readout(wanted)) is None and wanted is not None:
        log(f"There is no column {wanted!r} to plot. Choose from: {', '.join(plates.measures)}.")
    if (readout := readout or plates.readout(None)) is None:
        return ""
    parts = [heat_maps(plates, readout)]
    if len(plates.images) > 1 or wanted or plates.condition or readout != "count":
        from demarcate.experiment.plate_plots import write_plot

        write(PLOT, lambda path: write_plot(path, plates, readout))
        parts.append(f'<img src="{PLOT}" alt="{escape(readout)}">')
    if (z_prime := plates.z_prime(readout)) is not None:
        scale = "the logarithm of " * is_ratio(readout)
        log(line := f"Z′ is {z_prime:.2f} between the control wells, on {scale}{readout}.")
        parts.insert(0, f"<p>{escape(line)}</p>")
    return "".join(parts)
