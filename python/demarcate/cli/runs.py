"""The subcommands that run over files."""

import os
import re
from collections.abc import Callable, Iterator, Sequence
from inspect import Parameter as Argument
from inspect import Signature
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from cyclopts import Group, Parameter

from demarcate import __version__
from demarcate.catalogue import Command, commands
from demarcate.core.errors import InputError
from demarcate.core.options import Options, traits
from demarcate.core.progress import log
from demarcate.run.options import RunOptions

if TYPE_CHECKING:
    from demarcate.run.settings import RunSettings

_FILES, _OPTIONS, _ADVANCED, _RUN = (
    Group.create_ordered(name) for name in ("Files", "Options", "Advanced options", "The run")
)
_Inputs = Annotated[Path, Parameter(name="INPUT", help="Image files, or folders.", group=_FILES)]
_Out = Annotated[Path, Parameter(help="The folder for the results.", group=_FILES)]
_POOLED_RUN = ("overwrite", "recursive", "voxel_size", "planes")


def shell_command(command: Command) -> Callable[..., int]:
    """A function whose signature Cyclopts turns into the command's flags and help."""

    def run(*inputs: Path, **values: Any) -> int:
        if not inputs:
            raise InputError("Name at least one image file or folder.")
        how = RunOptions.parse({name: values.pop(name) for name in of_run if name in values})
        if command.gives_labels:
            out = values.pop("out")
            return execute(command, _expanded(inputs), out, command.options.parse(values), how)
        return _pool(command, _expanded(inputs), command.options.parse(values), how)

    of_run = RunOptions.model_fields if command.gives_labels else _POOLED_RUN
    arguments = [
        Argument("inputs", Argument.VAR_POSITIONAL, annotation=_Inputs),
        *[Argument("out", Argument.KEYWORD_ONLY, annotation=_Out)] * command.gives_labels,
        *_flags(command.options),
        *(flag for flag in _flags(RunOptions, _RUN) if flag.name in of_run),
    ]
    run.__dict__["__signature__"] = Signature(arguments)
    run.__annotations__ = {argument.name: argument.annotation for argument in arguments}
    run.__doc__ = command.summary
    return run


def _flags(options: type[Options], group: Group | None = None) -> Iterator[Argument]:
    for name, field in options.model_fields.items():
        unit = traits(field).unit
        flag = Parameter(
            help=f"{field.description} [{unit}]" if unit else field.description,
            group=group or (_ADVANCED if name in options.advanced() else _OPTIONS),
            negative=f"--no-{name.replace('_', '-')}" if field.default is True else (),
            show_default=field.default is not None and field.default is not False,
        )
        kind = Annotated[field.annotation, flag]  # type: ignore[name-defined]
        default = Argument.empty if field.is_required() else field.default
        yield Argument(name, Argument.KEYWORD_ONLY, default=default, annotation=kind)


def replay(
    settings: Annotated[
        Path, Parameter(help="A results folder, or its settings.json.", group=_FILES)
    ],
    /,
    *inputs: _Inputs,
    out: _Out,
    overwrite: bool = False,
    workers: int | None = None,
    scheduler: str | None = None,
) -> int:
    """Run saved settings again, on the same inputs or on those named."""
    from demarcate.run.settings import RunSettings

    saved = RunSettings.read(settings)
    if saved.version != __version__:
        print(f"These settings were saved by Demarcate {saved.version}; this is {__version__}.")
    run = saved.run_options(overwrite=overwrite, workers=workers, scheduler=scheduler)
    paths = _expanded(inputs) or [Path(path) for path in saved.inputs]
    command = commands()[saved.command]
    if not (command.gives_labels and paths):
        raise InputError(f"{settings} is not from a run that can be replayed.")
    options = saved.parsed_options()
    options = options.parse(options.model_dump(exclude=options.saving()))
    return execute(command, paths, out, options, run, saved)


def _expanded(paths: Sequence[Path]) -> list[Path]:
    """With * and ? filled in, which the shells of Windows leave to the program."""

    def matches(path: Path) -> list[Path]:
        if os.path.lexists(path := path.expanduser()):
            return []
        pattern = re.sub(r"\*+", "*", str(path.relative_to(path.anchor))).replace("[", "[[]")
        return sorted(file for file in Path(path.anchor).glob(pattern) if file.name[0] != ".")

    return [found for path in paths for found in matches(path) or [path]]


def execute(
    command: Command,
    inputs: Sequence[Path],
    out: Path,
    options: Options,
    run: RunOptions,
    replayed: "RunSettings | None" = None,
) -> int:
    """Run with progress on the terminal, and end with one line on the outcome."""
    from demarcate.cli.display import showing_progress
    from demarcate.run.folder import run_batch

    with showing_progress():
        report = run_batch(command, inputs, out, options, run, replayed=replayed)
    results = [*report.made.values(), *report.kept.values()]
    if results:
        parts = [f"{len(results):,} done"]
        parts += [f"{len(report.kept):,} of them earlier"] * bool(report.kept)
        parts += [f"{len(report.failed):,} failed"] * bool(report.failed)
        rows = sum(summary.rows for summary in results)
        print(f"{', '.join(parts)}; {rows:,} table rows. To review: {out / 'contact-sheet.html'}")
    return 1 if report.failed else 0


def _pool(command: Command, inputs: Sequence[Path], options: Options, run: RunOptions) -> int:
    """The same for a command that makes one result of all its inputs."""
    from demarcate.cli.display import showing_progress
    from demarcate.run.pooled import run_pooled

    with showing_progress():
        findings = run_pooled(command, inputs, options, run)
        for note in findings.notes:
            log(note)
    if findings.table is not None:
        print(findings.table.to_string(index=False, na_rep="", float_format="{:.3f}".format))
    print(findings.summary)
    return 0
