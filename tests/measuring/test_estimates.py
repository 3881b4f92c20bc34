"""Known values, painted into real outlines, against all that an estimate must not depend on."""

import numpy as np
import pandas as pd
import pytest
import tifffile
from scipy import ndimage
from skimage.segmentation import expand_labels

import demarcate
from demarcate.catalogue import commands
from demarcate.core.image import Image
from demarcate.inputs.arrays import as_image
from demarcate.inputs.request import Request
from demarcate.io.outlines import area_roi, outlines
from demarcate.io.rois import Place, position_fields
from demarcate.measuring.positive import propose_cutoff
from demarcate.run.common_measures import decide_measures
from tests.measuring.camera import photographed, vignette
from training.cells.datasets import labelled_in

BLUE, BROWN = np.array([0.65, 0.704, 0.286]), np.array([0.269, 0.568, 0.778])


def some(nuclei, share, rng):
    """By label, whether it is one of this share of the cells."""
    return np.append(False, rng.permutation(nuclei.max()) < round(share * nuclei.max()))


def translocated(nuclei, rng, ratio, share=1.0, reach=8):
    cells = expand_labels(nuclei, reach)
    levels = 300 * rng.lognormal(0, 0.3, nuclei.max() + 1) * some(nuclei, share, rng)
    return levels[cells] * np.where(nuclei > 0, ratio, 1) + 8 * (cells > 0)


@pytest.mark.parametrize("seed", range(24))
def test_the_ratio_follows_nothing_but_translocation(nuclei, seed):
    rng = np.random.default_rng(seed)
    ratio, share = rng.choice([0.5, 2.5]), rng.choice([0.08, 0.25, 0.45, 0.7, 1])
    signal = translocated(nuclei, rng, ratio, share, rng.choice([5, 10, 16]))
    signal[np.isin(nuclei, rng.choice(nuclei.max(), seed % 3) + 1)] = 60_000
    image = photographed(signal, rng, rng.choice([1, 0.7, 0.4]), rng.choice([0.3, 1, 5]))
    found = demarcate.measure(nuclei, image, ring=3, shape=False)
    assert found.table["ratio_c1"].median() == pytest.approx(ratio, rel=0.1)
    assert found.summary["count_ratio_c1"] / len(found) == pytest.approx(share, abs=0.05)
    assert not found.flags


@pytest.mark.parametrize("seed", range(16))
def test_with_little_ground_the_ratio_is_right_or_withheld(nuclei, seed):
    rng = np.random.default_rng(seed)
    ratio = rng.choice([0.5, 2.5])
    signal = translocated(nuclei, rng, ratio, 1, 14 + 2 * seed)
    image = photographed(signal, rng, rng.choice([0.7, 0.4]), rng.choice([0.3, 1, 5]))
    found = demarcate.measure(nuclei, image, ring=3, shape=False)
    if found.flags:
        assert found.flags == ("no bare ground in c1",) and np.mean(signal == 0) < 0.06
    else:
        assert found.table["ratio_c1"].median() == pytest.approx(ratio, rel=0.1)


@pytest.mark.parametrize("seed", range(40))
def test_the_dimmest_cells_of_a_full_field_are_not_its_ground(shared, seed):
    rng, folder = np.random.default_rng(seed), shared / "data/cells/bbbc039/validation/labels"
    fields = (tifffile.imread(path)[::2, ::2] for path in rng.permutation(sorted(folder.iterdir())))
    nuclei = next(each for each in fields if len(np.unique(each)) > 120).astype(int)
    ratio = rng.choice([0.5, 2.5])
    signal = translocated(nuclei, rng, ratio, 1, 40)
    image = photographed(signal, rng, rng.choice([1, 0.7]), 5)
    found = demarcate.measure(nuclei, image, ring=3, shape=False)
    assert found.flags or found.table["ratio_c1"].median() == pytest.approx(ratio, rel=0.1)


