"""What is in each well or file, from a workbook or a CSV: a list, or plate-shaped."""

import csv
import io
import re
import warnings
import zipfile
from codecs import BOM_UTF16_BE, BOM_UTF16_LE
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from pathlib import Path

from demarcate.core.errors import InputError, reading
from demarcate.experiment.wells import ROWS, as_well
from demarcate.io.names import image_name

_MOST_BYTES = 2**24
_MOST_ROWS = 2**17
_KEYS = {
    "well": r"well(s|[ _]?(id|name|position))?",
    "file": r"(file|image)([ _]?name)?",
    "plate": r"plate([ _]?(id|name))?",
    **{name: name for name in ("role", "drug", "dose", "unit", "condition")},
}
"""The columns that have a meaning, and how their headings may be written."""
_ROLES = {"pos": "positive", "neg": "negative"}
_BLANK = {"", "-", "na", "n/a", "#n/a", "nan", "null"}
_NUMBER = r"[-+]?(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d+)?"
_GROUPED = r"[-+]?[1-9]\d{0,2}[.,]\d{3}"

Lines = list[tuple[int, list[str]]]
"""The rows that hold something, each with its line's number."""
MapRow = dict[str, str | float]


@dataclass(frozen=True)
class PlateMap:
    key: str
    """"well" or "file"."""
    entries: Mapping[tuple[str, str], MapRow]
    """By plate, which is empty if the map names none, and by well or file."""

    @cached_property
    def plates(self) -> set[str]:
        return {plate for plate, _ in self.entries}

    def plate_of(self, plate: str | None, folder: Path) -> str | None:
        """The one that an image's field `plate` names, or else its folder or one just above."""
        names = map(_plate_key, [plate or "", *folder.parts[::-1][:3]])
        return next((name for name in names if name in self.plates), None)

    def entry(self, name: str, well: str | None, plate: str | None, folder: Path) -> MapRow | None:
        """That of the image `name`. An image of no named plate fits a map of one plate."""
        known = self.plate_of(plate, folder)
        if self.plates == {""} or (known is None and not plate and len(self.plates) == 1):
            (known,) = self.plates
        key = well if self.key == "well" else name.casefold()
        return None if known is None else self.entries.get((known, key or ""))


def read_plate_map(path: Path) -> PlateMap:
    """Raises `InputError`, with the line and the cause, for whatever is not clear."""
    try:
        if path.stat().st_size > _MOST_BYTES:
            raise InputError(f"it is larger than {_MOST_BYTES:,} bytes.")
        content = path.read_bytes()
        for sheets, decimal_comma in _readings(content):
            found = []
            for title, rows in sheets.items():
                rows = [(number, [" ".join(cell.split()) for cell in row]) for number, row in rows]
                lines = [(number, cells) for number, cells in rows if any(cells)]
                found += list(_listed(lines)) or list(_gridded(lines, title * (len(sheets) > 1)))
            if found:
                return _checked(found, decimal_comma)
        raise InputError(
            "it has neither rows under a heading 'well' or 'file', nor a grid with 1, 2, 3... "
            "across and A, B, C... down."
        )
    except UnicodeDecodeError:
        cause = "it is neither an .xlsx workbook nor text. In Excel, save it as .xlsx."
    except OSError as error:
        cause = f"{error.strerror}."
    except (InputError, csv.Error) as error:
        cause = str(error)
    raise InputError(f"The plate map {path} cannot be used: {cause}")


def _readings(content: bytes) -> Iterator[tuple[dict[str, Lines], bool]]:
    """The ways to read a file: its sheets by their titles, and whether a comma marks decimals."""
    if content.startswith(b"PK\3\4"):
        yield _sheets(content), False
        return
    try:
        is_wide = content.startswith((BOM_UTF16_LE, BOM_UTF16_BE))
        text = content.decode("utf-16" if is_wide else "utf-8-sig")
    except UnicodeDecodeError:
        text = content.decode("cp1252")  # Excel's plain CSV
    for delimiter in ",;\t":
        reader = csv.reader(io.StringIO(text, ""), delimiter=delimiter, skipinitialspace=True)
        yield {"": [(reader.line_num, row) for row in reader]}, delimiter == ";"


