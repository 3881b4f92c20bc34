import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import tifffile
from sklearn.cluster import KMeans

from demarcate import classify
from training.tissue.images import NUCLEI, SETS, labelled_set, study
from training.tissue.scoring import dice, scribbled_dice, unaided_dice
from training.tissue.strokes import simulate_strokes


def kmeans(image, classes):
    rows = image.reshape(-1, image.shape[-1]).astype(np.float32)
    sample = np.random.default_rng(0).permutation(rows)[:10_000]
    fit = KMeans(classes, n_init=10, random_state=0).fit(sample)
    return fit.predict(rows).reshape(image.shape[:2]) + 1


def test_the_default_beats_kmeans(shared):
    def ours(image, classes):
        return classify(image, classes=classes).labels

    sets = [labelled_set(shared / "data", name) for name in SETS]
    own, peer = (np.array([unaided_dice(method, s) for s in sets]) for method in (ours, kmeans))
    assert own.mean() >= 0.80
    assert (own >= peer - 0.01).all()
    assert unaided_dice(ours, labelled_set(shared / "data", NUCLEI)) >= 0.78


def test_scribbles_beat_the_default(shared):
    def learner(image):
        return lambda scribbles: classify(image, scribbles=scribbles).labels

    sets = [labelled_set(shared / "data", name) for name in SETS]
    assert np.mean([scribbled_dice(learner, images, draws=1) for images in sets]) >= 0.86


def test_a_model_holds_in_a_field_of_another_white_balance(shared):
    """Without adapting, one of the two tissues vanishes."""
    (own, others), *_ = study(shared / "data", "unstained-darkfield", 3)
    model = classify(own.image, scribbles=simulate_strokes(own.truth, 0)).model
    for other in others:
        assert classify(other.image, model=model).table["fraction"][1:].min() > 0.1


@pytest.mark.parametrize("classes", [2, 3])
def test_a_section_of_any_size_gets_its_nuclei_as_class_1(shared, classes):
    _, image, truth = labelled_set(shared / "data", NUCLEI)[0]
    result = classify(image[:131, :259], classes=classes)
    assert dice(truth[:131, :259], 1 + (result.labels == 1), rename=False) > 0.75
    assert len(result.table) == classes and "nuclei" in result.notes[0]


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


def test_the_quick_comparison_draws_the_papers_figures(shared, pytestconfig, tmp_path):
    command = [sys.executable, "-m", "benchmarks.tissue.kopriva", "--quick", "--out", tmp_path]
    subprocess.run(command, cwd=pytestconfig.rootpath, check=True)
    assert len(list(tmp_path.glob("*.png"))) == 3
    right = pd.read_csv(tmp_path / "accuracy-against-snr.csv", index_col=0)
    assert right.loc["EKM-NMU, recursive, σ² = 0.01", "70"] > 0.99
    assert right.loc["Colour contours", "70"] > 0.9
    assert right.loc["Default", "10"] > right.loc["Best per-pixel rule", "10"]
