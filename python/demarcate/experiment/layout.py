"""Where each image of a run belongs: its plate, well, site, time and condition."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from itertools import zip_longest
from pathlib import Path

import pandas as pd

from demarcate.core.progress import log
from demarcate.experiment.plate_map import MapRow, PlateMap
from demarcate.experiment.summary import Summary
from demarcate.experiment.units import DATE, UNTIMED, hours
from demarcate.experiment.wells import well_in

CLOCK = ["time", "time_unit"]
_CONDITIONS = ("role", "drug", "dose", "unit", "condition")
_NO_CONDITION = r"(?i)(rep(licate)?|row|col(umn)?|notes?|comments?|remarks?|.*file.*)"
_PREFIXES = {"": 1, "m": 1e-3, "u": 1e-6, "µ": 1e-6, "μ": 1e-6, "n": 1e-9, "p": 1e-12}


@dataclass(frozen=True)
class ImageRow:
    """What is known of one image. One that failed has no summary."""

    summary: Summary | None
    fields: Mapping[str, str]
    problem: str | None = None
    review: str | None = None
    shared_notes: Sequence[str] = ()
    """Those that hold for the whole run."""
    folder: Path = Path()
    """That of its plate."""
    plate_map: PlateMap | None = None


class Layout:
    """`table` has a row for each image. None of its columns has a name that is `taken`."""

    def __init__(self, rows: Mapping[str, ImageRow], taken: Collection[str]) -> None:
        fields = pd.DataFrame([_fields(*item) for item in rows.items()], range(len(rows)))
        fields = fields.rename(columns=lambda c: f"name_{c}" if c in {"file", *taken} else c)
        entries = _entries(rows, fields)
        fields = _with_plates(fields, list(rows.values()))
        self.plate = ["plate"] * ("plate" in fields)
        self.place = [*self.plate, "well"] if "well" in fields else ["file"]
        """The columns that tell one replicate from another."""
        if "time" in fields:
            if "well" not in fields:
                self.place = [c for c in fields if c != "time"] or ["time_unit"]
            fields = self.timed(fields)
        self.mapped = pd.Series([entry is not None for entry in entries])
        described = pd.DataFrame([entry or {} for entry in entries], fields.index)
        renamed = {c: _free_name(c, {"file", *taken, *fields}, set(described)) for c in described}
        self.named = {c: c for c in _CONDITIONS if c in fields} | renamed
        """The columns that describe a well, by their headings in the map."""
        parts = [pd.DataFrame({"file": list(rows)}), fields, described.rename(columns=renamed)]
        self.table = pd.concat(parts, axis=1)
        if "dose" in self.named:
            self._share_dose_units()
        self.condition = self._condition()
        """The columns that say how a well was treated."""

    def timed(self, table: pd.DataFrame) -> pd.DataFrame:
        """With its `time` in hours, or as the number of a frame. Dates count from the first."""
        texts = table["time"].fillna("").astype(str)
        time, is_date = texts.map(hours).astype(float), texts.str.fullmatch(DATE, case=False)
        first = time.where(is_date).groupby(table.get("plate", texts.str[:0])).transform("min")
        numbers = pd.to_numeric(texts, errors="coerce")
        table = table.assign(time=(time - first.where(is_date, 0)).round(7).fillna(numbers))
        unit = time.isna().map({True: UNTIMED, False: "h"}).where(texts != "")
        table = table.drop(columns="time_unit", errors="ignore")
        table.insert(list(table).index("time") + 1, "time_unit", unit)
        return table

    def has_role(self, table: pd.DataFrame, *roles: str) -> pd.Series:
        return table.get(self.named.get("role"), pd.Series("", table.index)).isin(roles)

    def captions(self, table: pd.DataFrame, first: Sequence[str] = ()) -> pd.Series:
        """Each row's condition in words, with the unit behind the dose, and no dose of 0."""
        columns = [c for c in self.condition if c != self.named.get("unit")]
        if (dose := self.named.get("dose")) in columns:
            doses = words_of(table, [self.named[h] for h in ("dose", "unit") if h in self.named])
            table = table.assign(**{dose: doses.where(table[dose] > 0)})
        return words_of(table, [*first, *columns])

    def _share_dose_units(self) -> None:
        """Each drug's doses get the commonest of their units, where those can be compared."""
        table, dose, unit = self.table, self.named["dose"], self.named.get("unit")
        table[dose] = pd.to_numeric(table[dose], errors="coerce")
        if unit is None:
            return
        parts = table[unit].fillna("").astype(str).str.extract(r"^([muµμnp]?)(M|mol/.+|g/.+)$")
        drugs = table.get(self.named.get("drug"), pd.Series("", table.index)).fillna("")
        for _, prefixes in parts[0].groupby([drugs, parts[1].str.lower()]):
            rows, factors = prefixes.index, prefixes.map(_PREFIXES)
            usual = table[unit][rows].mode()[0]
            doses = table[dose][rows] * factors / factors[table[unit][rows] == usual].iloc[0]
            table.loc[rows, dose] = [float(f"{value:.10g}") for value in doses]
            table.loc[rows, unit] = usual

    def _condition(self) -> list[str]:
        """A column that differs in every well is taken for a label, if a known one differs too."""
        wells = self.table.dropna(subset=self.place).drop_duplicates(self.place)
        kept = {h: c for h, c in self.named.items() if not re.fullmatch(_NO_CONDITION, h)}
        if any(wells[c].nunique() > 1 for h, c in kept.items() if h in _CONDITIONS):
            for heading in [h for h in kept if h not in _CONDITIONS]:
                if wells[kept[heading]].nunique() == len(wells):
                    log(f"{kept.pop(heading)} differs in every well, so it is no condition.")
        return list(kept.values()) or list(self.named.values())[:1]


