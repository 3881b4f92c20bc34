"""Each command gives the same labels, tables, notes and flags through each of its interfaces."""

import re
from functools import cache
from typing import NamedTuple

import numpy as np
import pandas as pd
import pytest
import tifffile
from scipy import ndimage

import demarcate
from demarcate.catalogue import commands
from demarcate.cli import main
from demarcate.core.options import plain_options
from demarcate.inputs.request import Request
from demarcate.io.read import read_image
from demarcate.io.write import write_image
from tests.imagej.scenes import balls
from tests.measuring.panels import NAMES, grid, painted
from tests.support import saved

MASK = balls((64, 120), (20, 20), (20, 41), (44, 70), (18, 98), radius=12)
LABELS = ndimage.label(MASK)[0].astype(np.uint16) * 7
MOVIE = np.stack([np.roll(MASK, 2 * t, axis=1) for t in range(3)])
VOLUME = balls((12, 30, 44), (6, 14, 12), (5, 15, 31), radius=5)
NOISE = np.random.default_rng(0).normal(0, 3, MASK.shape)
GREY = (ndimage.gaussian_filter(MASK * 0.6, 1) + 30 + NOISE).astype(np.uint8)
STAINED = (np.where(MASK[..., None], (90, 60, 150), (235, 205, 220)) + NOISE[..., None]).astype(
    "u1"
)
LONE = np.stack([LABELS, LABELS * (LABELS == 14), LABELS])


class File(NamedTuple):
    pixels: np.ndarray
    axes: str = "YX"
    size: float | None = None
    step: float | None = None
    names: tuple = ()

    def write(self, path):
        stated = {"axes": self.axes, "unit": self.size and "micron", "spacing": self.step}
        stated["Labels"] = list(self.names)
        metadata = {key: value for key, value in stated.items() if value}
        resolution = (1 / (self.size or 1),) * 2
        tifffile.imwrite(path, self.pixels, imagej=True, resolution=resolution, metadata=metadata)


