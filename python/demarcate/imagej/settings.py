"""Between the text of dialogs and macros, and checked options."""

import re
from collections.abc import Collection, Mapping
from typing import Any, Literal, TypeVar, get_args, get_origin

from pydantic.fields import FieldInfo

from demarcate.core.errors import InputError
from demarcate.core.options import Options
from demarcate.imagej.macro import show

Model = TypeVar("Model", bound=Options)

_DECIMAL_COMMA = re.compile(r"(?![-+]?[1-9]\d{0,2},\d{3}$)[-+]?\d*,\d+")
"""Not 1,000, which may be a thousand."""


def types_of(field: FieldInfo) -> tuple[Any, ...]:
    """The members of `X | None`, or X alone."""
    if get_origin(field.annotation) is Literal:
        return (field.annotation,)
    return get_args(field.annotation) or (field.annotation,)


def choices_of(field: FieldInfo) -> list[Any]:
    literals = (kind for kind in types_of(field) if get_origin(kind) is Literal)
    return [choice for literal in literals for choice in get_args(literal)]


def refuse_unknown(values: Mapping[str, Any], known: Collection[str]) -> None:
    for name in values:
        if name not in known:
            raise InputError(f"Unknown option '{name}'. The options are: {', '.join(known)}.")


def check(model: type[Model], values: Mapping[str, Any]) -> Model:
    """The model's own among `values`, checked. An empty one takes its default."""
    fields = model.model_fields
    given = {name: value for name, value in values.items() if name in fields and value != ""}
    return model.parse({name: _typed(name, fields[name], value) for name, value in given.items()})


def _typed(name: str, field: FieldInfo, value: Any) -> Any:
    kinds = types_of(field)
    if value is True and bool not in kinds:
        raise InputError(f"Option '{name}' needs a value, as in {name}=...")
    if float in kinds and isinstance(value, str) and _DECIMAL_COMMA.fullmatch(value.strip()):
        return value.replace(",", ".")
    return next((choice for choice in choices_of(field) if show(choice) == value), value)


def changed(*options: Options) -> dict[str, Any]:
    """The values that are not their defaults."""
    return {
        name: value
        for each in options
        for name, value in each.model_dump(exclude_defaults=True).items()
    }
