import runpy

import numpy as np
import pandas as pd
import pytest
import tifffile
from hypothesis import given
from hypothesis import strategies as st

from demarcate import InputError, evaluate, read
from demarcate.inputs.arrays import as_image
from demarcate.io.rois import write_rois
from tests.support import label_rois

COUNTS = ["tp", "fp", "fn", "splits", "merges"]


def boxes(seed, ndim):
    """Overlapping boxes of many sizes, and the same with their corners moved and some left out."""
    rng = np.random.default_rng(seed)
    truth, found = np.zeros((2, *(12, 60, 60)[-ndim:]), np.int32)
    for label in range(1, 16):
        low = rng.integers(0, np.subtract(truth.shape, 4))
        high = low + rng.integers(3, 16, ndim)
        truth[tuple(map(slice, low, high))] = label
        low, high = (np.abs(end + rng.integers(-1, 2, ndim)) for end in (low, high))
        found[tuple(map(slice, low, high))] = 3 * label * (rng.random() < 0.85)
    return found, truth


def scores(*arguments, **options):
    return evaluate(*arguments, **options).table.iloc[-1]


def test_each_kind_of_error_is_counted(faulty, discs):
    row = scores(faulty, discs)
    assert row[COUNTS].tolist() == [8, 4, 4, 1, 1]
    assert row[["precision", "recall", "f1_50", "f1_75"]].tolist() == pytest.approx([2 / 3] * 4)
    assert (row["mean_iou"], row["count_error"]) == (1, 0)
    assert scores(0 * discs, discs)[["f1_50", "count_error"]].tolist() == [0, -1]


@pytest.mark.filterwarnings("ignore:.*_boxes")
@given(st.integers(0, 10**6), st.sampled_from([2, 3]))
def test_matches_agree_with_traccuracy(unavailable, seed, ndim):
    try:
        from traccuracy.matchers._compute_overlap import get_labels_with_overlap
    except ImportError:
        unavailable("needs traccuracy")
    found, truth = boxes(seed, ndim)
    iou = np.array([pair[2] for pair in get_labels_with_overlap(truth, found, overlap="iou")])
    objects = len(np.unique(truth[truth > 0])) + len(np.unique(found[found > 0]))
    row = scores(found, truth)
    assert row["f1_50"] == pytest.approx(2 * (iou > 0.5).sum() / objects)
    assert row["f1_75"] == pytest.approx(2 * (iou > 0.75).sum() / objects)
    assert row["mean_iou"] == pytest.approx(iou[iou > 0.5].mean())


def test_pooled_scores_agree_with_the_reference_scorer(shared):
    scorer = runpy.run_path(str(shared / "score.py"))
    pairs = [boxes(seed, 2) for seed in range(12)]
    counts = [scorer["count"](truth, found) for found, truth in pairs]
    row = scores(*zip(*pairs, strict=True), min_pixels=scorer["MIN_SIZE"])
    assert row["tp"] == sum(each["found50"] for each in counts)
    assert row["fp"] + row["fn"] == sum(each["wrong50"] for each in counts)


def test_the_interval_spans_what_other_images_might_give(faulty, discs):
    few, many = (scores([faulty, discs] * n, [discs] * 2 * n) for n in (2, 20))
    assert few["f1_50"] == many["f1_50"] == pytest.approx(5 / 6)
    assert few["f1_50_low"] < many["f1_50_low"] < 5 / 6 < many["f1_50_high"] < few["f1_50_high"]
    # Each of 40 images scores 2/3 or 1, so their mean has a standard error of 1/6/√40.
    assert many["f1_50_high"] - many["f1_50_low"] == pytest.approx(3.92 / 6 / 40**0.5, rel=0.15)


def test_only_objects_mostly_in_the_area_count(faulty, discs):
    area = np.zeros(discs.shape, bool)
    area[:44, :40] = True
    assert scores(faulty, discs, area)[COUNTS].tolist() == [0, 1, 1, 0, 0]
    assert scores(*(np.stack([a] * 5) for a in (faulty, discs)), area)["fn"] == 1


@pytest.mark.parametrize("depth", [(), (5,)])
def test_an_object_matches_one_of_the_points_in_it(faulty, discs, depth):
    centres = [(2,) * len(depth) + (y, x) for y in (15, 47, 79) for x in (15, 47, 79, 111)]
    row = scores(np.broadcast_to(faulty, depth + faulty.shape), centres)
    assert row[["tp", "fp", "fn", "merges"]].tolist() == [10, 2, 2, 1]
    assert np.isnan(row[["f1_75", "mean_iou", "splits"]].tolist()).all()


@pytest.mark.parametrize("named", [True, False])
@pytest.mark.parametrize("depth", [(), (5,)])
def test_rois_give_the_scores_of_their_label_image(faulty, discs, depth, named, tmp_path):
    labels, truth = (np.broadcast_to(a, depth + a.shape) for a in (faulty, discs))
    rois = list(label_rois(as_image(truth)))
    for number, roi in enumerate([] if named else rois):
        roi.name, roi.props = f"{number:04}-0010", ""
    write_rois(tmp_path / "truth.zip", rois)
    assert scores(labels, tmp_path / "truth.zip").equals(scores(labels, truth))


def test_a_folder_gives_a_table_and_the_errors_as_overlays(shell, faulty, discs, tmp_path):
    for folder, name, labels in [
        ("found", "a", faulty),
        ("found", "b", discs),
        ("found", "c", discs),
        ("truth", "a_masks", discs),
        ("truth", "b", (discs > 0) * np.uint8(255)),
        ("truth", "d", discs),
    ]:
        (tmp_path / folder).mkdir(exist_ok=True)
        tifffile.imwrite(tmp_path / folder / f"{name}.tif", labels)
    out = tmp_path / "out"
    command = ("evaluate", tmp_path / "found", "--truth", tmp_path / "truth", "--out", out)
    status, printed, told = shell(*command)
    assert status == 0 and "F1 0.833" in printed
    assert "c: " in told[0] and "d.tif" in told[1]
    table = pd.read_csv(out / "evaluation.csv")
    assert table[["image", "tp"]].values.tolist() == [["a", 8], ["b", 12], ["all images", 20]]
    drawn = {roi.name: roi.left // 32 for roi in read(out / "errors" / "a.tif").overlay}
    assert drawn == {"missed": 0, "split": 1, "merged": 2, "spurious": 0}
    assert len(read(out / "errors" / "a.tif").overlay) == 4
    assert "F1 0.833" in (out / "methods.txt").read_text()

    (out / "evaluation.csv").write_text("mine")
    assert shell(*command)[0] == 1
    assert shell(*command, "--overwrite")[0] == 0
    assert [path.read_text() for path in out.glob("set-aside/*/*")] == ["mine"]


def test_python_saves_what_the_shell_does(faulty, discs, tmp_path):
    evaluate(faulty, discs).save(tmp_path)
    assert pd.read_csv(tmp_path / "evaluation.csv")["tp"].tolist() == [8]


def test_bad_input_is_named(discs, picture):
    for arguments, words in [
        ((discs, discs[1:]), "must match"),
        ((discs, picture), "grey or colour"),
        ((picture, discs), "no label image"),
        ((discs, 0 * discs), "no cell"),
        (([discs, discs], [discs]), "as many"),
        ((discs, [(5, 500)]), "outside"),
        ((discs, None), "Name the true cells"),
    ]:
        with pytest.raises(InputError, match=words):
            evaluate(*arguments)
