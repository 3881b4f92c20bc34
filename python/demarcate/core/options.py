"""How a command's options are declared. Nothing here imports a numerical library."""

import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Literal, NamedTuple, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError
from pydantic.fields import FieldInfo

from demarcate.core.errors import InputError
from demarcate.core.limits import MAX_CHANNELS

Role = Literal["value", "image", "marks", "file", "new file"]
"""What an option's text names.

`image`: a second image, which the front end opens and puts in `Request.images`. In the shell it
is a file, or a folder that pairs with the inputs by name; in ImageJ, a window or a file.
`marks`: likewise, or ROIs (.roi, .zip), which go to `Request.marks`.
`file`: a path that the command itself reads.
`new file`: a path that the front end writes.
"""

Axis = Literal["", "slices", "channels", "frames"]
Stack = Literal["volume", "slices"]
STACKS = {"volume": "a 3-D volume", "slices": "separate slices"}
Picked = Literal["", "channel", "column", "cutoff"]


def _number_or_name(value: Any) -> Any:
    """A number past the last channel, such as 488, can only be a name."""
    if isinstance(value, str) and re.fullmatch(r" *-?\d{1,9} *", value):
        value = int(value)
    if type(value) is int and value < 1:
        raise ValueError("Give a channel's name, or its number from 1")
    return str(value) if type(value) is int and value > MAX_CHANNELS else value


if TYPE_CHECKING:  # `Command` turns names into numbers before a command sees them
    Channel = int | None
else:
    Channel = Annotated[int | str | None, BeforeValidator(_number_or_name)]


@dataclass(frozen=True)
class Traits:
    """What front ends need to know of an option beyond its type, range and help."""

    unit: str = ""
    role: Role = "value"
    words: tuple[str, ...] = ()
    """For a file: texts that name none."""
    saves: str = ""
    """For a new file: the option whose decided value it gets."""
    replace_with: str = ""
    """For a new file: the tick that lets it take the place of another."""
    cells: bool = False
    """For marks: they outline cells, so the objects of an earlier run count among them."""
    unset: str = "none"
    """For a dialog's list: what leaving the option out means."""
    needs: Axis = ""
    """Dialogs leave it out unless the image has several."""
    picks: Picked = ""
    """What a dialog offers for it. A channel counts from 1, but from 0 in Python."""
    captions: Mapping[str, str] = field(default_factory=dict, hash=False)
    """What a dialog calls a choice."""


def option(default: Any, label: str, help: str, **more: Any) -> Any:
    """Declare an option: a bool, int, float, str or Literal, or None for "not given".

    `more` are its `Traits` and its limits: `gt`, `ge` and `le`.
    """
    limits = {end: more.pop(end) for end in ("gt", "ge", "le") if end in more}
    declared = Field(default, title=label, description=help, **limits)
    declared.metadata.append(Traits(**more))
    return declared


def like(
    options: type["Options"], name: str, label: str = "", help: str = "", **changes: Any
) -> Any:
    """Another command's option, perhaps in other words or with other traits."""
    declared = options.model_fields[name]
    default, help = changes.pop("default", declared.default), help or str(declared.description)
    copied = Field(default, title=label or declared.title, description=help)
    copied.metadata += [
        replace(item, **changes) if isinstance(item, Traits) else item for item in declared.metadata
    ]
    return copied


def traits(declared: FieldInfo) -> Traits:
    """The traits that `option` attached."""
    return next(item for item in declared.metadata if isinstance(item, Traits))


class Options(BaseModel):
    """The options of one command."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    basic: ClassVar[str] = ""
    """The names of those that most users need."""

    @classmethod
    def advanced(cls) -> set[str]:
        """The others, which dialogs and `--help` set apart."""
        return cls.model_fields.keys() - cls.basic.split()

    @classmethod
    def saving(cls) -> set[str]:
        """The options that say where a file is saved, and have no part in any result."""
        files = {n: t for n, declared in cls.model_fields.items() if (t := traits(declared)).saves}
        return {*files, *(file.replace_with for file in files.values())}

    def files(self) -> dict[str, Path]:
        """The files that the command itself reads, by option."""
        named = ((n, traits(d), getattr(self, n)) for n, d in type(self).model_fields.items())
        return {
            name: Path(text)
            for name, declared, text in named
            if declared.role == "file" and text not in (None, *declared.words)
        }

    @classmethod
    def parse(cls, values: Mapping[str, Any]) -> Self:
        """Check typed or textual values; a fault is one line that names the option."""
        try:
            return cls.model_validate(values)
        except ValidationError as error:
            name, message = _fault(error)
        if name and name not in cls.model_fields:
            known = ", ".join(cls.model_fields)
            raise InputError(f"Unknown option '{name}'. The options are: {known}.")
        raise InputError(
            f"Option '{name}' cannot be {values[name]!r}. {message}." if name else message
        )

    @classmethod
    def from_python(cls, arguments: Mapping[str, Any]) -> Self:
        """Check a Python function's keywords, in which channels count from 0."""
        for name in arguments.keys() - plain_options(cls).keys():
            raise TypeError(f"got an unexpected keyword argument {name!r}")
        values = {}
        for name, (is_channel, is_switch) in plain_options(cls).items():
            if name in arguments:
                value = arguments[name]
                value = value.item() if getattr(value, "ndim", None) == 0 else value
                value = os.fspath(value) if isinstance(value, os.PathLike) else value
                is_name = isinstance(value, str) and not re.fullmatch(r"-?\d\d?", value)
                if is_channel and value is not None and not is_name:
                    if type(value) is not int or not 0 <= value < MAX_CHANNELS:
                        raise InputError(f"{name} cannot be {value!r}. Give a channel, from 0.")
                    value += 1
                values[name] = bool(value) if is_switch else value
        try:
            return cls.model_validate(values, strict=True)
        except ValidationError as error:
            name, message = _fault(error)
        raise InputError(f"{name} cannot be {values[name]!r}. {message}." if name else message)


@cache
def plain_options(options: type[Options]) -> dict[str, tuple[bool, bool]]:
    """Those that are values or paths, and whether each is a channel, and whether a switch."""
    return {
        name: (traits(declared).picks == "channel", declared.annotation is bool)
        for name, declared in options.model_fields.items()
        if traits(declared).role in ("value", "file")
    }


def _fault(error: ValidationError) -> tuple[str, str]:
    """The option, unless the fault lies between several, and what is wrong."""
    fault = error.errors()[0]
    message = fault["msg"].removeprefix("Value error, ").replace("valid integer", "whole number")
    return str(fault["loc"][0]) if fault["loc"] else "", message


class Decision(NamedTuple):
    """What a command has settled for all the inputs of a run."""

    values: Mapping[str, Any] = {}
    """Options that take the place of the user's. One that names a file has the file's text."""
    notes: Sequence[str] = ()
