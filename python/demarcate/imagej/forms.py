"""Dialogs, made from the declaration of the options. Form.java draws them."""

import html
import textwrap
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from pydantic.fields import FieldInfo

from demarcate.imagej import wire
from demarcate.imagej.macro import show
from demarcate.imagej.options import MANAGER, OVERLAY
from demarcate.imagej.settings import choices_of, types_of
from demarcate.options.base import traits
from demarcate.options.measuring import MeasuringOptions

_FOLDERS = {"input", "output", "save"}
_LINE_WIDTH = 76


class Row(NamedTuple):
    kind: str
    label: str
    name: str = ""
    value: str = ""
    choices: Sequence[str] = ()


_COLUMN = Row("column", "")


@dataclass(frozen=True)
class Form:
    """The options to ask for, under their headings."""

    title: str
    summary: str
    sections: Mapping[str, Mapping[str, FieldInfo]]
    unit: str = "calibrated units"
    titles: Sequence[str] | None = None
    """The open images. With None, options that name images or ROIs are paths."""
    has_preview: bool = False
    tips: Sequence[str] = ()
    folders: Sequence[str] = ()
    """Further options that name a folder."""
    idle: Sequence[str] = ()
    """Options that this image has no use for. They go among the advanced ones."""
    top: Sequence[Row] = ()
    """Rows above the options."""

    @property
    def fields(self) -> dict[str, FieldInfo]:
        return {name: info for part in self.sections.values() for name, info in part.items()}

    def needs_more(self, values: Mapping[str, Any]) -> bool:
        """Whether an advanced option is set. One that acts is never out of sight."""
        return any(
            self._is_advanced(name) and show(values.get(name, info.default)) != show(info.default)
            for name, info in self.fields.items()
        )

    def _is_advanced(self, name: str) -> bool:
        return traits(self.fields[name]).advanced or name in self.idle

    def given(self, answers: Mapping[str, str]) -> dict[str, str]:
        """The answers as options, with "" for one that is left out."""
        fields = self.fields
        return {k: "" if k in fields and v == _unset(fields[k]) else v for k, v in answers.items()}

    def describe(self, state: str, values: Mapping[str, Any], more: bool, error: str) -> list[Any]:
        """The fields of an `ask` message."""
        rows = [Row("note", "\n".join([_wrapped(self.summary), *self.tips]))]
        if error:
            rows.append(Row("error", _wrapped(error)))
        rows += [*self.top, _COLUMN]
        for heading, part in self.sections.items():
            shown = [self._row(n, i, values) for n, i in part.items() if not self._is_advanced(n)]
            rows += _section(heading, shown)
        advanced = [self._row(n, i, values) for n, i in self.fields.items() if self._is_advanced(n)]
        if more:
            measuring = [row for row in advanced if row.name in MeasuringOptions.model_fields]
            others = [row for row in advanced if row not in measuring]
            for heading, column in (("More options", others), ("Measure", measuring)):
                rows += [_COLUMN, *_section(heading, column)] if column else []
        elif advanced:
            rows.append(Row("button", "More options"))
        if self.has_preview:
            rows.append(Row("preview", "Preview"))
        fields = [self.title, state, self._help()]
        for row in rows:
            fields += [row.kind, row.name, row.label, row.value, *wire.counted(row.choices)]
        return fields

    def _row(self, name: str, info: FieldInfo, values: Mapping[str, Any]) -> Row:
        value, role, kinds = show(values.get(name, info.default)), traits(info).role, types_of(info)
        label = f"{info.title} ({unit})" if (unit := self._unit(info)) else str(info.title)
        if bool in kinds:
            return Row("tick", label, name, value)
        choices = [show(choice) for choice in choices_of(info)]
        if role in ("image", "marks") and self.titles is not None:
            choices = [*([MANAGER, OVERLAY] if role == "marks" else []), *self.titles]
        elif role != "value":
            is_folder = name in (*_FOLDERS, *self.folders) or role in ("image", "marks")
            return Row("folder" if is_folder else role, label, name, value)
        elif _range(info):
            return Row("slider", label, name, value, _range(info))
        elif not choices:
            return Row("text" if str in kinds else "number", label, name, value)
        choices = [_unset(info)] * (type(None) in kinds) + choices
        return Row("choice", label, name, value if value in choices else choices[0], choices)

    def _unit(self, info: FieldInfo) -> str:
        """For a dial that has no unit, its range."""
        if _range(info):
            return " to ".join(_range(info))
        return {
            "calibrated length": self.unit,
            "calibrated area or volume": f"{self.unit}² or ³",
        }.get(traits(info).unit, traits(info).unit)

    def _help(self) -> str:
        rows = "".join(
            f"<tr valign=top><td><b>{html.escape(str(info.title))}</b><br><code>{name}</code></td>"
            f"<td>{html.escape(str(info.description))}</td></tr>"
            for name, info in self.fields.items()
        )
        return (
            f"<html><body style='width: 460px'><p>{html.escape(self.summary)}</p>"
            f"<p>Under each option is its name in macros.</p><table>{rows}</table></body></html>"
        )


def _range(info: FieldInfo) -> list[str]:
    """The ends of a dial: a number that has a default, two limits and no unit."""
    ends = [getattr(m, end) for end in ("ge", "le") for m in info.metadata if hasattr(m, end)]
    is_dial = not traits(info).unit and types_of(info) == (float,) and len(ends) == 2
    return [f"{end:g}" for end in ends] if is_dial else []


def _unset(info: FieldInfo) -> str:
    """The choice that leaves an option out."""
    return f"({traits(info).unset})"


def _section(heading: str, rows: list[Row]) -> list[Row]:
    """Ticks go last, where they sit side by side."""
    title = [Row("heading", heading)] if heading and rows else []
    return title + sorted(rows, key=lambda row: row.kind == "tick")


def _wrapped(text: str) -> str:
    return textwrap.fill(text, _LINE_WIDTH)
