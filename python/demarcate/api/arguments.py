"""Checks of what only Python's functions take."""

from collections.abc import Mapping
from typing import Any

from demarcate.options.measuring import MeasureKeywords


def checked_measures(keywords: Mapping[str, Any]) -> dict[str, Any]:
    """A function's `**measures`. Any other keyword is refused as Python would."""
    for name in keywords.keys() - MeasureKeywords.__optional_keys__:
        raise TypeError(f"got an unexpected keyword argument {name!r}")
    return dict(keywords)
