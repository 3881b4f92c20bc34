import json
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import tifffile
from roifile import ROI_TYPE, ImagejRoi

from demarcate import InputError, classify
from demarcate.catalogue import CLASSIFY
from demarcate.core.image import Calibration, Image
from demarcate.inputs.request import Request
from demarcate.io.raster import roi_mask
from demarcate.io.rois import Place, place_of, write_rois
from demarcate.run.folder import run_batch
from demarcate.run.options import RunOptions
from demarcate.tissue.legend import scribbled_classes


@pytest.fixture
def rgb(image):
    return Image(np.moveaxis(image, -1, 0)[None, None], rgb=True)


@pytest.fixture
def bands(rgb):
    return Image(rgb.pixels.swapaxes(1, 2))


def run(request, **options):
    return CLASSIFY.run(request, CLASSIFY.options.parse(options))


def classes_of(outcome):
    return np.squeeze(outcome.labels.pixels)


def box(left, top, right, bottom, **fields):
    return ImagejRoi(
        roitype=ROI_TYPE.RECT, left=left, top=top, right=right, bottom=bottom, **fields
    )


def stroke(x, name="", **fields):
    roi = ImagejRoi.frompoints([(x, 10), (x, 30)])
    return replace(roi, roitype=ROI_TYPE.POLYLINE, name=name, **fields)


def test_every_result_shows_the_same_classes(rgb, truth):
    rgb = replace(rgb, calibration=Calibration(y=0.5, x=0.5, unit="µm"))
    outcome = run(Request(rgb), names="a, b, c", colours="red,,#0000ff")
    assert np.array_equal(classes_of(outcome), truth)
    assert outcome.table().loc[0, ["name", "area", "unit"]].tolist() == ["a", 240, "µm"]
    for number, roi in enumerate(outcome.rois(), 1):
        assert roi.name == "abc"[number - 1]
        assert np.array_equal(roi_mask(roi, truth.shape), truth == number)
    assert outcome.image("stained").pixels[0, 0, :, 0, -1].tolist() == [0, 0, 255]
    assert np.array_equal(outcome.image("scores").pixels[0, 0].argmax(axis=0) + 1, truth)
    assert {*outcome.rasters, *outcome.pictures} - {"labels"} == {
        extra.key for extra in CLASSIFY.extras
    }


def test_slices_are_bands_unless_they_have_a_depth(bands, truth):
    outcome = run(Request(bands))
    assert np.array_equal(classes_of(outcome), truth)
    assert "bands" in outcome.notes[0]
    assert {place_of(roi, bands) for roi in outcome.rois()} == {Place()}
    deep = replace(bands, calibration=Calibration(z=2, unit="µm"))
    assert (
        run(Request(deep)).labels.slices == run(Request(bands), stack="slices").labels.slices == 3
    )
    assert run(Request(deep), stack="bands").labels.slices == 1


def test_frames_share_their_classes_and_get_their_own_rows(rgb, truth):
    movie = replace(rgb, pixels=np.concatenate([rgb.pixels[..., :40], rgb.pixels[..., 32:]]))
    outcome = run(Request(movie))
    assert np.array_equal(classes_of(outcome), [truth[:, :40], truth[:, 32:]])
    assert outcome.table()["pixels"].tolist() == [16 * 48, 24 * 48, 0, 12 * 48, 0, 28 * 48]


@pytest.mark.parametrize("largest_plane", [0, 10**6])
def test_the_selection_and_the_regions_both_limit_the_area(rgb, truth, largest_plane, monkeypatch):
    monkeypatch.setattr("demarcate.inputs.marks._SIDE", largest_plane)
    regions = [box(0, 0, 10, 48), box(30, 0, 72, 48)]
    request = Request(rgb, marks={"regions": regions}, selection=box(0, 0, 40, 20, position=3))
    expected = np.zeros_like(truth)
    expected[:20, :10], expected[:20, 30:40] = 2, 1
    assert np.array_equal(classes_of(run(request, classes=2)), expected)


