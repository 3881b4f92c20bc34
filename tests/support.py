"""Where the real images are, and the Java libraries. Benchmarks use them too."""

from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from demarcate.catalogue import commands
from demarcate.core.engine import Engine
from demarcate.core.executor import in_chunks
from demarcate.core.fields import list_fields
from demarcate.core.grid import whole_box
from demarcate.inputs.request import Request
from demarcate.objects.labels import DenseLabels
from demarcate.objects.overlay import read_objects
from demarcate.objects.store import Objects, Part, Specimen
from demarcate.packaging.downloads import jar
from demarcate.run.writer import write_results
from demarcate.views import outcome_of
from demarcate.views.objects import outline_rois

ROOT = Path(__file__).resolve().parents[1]
SHARED = ROOT.parent / "shared"

IMAGEJ = "net.imagej:ij:1.54p"
PATCHER = (
    "net.imagej:ij1-patcher:2.0.0",
    "org.javassist:javassist:3.30.2-GA",
    "io.github.classgraph:classgraph:4.8.179",
)


@cache
def imagej_class(name: str) -> Any:
    """A class of ImageJ, in a headless Java machine inside this process."""
    import jpype

    if not jpype.isJVMStarted():
        jpype.startJVM("-Djava.awt.headless=true", classpath=[str(jar(IMAGEJ))])
    return jpype.JClass(name)


def write_in_chunks(name, request, options, folder, side):
    """Run a command as on a file that stays on disk, and write its results as "a"."""
    with in_chunks(lambda: request, Engine(1), folder.parent, side) as chunks:
        return write_results(commands()[name].run(request, options, chunks), folder, "a").summary


def as_saved(result):
    """The image of a command's result, with the overlay and the properties that it would save."""
    outcome = outcome_of(result)
    drawn = [roi for draw in (outcome.rois, *outcome.drawings.values()) for roi in draw()]
    return outcome.overlaid(drawn)


def saved(name, request, **values):
    """Run a command. Returns the image that it would save as the overlay file."""
    command = commands()[name]
    return as_saved(command.result(request, command.options.parse(values)))


def label_rois(labels):
    """The outlines of a label image's objects, as a command draws them."""
    parts = []
    for field in list_fields(labels, "slices", range(labels.channels)):
        plane = labels.frame(field.t)[field.z, field.c].astype(np.int32)
        ids = {"id": np.unique(plane[plane > 0])}
        parts.append(Part(field, whole_box(labels, field), ids, DenseLabels(plane)))
    return outline_rois(Objects(Specimen(labels, False), parts))


def overlaid_labels(image):
    """The labels of the objects in an image's overlay, with the axes t, z, y and x."""
    return np.asarray(outcome_of(read_objects(Request(image))).labels.pixels)[:, :, 0].astype(int)