def test_without_marker_there_is_no_ratio(nuclei):
    rng = np.random.default_rng(0)
    found = demarcate.measure(nuclei, photographed(translocated(nuclei, rng, 2, 0), rng), ring=3)
    assert found.summary["count_ratio_c1"] == 0 and found.flags == ("no marker in the cytoplasm",)


@pytest.mark.parametrize("seed", range(8))
def test_a_field_without_ground_has_a_ratio_only_if_something_tells_the_background(nuclei, seed):
    rng = np.random.default_rng(seed)
    ratio, corners = rng.choice([0.5, 2.5]), rng.choice([1, 0.6])
    full, mixed = (translocated(nuclei, rng, ratio, share, 999) for share in (1, 0.6))
    found = demarcate.measure(
        nuclei, np.pad(photographed(full, rng, corners)[9:], [(9, 0), (0, 0)]), ring=3
    )
    assert found.table[["ratio_c1", "background_c1"]].isna().all(axis=None)
    assert found.flags == ("no bare ground in c1",)
    for signal, light, given in ((full, 1, {"background": 250}), (mixed, corners, {})):
        table = demarcate.measure(nuclei, photographed(signal, rng, light), ring=3, **given).table
        assert table["ratio_c1"].median() == pytest.approx(ratio, rel=0.1)


@pytest.mark.parametrize("reach", [5, 10])
def test_ground_that_was_cleared_is_0(nuclei, reach):
    rng = np.random.default_rng(reach)
    signal = translocated(nuclei, rng, 2.5, reach=reach)
    table = demarcate.measure(
        nuclei, (photographed(signal, rng) - 250) * (signal > 0), ring=3
    ).table
    assert table["ratio_c1"].median() == pytest.approx(2.5, rel=0.1)


def marked(nuclei, rng, share, corners=1.0, exposure=1.0, specks=0):
    levels = np.where(some(nuclei, share, rng), 200, 20) * rng.lognormal(0, 0.2, nuclei.max() + 1)
    levels[1 : 1 + specks] = 60_000
    return photographed(levels[nuclei] * (nuclei > 0), rng, corners, exposure)


@pytest.mark.parametrize("seed", range(21))
def test_the_positive_share_is_right_or_for_one_group_withheld(nuclei, seed):
    rng, share = np.random.default_rng(seed), [0, 0.1, 0.3, 0.5, 0.7, 0.9, 1][seed % 7]
    image = marked(nuclei, rng, share, rng.choice([1, 0.4]), rng.choice([0.3, 3]), seed % 4)
    found = demarcate.measure(nuclei, image, positive="mean_c1", shape=False)
    if share in (0, 1):
        assert found.flags == ("no cut-off",) and found.table["positive"].isna().all()
        assert np.isnan(found.summary["percent_positive"])
    else:
        assert found.summary["percent_positive"] == pytest.approx(100 * share, abs=5)


@pytest.mark.parametrize("cells, least", [(12, 0.95), (100, 0.98), (3000, 1)])
def test_one_group_of_any_shape_has_no_cutoff(cells, least):
    rng = np.random.default_rng(cells)
    draws = (rng.normal, rng.lognormal, rng.exponential, rng.uniform, rng.poisson) * 40
    cutoffs = [propose_cutoff(draw(size=cells).astype(float)) for draw in draws]
    assert cutoffs.count(None) >= least * len(cutoffs)


@pytest.mark.parametrize("seed", range(10))
def test_a_few_cells_between_two_groups_do_not_hide_them(seed):
    rng = np.random.default_rng(seed)
    groups = rng.lognormal(2, 0.3, 600), np.geomspace(20, 90, 30), rng.lognormal(5, 0.3, 110)
    assert groups[0].max() < propose_cutoff(np.concatenate(groups) + 120) - 120 < groups[2].min()


