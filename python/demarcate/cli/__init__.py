"""The `demarcate` command. Numerical libraries are imported only once there is work to do."""

import sys
from collections.abc import Sequence
from io import TextIOWrapper

from cyclopts import App, CycloptsError, Group, Parameter

from demarcate import __version__
from demarcate.catalogue import commands
from demarcate.cli import imagej
from demarcate.cli.demo import demo
from demarcate.cli.runs import replay, shell_command
from demarcate.core.errors import InputError, explained


def build_app() -> App:
    """All subcommands; those that take images come from their declarations."""
    app = App(
        name="demarcate",
        help="Split touching cells, and tell apart tissue classes of nearly equal colour.",
        version=__version__,
        default_parameter=Parameter(negative=()),
        help_format="plaintext",
        result_action="return_value",
        suppress_keyboard_interrupt=False,
    )
    images, fiji, other = (Group.create_ordered(name) for name in ("Images", "Fiji", "Other"))
    for command in commands().values():
        if not command.imagej_only:
            app.command(shell_command(command), name=command.name, group=images)
    app.command(replay, group=images)
    for function in (imagej.install, imagej.uninstall, imagej.doctor, imagej.package, imagej.fiji):
        app.command(function, group=fiji)
    app.command(demo, group=other)
    app["--help"].group = app["--version"].group = other
    return app


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command line. The status is 0 for success, 1 for a failure, and 2 for bad usage."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    try:
        return build_app()(arguments, exit_on_error=False, print_error=False) or 0
    except CycloptsError as error:
        error.verbose = False
        return _complain(f"{error} See --help.", 2)
    except (InputError, OSError, MemoryError) as error:
        return _complain(explained(error), 1)
    except KeyboardInterrupt:
        return _complain("Stopped. Finished files are kept, and the same command resumes.", 130)


def _complain(message: str, status: int) -> int:
    print("demarcate:", *message.split(), file=sys.stderr)
    return status
