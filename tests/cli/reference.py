"""The page of all options, made from their declarations."""

import sys
from pathlib import Path
from typing import Any

from pydantic.fields import FieldInfo

from demarcate.catalogue import commands
from demarcate.core.options import Options, traits
from demarcate.run.options import RunOptions

_HEAD = """# Options

An option has one name everywhere: `--min-size 20` in the shell, `min_size=20` in a macro and in
pyimagej. Options that are left out take their defaults.

<!-- Made by: python -m tests.cli.reference docs/reference.md -->
"""
_FOR_RUNS = "For the shell. `train` and `evaluate` take the first four."
_COLUMNS = "| Option | Values | Default | Meaning |\n|---|---|---|---|\n"
_BOUNDS = {"minimum": "≥", "exclusiveMinimum": ">", "maximum": "≤", "exclusiveMaximum": "<"}
_TYPES = {"boolean": "on or off", "integer": "whole number", "number": "number", "string": "text"}
_ROLES = {"image": "image", "marks": "ROIs or image", "file": "file", "new file": "new file"}


def reference_page() -> str:
    """The page as Markdown."""
    sections = [_HEAD]
    for command in sorted(commands().values(), key=lambda c: (c.imagej_only, c.name != "split")):
        title = (
            command.menu if command.imagej_only else f"{command.menu} (`demarcate {command.name}`)"
        )
        sections.append(_section(title, command.summary, command.options))
    sections.append(_section("Runs over files", _FOR_RUNS, RunOptions))
    return "\n".join(sections)


def _section(title: str, summary: str, options: type[Options]) -> str:
    schemas = options.model_json_schema()["properties"]
    fields = sorted(options.model_fields.items(), key=lambda item: item[0] in options.advanced())
    rows = "".join(_row(name, field, schemas[name]) for name, field in fields)
    return f"## {title}\n\n{summary}\n\n{_COLUMNS}{rows}"


def _row(name: str, field: FieldInfo, schema: dict[str, Any]) -> str:
    schema = schema | schema.get("anyOf", [{}])[0]
    values = [f"`{choice}`" for choice in schema.get("enum", [])]
    values = values or [_ROLES.get(traits(field).role) or _TYPES[schema["type"]]]
    values += [f"{sign} {schema[key]:g}" for key, sign in _BOUNDS.items() if key in schema]
    values += [traits(field).unit] * bool(traits(field).unit)
    default = schema.get("default")
    shown = ("on" if default else "off") if isinstance(default, bool) else default
    cells = [f"`{name}`", ", ".join(values), "" if shown is None else shown, field.description]
    return f"| {' | '.join(map(str, cells))} |\n"


if __name__ == "__main__":
    Path(sys.argv[1]).write_text(reference_page(), "utf-8")
