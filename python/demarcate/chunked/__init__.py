"""Run a command on an image that does not fit in memory, with the results of a whole-image run."""

from collections.abc import Callable
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, cast

if TYPE_CHECKING:
    from demarcate.commands.contract import Request
    from demarcate.commands.results import Summary
    from demarcate.core.engine import Engine
    from demarcate.options.base import Options


def write_chunked(
    command: str,
    open_request: Callable[[], "Request"],
    options: "Options",
    folder: Path,
    name: str,
    chunk_size: int | None,
    engine: "Engine",
) -> "Summary":
    """Write the results of split, segment or classify to `folder/KIND/name.SUFFIX`.

    Parameters
    ----------
    command
        The command's name.
    open_request
        Opens the input with lazy pixels. It is pickled, and called once in each process.
    options
        The command's options.
    folder
        A new folder. Workers must see it, and its parent, which takes scratch files.
    name
        The results' name.
    chunk_size
        The side of a chunk in pixels, or None for chunks that suit the file.
    engine
        Runs the tasks.
    """
    from demarcate.chunked.work import Target

    write = import_module(f"demarcate.chunked.{command}").write
    return cast("Summary", write(open_request, options, Target(folder, name, chunk_size), engine))
