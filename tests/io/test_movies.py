import numpy as np
import pytest
import tifffile

from demarcate.run.pairing import pair
from demarcate.run.plan import Search, plan
from demarcate.run.sources import StoredImage


def save(folder, names, shape=(6, 7)):
    for value, name in enumerate(names.split()):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        tifffile.imwrite(folder / f"{name}.tif", np.full(shape, value, np.uint8))


def planned(folder, movie=True):
    return plan([folder], Search(folder / "out", recursive=True), movie)


@pytest.mark.parametrize(
    ("names", "shape", "wanted"),
    [
        ("t1 t2 t10", (6, 7), {"in": 3}),
        ("img_8 img_9 overview", (6, 7), {"in": 2, "overview": 1}),
        ("A01_t0 A01_t1 A02_t0 A02_t1 B01_t0 B01_t1", (6, 7), {"A01": 2, "A02": 2, "B01": 2}),
        ("t0_s1 t1_s1 t0_s2 t1_s2", (6, 7), {"s1": 2, "s2": 2}),
        ("exp1_001 exp1_002 exp2_001 exp2_002", (6, 7), {"exp1": 2, "exp2": 2}),
        ("t1_0ms t2_510ms t3_1020ms", (6, 7), {"in": 3}),
        ("a_10-00-00 a_10-30-00 a_11-00-00 a_11-30-00", (6, 7), {"in": 4}),
        ("pos1 pos2", (6, 7), {"pos1": 1, "pos2": 1}),
        ("cells1 cells2", (5, 6, 7), {"cells1": 1, "cells2": 1}),
        ("t000 t001", (5, 6, 7), {"in": 2}),
        ("mask000 mask001", (5, 6, 7), {"in": 2}),
    ],
)
def test_files_are_one_movie_if_only_a_frame_number_differs(tmp_path, names, shape, wanted):
    save(tmp_path / "in", names, shape)
    assert {item.name: item.source.open().frames for item in planned(tmp_path / "in")} == wanted


def test_numbered_slices_and_channels_are_put_together(tmp_path):
    save(tmp_path, " ".join(f"c{c}_z{z}_t{t}" for t, z, c in np.ndindex(4, 3, 2)))
    (item,) = planned(tmp_path)
    assert np.array_equal(np.asarray(item.source.open().pixels)[..., 0, 0].ravel(), range(24))
    assert item.source.open().pixels.shape[:3] == (4, 3, 2)
    (tmp_path / "c1_z0_t2.tif").unlink()
    assert "no file for frame 2, slice 0, channel 1" in planned(tmp_path)[0].fault


def paired(inputs, images, movie):
    items = planned(inputs, movie)
    items = pair(items, "image", "image", images, Search(inputs / "out", recursive=True))
    return {i.name: i.fault or [p.stem for p in i.companions["image"].paths] for i in items}


def test_a_mask_without_a_partner_does_not_pair_with_itself(tmp_path):
    save(tmp_path, "a_mask")
    assert "no file of this name" in paired(tmp_path, tmp_path, False)["a_mask"]


def test_each_movie_takes_only_its_own_frames(tmp_path):
    save(tmp_path, "masks/one/t0 masks/one/t1 masks/two/t0 masks/two/t1 loose/t0 loose/t1")
    assert all(
        "another input" in f for f in paired(tmp_path / "masks", tmp_path / "loose", True).values()
    )
    save(tmp_path, "raw/one/x0 raw/one/x1 raw/two/y0 raw/two/y1")
    found = paired(tmp_path / "masks", tmp_path / "raw", True)
    assert found == {"one": ["x0", "x1"], "two": ["y0", "y1"]}
    save(tmp_path, "m/A_t0 m/A_t1 m/B_t0 m/B_t1 r/A_t0 r/A_t1 r/B_t0 r/B_t1")
    assert paired(tmp_path / "m", tmp_path / "r", True)["B"] == ["B_t0", "B_t1"]


def test_what_the_finder_leaves_in_a_zarr_folder_changes_nothing(tmp_path):
    save(tmp_path, "0/0")
    before = StoredImage((tmp_path,)).digest()
    for name in (".DS_Store", "0/._0.tif"):
        (tmp_path / name).write_bytes(b"junk")
    assert StoredImage((tmp_path,)).digest() == before
    (tmp_path / ".zattrs").write_text("{}")
    assert StoredImage((tmp_path,)).digest() != before
