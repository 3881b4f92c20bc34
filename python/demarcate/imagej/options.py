"""The options that only ImageJ has, and all of a command's options as one model."""

from functools import cache
from typing import Any, Literal

from pydantic import create_model

from demarcate.catalogue import Command, Extra, commands
from demarcate.core.options import Options, option
from demarcate.run.options import RunOptions

MANAGER, OVERLAY, SELECTION = "ROI Manager", "Overlay", "Selection"
"""What an option that names ROIs takes, besides a window's title and a file's path."""

ONE_TIME = {
    "discard_corrections",
    "overwrite",
    "replace",
    "replace_model",
    "save",
    "objects",
    "drawn",
    "slice",
    "frame",
}
"""Options that a dialog does not remember, since they would do harm on the next image."""


class ImageJOptions(Options):
    """Where the results go, besides the overlay."""

    label_image: bool = option(False, "Label image", "Also open the labels as an image.")
    table: bool = option(False, "Results table", "Also add a row for each to the Results table.")
    roi_manager: bool = option(False, "ROI Manager", "Also add the ROIs to the ROI Manager.")
    replace: bool = option(
        False,
        "Clear what is there",
        "First empty the overlay and, where they are ticked, the ROI Manager and the Results.",
    )
    discard_corrections: bool = option(
        False,
        "Discard corrections",
        "Find the objects anew, although some were corrected by hand.",
        advanced=True,
    )
    rois: str | None = option(
        None,
        "ROIs",
        "Areas are the clumps to split, or limit where the command looks; points are seeds.",
        role="marks",
        advanced=True,
    )
    save: str | None = option(
        None,
        "Save results in",
        "A folder for the labels, ROI file, table, overlay and the rest, laid out as in the shell.",
        role="new file",
        advanced=True,
    )
    overwrite: bool = option(
        False,
        "Overwrite saved results",
        "Replace this image's results there. Edited files are moved aside.",
        advanced=True,
    )


class PooledOptions(Options):
    """For a command that makes one result of all its inputs."""

    input: str | None = option(
        None,
        "Input folder",
        "Images, or a results folder, to take in place of the open image.",
        role="file",
    )
    overwrite: bool = option(
        False, "Replace saved files", "Move aside files that are in the way.", advanced=True
    )


_NOT_FOR_CORRECT = {"replace", "discard_corrections", "rois"}


def tick_name(extra: Extra) -> str:
    return extra.key.replace("-", "_")


@cache
def output_options(command: Command) -> type[ImageJOptions]:
    """`ImageJOptions`, with a tick for each of the command's further results."""
    ticks: dict[str, Any] = {
        tick_name(extra): (bool, option(extra.shown, extra.label, "Also show this result."))
        for extra in command.extras
    }
    return create_model("Outputs", __base__=ImageJOptions, **ticks)


def offered_outputs(command: Command) -> list[str]:
    """The names in `output_options` that apply to `command`."""
    unused = _NOT_FOR_CORRECT if command.imagej_only else set()
    if command.gives == "measurements":
        unused = _NOT_FOR_CORRECT | {"table", "roi_manager"}
    return [name for name in output_options(command).model_fields if name not in unused]


@cache
def folder_options() -> type[RunOptions]:
    """The first step of Process Folder. It depends on which commands there are."""
    names = tuple(name for name, command in commands().items() if command.gives_labels)
    choice: Any = Literal
    return create_model(
        "FolderOptions",
        __base__=RunOptions,
        input=(str | None, option(None, "Input folder", "The images' folder.", role="file")),
        output=(str | None, option(None, "Output folder", "For the results.", role="new file")),
        command=(choice[names], option("split", "Command", "What to do with each image.")),
    )
