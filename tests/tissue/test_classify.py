import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

from demarcate import InputError, classify
from training.tissue.images import FIVE_COLOURS, five_colours
from training.tissue.scoring import accuracy

METHODS = ["auto", "ekm-l0", "ekm-nmu"]
every_method = pytest.mark.parametrize("method", METHODS)


@every_method
def test_classes_are_found_and_numbered_from_the_darkest(image, truth, method):
    assert np.array_equal(classify(image, classes=3, method=method, snr=25).labels, truth)


def test_the_default_is_right_at_10_db():
    _, image, truth = five_colours(10)
    assert accuracy(truth, classify(image, classes=5).labels) >= 0.99


@pytest.mark.parametrize("basis", [20, 50])
def test_recursive_nmu_is_right_at_29_db(basis):
    _, image, truth = five_colours(29)
    result = classify(image, classes=5, method="ekm-nmu", sigma2=0.001, basis=basis)
    assert accuracy(truth, result.labels) >= 0.99


def test_recursive_nmu_gives_a_large_class_one_component():
    truth = np.full((60, 60), 4)
    truth[:15] = np.repeat([1, 2, 3, 5], 15)
    image = FIVE_COLOURS[truth - 1] + np.random.default_rng(0).normal(0, 0.02, (60, 60, 3))
    assert accuracy(truth, classify(image, classes=5, method="ekm-nmu", snr=29).labels) >= 0.99


def test_global_nmu_parts_clear_classes(image, truth):
    result = classify(image, classes=3, method="ekm-nmu", nmu="global", sigma2=0.003)
    assert accuracy(truth, result.labels) > 0.99


@pytest.mark.parametrize(("snr", "sigma2"), [(None, 0.1), (14, 0.1), (18, 0.01), (29, 0.001)])
def test_the_snr_sets_the_kernel(image, snr, sigma2):
    kernel = classify(image, method="ekm-l0", snr=snr, basis=12).model.kernel
    assert (kernel.sigma2, len(kernel.basis)) == (sigma2, 12)


@pytest.mark.parametrize("method", ["auto", "ekm-l0"])
def test_colours_one_level_apart_are_told_apart(truth, method):
    image = np.array([(200, 200, 200), (200, 201, 200), (201, 201, 200)], np.uint8)[truth - 1]
    assert np.array_equal(classify(image, classes=3, method=method).labels, truth)


def test_smoothing_keeps_clear_detail_of_single_pixels(image, truth):
    order = np.random.default_rng(0).permutation(truth.size).reshape(truth.shape)
    labels = classify(image.reshape(-1, 3)[order], classes=3).labels
    assert np.mean(labels == truth.ravel()[order]) > 0.995


def shaded(colours, truth, strength):
    y, x = np.ogrid[-1 : 1 : truth.shape[0] * 1j, -1 : 1 : truth.shape[1] * 1j]
    gain = 1 - strength * (x**2 + y**2) / 2
    noise = np.random.default_rng(0).normal(0, 1, (*truth.shape, 3))
    return np.array(colours)[truth - 1] * gain[..., None] + noise


def test_equally_bright_classes_survive_vignetting(truth):
    image = shaded([(200, 196, 198), (196, 200, 198), (197, 197, 201)], truth, 0.1)
    assert accuracy(truth, classify(image, classes=3).labels) > 0.99


@pytest.mark.parametrize("method", ["auto", "ekm-l0"])
def test_flat_field_parts_classes_that_differ_in_brightness_alone(truth, method):
    image = shaded([(160,) * 3, (180,) * 3, (200,) * 3], truth, 0.35)
    assert accuracy(truth, classify(image, classes=3, method=method).labels) < 0.85
    assert (
        np.mean(classify(image, classes=3, method=method, flat_field=True).labels == truth) > 0.99
    )


@every_method
@pytest.mark.parametrize(
    "convert",
    [
        lambda a: a.astype(np.uint16) * 16,
        lambda a: (a.astype(np.uint16) * 257).astype(">u2"),
        lambda a: a / 255,
        lambda a: a.astype(np.float32) * 1e-6,
        lambda a: np.dstack([a, np.full(a.shape[:2], 255, np.uint8)]),
        lambda a: np.dstack([a, np.full(a.shape[:2], 128, np.uint8)]),
    ],
    ids=["12-bit", "big-endian", "float", "tiny", "alpha", "half alpha"],
)
def test_how_the_pixels_are_stored_does_not_matter(image, truth, method, convert):
    assert np.array_equal(classify(convert(image), classes=3, method=method, snr=25).labels, truth)