def test_a_region_holds_for_its_own_slice_and_a_mask_for_all(rgb, truth):
    stack = replace(rgb, pixels=np.repeat(rgb.pixels, 2, axis=1))
    request = Request(stack, marks={"regions": [box(0, 0, 72, 48, position=2)]})
    assert np.array_equal(classes_of(run(request)), [0 * truth, truth])
    request = Request(stack, images={"regions": Image((truth < 3)[None, None, None])})
    assert np.array_equal(classes_of(run(request, classes=2)), [truth * (truth < 3)] * 2)


def test_scribbles_drawn_on_any_band_name_the_classes(bands, truth):
    points = replace(stroke(60, "capsule", position=3), roitype=ROI_TYPE.POINT)
    last = box(30, 5, 36, 15, name="vessel", position=1)
    rois = [stroke(5, "tumour", position=2), stroke(9, "tumour-1", stroke_width=4), points, last]
    outcome = run(Request(bands, marks={"scribbles": rois}, selection=last))
    assert outcome.table()["name"].tolist() == ["capsule", "tumour", "vessel"]
    assert np.mean(classes_of(outcome) == 4 - truth) > 0.99
    again = run(
        Request(bands, marks={"scribbles": [*rois, *outcome.rois()]}), merge="vessel+capsule"
    )
    assert np.array_equal(classes_of(again) == 2, classes_of(outcome) == 2)


def test_a_label_image_may_be_grey_saved_as_rgb_but_not_colours(rgb, truth):
    marks = np.zeros_like(rgb.pixels)
    marks[..., 20, 2::5] = truth[20, 2::5]
    request = Request(rgb, images={"scribbles": Image(marks, rgb=True)})
    assert np.mean(classes_of(run(request)) == truth) > 0.99
    marks[:, :, 1] = 0
    with pytest.raises(InputError, match="has colours"):
        run(request)


@pytest.mark.parametrize(
    ("names", "groups", "numbers", "named"),
    [
        (["b", "A", "B-1"], [0, 0, 0], [2, 1, 2], {1: "A", 2: "b"}),
        (["fat 1", "fat 2", "duct 1"], [0, 0, 0], [2, 2, 1], {1: "duct", 2: "fat"}),
        (["grade 1", "grade 2", "x"], [0, 0, 0], [1, 2, 3], {1: "grade 1", 2: "grade 2", 3: "x"}),
        (["zone-1", "zone-2"], [0, 0], [1, 2], {1: "zone-1", 2: "zone-2"}),
        (["CD3", "CD8"], [0, 0], [1, 2], {1: "CD3", 2: "CD8"}),
        (["Class 4", "2", "class 4-1"], [0, 0, 0], [4, 2, 4], {}),
        (["0020-0005", "fat", "0001-0020-0060"], [5, 2, 5], [5, 2, 5], {2: "fat"}),
        (["b", "a"], [1, 1], [2, 1], {1: "a", 2: "b"}),
        (["0020-0005", "0020-0060"], [0, 0], [1, 2], {}),
    ],
)
def test_rois_are_sorted_into_classes(names, groups, numbers, named):
    rois = [stroke(5, name, group=group) for name, group in zip(names, groups, strict=True)]
    assert scribbled_classes(rois) == (numbers, named)


def test_a_scribble_without_a_class_is_named():
    with pytest.raises(InputError, match="'0020-0060' belongs to no class"):
        scribbled_classes([stroke(5, "fat"), stroke(30, "duct"), stroke(60, "0020-0060")])


@pytest.mark.parametrize("values", [{"merge": "1,2"}, {"snr": 20, "sigma2": 0.1}, {"classes": 99}])
def test_faulty_options_are_refused_before_any_work(values):
    with pytest.raises(InputError):
        CLASSIFY.options.parse(values)


@pytest.fixture
def folder(image, tmp_path):
    """Two pictures, each of which lacks one of the three tissues."""
    (tmp_path / "in").mkdir()
    tifffile.imwrite(tmp_path / "in/a.tif", image[:, :40])
    tifffile.imwrite(tmp_path / "in/b.tif", image[:, 32:])
    return tmp_path


