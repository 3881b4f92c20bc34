"""All that release 0.1.0 stored still opens, whole."""

import json
import shutil

import numpy as np
import pandas as pd
import pytest

from demarcate import classify
from demarcate.commands.corrections import read_edits
from demarcate.commands.overlaid import own_properties
from demarcate.io.read import read_image
from demarcate.io.rois import read_rois
from demarcate.run.records import Record
from demarcate.tissue.model import Model

RUNS = {"split": "mask", "split-zarr": "mask", "segment": "raw", "track": "movie"}
RUNS["classify"] = "tissue"


@pytest.fixture
def stored(shared):
    return shared / "data" / "stored" / "f96e2a3"


def holds(read, written):
    """Whether all that was written is in what was read."""
    if isinstance(written, dict):
        return all(holds(read[key], value) for key, value in written.items())
    return read == written


@pytest.mark.parametrize(("run", "name"), RUNS.items())
def test_records_labels_and_rois(stored, run, name):
    path = stored / run / ".demarcate" / "records" / f"{name}.json"
    assert holds(Record.read(path).model_dump(), json.loads(path.read_bytes()))
    table = pd.read_csv(stored / run / "tables" / f"{name}.csv")
    (labels,) = (stored / run / "labels").iterdir()
    assert np.count_nonzero(np.asarray(read_image(labels).pixels)) == table["pixels"].sum()
    overlays = [read_image(file).overlay for file in (stored / run).glob("overlays/*")]
    for rois in (read_rois(stored / run / "rois" / f"{name}.zip"), *overlays):
        ids = {own_properties(roi).get("id") for roi in rois} - {None}
        assert ids == set(table["id"].astype(str))


@pytest.mark.parametrize(("run", "name"), RUNS.items())
def test_settings_replay_over_their_own_folder_and_lose_nothing(
    stored, tmp_path, shell, contents, run, name
):
    out, source = tmp_path / run, stored / "in" / f"{name}.tif"
    shutil.copytree(stored / run, out, copy_function=shutil.copyfile)
    for folder in (out, *filter(lambda path: path.is_dir(), out.rglob("*"))):
        folder.chmod(0o755)
    before, old = contents(out), pd.read_csv(out / "all-tables.csv")
    assert "another version" in shell("replay", stored / run, source, "--out", out)[2][-1]
    assert shell("replay", stored / run, source, "--out", out, "--overwrite")[0] == 0
    assert set(before.values()) <= set(contents(out).values())
    new = pd.read_csv(out / "all-tables.csv")
    assert set(old.columns) <= set(new.columns)
    assert new[["file", "id", "frame"]].equals(old[["file", "id", "frame"]])


@pytest.mark.parametrize("kind", ["auto", "scribbles", "ekm"])
def test_models(stored, kind):
    path = stored / f"model-{kind}.json"
    assert holds(Model.load(path).model_dump(mode="json"), json.loads(path.read_bytes()))
    image = np.moveaxis(read_image(stored / "in" / "tissue.tif").pixels[0, 0], 0, -1)
    labels = classify(image, model=path).labels
    assert np.unique(labels).tolist() == [entry.id for entry in Model.load(path).classes]
    if kind == "auto":
        then = read_image(stored / "classify" / "labels" / "tissue.tif").pixels[0, 0, 0]
        assert np.array_equal(labels, then)


def test_corrections(stored, tmp_path, shell):
    assert len(read_edits(read_image(stored / "corrected-split.tif"))) == 2
    assert shell("track", stored / "corrected-track.tif", "--out", tmp_path / "out")[0] == 0
    frames = pd.read_csv(tmp_path / "out" / "all-tables.csv")["frame"]
    assert frames.value_counts().tolist() == [2, 2, 2]