CASES = {
    "a mask of 65535": ("measure", File(MASK.astype("u2") * 257), {}),
    "a mask of 1 and 2": ("measure", File(np.where(MASK, 1, 2).astype("u1")), {}),
    "a mask of 1 and 2, split": ("split", File(np.where(MASK, 1, 2).astype("u1")), {}),
    "a frame's only label": ("measure", File(LONE, "TYX"), {}),
    "two channels of labels": ("measure", File(np.stack([LABELS, LABELS[::-1]]), "CYX"), {}),
    "only the labels are calibrated": ("measure", File(LABELS, size=0.5), {"image": File(GREY)}),
    "rings and positives": (
        "split",
        File(MASK),
        {"image": File(GREY, size=0.5), "ring": 1.5, "shape": True, "positive": "mean_c1"},
    ),
    "types by name": (
        "measure",
        File(grid()),
        {"image": File(painted(), "CYX", 0.5, names=NAMES), "positive": "CD3,CD8", "ring": 1.0}
        | {"neighbours": 13.0, "hot_spot": 500.0, "colocalise": "CD3,CD8", "named_columns": True},
    ),
    "a channel by its label": (
        "split",
        File(np.stack([GREY, MASK]), "CYX", names=("GFP", "mask")),
        {"channel": "mask", "positive": "GFP", "cutoff": 50.0, "geojson": True},
    ),
    "a stain behind a mask": ("split", File(MASK), {"image": File(STAINED, "YXS")}),
    "a volume": ("split", File(VOLUME, "ZYX", 0.5, 2.0), {}),
    "a volume with no z step": ("split", File(VOLUME, "ZYX", 0.5), {}),
    "an unlabelled stack": ("split", File(VOLUME, "ZYX"), {}),
    "separate slices": ("split", File(MOVIE, "ZYX"), {"stack": "slices", "min_size": 50.0}),
    "nothing": ("split", File(0 * MASK), {}),
    "a raw image": ("segment", File(GREY, size=0.5), {"spots": 1}),
    "a stained section": ("segment", File(STAINED, "YXS"), {}),
    "a named channel": ("segment", File(np.stack([GREY // 9, GREY]), "CYX"), {"channel": 2}),
    "a raw movie": ("segment", File(np.stack([GREY, GREY[::-1]]), "TYX"), {}),
    "tracks": ("track", File(MOVIE, "TYX", 0.5), {}),
    "tracks along slices": ("track", File(MOVIE, "ZYX"), {}),
    "tracks of a stain": ("track", File(np.stack([STAINED] * 2), "TYXS"), {}),
    "corrections in the file": ("measure", "corrected", {}),
    "tissue": ("classify", File(STAINED, "YXS", 0.5), {"classes": 2}),
    "bands as slices": ("classify", File(np.moveaxis(STAINED, -1, 0), "ZYX"), {"classes": 2}),
}
TABLES = ("tables", "spots", "tracks", "phenotypes")


class Given(NamedTuple):
    """A case on disk, and what the shell made of it."""

    command: str
    path: object
    options: dict
    shell: object
    notes: str


def run_in_shell(command, path, options, out, *more):
    flags = [f"--{name.replace('_', '-')}={value}" for name, value in options.items()]
    assert main([command, str(path), *flags, f"--out={out}", *more]) == 0
    return pd.read_csv(out / "summary.csv", keep_default_na=False).get("notes", [""])[0]


@pytest.fixture(scope="module")
def prepared(tmp_path_factory):
    @cache
    def prepare(name):
        (command, file, options), folder = CASES[name], tmp_path_factory.mktemp("case")
        path, options = folder / "a.tif", dict(options)
        if file == "corrected":
            File(MASK).write(path)
            found = saved("split", Request(read_image(path)))
            write_image(path, saved("correct", Request(found), action="merge", objects="2,3"))
        else:
            file.write(path)
        if "image" in options:
            options["image"].write(folder / "b.tif")
            options["image"] = folder / "b.tif"
        notes = run_in_shell(command, path, options, folder / "shell")
        return Given(command, path, options, folder / "shell", notes)

    return prepare


@pytest.fixture(params=CASES)
def case(request, prepared):
    return tuple(prepared(request.param))


def sentences(*notes):
    return sorted(filter(None, map(str.strip, ".".join(notes).split("."))))


def flags_in(folder):
    flags = pd.read_csv(folder / "summary.csv", keep_default_na=False)["flags"][0]
    return flags.split("; ") if flags else []


def assert_same_files(ours, shell):
    (labels,) = (ours / "labels").iterdir()
    assert np.array_equal(read_image(labels).pixels, read_image(shell / "labels/a.tif").pixels)
    for kind in TABLES:
        assert (ours / kind).exists() == (shell / kind).exists()
        if (shell / kind).exists():
            pd.testing.assert_frame_equal(*(pd.read_csv(f / kind / "a.csv") for f in (ours, shell)))


def test_python(case, tmp_path):
    command, path, options, shell, notes = case
    declared = plain_options(commands()[command].options)
    channels = (name for name in options if declared.get(name, "")[:1] == (True,))
    from_zero = {name: options[name] - 1 for name in channels if isinstance(options[name], int)}
    result = getattr(demarcate, command)(path, **options | from_zero)
    assert sentences(*result.notes) == sentences(notes)
    assert command == "classify" or list(result.flags) == flags_in(shell)
    written = pd.read_csv(shell / "tables/a.csv")
    assert list(result.table) == list(written)
    for name, values in written.select_dtypes("number").items():
        from_one = result.table[name] + (name in ("frame", "slice", "channel"))
        np.testing.assert_allclose(from_one.astype(float), values, rtol=1e-6, atol=1e-9)
    assert np.array_equal(result.labels.squeeze(), tifffile.imread(shell / "labels/a.tif"))
    result.save(tmp_path, "a")
    assert_same_files(tmp_path, shell)


@pytest.mark.parametrize("name", [name for name in CASES if CASES[name][0] != "track"])
def test_chunks(prepared, name, tmp_path):
    """`track` has no chunks: it always reads one frame at a time."""
    command, path, options, shell, notes = prepared(name)
    assert run_in_shell(command, path, options, tmp_path, "--chunk-size=32") == notes
    assert flags_in(tmp_path) == flags_in(shell)
    assert_same_files(tmp_path, shell)


def test_imagej(headless, case, tmp_path):
    command, path, options, shell, notes = case
    typed = " ".join(
        name if value is True else f"{name}=[{value}]" for name, value in options.items()
    )
    imp = headless.open(path)
    headless.run(
        imp,
        commands()[command].menu,
        f"{typed} {'table' * (command != 'measure')} save=[{tmp_path}]",
    )
    assert_same_files(tmp_path, shell)
    flags = [f"{flag} (see Empty numbers in the manual)" for flag in flags_in(shell)]
    assert sentences(*re.findall(r"a\.tif: (.*)", headless.log())) == sentences(notes, *flags)
    written = pd.read_csv(shell / "tables/a.csv")
    for name, values in written.select_dtypes("number").items():
        np.testing.assert_allclose(headless.column(name), values, rtol=1e-6, atol=1e-9)


def test_scores(headless, tmp_path):
    labels, truth = tmp_path / "a.tif", tmp_path / "truth.tif"
    File(np.where(MASK, 1, 2).astype("u1")).write(labels)
    File(LABELS).write(truth)
    main(["evaluate", str(labels), f"--truth={truth}", f"--out={tmp_path / 'shell'}"])
    demarcate.evaluate(labels, truth).save(tmp_path / "python")
    typed = f"truth=[{truth}] out=[{tmp_path / 'imagej'}]"
    headless.run(headless.open(labels), commands()["evaluate"].menu, typed)
    shell, *others = (
        pd.read_csv(tmp_path / way / "evaluation.csv") for way in ("shell", "python", "imagej")
    )
    assert shell[["tp", "fp", "fn"]].to_numpy().tolist() == [[3, 0, 0]]
    assert all(shell.equals(other) for other in others)
