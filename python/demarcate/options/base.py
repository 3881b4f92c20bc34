"""How a command and its options are declared. Nothing here imports a numerical library."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, Self, cast

from pydantic import BaseModel, ConfigDict, Field, ValidationError
from pydantic.fields import FieldInfo

from demarcate.core.errors import InputError

if TYPE_CHECKING:
    from demarcate.commands.contract import Outcome, Request
    from demarcate.commands.findings import Findings, Openers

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


@dataclass(frozen=True)
class Extra:
    """A further result that the shell always writes, and that ImageJ offers with a tick."""

    key: str
    """Its key in the outcome's drawings, images or pictures."""
    label: str
    shown: bool = False


class Decision(NamedTuple):
    """What a command has settled for all the inputs of a run."""

    values: Mapping[str, Any] = {}
    """Options that take the place of the user's. One that names a file has the file's text."""
    notes: Sequence[str] = ()


@dataclass(frozen=True)
class Command:
    """A command, as the shell, ImageJ and the reference page all present it."""

    name: str
    """The shell's word for it, and the module in `demarcate.commands` that has its `run`."""
    menu: str
    summary: str
    options: type[Options]
    movie: bool = False
    """It streams frames: files are opened lazily, and a folder of single frames is one input."""
    extras: tuple[Extra, ...] = ()
    gives: Literal["objects", "classes", "measurements", "correction", "model", "scores"] = (
        "objects"
    )
    """Objects and classes are labels of each input. Measurements are of objects that are there
    already, and a correction changes those of an open image.
    A model and scores are of all inputs together, and go to the path in the option `out`."""
    writes: str = ""
    """If `out` is a folder, its main file."""

    @property
    def gives_labels(self) -> bool:
        """Whether it can be run on each file of a folder."""
        return self.gives in ("objects", "classes", "measurements")

    @property
    def imagej_only(self) -> bool:
        return self.gives == "correction"

    def decide(self, requests: Iterable["Request"], options: Options) -> Decision:
        """Settle what must be the same for all inputs, from a few that are spread over the run.

        A command that needs this has a `decide` beside its `run`. The values are stored with the
        settings, and used again when files are added or the run is replayed.
        """
        module = import_module(f"demarcate.commands.{self.name}")
        if not hasattr(module, "decide"):
            return Decision()
        return cast(Decision, module.decide(requests, options))

    def run(self, request: "Request", options: Options) -> "Outcome":
        """Run the command, importing its algorithms only now."""
        module = import_module(f"demarcate.commands.{self.name}")
        return cast("Outcome", module.run(request, options))

    def pool(self, inputs: "Openers", options: Options) -> "Findings":
        """`run`, for a command that makes one result of all its inputs."""
        module = import_module(f"demarcate.commands.{self.name}")
        return cast("Findings", module.run(inputs, options))
