"""The files of shared/data/cases that are a matter of reading, through the shell."""

import numpy as np
import pandas as pd
import PIL.Image
import pytest
import tifffile
from scipy.optimize import linear_sum_assignment

import demarcate
from demarcate import classify
from demarcate.io.read import read_image


@pytest.fixture
def cases(shared):
    return shared / "data" / "cases"


@pytest.fixture
def run(shell, tmp_path):
    """Returns the status, the messages, and each result's labels."""

    def run(*arguments):
        status, _, errors = shell(*arguments, "--out", tmp_path / "out", "--workers", 1)
        found = (tmp_path / "out").glob("labels/*")
        images = [read_image(path) for path in found]
        return status, " ".join(errors), {image.name: image.pixels.squeeze() for image in images}

    return run


@pytest.mark.parametrize("how", [(), ("--chunk-size", 128)])
def test_masks_on_another_background_than_zero(cases, run, how):
    folder = cases / "ilastik-simple-segmentation"
    status, told, found = run("split", folder, *how)
    assert (status, len(found), told.count("taken as background")) == (0, 5, 5)
    for name, labels in found.items():
        clean = tifffile.imread(folder / "truth" / f"{name}.tif")
        clean = clean > 0 if "ilastik" in name else clean
        assert np.array_equal(labels, demarcate.split(clean).labels)


@pytest.mark.parametrize("how", [(), ("--chunk-size", 128)])
def test_masks_with_a_second_value(cases, run, how):
    _, told, found = run("split", cases / "mask-with-a-second-value", *how)
    counts = {name: int(labels.max()) for name, labels in found.items()}
    assert counts == pytest.approx({"m_alpha": 38, "m_bg1": 38}, abs=1)
    for cause in ("2 lies around 1", "128 lies around 255", "frame of the value 255"):
        assert cause in told


def test_the_threshold_that_a_refusal_names_works(cases, run):
    path = cases / "mask-with-a-second-value" / "m_edge128.png"
    assert run("split", path, "--threshold", 255)[2]["m_edge128"].max() in (37, 38, 39)


def test_a_screens_resolution_is_no_calibration(cases):
    units = [read_image(path).calibration.unit for path in cases.glob("screen-dpi/*.tif")]
    assert units == ["pixel"] * 4


def test_three_planes_are_a_volume_and_the_run_says_so(cases, run):
    _, told, found = run("split", cases / "three-or-four-planes" / "m_thin3.tif")
    assert found["m_thin3"].shape == (3, 300, 360)
    assert all(words in told for words in ("cubic voxels", "'voxel_size'", "'stack'", "'planes'"))


def test_the_option_that_the_note_names_makes_slices_channels(cases, run):
    path = cases / "three-or-four-planes" / "chan_as_slices.tif"
    found = run("segment", path, "--planes", "channels")[2]
    assert found["chan_as_slices"].shape == (300, 360)
    assert abs(int(found["chan_as_slices"].max()) - 31) <= 2


def tracks(labels):
    return len(np.unique(labels)) - 1


def test_movies_are_told_apart_and_tracked(cases, run):
    inputs = [cases / "ilastik-movie", cases / "three-or-four-planes" / "t_3frames.tif"]
    inputs += [cases / "two-movies-in-a-folder" / "trk_pos", *cases.glob("files-named*/mix/*")]
    status, _, found = run("track", *inputs)
    wanted = {"t_ilastik": 14, "t_3frames": 14, "A01": 14, "B01": 9, "c_movie": 14}
    assert status == 0
    assert {name: tracks(labels) for name, labels in found.items() if labels.ndim == 3} == wanted


def share_right(labels, truth):
    counts = pd.crosstab(truth[truth > 0], labels[truth > 0]).drop(columns=0, errors="ignore")
    return counts.to_numpy()[linear_sum_assignment(-counts)].sum() / np.count_nonzero(truth)


@pytest.mark.parametrize("name", ["c_alpha", "c_blackpad", "c_ring"])
def test_black_and_transparent_padding_takes_no_class(cases, run, name):
    path = cases / "classify-black-padding" / f"{name}.png"
    truth = tifffile.imread(path.parent / "truth" / f"{name}.tif")
    labels = run("classify", path, "--classes", 3)[2][name]
    assert share_right(labels, truth) >= 0.98
    assert np.array_equal(labels > 0, truth > 0)
    for held in (path, np.array(PIL.Image.open(path))):
        assert np.array_equal(classify(held, classes=3).labels, labels)


def test_black_that_is_scribbled_on_is_a_class(cases):
    picture = np.array(PIL.Image.open(cases / "classify-black-padding" / "c_blackpad.png"))
    scribbles = np.zeros(picture.shape[:2], np.uint8)
    scribbles[-9:-4, :40], scribbles[5:15, 40:60] = 1, 2
    assert (classify(picture, classes=4, scribbles=scribbles).labels[-20:] == 1).all()


def test_a_dark_background_with_noise_is_a_class():
    picture = np.random.default_rng(0).poisson(0.3, (80, 80, 3))
    picture[:, :30] += np.random.default_rng(1).poisson(150, (80, 30, 3))
    assert classify(picture, classes=2).labels.all()


@pytest.mark.parametrize("how", [(), ("--chunk-size", 128)])
def test_a_palette_picture_is_classified_by_its_colours(cases, run, tmp_path, how):
    picture = PIL.Image.open(cases / "classify-black-padding" / "c_blackpad.png")
    indexed = picture.crop((0, 0, 300, 240)).quantize(64)
    (tmp_path / "in").mkdir()
    for name in ("a.png", "b.gif", "c.tif"):
        indexed.save(tmp_path / "in" / name)
    wanted = classify(np.array(indexed.convert("RGB")), classes=3).labels
    for name in ("a.png", "b.gif", "c.tif"):
        assert np.array_equal(run("classify", tmp_path / "in" / name, *how)[2][name[0]], wanted)
