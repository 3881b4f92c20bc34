"""The names of wells."""

import re
from string import ascii_uppercase

WELL = r"r\d{1,2}c\d{1,2}|(?:a[a-f]|[a-z])[-_ ]?\d{1,3}"
"""As people and plate imagers write one: A1, a01, A-01, or r01c01."""

ROWS = [*ascii_uppercase, *(f"A{letter}" for letter in "ABCDEF")]
"""Those of a plate with 1536 wells."""
_MOST_COLUMNS = 48


def as_well(text: str) -> str | None:
    """The well as in A01, or None if `text` names none."""
    text = text.strip().upper().replace(" - ", "-")
    if block := re.fullmatch(r"([A-H])(\d\d)\.([A-D])([1-4])", text):  # a Yokogawa's 1536 wells
        row = 4 * ROWS.index(block[1]) + ROWS.index(block[3])
        text = f"R{row + 1}C{4 * int(block[2]) - 4 + int(block[4])}"
    if not re.fullmatch(WELL, text, re.IGNORECASE | re.ASCII):
        return None
    *numbers, column = map(int, re.findall(r"\d+", text))
    row = numbers[0] if numbers else ROWS.index(text.rstrip("0123456789-_ ")) + 1
    known = 0 < row <= len(ROWS) and 0 < column <= _MOST_COLUMNS
    return f"{ROWS[row - 1]}{column:02}" if known else None


def well_in(name: str) -> str | None:
    """The well in a file's name. Of several, the one with a capital letter and two digits."""
    words = re.findall(rf"(?<![a-z0-9])(?:{WELL})(?!\d)", name, re.IGNORECASE | re.ASCII)
    usual = [word for word in words if re.fullmatch(r"[A-P][-_ ]?\d\d", word)]
    wells = {as_well(word) for word in usual or words} - {None}
    return wells.pop() if len(wells) == 1 else None


def place_of_well(well: str) -> tuple[int, int]:
    """Its row and column, from 0."""
    return ROWS.index(well[:-2]), int(well[-2:]) - 1
