"""Files through Bio-Formats itself. DEMARCATE_BIOFORMATS names its bioformats_package.jar."""

import os

import numpy as np
import pandas as pd
import pytest
import tifffile
from jpype import JClass

from tests.imagej.hosts import Remote
from tests.imagej.scenes import pair_and_single


@pytest.fixture(scope="module")
def importing(app, display, tmp_path_factory):
    if not (jar := os.environ.get("DEMARCATE_BIOFORMATS")):
        pytest.skip("set DEMARCATE_BIOFORMATS to bioformats_package.jar")
    home = tmp_path_factory.mktemp("home")
    with Remote("window", app.folder, [app.ij_jar, jar], home, display) as remote:
        yield remote


def write_slide(path):
    """Brown nuclei in colour, and two pictures that a scanner adds."""
    colours = np.where(pair_and_single()[..., None], (120, 75, 40), (235, 230, 235))
    picture = (colours + np.random.default_rng(0).normal(0, 3, colours.shape)).astype(np.uint8)
    with tifffile.TiffWriter(path, ome=True) as file:
        for name in ("label image", "section", "macro image"):
            file.write(picture, photometric="rgb", metadata={"Name": name})


def test_a_folder_keeps_its_colours_and_the_user_their_preferences(importing, tmp_path):
    write_slide(slide := tmp_path / "slide.ipl")  # a name that leaves it to Bio-Formats
    JClass("ij.Prefs").set("bioformats.crop", True)
    importing.run(
        None,
        "Process Folder...",
        f"input=[{slide}] output=[{tmp_path}/out] command=segment model=fast",
    )
    summary = pd.read_csv(tmp_path / "out" / "summary.csv")
    assert len(summary) == 1 and "mean_dab" in pd.read_csv(tmp_path / "out" / "all-tables.csv")
    keys = JClass("ij.Prefs").getControlPanelProperties()
    assert {str(k): str(keys[k]) for k in keys if "bioformats" in str(k)} == {
        ".bioformats.crop": "true"
    }
    keys.remove(".bioformats.crop")


def test_a_window_that_it_opened_is_in_colour(importing, tmp_path):
    write_slide(tmp_path / "slide.ipl")
    (imp,) = JClass("loci.plugins.BF").openImagePlus(str(tmp_path / "slide.ipl"))
    assert imp.getNChannels() == 3
    importing.run(importing.shown(imp), "Segment Cells...", "table model=fast")
    importing.run(imp, "Correct Objects...", "action=delete objects=1")
    assert importing.results().columnExists("mean_dab")
    assert importing.results().size() == imp.getOverlay().size() > 0


def test_a_file_that_only_it_reads_is_scored_against_the_truth_of_its_name(importing, tmp_path):
    for name in ("found/a.ipl", "true/a.tif"):
        (tmp_path / name).parent.mkdir()
        tifffile.imwrite(tmp_path / name, pair_and_single().astype(np.uint8), ome=True)
    folders = f"input=[{tmp_path}/found] truth=[{tmp_path}/true] out=[{tmp_path}/out]"
    importing.run(None, "Evaluate...", folders)
    assert pd.read_csv(tmp_path / "out" / "evaluation.csv")["f1_50"].tolist() == [1]