def test_packed_cells_with_saturated_specks_have_their_cutoff():
    rng = np.random.default_rng(0)
    labels = np.kron(np.arange(1, 901).reshape(30, 30), np.pad(np.ones((4, 4), int), 2))
    levels = np.r_[0, rng.normal(50, 10, 450), rng.normal(400, 40, 447), [65_000] * 3]
    found = demarcate.measure(labels, rng.normal(levels[labels], 1), positive="mean_c1")
    assert found.summary["percent_positive"] == 50


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("shape", [(4, 5), (30, 30), (3, 24, 24)])
@pytest.mark.parametrize("value", [0, 200, np.nan])
def test_an_image_that_shows_nothing_decides_nothing(shape, value):
    labels = np.zeros(shape, int)
    labels[..., 1:3, 1:3] = 1
    options = {"ring": 2, "spots": 0, "positive": "mean_c1", "shape": False}
    table = demarcate.measure(labels, np.full(shape, float(value)), **options).table
    assert table[["ratio_c1", "positive"]].isna().all(axis=None) and table["spots_c1"][0] == 0
    blank = demarcate.measure(labels, np.full((*shape, 3), float(value)), shape=False)
    assert blank.summary["density"] == 1 / labels.size


def decided(nuclei, wells):
    rng, command = np.random.default_rng(0), commands()["measure"]
    requests = [
        Request(as_image(nuclei), {"image": as_image(marked(nuclei, rng, share))}, values=role)
        for share, role in wells
    ]
    options = command.options.parse({"positive": "mean_c1", "shape": False})
    decision = decide_measures(command, lambda: requests, options, len(requests), {})
    options = options.model_copy(update=decision.values)
    return lambda share: command.run(
        Request(as_image(nuclei), {"image": as_image(marked(nuclei, rng, share))}), options
    )


def test_negative_controls_decide_for_any_share(nuclei):
    run = decided(nuclei, [(0.02, {"role": "negative"}), (0, {})])
    shares = [run(share).totals()["percent_positive"] for share in (0, 0.5, 1)]
    assert shares == pytest.approx([0, 50, 100], abs=5)


def test_where_a_run_has_no_cutoff_no_image_takes_its_own(nuclei):
    outcome = decided(nuclei, [(0, {}), (0, {})])(0.5)
    assert outcome.flags() == ("no cut-off",) and outcome.pictures["histograms"]().any()


def stained(nuclei, rng, dab, tissue=0.0, corners=1.0, white=240):
    blue = 0.5 * rng.uniform(0.7, 1.3, nuclei.max() + 1)[nuclei] * (nuclei > 0) + tissue
    density = blue[..., None] * BLUE + (dab[nuclei] * (nuclei > 0))[..., None] * BROWN
    light = white * vignette(nuclei.shape, corners)[..., None] * 10**-density
    light = ndimage.gaussian_filter(light, (0.4, 0.4, 0)) + rng.normal(0, 2, light.shape)
    return light.round().clip(0, 255).astype(np.uint8)


@pytest.mark.parametrize("seed", range(14))
def test_dab_is_right_from_no_positive_cell_to_all(nuclei, seed):
    rng, share = np.random.default_rng(seed), [0, 0.03, 0.3, 0.6, 0.9, 0.97, 1][seed % 7]
    grades = rng.integers(1, [2, 4][seed % 2], nuclei.max() + 1) * some(nuclei, share, rng)
    dab = (0.1 + 0.2 * grades) * (grades > 0)
    image = stained(nuclei, rng, dab, 0, rng.choice([1, 0.7]), rng.choice([170, 240]))
    found = demarcate.measure(nuclei, image, positive="mean_dab", shape=False)
    assert found.summary["percent_positive"] == pytest.approx(100 * share, abs=5)
    assert found.summary["h_score"] == pytest.approx(100 * grades[1:].mean(), rel=0.1, abs=1)
    assert np.median(np.abs(found.table["mean_dab"] - dab[1:])) < 0.03


