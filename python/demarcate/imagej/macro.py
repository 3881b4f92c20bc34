"""Macro options: `count=2 image=[my cells.tif] table`."""

import json
import re
from collections.abc import Callable, Mapping
from typing import Any

from demarcate.core.errors import InputError

_NAME = re.compile(r"\s*([^\s=]+)(=?)")
_WORD = re.compile(r"\S*")
_QUOTED = re.compile(r"'([^']*)'")
_PLAIN = re.compile(r"[\w.,:;/+-]+", re.ASCII)


def parse(text: str, variable: Callable[[str], str | None] = lambda name: None) -> dict[str, Any]:
    """The values as text, and True for a name that stands alone.

    A value is a word, `[text with balanced brackets]`, `'text'`, a JSON string, or `&name` for
    the macro variable that `variable` looks up.

    >>> parse("count=2 image=[a b.tif] table")
    {'count': '2', 'image': 'a b.tif', 'table': True}
    """
    values: dict[str, Any] = {}
    position = 0
    while text[position:].strip():
        match = _NAME.match(text, position)
        if match is None:
            raise InputError(f"An option's name is missing before {text[position:].strip()!r}.")
        name, position = match[1], match.end()
        if name in values:
            raise InputError(f"Option '{name}' is given twice.")
        values[name], position = (
            _value(name, text, position, variable) if match[2] else (True, position)
        )
    return values


def _value(
    name: str, text: str, start: int, variable: Callable[[str], str | None]
) -> tuple[str, int]:
    """The value at `start`, and where it ends."""
    opening = text[start : start + 1]
    unclosed = InputError(f"The {opening} in option '{name}' is never closed.")
    if opening == "[":
        end = _closing(text, start)
        if end is None:
            raise unclosed
        return text[start + 1 : end], end + 1
    if opening == "'":
        if quoted := _QUOTED.match(text, start):
            return quoted[1], quoted.end()
        raise unclosed
    if opening == '"':
        try:
            return json.JSONDecoder().raw_decode(text, start)
        except ValueError:
            raise InputError(f"Option '{name}' is not a JSON string. Write it in [ ].") from None
    word = _WORD.findall(text, start)[0]
    value = variable(word[1:]) if opening == "&" else word
    if value is None:
        raise InputError(f"Option '{name}' names the macro variable {word}, which does not exist.")
    return value, start + len(word)


def _closing(text: str, start: int) -> int | None:
    depth = 0
    for position in range(start, len(text)):
        depth += (text[position] == "[") - (text[position] == "]")
        if depth == 0:
            return position
    return None


def compose(values: Mapping[str, Any]) -> str:
    """The text that `parse` turns back into `values`. It is ASCII, whatever they hold.

    ImageJ saves macros in one encoding and reads them in another.
    """
    return " ".join(
        name if value is True else f"{name}={_quoted(value)}" for name, value in values.items()
    )


def _quoted(value: Any) -> str:
    text = show(value)
    if _PLAIN.fullmatch(text):
        return text
    if text.isascii() and text.isprintable() and _closing(f"[{text}]", 0) == len(text) + 1:
        return f"[{text}]"
    return json.dumps(text)


def show(value: Any) -> str:
    """A value as users write it."""
    if value is None or isinstance(value, bool):
        return {None: "", True: "true", False: "false"}[value]
    return repr(value).removesuffix(".0") if isinstance(value, float) else str(value)


def run_arguments(menu: str, values: Mapping[str, Any]) -> str:
    """The arguments of `run()`, as string literals that every recorder language reads alike."""
    return f"{json.dumps(menu)}, {json.dumps(compose(values))}"