def words_of(table: pd.DataFrame, columns: Sequence[str]) -> pd.Series:
    """The values of each row in these columns, as a caption."""

    def word(value: object) -> str:
        return f"{value:g}" if isinstance(value, float) else str(value)

    rows = table[list(columns)].to_numpy(object)
    return pd.Series([" ".join(map(word, row[pd.notna(row)])) for row in rows], table.index, str)


def _fields(name: str, row: ImageRow) -> dict[str, str | None]:
    """For a map of wells, the well is also looked for in the name."""
    wanted = row.plate_map and row.plate_map.key == "well" and "well" not in row.fields
    return {**row.fields, **({"well": well_in(name)} if wanted else {})}


def _entries(rows: Mapping[str, ImageRow], fields: pd.DataFrame) -> list[MapRow | None]:
    wells = fields.get("well", [None] * len(rows))
    # Once a folder is known to be the map's one plate, the others are not.
    by_folder = any(r.plate_map and r.plate_map.plate_of(None, r.folder) for r in rows.values())
    entries = []
    for (name, row), well in zip(rows.items(), wells, strict=True):
        plate = row.fields.get("plate", row.folder.name if by_folder else None)
        entries.append(
            row.plate_map.entry(name, well, plate, row.folder) if row.plate_map else None
        )
    lacking = [name for name, entry in zip(rows, entries, strict=True) if entry is None]
    if lacking and any(row.plate_map for row in rows.values()):
        hint = " Name the well and the plate in 'pattern'." * (len(lacking) == len(rows))
        log(f"The plate map says nothing of {len(lacking)} image(s), such as {lacking[0]}.{hint}")
    return entries


def _with_plates(fields: pd.DataFrame, rows: list[ImageRow]) -> pd.DataFrame:
    """Folders are plates if they share a well, or if a map tells plates apart."""
    if not {"well", "time"} & {*fields}:
        return fields
    keys = [c for c in fields if c in ("plate", "well", "time") or "well" not in fields]
    folders = pd.Series([str(row.folder) for row in rows])
    shared = folders.groupby([fields[c].fillna("") for c in keys]).transform("nunique") > 1
    mapped = any(row.plate_map and len(row.plate_map.plates) > 1 for row in rows)
    mapped |= len({id(row.plate_map) for row in rows}) > 1
    if not (shared.any() or (mapped and "plate" not in fields and folders.nunique() > 1)):
        return fields
    levels = zip_longest(*(row.folder.parts for row in rows))
    telling = pd.DataFrame([level for level in levels if len(set(level)) > 1]).T
    telling = pd.concat([telling, fields.filter(["plate"])], axis=1)
    plates = words_of(telling, list(telling))
    plates = plates.where(plates != "", pd.Series([row.folder.name for row in rows]))
    log(f"Each folder is taken for a plate: {', '.join(plates.unique()[:8])}.")
    return plates.to_frame("plate").join(fields.drop(columns="plate", errors="ignore"))


def _free_name(column: str, taken: set[str], others: set[str]) -> str:
    """For a column of the plate map. `others` are all of the map's own."""
    name = column
    while name in taken or (name != column and name in others):
        name = f"map_{name}"
    return name
