"""Dialogs, made from the declaration of the options. Form.java draws them."""

import html
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

from pydantic.fields import FieldInfo

from demarcate.core.options import traits
from demarcate.imagej.macro import show
from demarcate.imagej.settings import MANAGER, OVERLAY, choices_of, types_of
from demarcate.imagej.subject import Subject
from demarcate.measuring.options import MeasuringOptions

_FOLDERS = {"input", "output", "save"}
_BASICS, _MEASURE, _OUTPUT, _MORE = _PAGES = ("Basics", "Measure", "Output", "More options")
FURTHER = "Also give"
"""The heading of the results besides the overlay."""
_LEADING = ("input", "output", "command", "find", "channel", "cells", "nuclei")
_OF_STAINS = ("stains", "grades")
_COPIED = ("stains", "shading")
"""Numbers from an earlier run's settings, which few need."""


class Row(NamedTuple):
    kind: str
    label: str
    name: str = ""
    value: str = ""
    choices: Sequence[str] = ()


PREVIEW, SETTINGS = Row("preview", "Preview"), Row("settings", "")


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
    advanced: Collection[str] = ()
    """The options that are not on the first page."""
    defaults: Mapping[str, Any] = field(default_factory=dict)
    """What it starts with, where that is not what a macro gets by leaving the option out."""

    @cached_property
    def fields(self) -> dict[str, FieldInfo]:
        """Without those that the image has no use for."""
        every = {name: info for part in self.sections.values() for name, info in part.items()}
        stains = () if "image" in every else _OF_STAINS  # a second image may be in colour
        return {
            name: every[name]
            for name in dict.fromkeys([*filter(every.__contains__, _LEADING), *every])
            if ("colour" if name in stains else traits(every[name]).needs) not in self.subject.lacks
        }

    def _page(self, name: str) -> str:
        if name not in self.advanced:
            return _BASICS
        if name in self.sections.get(FURTHER, ()):
            return _OUTPUT
        return _MEASURE if name in MeasuringOptions.model_fields.keys() - _COPIED else _MORE

    def given(self, answers: Mapping[str, str]) -> dict[str, str]:
        """The answers as options, with "" for one that is left out."""

        def value_of(name: str, answer: str) -> str:
            items = self._items(name).items() if name in self.fields else ()
            return next((value for value, caption in items if caption == answer), answer)

        return {name: value_of(name, answer) for name, answer in answers.items()}

    def describe(self, values: Mapping[str, Any], error: str) -> dict[str, Any]:
        """The fields of an "ask" message. It opens at the page of the option that `error` names."""
        values, further = {**self.defaults, **values}, self.sections.get(FURTHER, ())
        rows = [Row("note", " ".join([self.summary, *self.tips]))]
        rows += [Row("error", error), *self.top] if error else self.top
        for page in _PAGES:
            if not (names := [name for name in self.fields if self._page(name) == page]):
                continue
            # An option that acts is never out of sight: its page's tab counts it.
            acting = sum(
                show(values[n]) != show(self.fields[n].default) for n in names if n in values
            )
            caption = f"{page} ({acting} set)" if acting and page != _BASICS else page
            rows.append(Row("page", caption, page, show(any(f"'{n}'" in error for n in names))))
            for heading in ("", FURTHER):
                part = [self._row(n, values) for n in names if (n in further) == bool(heading)]
                rows += [Row("heading", heading)] if heading and part and page == _BASICS else []
                rows += sorted(part, key=lambda row: row.kind == "tick")  # ticks sit side by side
        described = [row._asdict() for row in (*rows, *self.bottom)]
        return {"title": self.title, "help": self._help(), "rows": described}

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
            sources = [MANAGER, OVERLAY] * (option_traits.role == "marks")
            items = {x: x for x in [*sources, *self.titles]}
        elif option_traits.picks == "channel":
            items = {str(number): x for number, x in enumerate(self.subject.channels, 1)}
        else:
            items = {x: option_traits.captions.get(x, x) for x in map(show, choices_of(info))}
        is_optional = items and type(None) in types_of(info)
        return {"": f"({option_traits.unset})"} | items if is_optional else items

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
