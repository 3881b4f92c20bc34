import csv
import json

import numpy as np
import pandas as pd
import pytest
import tifffile

from demarcate.io.read import read_image
from demarcate.run.pairing import pair
from demarcate.run.plan import Search, plan
from demarcate.run.sources import Item


def save(path, array, **how):
    path.parent.mkdir(parents=True, exist_ok=True)
    tifffile.imwrite(path, array, **how)
    return path


def test_one_bad_file_is_reported_and_the_rest_go_on(tmp_path, shell, pair_mask):
    for name in ("w10", "w2"):
        save(tmp_path / "in" / f"{name}.tif", pair_mask)
    (tmp_path / "in" / "w5.tif").write_bytes(b"II*\0")
    (tmp_path / "in" / "._w2.tif").write_bytes(b"left by macOS")
    (tmp_path / "in" / "notes.txt").write_text("not an image")
    status, _, errors = shell("split", tmp_path / "in", "--out", tmp_path / "out")
    assert (status, len(errors)) == (1, 2)
    assert errors[0].endswith("is read: notes.txt.")
    assert "w5.tif is truncated" in errors[1]
    combined = pd.read_csv(tmp_path / "out" / "all-tables.csv")
    assert combined["file"].tolist() == ["w2"] * 3 + ["w10"] * 3


def test_files_of_one_name_do_not_collide(tmp_path):
    names = ["p1/a.tif", "p2/a.tif", "p2/A.png", "p2/deep/b.tif", "p1_a.tif", "out/labels/a.tif"]
    for name in names:
        save(tmp_path / name, np.zeros((2, 2), np.uint8))
    items = plan([tmp_path, tmp_path / names[0]], Search(tmp_path / "out", recursive=True))
    assert len({item.name.casefold() for item in items}) == len(items) == 5


def test_every_series_of_a_file_is_run(tmp_path, shell, pair_mask):
    with tifffile.TiffWriter(tmp_path / "a.ome.tif") as tiff:
        tiff.write(pair_mask)
        tiff.write(pair_mask[:, 56:])
    assert shell("split", tmp_path / "a.ome.tif", "--out", tmp_path)[0] == 0
    files = pd.read_csv(tmp_path / "all-tables.csv")["file"].tolist()
    assert files == ["a_series1"] * 3 + ["a_series2"]


def test_masks_pair_with_images_by_name(tmp_path, shell, pair_mask):
    for level, (mask, image) in enumerate([("a", "a"), ("b_mask", "B"), ("c", "other")], 1):
        save(tmp_path / "masks" / f"{mask}.tif", pair_mask)
        channels = np.stack([np.full_like(pair_mask, level * n) for n in (1, 10)])
        calibration = {"resolution": (2, 2), "metadata": {"axes": "CYX", "unit": "um"}}
        save(tmp_path / "images" / f"{image}.tif", channels, imagej=True, **calibration)
    arguments = ["--image", tmp_path / "images", "--out", tmp_path / "out"]
    status, _, errors = shell("split", tmp_path / "masks", *arguments)
    assert (status, len(errors)) == (1, 1)
    assert errors[0].startswith("c: ")
    table = pd.read_csv(tmp_path / "out" / "all-tables.csv")
    means = table.groupby("file")[["mean_c1", "mean_c2"]].mean()
    assert means.to_numpy().tolist() == [[1, 10], [2, 20]]
    assert (table["area"] * 4 == table["pixels"]).all()


def test_one_image_is_not_paired_with_two_masks(tmp_path, shell, pair_mask):
    for name in ("masks/p1/a.tif", "masks/p2/a.tif", "images/a.tif"):
        save(tmp_path / name, pair_mask)
    arguments = ["--image", tmp_path / "images", "--out", tmp_path / "out", "--recursive"]
    status, _, errors = shell("split", tmp_path / "masks", *arguments)
    assert status == 1
    assert ["another input" in line for line in errors] == [True, True]


def test_names_and_units_stay_text(tmp_path, shell, pair_mask):
    save(tmp_path / "in" / "=1+1 & [b].tif", pair_mask, imagej=True, metadata={"unit": "@SUM(1)"})
    assert shell("split", tmp_path / "in", "--out", tmp_path / "out")[0] == 0
    with (tmp_path / "out" / "all-tables.csv").open(newline="") as file:
        row = next(csv.DictReader(file))
    assert (row["file"], row["unit"]) == ("'=1+1 & [b]", "'@SUM(1)")


def test_settings_are_replayed(tmp_path, shell, pair_mask, monkeypatch):
    save(tmp_path / "a.tif", pair_mask)
    monkeypatch.chdir(tmp_path)
    assert shell("split", "a.tif", "--out", "one", "--count", 3, "--voxel-size", "0.5,0.5")[0] == 0
    monkeypatch.chdir(tmp_path / "one")
    assert shell("replay", "settings.json", "--out", tmp_path / "two")[0] == 0
    tables = [pd.read_csv(tmp_path / run / "all-tables.csv") for run in ("one", "two")]
    assert tables[0].equals(tables[1])
    assert (len(tables[1]), tables[1]["unit"][0]) == (6, "µm")


@pytest.mark.parametrize(
    ("stored", "message"), [({"format": 2}, "newer"), ({"format": 1}, "not the"), ([], "not the")]
)
def test_other_settings_files_are_refused(tmp_path, shell, stored, message):
    (tmp_path / "settings.json").write_text(json.dumps(stored))
    status, _, errors = shell("replay", tmp_path, "--out", tmp_path / "out")
    assert status == 1
    assert message in errors[0]


def test_chunks_give_a_zarr_with_the_labels_of_a_plain_run(tmp_path, shell, plate):
    folder = plate(2)
    assert shell("split", folder, "--out", tmp_path / "plain")[0] == 0
    for _ in range(2):
        assert shell("split", folder, "--out", tmp_path / "chunks", "--chunk-size", 32)[0] == 0
    plain = read_image(tmp_path / "plain" / "labels" / "w1.tif")
    chunks = read_image(tmp_path / "chunks" / "labels" / "w1.ome.zarr")
    assert np.array_equal(chunks.pixels, plain.pixels)


@pytest.mark.parametrize("rois", ["a.zip", "a.vsi.zip", "a_RoiSet.zip", "a.vsi_RoiSet.zip"])
def test_a_file_that_only_fiji_reads_finds_its_rois(tmp_path, rois):
    for name in ("a.vsi", "b.vsi", rois):
        (tmp_path / name).touch()
    items = [Item.of(tmp_path / name) for name in ("a.vsi", "b.vsi")]
    a, b = pair(items, "objects", "marks", tmp_path, Search(tmp_path / "out"))
    assert a.companions["objects"].paths == (tmp_path / rois,) and "no file" in b.fault
