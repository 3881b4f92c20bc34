"""The rows of the table: what is run, on what, and beside which peers."""

import math
import os
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

import demarcate
from benchmarks.speed import imagej, inputs, peers
from benchmarks.speed.inputs import Scene
from benchmarks.speed.peers import TRAINING_STEPS, Call
from benchmarks.speed.timing import shell

Peer = Callable[[Scene], Call]


class Task(NamedTuple):
    """One size of a row."""

    prepare: Callable[[], Call]
    scene: Scene
    """What the peers get."""
    copies: int = 1
    """So many times their work is ours."""


class Row(NamedTuple):
    task: Callable[[bool, Path], Task]
    """Takes whether it is the large one, and an empty folder."""
    peers: Mapping[str, Peer]
    is_process: bool = False
    """The command line runs in a new one, which gives its peak of memory."""
    sizes: Sequence[bool] = (False, True)


class Command(NamedTuple):
    name: str
    role: str
    """Which of the scene's arrays is the input."""
    call: Callable[[Scene], object]
    peers: Mapping[str, Peer]
    options: Mapping[str, str] = {}
    """A value that is a role stands for its file."""


def _in_python(
    command: Command, scenes: Callable[[bool], Scene], large: bool, folder: Path
) -> Task:
    return _task(command, lambda: partial(command.call, scenes(large)), scenes(large))


def _task(command: Command, prepare: Callable[[], Call], scene: Scene, copies: int = 1) -> Task:
    return Task(prepare, scene, TRAINING_STEPS if command.name == "train" else copies)


def _written(command: Command, scene: Scene, folder: Path, files: int) -> dict[str, str]:
    """The options with the paths of their files, or of their folders if there are several."""
    paths = {}
    for role in {command.role, *command.options.values()} & scene.keys():
        for number in range(files):
            path = folder / role / f"site{number}.tif"
            inputs.write_tiff(path, role, scene[role])
        paths[role] = str(path.parent if files > 1 else path)
    options = {"": command.role, **command.options}
    return {name: paths.get(value, value) for name, value in options.items()}


def _new_result(folder: Path) -> str:
    """A name that suits a folder of results as well as a model."""
    return str(folder / f"{len(list(folder.iterdir()))}.safetensors")


def _from_shell(command: Command, scene: Scene, folder: Path, files: int) -> Task:
    options = _written(command, scene, folder, files)
    words = [command.name, options.pop(""), *(f"--{n}={value}" for n, value in options.items())]
    return _task(command, partial(_run_anew, words, folder), scene, files)


def _run_anew(words: list[str], folder: Path) -> Call:
    return partial(shell, [*words, "--out", _new_result(folder)], folder)


def _in_shell(command: Command, large: bool, folder: Path) -> Task:
    return _from_shell(command, inputs.scene(large), folder, 1)


def _in_folder(command: Command, large: bool, folder: Path) -> Task:
    return _from_shell(command, inputs.scene(False), folder, 20 if large else 2)


def _in_imagej(
    command: Command, scenes: Callable[[bool], Scene], large: bool, folder: Path
) -> Task:
    options = _written(command, scenes(large), folder, 1)
    path = options.pop("")

    def prepare() -> Call:
        imp = imagej.java("ij.IJ").openImage(path)
        if command.name == "correct":
            imagej.run(imp, "split", {})
        out = {"out": _new_result(folder)} if command.name == "train" else {}
        return partial(imagej.run, imp, command.name, options | out)

    return _task(command, prepare, scenes(large))


def _correct_in_python(large: bool, folder: Path) -> Task:
    scene = inputs.scene(large)
    (cells := demarcate.split(scene["mask"])).table.head()
    return Task(lambda: lambda: cells.delete(1).table, scene)


def _tiny_files(large: bool, folder: Path) -> Task:
    one_process = COMMANDS["split"]._replace(options={"workers": "1"})
    return _from_shell(one_process, inputs.tiny(), folder, 400 if large else 40)


