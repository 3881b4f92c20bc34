"""The list of commands, from which every front end is built. It imports no numerical library."""

from collections.abc import Iterable
from dataclasses import dataclass
from importlib import import_module
from typing import TYPE_CHECKING, Any, Literal, cast

from demarcate.core.options import Decision, Options
from demarcate.correction.options import CorrectOptions
from demarcate.evaluation.options import SCORES_FILE, EvaluateOptions
from demarcate.measuring.options import MeasureOptions, MeasuringOptions
from demarcate.segmentation.options import SegmentOptions
from demarcate.splitting.options import SplitOptions
from demarcate.teaching.options import TrainOptions
from demarcate.tissue.options import ClassifyOptions
from demarcate.tracking.options import TrackOptions

if TYPE_CHECKING:
    from demarcate.core.executor import Chunks
    from demarcate.inputs.pooled import Openers, PooledResult
    from demarcate.inputs.request import Request
    from demarcate.views.outcome import Outcome


@dataclass(frozen=True)
class Extra:
    """A further result that the shell always writes, and that ImageJ offers with a tick."""

    key: str
    """Its key in the outcome's drawings, images or pictures."""
    label: str
    shown: bool = False


@dataclass(frozen=True)
class Command:
    """A command, as the shell, ImageJ and the reference page all present it."""

    name: str
    """The shell's word for it."""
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
        decide = getattr(self._module, "decide", None)
        return cast(Decision, decide(requests, options)) if decide else Decision()

    @property
    def _module(self) -> Any:
        """It lies beside the options, and imports the algorithms only now."""
        return import_module(f"{self.options.__module__.rpartition('.')[0]}.command")

    def result(self, request: "Request", options: Options, chunks: "Chunks | None" = None) -> Any:
        """The `Objects` or the `Tissue`."""
        if isinstance(options, MeasuringOptions):
            options = options.resolved(request)
        return self._module.run(request, options, chunks)

    def run(
        self, request: "Request", options: Options, chunks: "Chunks | None" = None
    ) -> "Outcome":
        """The views of the `result`."""
        from demarcate.views import outcome_of

        return outcome_of(self.result(request, options, chunks))

    def pool(self, inputs: "Openers", options: Options) -> "PooledResult":
        """For a command that makes one result of all its inputs."""
        return cast("PooledResult", self._module.run(inputs, options))


CLASSIFY = Command(
    "classify",
    "Classify Tissue...",
    "Tell the tissues of a colour or multispectral image apart, and stain them digitally.",
    ClassifyOptions,
    extras=(
        Extra("stained", "Stained picture", shown=True),
        Extra("scores", "Class scores"),
        Extra("spectra", "Plot of the class spectra", shown=True),
    ),
    gives="classes",
)
CORRECT = Command(
    "correct",
    "Correct Objects...",
    "Mend the overlay's objects. Mark them with points, a line or an area, or draw a new one.",
    CorrectOptions,
    gives="correction",
)
EVALUATE = Command(
    "evaluate",
    "Evaluate...",
    "Score any labels against the true cells, and show each error.",
    EvaluateOptions,
    gives="scores",
    writes=SCORES_FILE,
)
MEASURE = Command(
    "measure",
    "Measure Objects...",
    "Measure objects that you have: the overlay's, ROIs, or labels. They are never changed.",
    MeasureOptions,
    gives="measurements",
)
SEGMENT = Command(
    "segment",
    "Segment Cells...",
    "Find the cells of a raw image, split those that touch, and measure them.",
    SegmentOptions,
)
SPLIT = Command(
    "split",
    "Split Touching Objects...",
    "Split the touching objects of a mask, a thresholded image or a label image.",
    SplitOptions,
)
TRACK = Command(
    "track",
    "Track Cells...",
    "Split and follow the cells of a movie of masks, label images or raw images.",
    TrackOptions,
    movie=True,
    extras=(
        Extra("trails", "Tracks", shown=True),
        Extra("tracks", "Table of tracks", shown=True),
        Extra("lineages", "Lineage", shown=True),
        Extra("trajectories", "Trajectories"),
        Extra("plots", "Plot over time"),
    ),
)
TRAIN = Command(
    "train",
    "Train on My Cells...",
    "Teach the model your own cells, from outlines that you have checked.",
    TrainOptions,
    gives="model",
)


def commands() -> dict[str, Command]:
    """The commands that take an image, by name."""
    return {c.name: c for c in (CLASSIFY, CORRECT, EVALUATE, MEASURE, SEGMENT, SPLIT, TRACK, TRAIN)}
