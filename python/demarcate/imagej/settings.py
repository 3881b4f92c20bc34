"""Between the text of dialogs and macros, checked options, and `settings.json`."""

import re
import zlib
from collections.abc import Collection, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, Literal, TypeVar, get_args, get_origin

from pydantic.fields import FieldInfo

from demarcate.catalogue import commands
from demarcate.core.errors import InputError
from demarcate.core.options import Options, traits
from demarcate.imagej.host import Host
from demarcate.imagej.macro import show
from demarcate.imagej.menu import FOLDER
from demarcate.run.options import RunOptions

Declared = TypeVar("Declared", bound=Options)

MANAGER, OVERLAY, SELECTION = "ROI Manager", "Overlay", "Selection"
"""What an option that names ROIs takes, besides a window's title and a file's path."""
MODELS = "Demarcate models"
"""The folder for them in the user's home."""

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


def parse(values: Mapping[str, Any], *models: type[Options], unused: Collection[str] = ()) -> Any:
    """Each model's own among `values`, checked. A value that none of them has is refused."""
    known = [name for model in models for name in model.model_fields if name not in unused]
    for name in values:
        if name not in known:
            raise InputError(f"Unknown option '{name}'. The options are: {', '.join(known)}.")
    return tuple(check(model, values) for model in models)


def check(model: type[Declared], values: Mapping[str, Any]) -> Declared:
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
    dumps = (each.model_dump(exclude_defaults=True) for each in options)
    return {name: value for dump in dumps for name, value in dump.items()}


def with_loaded(name: str, values: Mapping[str, Any]) -> dict[str, Any]:
    """`values`, and for those left out, what the file in their option `settings` has."""
    given = dict(values)
    if (named := given.pop("settings", None)) is None:
        return given
    from demarcate.run.decisions import applied
    from demarcate.run.settings import RunSettings

    saved = RunSettings.read(path := Path(str(named)).expanduser())
    if name not in (FOLDER, saved.command):
        raise InputError(f"{path} has the settings of {commands()[saved.command].menu}")
    options, decided = saved.parsed_options(), saved.decided.options if saved.decided else {}
    folder = Path.home() / MODELS / f"from-settings-{zlib.crc32(repr(decided).encode()):x}"
    if any(traits(type(options).model_fields[option]).role == "file" for option in decided):
        folder.mkdir(parents=True, exist_ok=True)
    loaded = changed(applied(options, decided, folder))
    if name == FOLDER:
        loaded |= {"command": saved.command, **changed(saved.run_options())}
    return {option: show(value) for option, value in loaded.items()} | given


def save(host: Host, path: Path, name: str, values: Mapping[str, Any]) -> None:
    """As Process Folder would write them. Windows and their ROIs belong to no protocol."""
    from demarcate.io.guard import Guard
    from demarcate.run.settings import RunSettings

    command = commands()[values["command"] if name == FOLDER else name]
    options = check(command.options, values if name == FOLDER else lasting(command.options, values))
    options = options.parse(options.model_dump(exclude=options.saving()))
    saved = RunSettings.of(command, options, check(RunOptions, values if name == FOLDER else {}))
    Guard(path.parent, []).write(path, saved.model_dump_json(indent=2).encode())


def lasting(options: type[Options], values: Mapping[str, Any]) -> dict[str, Any]:
    """Those of `options` that hold for other images too."""
    fields = options.model_fields
    names = (fields.keys() - options.saving()) & values.keys()
    return {n: values[n] for n in sorted(names) if traits(fields[n]).role in ("value", "file")}


def note_model(host: Host, path: str) -> None:
    """Objects name their model by its digest. This lets a click find its file again."""
    from demarcate.models.model import as_model

    with suppress(InputError):  # it is a tissue model
        host.call("remember", key=as_model(path).name, text=Path(path).expanduser().absolute())