def run_folder(folder, out, **options):
    parsed = CLASSIFY.options.parse(options)
    report = run_batch(CLASSIFY, [folder / "in"], folder / out, parsed, RunOptions(workers=1))
    return report, [tifffile.imread(folder / out / f"labels/{name}.tif") for name in "ab"]


def test_a_folder_shares_one_model_and_resumes(folder, truth):
    tifffile.imwrite(folder / "in/grey.tif", truth)
    options = {"save_model": str(folder / "model.json"), "classes": 3}
    report, labels = run_folder(folder, "out", **options)
    assert np.array_equal(labels, [truth[:, :40], truth[:, 32:]])
    assert "3 channels" in str(report.failed["grey"])
    assert set(run_folder(folder, "out", **options)[0].kept) == {"a", "b"}
    assert np.array_equal(run_folder(folder, "again", model=options["save_model"])[1], labels)


def test_files_share_their_classes_with_later_files_and_replays(folder, image, truth, shell):
    assert np.array_equal(run_folder(folder, "out")[1], [truth[:, :40], truth[:, 32:]])
    tifffile.imwrite(folder / "in/c.tif", image[:, 50:])
    assert set(run_folder(folder, "out")[0].kept) == {"a", "b"}
    assert shell("replay", folder / "out", folder / "in/c.tif", "--out", folder / "again")[0] == 0
    for out in ("out", "again"):
        assert (tifffile.imread(folder / out / "labels/c.tif") == 3).all()
    assert pd.read_csv(folder / "out/summary.csv")["fraction_3"].tolist() == [0, 0.7, 1]
    own = run_folder(folder, "own", same_classes=False, classes=2)[1]
    assert np.unique(own[1]).tolist() == [1, 2]


def test_edited_settings_are_decided_anew_in_a_replay(folder, shell):
    run_folder(folder, "out")
    settings = json.loads((folder / "out/settings.json").read_bytes())
    settings["options"]["classes"] = 2
    (folder / "edited.json").write_text(json.dumps(settings))
    assert shell("replay", folder / "edited.json", "--out", folder / "two")[0] == 0
    assert set(pd.read_csv(folder / "two/all-tables.csv")["id"]) == {1, 2}


def test_files_of_different_exposure_get_the_same_classes(folder, image, truth):
    for name, gain in (("a", 0.6), ("b", 1)):
        tifffile.imwrite(folder / f"in/{name}.tif", np.rint(image * gain).astype(np.uint8))
    assert np.mean(np.equal(run_folder(folder, "out")[1], truth)) > 0.999


def test_changed_scribbles_are_other_settings(folder):
    options = {"scribbles": str(folder / "marks.zip")}
    write_rois(folder / "marks.zip", [stroke(5, "b"), stroke(35, "a")])
    run_folder(folder, "out", **options)
    write_rois(folder / "marks.zip", [stroke(5, "a"), stroke(35, "b")])
    with pytest.raises(InputError, match="other settings"):
        run_folder(folder, "out", **options)


def test_scribbles_of_several_files_teach_one_model(folder, truth):
    (folder / "marks").mkdir()
    write_rois(folder / "marks/a.zip", [stroke(5, "b"), stroke(35, "a")])
    write_rois(folder / "marks/b.zip", [stroke(30, "c")])
    _, labels = run_folder(folder, "out", scribbles=str(folder / "marks"), same_classes=True)
    assert np.mean(np.equal(labels, [truth[:, :40], truth[:, 32:]])) > 0.99


def test_the_shell_gives_the_labels_of_python(shared, tmp_path):
    path = shared / "data/tissue/hyperspectral/images/samson.tif"
    command = [sys.executable, "-m", "demarcate", "classify", path, "--out", tmp_path]
    subprocess.run([*command, "--classes", "3", "--names", "water,tree,rock"], check=True)
    expected = classify(tifffile.imread(path), classes=3, channel_axis=0)
    assert np.array_equal(tifffile.imread(tmp_path / "labels/samson.tif"), expected.labels)
    assert pd.read_csv(tmp_path / "tables/samson.csv")["name"].tolist() == ["water", "tree", "rock"]
    for result in ("stained/samson.tif", "spectra/samson.png", "models/samson.json"):
        assert (tmp_path / result).stat().st_size
