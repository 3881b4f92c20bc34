"""How a command's options are declared. Nothing here imports a numerical library."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, NamedTuple, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError
from pydantic.fields import FieldInfo

from demarcate.core.errors import InputError

Role = Literal["value", "image", "marks", "file", "new file"]
"""What an option's text names.

`image`: a second image, which the front end opens and puts in `Request.images`. In the shell it
is a file, or a folder that pairs with the inputs by name; in ImageJ, a window or a file.
`marks`: likewise, or ROIs (.roi, .zip), which go to `Request.marks`.
`file`: a path that the command itself reads.
`new file`: a path that the front end writes.
"""


@dataclass(frozen=True)
class Traits:
    """What front ends need to know of an option beyond its type, range and help."""

    unit: str = ""
    role: Role = "value"
    advanced: bool = False
    """Rarely needed: dialogs and `--help` set it apart."""
    saves: str = ""
    """For a new file: the option whose decided value it gets."""
    replace_with: str = ""
    """For a new file: the tick that lets it take the place of another."""
    cells: bool = False
    """For marks: they outline cells, so the objects of an earlier run count among them."""
    unset: str = "none"
    """For a dialog's list: what leaving the option out means."""


def option(
    default: Any,
    label: str,
    help: str,
    *,
    unit: str = "",
    role: Role = "value",
    advanced: bool = False,
    saves: str = "",
    replace_with: str = "",
    cells: bool = False,
    unset: str = "none",
    **limits: Any,
) -> Any:
    """Declare an option: a bool, int, float, str or Literal, or None for "not given"."""
    field = Field(default, title=label, description=help, **limits)
    field.metadata.append(Traits(unit, role, advanced, saves, replace_with, cells, unset))
    return field


def traits(field: FieldInfo) -> Traits:
    """The traits that `option` attached to `field`."""
    return next(item for item in field.metadata if isinstance(item, Traits))


class Options(BaseModel):
    """The options of one command."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    @classmethod
    def saving(cls) -> set[str]:
        """The options that say where a file is saved, and have no part in any result."""
        files = {n: t for n, field in cls.model_fields.items() if (t := traits(field)).saves}
        return {*files, *(file.replace_with for file in files.values())}

    def files(self) -> dict[str, Path]:
        """The files that the command itself reads, by option."""
        names = (n for n, field in type(self).model_fields.items() if traits(field).role == "file")
        return {n: Path(getattr(self, n)) for n in names if getattr(self, n) is not None}

    @classmethod
    def parse(cls, values: Mapping[str, Any]) -> Self:
        """Check typed or textual values; a fault is one line that names the option."""
        try:
            return cls.model_validate(values)
        except ValidationError as error:
            fault = error.errors()[0]
            message = fault["msg"].removeprefix("Value error, ")
            if not fault["loc"]:
                raise InputError(message) from None
            name = fault["loc"][0]
            if fault["type"] == "extra_forbidden":
                known = ", ".join(cls.model_fields)
                raise InputError(f"Unknown option '{name}'. The options are: {known}.") from None
            raise InputError(f"Option '{name}' cannot be {fault['input']!r}. {message}.") from None


class Decision(NamedTuple):
    """What a command has settled for all the inputs of a run."""

    values: Mapping[str, Any] = {}
    """Options that take the place of the user's. One that names a file has the file's text."""
    notes: Sequence[str] = ()
