import numpy as np
import pandas as pd
import pytest
import tifffile

from benchmarks.tissue import kopriva
from benchmarks.tissue.accuracy import our_learner, ours, scribbled_dice, unaided_dice
from benchmarks.tissue.images import NUCLEI, SETS, dice, labelled_set
from benchmarks.tissue.rivals import kmeans
from demarcate import classify

pytestmark = pytest.mark.usefixtures("shared")


def test_the_default_beats_kmeans():
    own, peer = (np.array([unaided_dice(m, labelled_set(s)) for s in SETS]) for m in (ours, kmeans))
    assert own.mean() >= 0.80
    assert (own >= peer - 0.01).all()
    assert unaided_dice(ours, labelled_set(NUCLEI)) >= 0.70


def test_scribbles_beat_the_default():
    assert np.mean([scribbled_dice(our_learner, labelled_set(s), draws=1) for s in SETS]) >= 0.86


def test_very_dark_images_are_classified_as_if_bright(shared):
    paths = sorted((shared / "data/tissue/unstained-unlabelled/images").glob("*.tif"))
    assert paths
    for dark in map(tifffile.imread, paths):
        result = classify(dark, classes=3)
        assert (result.table["fraction"] > 0.02).tolist() == [True] * 3
        assert np.mean(classify(dark * 300.0, classes=3).labels == result.labels) > 0.995


def test_dice_counts_missed_classes_and_ignores_unlabelled_pixels():
    truth = np.array([0, 1, 1, 1, 2])
    assert dice(truth, np.array([1, 2, 2, 2, 1])) == 1
    assert dice(truth, np.array([1, 2, 2, 2, 1]), rename=False) == 0
    assert dice(truth, np.ones(5, int)) == pytest.approx(3 / 7)


def test_the_quick_comparison_draws_the_papers_figures(tmp_path):
    kopriva.main(["--quick", "--out", str(tmp_path)])
    assert len(list(tmp_path.glob("*.png"))) == 3
    right = pd.read_csv(tmp_path / "accuracy-against-snr.csv", index_col=0)
    assert right.loc["EKM-NMU, recursive, σ² = 0.01", "70"] > 0.99
    assert right.loc["Colour contours", "70"] > 0.9
    assert right.loc["Default", "10"] > right.loc["Best per-pixel rule", "10"]
