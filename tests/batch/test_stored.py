"""All that any release stored still opens, whole."""

import json
import shutil

import numpy as np
import pandas as pd
import pytest
import tifffile

from demarcate import Model, classify, measure, segment, track
from demarcate.io.outlines import is_object, roi_properties
from demarcate.io.read import read_image
from demarcate.io.rois import read_rois
from demarcate.objects.overlay import stored_edits
from demarcate.run.records import Record
from demarcate.run.settings import RunSettings
from demarcate.tissue.model import TissueModel
from tests.support import overlaid_labels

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
        ids = {roi_properties(roi).get("id") for roi in rois} - {None}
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
    assert holds(TissueModel.load(path).model_dump(mode="json"), json.loads(path.read_bytes()))
    image = np.moveaxis(read_image(stored / "in" / "tissue.tif").pixels[0, 0], 0, -1)
    labels = classify(image, model=path).labels
    assert np.unique(labels).tolist() == [entry.id for entry in TissueModel.load(path).classes]
    if kind == "auto":
        then = read_image(stored / "classify" / "labels" / "tissue.tif").pixels[0, 0, 0]
        assert np.array_equal(labels, then)


def test_corrections(stored, tmp_path, shell):
    assert len(stored_edits(read_image(stored / "corrected-split.tif"))) == 2
    assert shell("track", stored / "corrected-track.tif", "--out", tmp_path / "out")[0] == 0
    frames = pd.read_csv(tmp_path / "out" / "all-tables.csv")["frame"]
    assert frames.value_counts().tolist() == [2, 2, 2]


@pytest.fixture
def second(shared):
    return shared / "data" / "stored" / "d8e0daa"


def test_every_stored_file_opens(shared):
    def settings(path):
        stored = RunSettings.read(path)
        return stored.parsed_options() and holds(stored.model_dump(), json.loads(path.read_bytes()))

    def record(path):
        return holds(Record.read(path).model_dump(), json.loads(path.read_bytes()))

    def model(path):
        return holds(TissueModel.load(path).model_dump(mode="json"), json.loads(path.read_bytes()))

    def image(path):
        image = read_image(path)
        drawn = {roi_properties(roi)["id"] for roi in filter(is_object, image.overlay)}
        return not drawn or drawn == set(map(str, np.unique(overlaid_labels(image))[1:]))

    openers = {
        "settings.json": settings,
        "records/*.json": record,
        "model-*.json": model,
        "models/*.json": model,
        "*.safetensors": Model.load,
        "*.tif": image,
        "*.ome.zarr": image,
        "*.zip": read_rois,
    }
    for pattern, opens in openers.items():
        paths = sorted((shared / "data" / "stored").rglob(pattern))
        assert paths and [path for path in paths if not opens(path)] == [], pattern


def test_a_cell_model_of_version_1_gives_what_it_gave(second):
    cells = segment(second / "in/plate/B01.tif", model=second / "cells.safetensors")
    assert np.array_equal(cells.labels, tifffile.imread(second / "taught/labels/B01.tif"))
    then = pd.read_csv(second / "taught/tables/B01.csv")
    assert cells.table["confidence"].tolist() == pytest.approx(then["confidence"], abs=1e-3)


@pytest.mark.parametrize(
    ("kind", "run"), [("auto", "classify"), ("scribbles", "classify-scribbles")]
)
def test_a_tissue_model_of_version_2_gives_what_it_gave(second, kind, run):
    labels = classify(second / "in/tissue.tif", model=second / f"model-{kind}.json").labels
    assert np.array_equal(labels, tifffile.imread(second / run / "labels/tissue.tif"))


def test_corrections_of_version_2(second):
    cells = measure(second / "plate/overlays/B01.tif")
    assert np.array_equal(cells.labels, tifffile.imread(second / "plate/labels/B01.tif"))
    assert (len(cells), len(cells.undo().undo())) == (6, 6)
    assert 2 not in cells.ids and 2 in cells.undo().undo().ids
    tracks = track(second / "corrected-track.tif")
    assert (len(tracks.table), len(tracks)) == (10, 3)


def test_a_plate_made_again_keeps_its_verdicts_and_every_file(second, tmp_path, shell, contents):
    copy = shutil.copytree(second, tmp_path / "study", copy_function=shutil.copyfile)
    for folder in (copy, *filter(lambda path: path.is_dir(), copy.rglob("*"))):
        folder.chmod(0o755)
    out, before = copy / "plate", contents(copy / "plate")
    how = ("--out", out, "--overwrite")
    settings = (out / "settings.json").read_text().replace("/study", copy.as_posix())
    (tmp_path / "settings.json").write_text(settings)
    assert shell("replay", tmp_path, copy / "in/plate", *how)[0] == 0
    assert before["overlays/B01.tif"] in contents(out).values()
    summary, then = (pd.read_csv(folder / "summary.csv") for folder in (out, second / "plate"))
    assert set(then.columns) - set(summary.columns) == {"corrections"}, "those were set aside"
    assert summary["review"].tolist()[-1] == "excluded"
    assert summary["cutoff"][0] == then["cutoff"][0]


def test_tracks_are_written_as_they_were(second, tmp_path, shell):
    assert shell("replay", second / "track", second / "in/movie.tif", "--out", tmp_path)[0] == 0
    for file in ("tables/movie.csv", "tracks/movie.csv"):
        pd.testing.assert_frame_equal(
            *(pd.read_csv(f / file) for f in (tmp_path, second / "track"))
        )
    for file in ("ctc/movie/01_RES/res_track.txt", "geff/movie.geff/nodes/ids/.zarray"):
        assert (tmp_path / file).read_text() == (second / "track" / file).read_text()
    features = (
        {p.name for p in f.glob("geff/*/nodes/props/*")} for f in (tmp_path, second / "track")
    )
    assert set.__eq__(*features)
