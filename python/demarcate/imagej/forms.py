"""Dialogs, made from the declaration of the options. Form.java draws them."""

import html
import textwrap
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

from pydantic.fields import FieldInfo

from demarcate.core.options import traits
from demarcate.imagej import wire
from demarcate.imagej.macro import show
from demarcate.imagej.options import MANAGER, OVERLAY
from demarcate.imagej.settings import choices_of, types_of
from demarcate.imagej.subject import Subject
from demarcate.measuring.options import MeasuringOptions

_FOLDERS = {"input", "output", "save"}
_LINE_WIDTH = 76


class Row(NamedTuple):
    kind: str
    label: str
    name: str = ""
    value: str = ""
    choices: Sequence[str] = ()


_COLUMN, PREVIEW = Row("column", ""), Row("preview", "Preview")


@dataclass(frozen=True)
class Form:
    """The options to ask for, under their headings."""

    title: str
    summary: str
    sections: Mapping[str, Mapping[str, FieldInfo]]
    subject: Subject = field(default_factory=Subject)
    titles: Sequence[str] | None = None
    """The open images. With None, options that name images or ROIs are paths."""
    tips: Sequence[str] = ()
    folders: Sequence[str] = ()
    """Further options that name a folder."""
    lists: Mapping[str, Mapping[str, str]] = field(default_factory=dict)
    """For options that are chosen from a list although they take any text: each item's caption."""
    suggestions: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """What is offered beside a text field."""
    top: Sequence[Row] = ()
    """Rows above the options."""
    bottom: Sequence[Row] = ()
    whole: bool = False
    """No option is set apart as advanced."""

    @cached_property
    def fields(self) -> dict[str, FieldInfo]:
        """Without those that the image has no use for."""
        every = (item for part in self.sections.values() for item in part.items())
        return {name: info for name, info in every if traits(info).needs not in self.subject.lacks}

    def needs_more(self, values: Mapping[str, Any]) -> bool:
        """Whether an advanced option is set. One that acts is never out of sight."""
        return any(
            self._is_advanced(name) and show(values.get(name, info.default)) != show(info.default)
            for name, info in self.fields.items()
        )

    def _is_advanced(self, name: str) -> bool:
        return traits(self.fields[name]).advanced and not self.whole

    def given(self, answers: Mapping[str, str]) -> dict[str, str]:
        """The answers as options, with "" for one that is left out."""

        def value_of(name: str, answer: str) -> str:
            items = self._items(name).items() if name in self.fields else ()
            return next((value for value, caption in items if caption == answer), answer)

        return {name: value_of(name, answer) for name, answer in answers.items()}

    def describe(self, state: str, values: Mapping[str, Any], more: bool, error: str) -> list[Any]:
        """The fields of an `ask` message."""
        rows = [Row("note", "\n".join([_wrapped(self.summary), *self.tips]))]
        if error:
            rows.append(Row("error", _wrapped(error)))
        rows += [*self.top, _COLUMN]
        field_rows = {name: self._row(name, values) for name in self.fields}
        advanced = [field_rows.pop(name) for name in self.fields if self._is_advanced(name)]
        for heading, part in self.sections.items():
            rows += _section(heading, [field_rows[name] for name in part if name in field_rows])
        if more:
            measuring = [row for row in advanced if row.name in MeasuringOptions.model_fields]
            others = [row for row in advanced if row not in measuring]
            for heading, column in (("More options", others), ("Measure", measuring)):
                rows += [_COLUMN, *_section(heading, column)] if column else []
        elif advanced:
            rows.append(Row("button", "More options"))
        fields = [self.title, state, self._help()]
        for row in (*rows, *self.bottom):
            fields += [row.kind, row.name, row.label, row.value, *wire.counted(row.choices)]
        return fields

    def _row(self, name: str, values: Mapping[str, Any]) -> Row:
        info = self.fields[name]
        value, role, kinds = show(values.get(name, info.default)), traits(info).role, types_of(info)
        label = f"{info.title} ({unit})" if (unit := self._unit(info)) else str(info.title)
        if bool in kinds:
            return Row("tick", label, name, value)
        if items := self._items(name):
            captions = list(items.values())
            return Row("choice", label, name, items.get(value, captions[0]), captions)
        if role != "value":
            is_folder = name in (*_FOLDERS, *self.folders) or role in ("image", "marks")
            return Row("folder" if is_folder else role, label, name, value)
        if _range(info):
            return Row("slider", label, name, value, _range(info))
        offered = self.subject.columns() if traits(info).picks == "column" else []
        if offered := list(self.suggestions.get(name, offered)):
            return Row("text", label, name, value, ["Choose", *offered])
        return Row("text" if str in kinds else "number", label, name, value)

    def _items(self, name: str) -> Mapping[str, str]:
        """The caption of each value, for an option that is chosen from a list."""
        if name in self.lists:
            return self.lists[name]
        info = self.fields[name]
        option_traits = traits(info)
        if option_traits.role in ("image", "marks") and self.titles is not None:
            items = {
                x: x for x in [*[MANAGER, OVERLAY] * (option_traits.role == "marks"), *self.titles]
            }
        elif option_traits.picks == "channel":
            items = {str(number): x for number, x in enumerate(self.subject.channels, 1)}
        else:
            items = {x: option_traits.captions.get(x, x) for x in map(show, choices_of(info))}
        return (
            {"": f"({option_traits.unset})"} | items
            if items and type(None) in types_of(info)
            else items
        )

    def _unit(self, info: FieldInfo) -> str:
        """For a dial that has no unit, its range."""
        if _range(info):
            return " to ".join(_range(info))
        return self.subject.units().get(traits(info).unit, traits(info).unit)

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


def _section(heading: str, rows: list[Row]) -> list[Row]:
    """Ticks go last, where they sit side by side."""
    title = [Row("heading", heading)] if heading and rows else []
    return title + sorted(rows, key=lambda row: row.kind == "tick")


def _wrapped(text: str) -> str:
    return textwrap.fill(text, _LINE_WIDTH)
