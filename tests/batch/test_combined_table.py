"""all-tables.csv has each input's rows once, in one unit, and summary.csv a row for each image."""

import os
import shutil
from codecs import BOM_UTF8

import numpy as np
import pandas as pd
import pytest
import tifffile

from demarcate.measuring.columns import declared


def rows(out):
    return pd.read_csv(out / "all-tables.csv")["file"].value_counts().to_dict()


def save(path, pixels, size=None, unit=None, axes="YX"):
    path.parent.mkdir(parents=True, exist_ok=True)
    scale = {"unit": unit, "spacing": size} if size else {}
    resolution = (1 / (size or 1),) * 2
    tifffile.imwrite(
        path, pixels, imagej=True, resolution=resolution, metadata={"axes": axes} | scale
    )


@pytest.mark.parametrize("later", [["plate1", "plate2"], ["plate2"], [".", "--recursive"]])
def test_a_second_plate_with_the_same_wells_adds_its_rows(
    tmp_path, shell, pair_mask, monkeypatch, later
):
    monkeypatch.chdir(tmp_path)
    for plate in ("plate1", "plate2"):
        save(tmp_path / plate / "A01.tif", pair_mask)
    for inputs in (["plate1"], later, later, ["plate1"]):
        assert shell("split", *inputs, "--out", "out")[0] == 0
    assert rows(tmp_path / "out") == {"A01": 3, "plate2_A01": 3}


def test_inputs_that_are_touched_moved_or_renamed_keep_their_rows(tmp_path, shell, plate):
    folder, out = plate(3), tmp_path / "out"
    shell("split", folder / "w0.tif", folder / "w1.tif", "--out", out)
    os.utime(folder / "w0.tif", (1, 1))
    folder = folder.rename(tmp_path / "archive")
    shell("split", folder / "w2.tif", "--out", out)
    assert rows(out) == {"w0": 3, "w1": 3, "w2": 3}
    (folder / "w1.tif").rename(folder / "control.tif")
    assert "2 of them earlier" in shell("split", folder, "--out", out)[1]
    assert rows(out) == {"w0": 3, "control": 3, "w2": 3}
    copy = shutil.copytree(folder, tmp_path / "server" / "archive")
    assert "3 of them earlier" in shell("split", copy, "--out", out)[1]


def test_a_table_saved_again_by_a_spreadsheet_changes_nothing(tmp_path, shell, plate):
    folder, out = plate(2), tmp_path / "out"
    shell("split", folder, "--out", out)
    before, table = (out / "all-tables.csv").read_bytes(), out / "tables" / "w0.csv"
    pd.read_csv(table).to_csv(table, sep=";", decimal=",", encoding="utf-16")
    status, _, errors = shell("split", folder, "--out", out)
    assert (status, (out / "all-tables.csv").read_bytes()) == (0, before)
    assert "w0.csv has changes of yours" in errors[0]


def test_a_run_has_one_unit_and_keeps_it_for_later_files(tmp_path, shell, pair_mask):
    for name, size, unit in (("a", 500, "nm"), ("b", 0.5, "um"), ("later/c", 5e-4, "mm")):
        save(tmp_path / "in" / f"{name}.tif", pair_mask, size, unit)
    for folder in ("in", "in/later"):
        how = ["--min-size", 50, "--out", tmp_path / "out"]
        assert shell("split", tmp_path / folder, *how)[0] == 0
    table = pd.read_csv(tmp_path / "out" / "all-tables.csv")
    assert (len(table), set(table["unit"])) == (9, {"µm"})
    assert np.allclose(table["area"], table["pixels"] / 4)
    for file in ("all-tables.csv", "summary.csv", "tables/a.csv"):
        assert (tmp_path / "out" / file).read_bytes().startswith(BOM_UTF8)


@pytest.mark.parametrize(("command", "axes"), [("split", "YX"), ("split", "ZYX"), ("track", "TYX")])
def test_uncalibrated_sizes_never_share_a_column_with_calibrated_ones(
    tmp_path, shell, pair_mask, command, axes
):
    lone = pair_mask[28:, 56:]
    pixels = lone if axes == "YX" else np.stack([lone] * 3)
    save(tmp_path / "in" / "a.tif", pixels, axes=axes)
    save(tmp_path / "in" / "b.tif", pixels, 0.5, "um", axes)
    status, _, errors = shell(command, tmp_path / "in", "--out", tmp_path / "out")
    assert (status, any("a: It has no calibration" in line for line in errors)) == (0, True)
    a, b = (pd.read_csv(tmp_path / "out" / "tables" / f"{name}.csv") for name in "ab")
    differing = {
        c for c in a.select_dtypes("number") if not np.allclose(a[c], b[c], equal_nan=True)
    }
    assert {"x", "major"} <= differing and all(declared(c).is_calibrated for c in differing)
    table = pd.read_csv(tmp_path / "out" / "all-tables.csv")
    assert table["x"].dropna().tolist() == b["x"].tolist()
    assert table["x_pixel"].dropna().tolist() == a["x"].tolist()

    status, _, errors = shell(command, tmp_path / "in", "--diameter", 12, "--out", tmp_path / "d")
    assert (status, set(rows(tmp_path / "d"))) == (1, {"b"})
    assert any("'diameter' would mean another size" in line for line in errors)


def test_a_replay_on_files_of_another_kind_keeps_the_usual_columns(tmp_path, shell, pair_mask):
    save(tmp_path / "a.tif", pair_mask)
    save(tmp_path / "b.tif", pair_mask, 0.5, "um")
    shell("split", tmp_path / "a.tif", "--out", tmp_path / "one")
    assert shell("replay", tmp_path / "one", tmp_path / "b.tif", "--out", tmp_path / "two")[0] == 0
    assert pd.read_csv(tmp_path / "two" / "all-tables.csv")["area"].notna().all()


@pytest.mark.parametrize("how", [[], ["--chunk-size", 32]])
def test_the_summary_has_a_row_for_every_image(tmp_path, shell, plate, pair_mask, how):
    folder = plate(1)
    save(folder / "empty.tif", 0 * pair_mask)
    (folder / "broken.tif").write_bytes(b"II*\0")
    shell("split", folder, "--out", tmp_path / "out", *how)
    summary = pd.read_csv(tmp_path / "out" / "summary.csv", index_col="file")
    assert summary["count"].fillna(-1).to_dict() == {"broken": -1, "empty": 0, "w0": 3}
    assert "truncated" in summary["problem"]["broken"]
    areas = pd.read_csv(tmp_path / "out" / "all-tables.csv")["area"]
    assert summary["median_area"].dropna().to_dict() == {"w0": areas.median()}


def test_a_volume_whose_z_step_nobody_gave_is_flagged_and_has_no_size(tmp_path, shell, pair_mask):
    stack, stated = np.stack([pair_mask] * 3), {"axes": "ZYX", "unit": "um"}
    for name, more in (("a", {}), ("b", {"spacing": 2})):
        tifffile.imwrite(
            tmp_path / f"{name}.tif", stack, imagej=True, resolution=(2, 2), metadata=stated | more
        )
    for out, how, voxel in (("one", (), 0.5), ("two", ("--voxel-size", "0.2,0.2"), 0.08)):
        assert shell("split", tmp_path, "--out", tmp_path / out, *how)[0] == 0
        a, b = pd.read_csv(tmp_path / out / "summary.csv").to_dict("records")
        assert (a["flags"], pd.isna(a["median_volume"]), pd.isna(b["flags"])) == (
            "no z step",
            True,
            True,
        )
        assert b["median_volume"] == pytest.approx(b["median_pixels"] * voxel)
