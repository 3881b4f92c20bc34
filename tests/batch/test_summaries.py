"""Every summary of an experiment equals a plain computation from its images."""

from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import curve_fit

from demarcate.experiment.fits import fit_curve, steady_rise
from demarcate.experiment.layout import ImageRow
from demarcate.experiment.plate_map import PlateMap
from demarcate.experiment.plates import Plates
from demarcate.experiment.summary import Summary
from demarcate.experiment.units import Units

ROLES = {"A01": "negative", "A02": "negative", "B01": "positive", "B02": "positive"}
DOSES = {"C01": 500, "C02": 500, "D01": 2000}


def experiment(rng):
    """A plain table of images in random order, and the rows that a run would make of them."""
    sizes = rng.integers(1, 4, 3)
    places = product(range(sizes[0]), [*ROLES, *DOSES], range(sizes[1]), (0, 12, 36)[: sizes[2]])
    images = pd.DataFrame(places, columns=["plate", "well", "site", "time"])
    images = images.sample(frac=rng.uniform(0.8, 1), random_state=rng)
    images = images.assign(
        plate="p" + images["plate"].astype(str),
        count=rng.integers(20, 60, len(images)),
        area=rng.uniform(80, 120, len(images)),
        inner=rng.integers(1, 20, len(images)),
        share=rng.uniform(0, 100, len(images)),
        calibrated=rng.random(len(images)) < 0.9,
        excluded=rng.random(len(images)) < 0.05,
        condition=images["well"].map(ROLES | {w: f"{nm} nM" for w, nm in DOSES.items()}),
    )
    entries = {("", well): {"role": role} for well, role in ROLES.items()}
    for well, nanomolar in DOSES.items():
        unit, factor = [("nM", 1), ("µM", 1e3), ("uM", 1e3)][rng.integers(3)]
        entries["", well] = {"drug": "x", "dose": nanomolar / factor, "unit": unit}
    rows, plate_map = {}, PlateMap("well", entries)
    for n, image in enumerate(images.itertuples()):
        time = [f"{image.time}h", f"{60 * image.time}min", f"{image.time // 24}d{image.time % 24}h"]
        summary = Summary(
            count=image.count,
            unit="µm" if image.calibrated else "pixel",
            medians={"area": image.area},
            facts={"count_in_a": image.inner, "percent_positive_in_a": image.share},
        )
        fields = {"well": image.well, "site": str(image.site), "time": time[n % 3]}
        review = "excluded" if image.excluded else None
        folder = Path("/study", image.plate, "Images")
        rows[f"image{n}"] = ImageRow(summary, fields, None, review, (), folder, plate_map)
    return images, rows


def by_well(images):
    areas = images[images["calibrated"]]
    return pd.Series(
        {
            "images": len(images),
            "count": images["count"].sum(),
            "count_per_image": images["count"].mean(),
            "median_area": np.average(areas["area"], weights=areas["count"])
            if len(areas)
            else None,
            "percent_positive_in_a": np.average(images["share"], weights=images["inner"]),
        },
        dtype=float,
    )


def assert_same(ours, theirs):
    ours = ours.assign(plate=ours.get("plate", "p0")).set_index(theirs.index.names)
    ours = ours[ours["images"] > 0].reindex(columns=theirs.columns).sort_index()
    pd.testing.assert_frame_equal(ours, theirs, check_dtype=False, check_index_type=False)


@settings(max_examples=15)
@given(st.integers(0, 10**6))
def test_every_summary_equals_a_plain_computation(seed):
    images, rows = experiment(np.random.default_rng(seed))
    plates = Plates(rows, Units("µm"), "count")
    course = images[~images["excluded"]].groupby(["plate", "well", "time"]).apply(by_well)
    assert_same(plates.timecourse, course)

    last = images.groupby(["plate", "well"])["time"].max()
    ends = last.groupby("plate").agg(lambda times: times.mode().max())
    wells = course[[time == ends[plate] for plate, _, time in course.index]].reset_index()
    wells["condition"] = wells["well"].map(images.groupby("well")["condition"].first())
    controls = wells.groupby(["condition", "plate"])["count_per_image"].agg(["mean", "std"])
    low, high = (
        controls.reindex(product([c], ends.index)).droplevel(0) for c in ("negative", "positive")
    )
    wells["percent_of_control"] = 100 * wells["count_per_image"] / wells["plate"].map(low["mean"])
    assert_same(plates.wells, wells.set_index(["plate", "well", "time"]).drop(columns="condition"))

    gap = (high["mean"] - low["mean"]).abs().replace(0, np.nan)
    z_prime = 1 - 3 * (high["std"] + low["std"]) / gap
    assert plates.plates["z_prime"].tolist() == pytest.approx(z_prime.tolist(), nan_ok=True)

    ours = plates.conditions.query("wells > 0")
    doses = (ours["dose"] * ours["map_unit"].map({"nM": 1, "µM": 1e3, "uM": 1e3})).map(
        "{:g} nM".format
    )
    ours = ours.set_index([ours["role"].fillna(doses), "time"]).sort_index()
    theirs = wells.groupby(["condition", "time"])
    assert ours["wells"].tolist() == theirs.size().tolist()
    for column in ("count_per_image", "median_area", "percent_of_control"):
        expected = theirs[column].agg(["mean", "std"]).to_numpy()
        np.testing.assert_allclose(ours[[column, f"sd_{column}"]], expected, atol=1e-9)


