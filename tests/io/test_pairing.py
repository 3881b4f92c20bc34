"""Which file goes with which input."""

import numpy as np
import pandas as pd
import pytest
import tifffile

from demarcate.run.options import RunOptions
from demarcate.run.pairing import pair
from demarcate.run.plan import Search, plan


def paired(root, inputs, others, role="marks", pattern=None, folder="others"):
    for place, names in (("in", inputs), (folder, others)):
        (root / place).mkdir(exist_ok=True)
        for name in names:
            tifffile.imwrite(root / place / name, np.zeros((6, 7), np.uint8))
    items = plan([root / "in"], Search(root / "out"), run=RunOptions(pattern=pattern))
    items = pair(items, "it", role, root / folder, Search(root / "out"))
    return {item.name: item.fault or item.companions["it"].paths[0].name for item in items}


@pytest.mark.parametrize("folder", ["in", "others"])
@pytest.mark.parametrize("role", ["marks", "image"])
@pytest.mark.parametrize(
    "form",
    ["{}_mask", "{}_cp_masks", "{}_MaskNuclei", "{}_Nuclei", "{}_Object Identities", "{}-lbl",
     "{}_Simple Segmentation", "{}.tif_labels", "Mask of {}", "Count Masks of {}"],
)  # fmt: skip
def test_other_programs_names_pair_either_way(tmp_path, form, role, folder):
    masks = {name: form.format(name) for name in ("img1", "img10", "img1_2", "HeLa cells")}
    wanted = masks if role == "marks" else {mask: name for name, mask in masks.items()}
    inputs, others = ([f"{name}.tif" for name in side] for side in (wanted, wanted.values()))
    found = paired(tmp_path, inputs, others, role, folder=folder)
    assert found == dict(zip(wanted, others, strict=True))


@pytest.mark.parametrize(
    ("image", "mask"),
    [("a_image", "a_mask"), ("a_img", "a_seg"), ("a_image", "a"), ("a_labels", "a_seeds")],
)
def test_in_one_folder_the_names_say_which_is_the_input(tmp_path, image, mask):
    found = paired(tmp_path, [f"{image}.tif"], [f"{mask}.tif"], folder="in")
    assert found == {image: f"{mask}.tif"}


def test_no_input_takes_anothers_mask(tmp_path):
    inputs = ["a.tif", "a_cells.tif", "b.tif", "c.tif", "d.tif"]
    masks = ["a_cells_mask", "b_drug_mask", "c_MaskNuclei", "c_MaskCells", "d_mask", "d_cp_masks"]
    found = paired(tmp_path, inputs, [f"{name}.tif" for name in masks])
    assert (found["a_cells"], found["d"]) == ("a_cells_mask.tif", "d_mask.tif")
    assert all("no file of this name" in found[name] for name in "ab")
    assert "Both" in found["c"]


@pytest.mark.parametrize("form", ["{}_w1_masks", "{}_w2_cp_masks", "{}", "{}_labels"])
def test_under_a_pattern_a_mask_is_named_after_the_image_or_a_channel(tmp_path, form):
    masks = {well: f"{form.format(well)}.tif" for well in ("A01", "A02", "A03")}
    inputs = [f"{well}_w{channel}.tif" for well in masks for channel in (1, 2)]
    assert paired(tmp_path, inputs, masks.values(), pattern="{well}_w{channel}.tif") == masks


@pytest.mark.parametrize("program", ["cellpose", "cellprofiler", "ilastik", "macro"])
def test_other_programs_objects_are_measured(tmp_path, shared, shell, program):
    case = shared / "data" / "cases" / "other-programs-mask-names"
    images = [case / "cellpose" / f"img{n}.tif" for n in (1, 2)]
    assert shell("measure", *images, "--objects", case / program, "--out", tmp_path)[0] == 0
    assert pd.read_csv(tmp_path / "all-tables.csv").groupby("file").size().tolist() == [12, 14]