def _in_chunks(command: Command, is_stack: bool, large: bool, folder: Path) -> Task:
    """On two workers. The chunks are small, so that the small input has several too."""
    scene = inputs.block() if is_stack else inputs.scene(False)
    side = 4 if command.name == "split" else 2
    copies = (side // 2,) * is_stack + ((2 * side, 5 * side) if large else (side, side))
    inputs.write_zarr(folder / "large.zarr", scene[command.role], copies)
    words = [command.name, "large.zarr", *(f"--{n}={v}" for n, v in command.options.items())]
    words += ["--workers=2", f"--chunk-size={128 if is_stack else 256 * side}"]
    return Task(partial(_run_anew, words, folder), scene, math.prod(copies))


def _first_run(large: bool, folder: Path) -> Task:
    """The demo, with nothing compiled."""
    variables = os.environ | {"NUMBA_CACHE_DIR": str(folder / "cache")}
    return Task(lambda: partial(shell, ["demo"], folder, variables), {})


def _segment(scene: Scene, **options: Any) -> np.ndarray:
    return demarcate.segment(scene["image"], **options).labels


_WATERSHED = {"Watershed": peers.watershed}
_LEARNED = _WATERSHED | {"Cellpose 3": peers.cellpose, "InstanSeg": peers.instanseg}
_REGIONPROPS = {"regionprops": peers.regionprops}
COMMANDS = {
    "split": Command("split", "mask", lambda s: demarcate.split(s["mask"]).labels, _WATERSHED),
    "segment": Command("segment", "image", _segment, _LEARNED),
    "fast": Command(
        "segment", "image", partial(_segment, model="fast"), _LEARNED, {"model": "fast"}
    ),
    "measure": Command(
        "measure",
        "image",
        lambda s: demarcate.measure(s["labels"], s["image"]).table,
        _REGIONPROPS,
        {"objects": "labels"},
    ),
    "track": Command(
        "track", "movie", lambda s: demarcate.track(s["movie"]).labels, {"laptrack": peers.laptrack}
    ),
    "classify": Command(
        "classify",
        "section",
        lambda s: demarcate.classify(s["section"], classes=3).labels,
        {"k-means": peers.k_means},
        {"classes": "3"},
    ),
    "evaluate": Command(
        "evaluate",
        "found",
        lambda s: demarcate.evaluate(s["found"], s["labels"]),
        {"Cellpose's scores": peers.precision},
        {"truth": "labels"},
    ),
    "train": Command(
        "train",
        "image",
        lambda s: demarcate.train([s["image"]], [s["labels"]], steps=TRAINING_STEPS),
        {f"{TRAINING_STEPS} steps of Cellpose 3": peers.cellpose_step},
        {"labels": "labels", "steps": str(TRAINING_STEPS)},
    ),
}


def all_rows() -> dict[str, Row]:
    rows = {}
    for name, command in COMMANDS.items():
        overlay = {"Watershed and Analyze Particles": peers.particles} if name == "split" else None
        rows[f"{name}/python"] = Row(partial(_in_python, command, inputs.scene), command.peers)
        rows[f"{name}/shell"] = Row(partial(_in_shell, command), command.peers, True)
        rows[f"{name}/folder"] = Row(partial(_in_folder, command), command.peers, True)
        in_imagej = partial(_in_imagej, command, inputs.scene)
        rows[f"{name}/imagej"] = Row(in_imagej, overlay or command.peers)
    deleting = COMMANDS["split"]._replace(
        name="correct", options={"action": "delete", "objects": "1"}
    )
    rows["correct/python"] = Row(_correct_in_python, _REGIONPROPS)
    rows["correct/imagej"] = Row(partial(_in_imagej, deleting, inputs.scene), _REGIONPROPS)
    for name in ("split", "segment", "fast"):
        usual = partial(_in_python, COMMANDS[name], inputs.bbbc039)
        rows[f"{name}/bbbc039"] = Row(usual, COMMANDS[name].peers, sizes=[False])
    for name in ("split", "fast"):
        rows[f"{name}/slide"] = Row(partial(_in_chunks, COMMANDS[name], False), _WATERSHED, True)
        rows[f"{name}/stack"] = Row(partial(_in_chunks, COMMANDS[name], True), _WATERSHED, True)
    rows["split/tiny-files"] = Row(_tiny_files, _REGIONPROPS, True)
    rows["demo/first-run"] = Row(
        _first_run, {"importing Numba and pandas": peers.imports}, True, [False]
    )
    return rows
