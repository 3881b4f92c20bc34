"""What is in each well or file, from a CSV as a spreadsheet saves it: a list, or plate-shaped."""

import csv
import io
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from demarcate.core.errors import InputError
from demarcate.experiment.wells import ROWS, as_well
from demarcate.io.names import image_name

_MOST_BYTES = 2**24
_KEYS = {
    "well": r"well(s|[ _]?(id|name|position))?",
    "file": r"(file|image)([ _]?name)?",
    "plate": r"plate([ _]?(id|name))?",
    **{name: name for name in ("role", "drug", "dose", "unit", "condition")},
}
"""The columns that have a meaning, and how their headings may be written."""
_ROLES = {"pos": "positive", "neg": "negative"}
_BLANK = {"", "-", "na", "n/a", "#n/a", "nan", "none", "null"}
_NUMBER = r"[-+]?(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d+)?"
_GROUPED = r"[-+]?[1-9]\d{0,2}[.,]\d{3}"

Lines = list[tuple[int, list[str]]]
"""The rows that hold something, each with its line's number."""
Entry = dict[str, str | float]


@dataclass(frozen=True)
class PlateMap:
    key: str
    """"well" or "file"."""
    entries: Mapping[tuple[str, str], Entry]
    """By plate, which is empty if the map names none, and by well or file."""

    @property
    def columns(self) -> list[str]:
        return list(dict.fromkeys(column for entry in self.entries.values() for column in entry))

    def entry(self, name: str, well: str | None, plate: str | None) -> Entry | None:
        """That of the image `name`. An image of no named plate fits a map of one plate."""
        plates = {named for named, _ in self.entries}
        plate = plates.pop() if plates == {""} or (not plate and len(plates) == 1) else plate
        key = well if self.key == "well" else name.casefold()
        return self.entries.get((_plate_key(plate or ""), key or ""))


def read_plate_map(path: Path) -> PlateMap:
    """Raises `InputError`, with the line and the cause, for whatever is not clear."""
    try:
        if path.stat().st_size > _MOST_BYTES:
            raise InputError(f"it is larger than {_MOST_BYTES:,} bytes.")
        text = path.read_bytes().decode("utf-8-sig")
        for delimiter in ",;\t":
            reader = csv.reader(
                io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True
            )
            rows = [(reader.line_num, [" ".join(cell.split()) for cell in row]) for row in reader]
            lines = [(number, cells) for number, cells in rows if any(cells)]
            if found := list(_listed(lines)) or list(_gridded(lines)):
                return _checked(found, decimal_comma=delimiter == ";")
        raise InputError(
            "it has neither rows under a heading 'well' or 'file', nor a grid with 1, 2, 3... "
            "across and A, B, C... down."
        )
    except UnicodeDecodeError:
        cause = "it is not UTF-8 text. In Excel, save it as 'CSV UTF-8'."
    except OSError as error:
        cause = f"{error.strerror}."
    except (InputError, csv.Error) as error:
        cause = str(error)
    raise InputError(f"The plate map {path} cannot be used: {cause}")


def _heading(text: str) -> str:
    return next((key for key, form in _KEYS.items() if re.fullmatch(form, text.lower())), text)


def _plate_key(text: str) -> str:
    return str(int(text)) if text.isdecimal() else text.casefold()


def _is_grid_header(cells: list[str]) -> bool:
    numbers = [cell for cell in cells if cell][-2:]
    counting = all(map(str.isdecimal, numbers)) and len(numbers) == 2
    named = [cell for cell in cells if cell and not cell.isdecimal()]
    return (
        counting
        and int(numbers[1]) == int(numbers[0]) + 1
        and len(named) <= 1
        and not (named and named[0].upper() in ROWS)
    )


def _listed(lines: Lines) -> Iterator[tuple[int, dict[str, str]]]:
    """The rows under the first that has the heading 'well' or 'file', and others beside it."""

    def is_header(index: int) -> bool:
        names = [_heading(cell) for cell in lines[index][1] if cell]
        keyed = "file" in names or "well" in names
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
            yield number, {name: named.get(name, "") for name in names if name}


def _gridded(lines: Lines) -> Iterator[tuple[int, dict[str, str]]]:
    """One grid or several. Each is named in its corner or in the line above it."""
    header: list[str] = []
    title = name = ""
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
    entries: dict[tuple[str, str], Entry] = {}
    columns: dict[str, list[tuple[int, str]]] = {}
    for number, row in rows:
        for name, text in row.items():
            columns.setdefault(name, []).append((number, text))
    values = {name: _values(name, cells, decimal_comma) for name, cells in columns.items()}
    for number, row in rows:
        named = (
            as_well(row[key]) if key == "well" else image_name(Path(row[key].replace("\\", "/")))
        )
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


def _values(name: str, cells: list[tuple[int, str]], decimal_comma: bool) -> Entry:
    """What each text in a column means. A column of numbers alone becomes numbers."""
    if name == "role":
        return {text: _role(text) for _, text in cells}
    if name == "drug":
        first = {text.casefold(): text for _, text in reversed(cells)}
        return {text: first[text.casefold()] for _, text in cells}
    given = [(number, text) for number, text in cells if text.lower() not in _BLANK]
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
    return {text: "" for _, text in cells} | {t: float(t.replace(",", ".")) for _, t in given}
