"""What a result promises in a notebook, and that no form of the input changes it."""

import pickle
from functools import partial

import imagecodecs
import numpy as np
import pandas as pd
import pytest
import tifffile
import xarray
from matplotlib.figure import Figure
from scipy import ndimage

import demarcate
from tests.predictor import Thresholder

Y, X = np.mgrid[:70, :110]
CENTRES = [(y, x) for y in (18, 50) for x in (20, 54, 88)]
LABELS = sum(n * (np.hypot(Y - y, X - x) < 10) for n, (y, x) in enumerate(CENTRES, 1))
GLOW = ndimage.gaussian_filter(1.0 * (LABELS > 0), 1)
NOISE = np.random.default_rng(0).normal(0, 3, (*GLOW.shape, 3))
GREY = (30 + 150 * GLOW + NOISE[..., 0]).astype(np.uint8)
STAINED = ((230, 180, 210) - GLOW[..., None] * (140, 130, 70) + NOISE).astype(np.uint8)
MASK = np.uint8(255) * (LABELS > 0)

RESULTS = {
    "split": lambda: demarcate.split(MASK),
    "segment": lambda: demarcate.segment(GREY),
    "measure": lambda: demarcate.measure(LABELS, GREY),
    "track": lambda: demarcate.track([MASK, MASK]),
    "classify": lambda: demarcate.classify(STAINED, classes=2, names=["$nuclei", "$x^^$"]),
    "evaluate": lambda: demarcate.evaluate(LABELS * (LABELS != 2), LABELS),
}


def saved(path, pixels, axes):
    metadata = {"axes": axes, "unit": "um"}
    tifffile.imwrite(path, pixels, imagej=True, resolution=(2, 2), metadata=metadata)
    return path


@pytest.mark.parametrize("name", RESULTS)
def test_every_result_is_plotted_shown_saved_and_pickled(name, tmp_path):
    result, figure = RESULTS[name](), Figure()
    axes = result.plot(ax=figure.subplots())
    figure.savefig(tmp_path / "plot.png")
    assert axes.has_data()
    assert imagecodecs.png_decode(result._repr_png_()).std() > 5
    result.save(tmp_path / "out")
    tables = [*tmp_path.glob("out/tables/*.csv"), *tmp_path.glob("out/evaluation.csv")]
    assert [len(pd.read_csv(table)) for table in tables] == [len(result.table)]
    tables[0].write_text("edited")
    with pytest.raises(demarcate.InputError, match="overwrite"):
        result.save(tmp_path / "out")
    assert pickle.loads(pickle.dumps(result)).table.equals(result.table)


@pytest.mark.parametrize(
    ("name", "pixels", "axes"),
    [("split", MASK, "YX"), ("segment", GREY, "YX"), ("classify", STAINED, "YXS")],
)
def test_save_writes_what_the_shell_writes(shell, tmp_path, name, pixels, axes):
    path = saved(tmp_path / "a.tif", pixels, axes)
    assert shell(name, path, "--out", tmp_path / "shell")[0] == 0
    getattr(demarcate, name)(path).save(tmp_path / "python", "a")
    ours, theirs = (
        {file.relative_to(folder): file for file in folder.glob("[a-z]*/a.*")}
        for folder in (tmp_path / "python", tmp_path / "shell")
    )
    assert ours.keys() == theirs.keys()
    for key in (key for key in ours if key.parts[0] in ("labels", "tables", "rois", "stained")):
        assert ours[key].read_bytes() == theirs[key].read_bytes(), key


def test_an_rgb_movie_has_the_same_tracks_in_python_and_in_the_shell(shell, tmp_path):
    movie = np.stack([np.roll(STAINED, t, axis=1) for t in range(3)])
    assert (
        shell("track", saved(tmp_path / "a.tif", movie, "TYXS"), "--out", tmp_path / "out")[0] == 0
    )
    tracks = demarcate.track(movie, spacing=(0.5, 0.5))
    assert len(tracks) == len(CENTRES)
    assert np.array_equal(tifffile.imread(tmp_path / "out/labels/a.tif"), tracks.labels)


def test_channels_give_the_same_objects_wherever_they_lie():
    first = np.stack([GREY // 8 + 9, GREY, GREY[::-1] // 16])
    named = xarray.DataArray(first, {"y": Y[:, 0] * 0.5, "x": X[0] * 0.5}, ("c", "y", "x"))
    segment = partial(demarcate.segment, model=Thresholder())
    results = [
        segment(first, channel_axis=0, spacing=(0.5, 0.5)),
        segment(np.moveaxis(first, 0, -1), channel_axis=-1, spacing=(0.5, 0.5)),
        segment(named),
    ]
    assert len(results[0]) == len(CENTRES)
    assert all(result.table.equals(results[0].table) for result in results)


@pytest.mark.parametrize(
    ("image", "find"),
    [
        (GREY, lambda image: demarcate.split(MASK, image=image)),
        (GREY, demarcate.segment),
        (GREY, lambda image: demarcate.measure(LABELS, image)),
        (GREY, lambda image: demarcate.track([MASK] * 2, images=[image] * 2)),
        (STAINED, lambda image: demarcate.classify(image, classes=2)),
    ],
)
def test_reusing_the_buffer_changes_no_table(image, find):
    buffer = image.copy()
    result = find(buffer)
    buffer[:] = 0
    assert result.table.equals(find(image).table)


@pytest.mark.parametrize("name", ["split", "measure"])
def test_edited_labels_are_measured_as_they_are(name, tmp_path):
    result = RESULTS[name]()
    result.labels[result.labels == 2] = 0
    result.labels[:3, :3] = 10**6
    assert result.table["id"].tolist() == [1, 3, 4, 5, 6, 10**6]
    assert result.table["area"].iloc[-1] == 9
    np.testing.assert_allclose(result.ellipses.centres[-1], CENTRES[-1])
    result.save(tmp_path)
    assert np.array_equal(tifffile.imread(tmp_path / "labels/image.tif"), result.labels)


def test_nothing_is_written_for_an_image_in_memory(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    changed = tmp_path.stat().st_mtime_ns
    assert len(demarcate.segment(GREY, method="pr")) == len(CENTRES)
    assert tmp_path.stat().st_mtime_ns == changed