def _sheets(content: bytes) -> dict[str, Lines]:
    """Those that are shown and hold something. A formula gives the value that Excel saved."""
    from openpyxl import load_workbook

    with reading("it"), warnings.catch_warnings(action="ignore"):  # they are about styles
        parts = zipfile.ZipFile(io.BytesIO(content)).infolist()
        if sum(part.file_size for part in parts) > _MOST_BYTES:
            raise InputError(f"it unpacks to more than {_MOST_BYTES:,} bytes.")
        sheets = {}
        for sheet in load_workbook(io.BytesIO(content), read_only=True, data_only=True).worksheets:
            sheet.reset_dimensions()
            rows = enumerate(islice(sheet.values, _MOST_ROWS), 1)
            lines = [(n, ["" if v is None else str(v) for v in row]) for n, row in rows if row]
            if sheet.sheet_state == "visible" and any(any(cells) for _, cells in lines):
                sheets[sheet.title] = lines
    return sheets


def _heading(text: str) -> str:
    plain = text.lower().removeprefix("metadata_")  # as CellProfiler writes them
    return next((key for key, form in _KEYS.items() if re.fullmatch(form, plain)), text)


def _row_and_column(names: list[str]) -> list[str]:
    """The two headings that together name a well, if there are such."""
    forms = (r"(?i)(metadata_)?(well ?_?)?row", r"(?i)(metadata_)?(well ?_?)?col(umn)?")
    found = [name for form in forms for name in names if re.fullmatch(form, name)]
    return found if len(found) == 2 and not {"well", "file"} & {*names} else []


def _plate_key(text: str) -> str:
    return str(int(text)) if text.isdecimal() else text.casefold()


def _is_grid_header(cells: list[str]) -> bool:
    numbers = [cell for cell in cells if cell][-2:]
    counting = all(map(str.isdecimal, numbers)) and len(numbers) == 2
    named = [cell for cell in cells if cell and not cell.isdecimal()]
    at_most_a_corner = len(named) <= 1 and not (named and named[0].upper() in ROWS)
    return counting and int(numbers[1]) == int(numbers[0]) + 1 and at_most_a_corner


def _listed(lines: Lines) -> Iterator[tuple[int, dict[str, str]]]:
    """The rows under the first that has the heading 'well' or 'file', and others beside it."""

    def is_header(index: int) -> bool:
        names = [_heading(cell) for cell in lines[index][1] if cell]
        keyed = "file" in names or "well" in names or bool(_row_and_column(names))
        return keyed and len(names) > 1 and not _is_grid_header(lines[index][1])

    starts = [index for index in range(min(len(lines), 100)) if is_header(index)]
    if not starts:
        return
    start = max(starts, key=lambda index: sum(map(bool, lines[index][1])))
    names = [_heading(cell) for cell in lines[start][1]]
    if twice := [name for name in names if name and names.count(name) > 1]:
        raise InputError(f"two columns are headed {twice[0]!r}.")
    for number, cells in lines[start + 1 :]:
        named = dict(zip(names, cells, strict=False))
        if loose := [
            c for n, c in zip([*names, *[""] * len(cells)], cells, strict=False) if c and not n
        ]:
            raise InputError(f"line {number} has {loose[0]!r} under no heading.")
        if cells != lines[start][1]:
            row = {name: named.get(name, "") for name in names if name}
            if place := [row.pop(name) for name in _row_and_column(names)]:
                row["well"] = ("r{}c{}" if place[0].isdecimal() else "{}{}").format(*place)
            yield number, row