def test_the_grades_are_fixed_unless_they_are_given(culture, slide):
    labels = culture()[0]
    image = slide(labels, [0, 0.3, 0.5, 0.8])

    def grades(**options):
        return demarcate.measure(labels, image, positive="mean_dab", **options).table["grade"][:4]

    assert grades().tolist() == grades(cutoff=0.45).tolist() == [0, 1, 2, 3]
    assert grades(grades="0.1,0.2,0.7").tolist() == [0, 2, 2, 3]
    with pytest.raises(demarcate.InputError, match="three rising numbers"):
        grades(grades="0.4,0.2,0.6")


@pytest.mark.parametrize("corners", [1, 0.9, 0.7])
@pytest.mark.parametrize("share", [0.3, 0.37, 0.6, 0.7, 0.8, 1])
def test_density_is_of_the_tissue_whatever_glass_lies_around_it(nuclei, share, corners):
    rng, (y, x) = np.random.default_rng(0), np.indices(nuclei.shape)
    tissue = x + 0.1 * y < np.quantile(x + 0.1 * y, share) + 1
    labels = nuclei * ~np.isin(nuclei, nuclei[~tissue])
    count = len(np.unique(labels)) - 1
    if share < 1:
        labels[20:25, -20:-15], labels[100:104, -30:-25] = nuclei.max() + np.arange(1, 3)
    image = stained(labels, rng, np.zeros(labels.max() + 1), 0.12 * tissue, corners)
    found = demarcate.measure(labels, image, shape=False)
    assert found.summary["density"] == pytest.approx(count / tissue.sum(), rel=0.05)
    assert found.summary["count"] == count


@pytest.mark.parametrize("corners", [1, 0.85, 0.6])
def test_the_sample_slide_is_mostly_glass_and_its_pink_is_eosin(shared, corners):
    slide = demarcate.read(shared / "data/instrument-files/CMU-1-Small-Region.svs")
    rgb = np.moveaxis(np.asarray(slide.pixels)[0, 0, :, ::2, ::2], 0, -1)
    labels = ndimage.label(ndimage.binary_opening(rgb[..., 0] < 110))[0]
    rgb = (rgb * vignette(labels.shape, corners)[..., None]).astype(np.uint8)
    found = demarcate.measure(labels, rgb, shape=False)
    assert found.summary["tissue_area"] / labels.size == pytest.approx(0.37, abs=0.02)
    assert "mean_eosin" in found.table


def test_cells_that_lie_on_bare_glass_are_all_counted(nuclei):
    image = stained(nuclei, np.random.default_rng(0), np.zeros(nuclei.max() + 1))
    assert demarcate.measure(nuclei, image).summary["density"] == nuclei.max() / nuclei.size


def test_the_shaded_field_has_its_positive_cells(shared, shell, tmp_path):
    case = shared / "data/cases/shaded-positives"
    image, truth = (tifffile.imread(case / name) for name in ("field.tif", "truth/field.tif"))
    labels = ndimage.label(ndimage.gaussian_filter(image[0], 1) > 330)[0]
    tifffile.imwrite(tmp_path / "field.tif", labels.astype(np.uint16))
    how = ("--objects", tmp_path / "field.tif", "--positive", "mean_c2", "--out", tmp_path / "out")
    assert shell("measure", case / "field.tif", *how)[0] == 0
    table = pd.read_csv(tmp_path / "out/all-tables.csv")
    true = truth[table["y"].astype(int), table["x"].astype(int)] > 0
    assert len(table) == 40 and table["positive"].tolist() == true.tolist()