def test_transparent_pixels_have_no_class(image, truth):
    alpha = np.full(truth.shape, 255, np.uint8)
    alpha[:30] = 0
    result = classify(np.dstack([image, alpha]), classes=3)
    assert np.array_equal(result.labels, truth * (alpha > 0))
    assert "alpha" in result.notes[0]
    assert "mean_c4" not in result.table


def test_a_sparse_saturating_fourth_band_is_not_alpha(image):
    band = np.zeros(image.shape[:2], np.uint8)
    band[:10, :10] = np.linspace(100, 300, 10).clip(0, 255)
    result = classify(np.dstack([image, band]), classes=4)
    assert result.labels.all()
    assert "mean_c4" in result.table


@every_method
def test_one_hot_pixel_changes_no_other(method):
    image = (five_colours(24, (60, 60)).image.clip(0) * 4000).astype(np.float32)
    before = classify(image, classes=5, method=method, snr=24).labels
    image[30, 3] = 1e9
    assert np.count_nonzero(classify(image, classes=5, method=method, snr=24).labels != before) <= 1


@every_method
def test_nan_has_no_class_and_spoils_nothing(image, truth, method):
    image = image.astype(float)
    image[5:9, 20:30, 1], image[0, 0, 0] = np.nan, np.inf
    result = classify(image, classes=3, method=method, snr=25)
    assert np.array_equal(result.labels, truth * np.isfinite(image).all(axis=-1))
    assert "41 pixels are NaN" in result.notes[0]
    assert np.isfinite(result.table.filter(regex="mean|sd")).all(axis=None)
    assert np.isfinite(result.scores).all()


@every_method
@pytest.mark.parametrize("level", [0, 77])
def test_a_constant_image_is_one_class(method, level):
    result = classify(np.full((9, 9, 3), level, np.uint8), classes=3, method=method)
    assert (result.labels == 1).all()
    assert "constant" in result.notes[0]


@every_method
def test_fewer_colours_than_classes(truth, method):
    result = classify(np.dstack([truth * 60] * 3), classes=5, method=method)
    assert np.array_equal(result.labels, truth)
    assert "only 3 colours" in result.notes[0]


def test_many_bands_on_the_first_axis(truth):
    random = np.random.default_rng(0)
    spectra = 1000 + np.sort(random.normal(0, 10, (256, 3)), axis=1)
    cube = spectra[:, truth - 1] + random.normal(0, 20, (256, *truth.shape))
    assert np.array_equal(classify(cube, classes=3, channel_axis=0).labels, truth)


def test_a_stack_shares_its_classes_and_measures_volumes(image, truth):
    stack = np.stack([image[:, :40], image[:, 32:]])
    result = classify(stack, classes=3, spacing=(2, 0.5, 0.5))
    assert np.array_equal(result.labels, [truth[:, :40], truth[:, 32:]])
    assert result.table["volume"].sum() == stack[..., 0].size / 2


def test_grey_pictures_and_stacks(image, truth):
    grey = image.sum(axis=-1)
    assert np.array_equal(classify(grey).labels, truth)
    assert np.array_equal(classify([grey, grey], channel_axis=None).labels, [truth, truth])


def test_nothing_outside_the_mask_is_looked_at(image, truth):
    mask = truth < 3
    image[~mask] = np.random.default_rng(0).integers(0, 255, (np.count_nonzero(~mask), 3))
    assert np.array_equal(classify(image, classes=2, mask=mask).labels, truth * mask)


def test_the_results_agree_with_the_labels(image, truth):
    result = classify(image, names=["a", "b"], colours={3: "red"}, spacing=(0.5, 0.5))
    third = result.table.iloc[2]
    assert result.table["name"].tolist() == ["a", "b", "Class 3"]
    assert (third["pixels"], third["area"], third["fraction"]) == (1344, 336, 28 / 72)
    assert third["mean_c2"] == pytest.approx(image[truth == 3, 1].mean())
    assert third["sd_c2"] == pytest.approx(image[truth == 3, 1].std(ddof=1))
    assert np.array_equal((result.stained == (255, 0, 0)).all(axis=-1), truth == 3)
    assert np.array_equal(result.scores.argmax(axis=-1) + 1, truth)
    assert np.allclose(result.scores.sum(axis=-1), 1, atol=1e-5)


