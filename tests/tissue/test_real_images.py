import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import tifffile
from scipy.ndimage import binary_dilation, gaussian_filter
from sklearn.cluster import KMeans

from demarcate import classify
from demarcate.tissue.adapting import taught
from training.tissue.images import NUCLEI, SETS, bands_of, labelled_set, study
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


@pytest.fixture
def study_of_nuclei(shared):
    """A model of one patient's nuclei, and the image and truth of another."""
    own, other = labelled_set(shared / "data", NUCLEI)[:4:3]
    model = classify(own.image, scribbles=simulate_strokes(own.truth, 0)).model
    return model, other.image, other.truth


def test_a_model_of_nuclei_finds_them_in_another_patient_and_invents_none(study_of_nuclei):
    model, image, truth = study_of_nuclei
    assert dice(truth, classify(image, model=model).labels, rename=False) > 0.8
    stroma = ~binary_dilation(truth == 2, iterations=3)
    assert classify(image, model=model, mask=stroma).table["fraction"][1] < 0.1


def test_strokes_across_a_tissue_that_is_dense_with_nuclei_do_not_mean_its_nuclei(shared):
    _, image, truth = labelled_set(shared / "data", NUCLEI)[3]
    density = gaussian_filter(1.0 * (truth == 2), 15)
    strokes = (1 * (density > 0.5) + 2 * (density < 0.1)) * (np.arange(512) % 16 == 0)
    assert np.mean(truth[strokes == 1] == 2) > 0.5
    assert classify(image, scribbles=strokes).model.lessons.nuclei is None


def test_strokes_that_contradict_the_cell_model_take_away_its_say(study_of_nuclei):
    model, image, truth = study_of_nuclei
    strokes = simulate_strokes(truth, 0)
    assert taught(model, bands_of(image, strokes)).lessons.nuclei == 1
    assert taught(model, bands_of(image, strokes == 2)).lessons.nuclei is None


def test_a_tissue_that_passes_for_a_class_lowers_the_quality(shared):
    """The second smear has red cells, which the model takes for cytoplasm."""
    own, alike, unlike = (labelled_set(shared / "data", "blood-smear")[n] for n in (2, 5, 8))
    model = classify(own.image, scribbles=simulate_strokes(own.truth, 2)).model
    good, poor = (classify(each.image, model=model) for each in (alike, unlike))
    assert dice(unlike.truth, poor.labels) < 0.7 < dice(alike.truth, good.labels)
    assert poor.quality < good.quality


def test_nuclei_that_are_a_cluster_keep_its_edges(shared):
    _, image, truth = labelled_set(shared / "data", "blood-smear")[2]
    assert dice(truth, classify(image, classes=3).labels) > 0.92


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