def wells_of(*fields):
    """Each field has a well, a count, the area that this is of, and whether that is tissue."""
    rows = {}
    for n, (well, count, area, is_tissue) in enumerate(fields):
        facts = {"density": count / area, "percent_covered": 500 * count / area}
        facts |= {"tissue_area": area} if is_tissue else {}
        rows[f"image{n}"] = ImageRow(Summary(count=count, facts=facts), {"well": well})
    return Plates(rows, Units("pixel")).wells.set_index("well")


def test_a_well_s_density_is_of_all_its_tissue_and_a_culture_s_of_all_its_fields():
    scrap, full = ("A01", 200, 10**4, True), ("A01", 1000, 10**5, False)
    glass = ("A01", 0, 10**5, False), ("A01", 3, 10**5, False)
    culture = ("B01", 600, 10**5, False), ("B01", 0, 10**5, False)
    wells = wells_of(scrap, full, *glass, *culture)
    assert wells["density"].tolist() == pytest.approx([1200 / 110_000, 600 / 200_000])
    assert wells["percent_covered"].tolist() == pytest.approx((500 * wells["density"]).tolist())
    assert wells["tissue_area"].tolist() == pytest.approx([110_000, np.nan], nan_ok=True)


def test_the_log_names_the_images_whose_numbers_are_empty():
    rows = {name: ImageRow(Summary(count=9), {}) for name in "ab"}
    assert not Plates(rows, Units("pixel")).findings
    rows["c"] = ImageRow(Summary(count=9, flags=["blurred along z"]), {})
    assert Plates(rows, Units("pixel")).findings == ["Flagged: c (blurred along z)."]


def logistic(dose, ec50, hill, bottom, top):
    return bottom + (top - bottom) / (1 + (ec50 / dose) ** hill)


DILUTIONS = np.repeat(3.0 ** np.arange(9), 3)


def test_curves_agree_with_scipy_and_their_intervals_hold_the_truth():
    rng, held = np.random.default_rng(0), []
    for _ in range(60):
        truth = 3 ** rng.uniform(3, 5), rng.choice([-1, 1]) * rng.uniform(0.8, 2), 10, 110
        values = logistic(DILUTIONS, *truth) + rng.normal(0, 5, len(DILUTIONS))
        curve, theirs = fit_curve(DILUTIONS, values), curve_fit(logistic, DILUTIONS, values, truth)
        assert (curve.ec50, curve.hill, curve.top) == pytest.approx(theirs[0][[0, 1, 3]], rel=1e-3)
        held.append(curve.ec50_low < truth[0] < curve.ec50_high)
    assert np.mean(held) >= 0.88


@pytest.mark.parametrize(("ec50", "top"), [(0.2, 110), (30_000, 110), (80, 10)])
def test_a_curve_is_withheld_if_the_doses_do_not_bracket_it(ec50, top):
    for rng in map(np.random.default_rng, range(5)):
        curve = fit_curve(DILUTIONS, logistic(DILUTIONS, ec50, 1, 10, top) + rng.normal(0, 3, 27))
        assert curve.problem and np.isnan(curve[:6]).all()
    assert fit_curve(DILUTIONS[:9], DILUTIONS[:9]).problem


@given(st.floats(10, 30), st.floats(0, 24), st.integers(0, 99))
def test_a_lag_and_a_plateau_hardly_change_the_doubling_time(doubling, lag, seed):
    times = np.arange(0, lag + 6 * doubling, 4)
    noise = np.random.default_rng(seed).normal(0, 0.03, len(times))
    doublings = np.clip((times - lag) / doubling, 0, 4) + noise
    assert 1 / steady_rise(times, doublings) == pytest.approx(doubling, rel=0.15)
    assert np.isnan(steady_rise(times, -doublings))