def _gridded(lines: Lines, sheet: str) -> Iterator[tuple[int, dict[str, str]]]:
    """One grid or several. Each is named in its corner, in the line above it, or by its sheet."""
    header: list[str] = []
    title, name = _heading(sheet), ""
    for number, cells in lines:
        first = next(index for index, cell in enumerate(cells) if cell)
        if _is_grid_header(cells):
            corner = "" if cells[first].isdecimal() else _heading(cells[first])
            header, name = cells, (corner if corner not in ("well", "") else title) or "condition"
            title = ""
        elif header and cells[first].upper() in ROWS:
            for column, value in zip(
                [*header, *[""] * len(cells)][first + 1 :], cells[first + 1 :], strict=False
            ):
                if value and not column.isdecimal():
                    raise InputError(f"line {number} has {value!r} under no column's number.")
                if value:
                    yield number, {"well": cells[first] + column, name: value}
        elif header and sum(map(bool, cells)) > 1:
            raise InputError(
                f"line {number} begins with {cells[first]!r}, which is no row's letter."
            )
        else:
            title = _heading(cells[first]) if len(cells[first].split()) == 1 else ""


def _checked(rows: list[tuple[int, dict[str, str]]], decimal_comma: bool) -> PlateMap:
    key = "well" if "well" in rows[0][1] else "file"
    entries: dict[tuple[str, str], MapRow] = {}
    columns: dict[str, list[tuple[int, str]]] = {}
    for number, row in rows:
        for name, text in row.items():
            columns.setdefault(name, []).append((number, text))
    values = {name: _values(name, cells, decimal_comma) for name, cells in columns.items()}
    for number, row in rows:
        if key not in row:
            raise InputError("one sheet lists wells, and another files.")
        path = Path(row[key].replace("\\", "/"))
        named = as_well(row[key]) if key == "well" else image_name(path)
        if not named:
            raise InputError(f"line {number} has {row[key]!r}, which is no {key}.")
        place = _plate_key(row.get("plate", "")), named if key == "well" else named.casefold()
        entry = entries.setdefault(place, {})
        for name, text in row.items():
            if name in (key, "plate") or (value := values[name][text]) == "":
                continue
            if entry.setdefault(name, value) != value:
                raise InputError(f"line {number} gives {named} a second {name}, {text!r}.")
    for entry in entries.values() if "role" not in columns else ():
        if (role := _role(str(entry.get("condition", "")))) in _ROLES.values():
            entry["role"] = role
    return PlateMap(key, entries)


def _role(text: str) -> str:
    control = re.fullmatch(r"(pos|neg)(itive|ative)?([-_ .]*(control|ctrl|con))?", text.lower())
    return _ROLES[control[1]] if control else text


def _values(name: str, cells: list[tuple[int, str]], decimal_comma: bool) -> MapRow:
    """What each text in a column means. A column of numbers alone becomes numbers."""
    if name == "role":
        return {text: _role(text) for _, text in cells}
    if name == "drug":
        first = {text.casefold(): text for _, text in reversed(cells)}
        return {text: first[text.casefold()] for _, text in cells}
    blank = _BLANK | ({"none"} if name == "dose" else set())
    given = [(number, text) for number, text in cells if text.lower() not in blank]
    words = [(number, text) for number, text in given if not re.fullmatch(_NUMBER, text)]
    if words and name == "dose":
        raise InputError(
            f"line {words[0][0]} has the dose {words[0][1]!r}. Write a plain number, and its unit "
            "in a column 'unit'."
        )
    is_code = any(re.match(r"0\d|\d{11}", text) for _, text in given)
    if name != "dose" and (words or is_code or not given):
        return {text: text for _, text in cells}
    # 1,000 is clear only where another number, or the delimiter, shows the decimal mark.
    marks = {m for _, text in given for m in ",." if m in text and not re.fullmatch(_GROUPED, text)}
    marks = marks or {"," if decimal_comma else "."}
    for number, text in given:
        if re.fullmatch(_GROUPED, text) and marks != {text[-4]}:
            raise InputError(
                f"line {number} has {text}, whose {text[-4]!r} may mark decimals or thousands."
            )
    numbers = {text: float(text.replace(",", ".")) for _, text in given}
    broken = [value for value in numbers.values() if not value.is_integer()]
    if name != "dose" and len(broken) > len(set(broken)):  # clones 1.1 and 1.10
        return {text: text for _, text in cells}
    return {text: 0.0 if text.lower() == "none" else "" for _, text in cells} | numbers