@pytest.mark.parametrize("seed", range(3))
def test_neither_texture_nor_a_small_nucleus_is_a_focus(nuclei, seed):
    rng = np.random.default_rng(seed)
    texture = ndimage.gaussian_filter(rng.normal(size=nuclei.shape), 1.5)
    signal = ndimage.gaussian_filter(200.0 * (nuclei > 0), 1) * (1 + 0.15 * texture / texture.std())
    true, points = some(nuclei, 0.5, rng), np.zeros(nuclei.shape)
    centres = ndimage.center_of_mass(nuclei > 0, nuclei, np.flatnonzero(true))
    points[tuple(np.round(centres).astype(int).T)] = rng.uniform(1, 3, true.sum()) * 3000
    image = photographed(signal + ndimage.gaussian_filter(points, 1.1), rng, 0.6, 3.0**seed)
    counts = demarcate.measure(nuclei, image, spots=0, shape=False).table["spots_c1"]
    assert np.mean(counts == true[1:]) >= 0.88


@pytest.mark.parametrize(
    "photons, smoothing", [(0.03, 0), (0.3, 0), (3, 0), (300, 0), (0.3, 0.6), (3, 0.6), (300, 0.6)]
)
def test_a_channel_that_shows_only_noise_has_next_to_no_foci(nuclei, photons, smoothing):
    """Lone photons that were smoothed have the shape of foci, and are not tried."""
    noise = np.random.default_rng(0).poisson(photons, nuclei.shape).astype(float)
    found = demarcate.measure(nuclei, ndimage.gaussian_filter(noise, smoothing), spots=0)
    assert found.summary["mean_spots_c1"] < 0.1


@pytest.mark.parametrize(
    ("folder", "column"), [("unseen/cpm15", "mean_eosin"), ("unseen/swebcg_epcam", "mean_dab")]
)
def test_real_sections_get_the_stain_that_they_have(shared, folder, column):
    sections = labelled_in(shared / "data" / folder)
    tables = [demarcate.measure(labels, image, shape=False).table for image, labels in sections]
    assert {column in table for table in tables} == {True}


def test_a_purple_counterstain_keeps_its_dab_for_those_who_ask(culture, slide):
    labels = culture()[0]
    image = slide(labels, [0, 0, 0.5], blue=(0.56, 0.78, 0.27))
    found = demarcate.measure(labels, image, positive="dab")
    assert found.summary["percent_positive"] == pytest.approx(100 / 3, abs=5)


@pytest.mark.parametrize("given", ["ROIs in some frames", "a mask", "the cells' own ROIs"])
def test_a_huge_movies_cutoff_is_from_where_the_user_looks(nuclei, monkeypatch, given):
    monkeypatch.setattr("demarcate.run.common_measures.LARGE_PIXELS", 0)
    monkeypatch.setattr("demarcate.run.common_measures._SAMPLE_PIXELS", 4 * nuclei.size)
    corner = np.s_[..., : nuclei.shape[0], : nuclei.shape[1]]
    labels, pixels = np.zeros((2, 9, 1, 1, 1500, 1500), np.uint16)
    labels[corner], pixels[corner] = nuclei, marked(nuclei, np.random.default_rng(0), 0.5)
    movie, command = Image(pixels), commands()["measure"]

    def rois(plane):
        places = [position_fields(Place(t, 0), movie) for t in (1, 3)]
        return [area_roi(loops, **at) for at in places for loops in outlines(plane).values()]

    area = np.zeros((1, 1, 1, 1500, 1500), np.uint8)
    area[corner] = 1
    cells = {"objects": Image(labels)}
    request = {
        "ROIs in some frames": Request(movie, cells, {"within": rois(area[0, 0, 0])}),
        "a mask": Request(movie, cells | {"within": Image(area)}),
        "the cells' own ROIs": Request(movie, marks={"objects": rois(nuclei)}),
    }[given]
    options = command.options.parse({"positive": "mean_c1", "shape": False})
    decision = decide_measures(command, lambda: [request], options, 1, {})
    plane = Request(as_image(nuclei), {"image": as_image(pixels[corner][0, 0, 0])})
    result = command.run(plane, options.model_copy(update=decision.values))
    assert decision.values["cutoff"] is not None
    assert result.totals()["percent_positive"] == pytest.approx(50, abs=5)
