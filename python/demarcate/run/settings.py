"""What was run, as saved beside the results for replaying it."""

import hashlib
import json
import os
from collections.abc import Container, Iterable
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import BaseModel, ValidationError

from demarcate import __version__
from demarcate.catalogue import Command, commands
from demarcate.core.errors import InputError
from demarcate.core.options import Options, traits
from demarcate.experiment.units import UNTIMED, Units
from demarcate.models.model import as_model
from demarcate.run.options import RunOptions
from demarcate.run.sources import file_digest


class Decided(BaseModel):
    """What a run has settled for all its files."""

    unit: str
    time_unit: str = UNTIMED
    channels: list[str] = []
    """Their names, in the order that every file is brought into. Without names, each is empty."""
    options: dict[str, Any]
    """They take the place of the user's. One that names a file has the file's text."""
    given: dict[str, Any]
    """The settings that this was decided under. With others, it is decided anew."""
    read: list[str] = []
    """The digests of the files, such as scribbles, that `options` have taken the place of."""
    notes: list[str] = []
    """What the user should know about these decisions. They hold for every result."""
    images: int = 0
    """How many the study had."""
    roles: list[str] = []
    """The kinds of control among them."""
    outgrown: list[str] = []
    """The identities of results from earlier decisions, which are made again without asking."""

    @property
    def units(self) -> Units:
        return Units(self.unit, self.time_unit)

    @property
    def shaping(self) -> list[Any]:
        """What the results depend on."""
        return [self.units, self.options, *filter(None, self.channels)]


class RunSettings(BaseModel):
    """The content of `settings.json`."""

    format: Literal[1] = 1
    version: str
    command: str
    options: dict[str, Any]
    voxel_size: str | None = None
    planes: Literal["slices", "frames", "channels", "colours"] | None = None
    project: Literal["max", "sharpest"] | None = None
    chunk_size: int | None = None
    recursive: bool = False
    pattern: str | None = None
    plate_map: str | None = None
    plate_maps: dict[str, str] = {}
    """By input, once the inputs have been run with different maps."""
    readout: str | None = None
    inputs: list[str]
    decided: Decided | None = None

    @classmethod
    def of(
        cls, command: Command, options: Options, run: RunOptions, inputs: Iterable[Path] = ()
    ) -> Self:
        """With every path made absolute."""
        values = {**run.model_dump(include={*cls.model_fields}), "options": _stored(options)}
        values["plate_map"] = run.plate_map and str(absolute(Path(run.plate_map)))
        return cls(version=__version__, command=command.name, inputs=[*map(str, inputs)], **values)

    @classmethod
    def read(cls, path: Path) -> "RunSettings":
        """From a `settings.json`, or a results folder that has one."""
        path = path / "settings.json" if path.is_dir() else path
        try:
            stored = json.loads(path.read_bytes())
            if isinstance(stored, dict) and stored.get("format", 1) != 1:
                raise InputError(f"{path} is from a newer Demarcate. Update this one.")
            settings = cls.model_validate(stored)
        except (ValidationError, json.JSONDecodeError, UnicodeDecodeError, RecursionError):
            raise InputError(f"{path} is not the settings.json of a Demarcate run.") from None
        if settings.command not in commands():
            raise InputError(f"{path} names the unknown command {settings.command!r}.")
        return settings

    def write(self, path: Path) -> None:
        path.write_text(json.dumps(self.model_dump(), indent=2) + "\n", "ascii")

    def parsed_options(self) -> Options:
        return commands()[self.command].options.parse(self.options)

    def run_options(self, **more: Any) -> RunOptions:
        return RunOptions.parse(self.model_dump(include={*RunOptions.model_fields}) | more)

    def added_to(self, earlier: "RunSettings") -> Self:
        """These settings, for the inputs of both runs that are still there."""
        inputs = dict.fromkeys([*filter(os.path.exists, earlier.inputs), *self.inputs])
        recursive = self.recursive or earlier.recursive
        maps = {i: str(named) for i in earlier.inputs if (named := earlier.plate_map_of(Path(i)))}
        if self.plate_map:
            maps = {i: m for i, m in maps.items() if not _nearest(Path(i), self.inputs)}
            maps |= dict.fromkeys(self.inputs, self.plate_map) | self.plate_maps
        maps = {i: named for i, named in maps.items() if Path(named).exists()}
        kept = {
            "inputs": list(inputs),
            "recursive": recursive,
            "plate_map": self.plate_map or next(reversed(maps.values()), None),
            "plate_maps": maps if len({*maps.values()}) > 1 else {},
        }
        return self.model_copy(update=kept)

    def plate_map_of(self, image: Path) -> Path | None:
        """The map that the image was last run with."""
        named = self.plate_maps.get(_nearest(image, self.plate_maps))
        named = named if self.plate_maps else self.plate_map
        return Path(named) if named else None

    def essentials(self) -> dict[str, Any]:
        """What shapes the results. Of a file, only that one was given: its content counts apart."""
        options = self.parsed_options()
        values = options.model_dump(exclude=options.saving())
        for name, value in values.items():
            declared = traits(type(options).model_fields[name])
            if declared.role != "value" and value and value not in declared.words:
                values[name] = declared.role
        shaping = {"command", "voxel_size", "planes", "project", "pattern"}
        return values | self.model_dump(include=shaping)

    def identity(self) -> str:
        """Equal for runs whose results may share a folder."""
        files = {name: file_digest(path) for name, path in self.parsed_options().files().items()}
        if "model" in self.options and commands()[self.command].gives == "objects":
            files["model"] = as_model(self.options["model"]).digest
        decided = self.decided and self.decided.shaping
        text = json.dumps([self.version, self.essentials(), files, self.chunk_size, decided])
        return hashlib.sha256(text.encode()).hexdigest()


def absolute(path: Path) -> Path:
    """With its folder resolved, and its own name kept even if it is a link."""
    path = path.expanduser()
    return path.resolve() if path.name in ("", "..") else path.parent.resolve() / path.name


def _stored(options: Options) -> dict[str, Any]:
    values = options.model_dump()
    for name, declared in type(options).model_fields.items():
        if traits(declared).role != "value" and values[name] not in (None, *traits(declared).words):
            values[name] = str(absolute(Path(values[name])))
    return values


def _nearest(path: Path, inputs: Container[str]) -> str:
    """The innermost of the inputs that is or holds `path`, or else an empty text."""
    return next((str(place) for place in (path, *path.parents) if str(place) in inputs), "")