def test_the_spectra_have_the_papers_coherence():
    spectra = classify(five_colours(70).image, classes=5, basis=20, names=["$\\bad$"]).spectra
    assert spectra.before == pytest.approx((0.9995, 0.9956), abs=1e-4)
    assert spectra.after.average < 0.5
    assert spectra.plot().shape == (420, 1000, 3)


def test_merged_classes_are_their_union_under_the_lowest_number(image, truth):
    result = classify(image, classes=3, merge=[(3, 1)], names=["outer", "middle"])
    assert np.array_equal(result.labels, np.where(truth == 3, 1, truth))
    assert result.table["name"].tolist() == ["outer", "middle"]
    assert np.array_equal(result.scores.argmax(axis=-1) + 1, result.labels)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"classes": 0}, "classes cannot be 0"),
        ({"classes": 2.5}, "whole number"),
        ({"method": "kmeans"}, "ekm-l0"),
        ({"sigma2": 0.1, "snr": 20}, "only one"),
        ({"sigma2": float("nan")}, "sigma2"),
        ({"channel_axis": 3}, "not an axis"),
        ({"mask": np.ones((2, 2))}, "72 x 48.*mask.*2 x 2"),
        ({"mask": np.zeros((48, 72))}, "No pixel"),
        ({"merge": [(1, 7)]}, "no class '7'"),
        ({"merge": [1, 2]}, "groups"),
        ({"names": list("abcd")}, "3 classes"),
        ({"colours": ["blurple"]}, "not a colour"),
        ({"image": np.zeros((4, 4, 257))}, "more than 256"),
        ({"image": np.full((4, 4, 3), np.nan)}, "NaN"),
        ({"image": np.zeros((0, 4, 3))}, "shape"),
        ({"image": np.zeros((4, 4, 3), complex)}, "complex"),
    ],
)
def test_bad_input_is_named(image, arguments, message):
    with pytest.raises(InputError, match=message):
        classify(**{"image": image} | arguments)


@given(
    arrays.arrays(
        st.sampled_from([np.bool_, np.uint8, np.int16, np.uint16]),
        arrays.array_shapes(min_dims=3, max_dims=3, max_side=11),
    ),
    st.integers(1, 6),
    st.sampled_from(METHODS),
    st.booleans(),
)
def test_any_image_gets_at_most_the_classes_asked_for(image, classes, method, flat_field):
    result = classify(image, classes=classes, method=method, flat_field=flat_field)
    assert len(result.table) <= classes
    assert result.table["pixels"].sum() == image[..., 0].size or result.source.alpha
    assert np.isfinite(result.scores).all()


@pytest.mark.parametrize("count", [2, 3, 5])
def test_a_note_suggests_the_number_of_classes_where_it_is_not_three(count):
    colours = np.array([(40, 40, 90), (200, 90, 60), (90, 190, 80), (230, 220, 90), (90, 90, 230)])
    truth = np.arange(150)[None].repeat(80, axis=0) * count // 150
    image = colours[truth] + np.random.default_rng(0).normal(0, 6, (*truth.shape, 3))
    suggested = [note for note in classify(image).notes if "suggest" in note]
    assert [f"suggest {count} classes" in note for note in suggested] == [True] * (count != 3)


def test_two_classes_of_a_stained_section_are_its_nuclei_and_the_rest():
    y, x = np.mgrid[:160, :160]
    nuclei = (np.hypot(y % 40 - 20, x % 40 - 20) < 7) & (x < 80)
    image = np.where(x[..., None] < 80, (215, 165, 200), (240, 238, 242))
    image[nuclei] = 110, 70, 150
    tissue = classify(image + np.random.default_rng(0).normal(0, 5, image.shape), classes=2)
    assert np.mean((tissue.labels == 1) == nuclei) > 0.99
    assert tissue.table["id"].tolist() == [1, 2]
