import warnings

import numpy as np
import pandas as pd
import pytest
import tifffile
from matplotlib.figure import Figure
from scipy.optimize import curve_fit

from demarcate.core.figures import families_for
from demarcate.experiment.layout import ImageRow
from demarcate.experiment.plate_plots import draw_readout, pictures
from demarcate.experiment.plates import Plates
from demarcate.experiment.summary import Summary
from demarcate.experiment.units import Units

PATTERN = "{well}_s{site}_w{channel}.tif"


@pytest.fixture
def screen(tmp_path, culture):
    """Six wells of two sites, with the nuclei's mask as channel 1 and the marker as channel 2."""
    (tmp_path / "plate").mkdir()
    wells = {"A1": 0.5, "A2": 0.55, "B1": 3.0, "B2": 3.3, "C1": 1.0, "C2": 2.0}
    for well, ratio in wells.items():
        for site in (1, 2):
            labels, image = culture([ratio], rows=1, columns=site)
            for channel, pixels in enumerate((labels.clip(0, 1) * 255, image[1]), 1):
                tifffile.imwrite(tmp_path / f"plate/{well}_s{site}_w{channel}.tif", pixels)
    (tmp_path / "map.csv").write_text(
        "well;role;drug;dose\nA01;negative;;\nA02;negative;;\nB01;positive;;\nB02;positive;;\n"
        "C01;;=<b>$x^$;0,5\n"
    )
    return tmp_path


def split(shell, screen, *more):
    how = ["--pattern", PATTERN, "--channel", 1, "--ring", 3, "--out", screen / "out"]
    return shell("split", screen / "plate", *how, *more)


def test_a_plate_is_summarised_by_image_well_and_condition(shell, screen):
    (screen / "plate/C2_s2_w2.tif").unlink()
    tifffile.imwrite(screen / "plate/C1_s1_w1.tif", np.zeros((60, 60), np.uint16))
    status, _, told = split(shell, screen, "--plate-map", screen / "map.csv")
    assert status == 1 and "C2_2: It has no file for channel 2." in told

    images = pd.read_csv(screen / "out/summary.csv").set_index("file")
    assert len(images) == 12 and images["problem"].notna().sum() == 1
    assert images.loc["C1_1", ["well", "site", "dose", "count"]].tolist() == ["C01", 1, 0.5, 0]
    assert images.loc["C2_1", "count"] == 1 and pd.isna(images.loc["C2_1", "role"])
    wells = pd.read_csv(screen / "out/wells.csv")
    assert wells["count"].tolist() == [3, 3, 3, 3, 2, 1]
    assert wells["median_ratio_c2"].tolist() == pytest.approx([0.5, 0.55, 3, 3.3, 1, 2], rel=0.02)
    conditions = pd.read_csv(screen / "out/conditions.csv")
    assert conditions["wells"].tolist() == [2, 2, 1] and conditions["drug"][2][0] == "'"
    assert conditions["sd_median_ratio_c2"][1] == pytest.approx(0.3 / 2**0.5, rel=0.1)

    low, high = np.log(wells["median_ratio_c2"][:4].to_numpy()).reshape(2, 2)
    z_prime = 1 - 3 * (low.std(ddof=1) + high.std(ddof=1)) / (high.mean() - low.mean())
    page = (screen / "out/contact-sheet.html").read_text("utf-8")
    assert f"Z′ is {z_prime:.2f}" in page and "=<b>" not in page
    assert page.count("<td><a") == 6 and (screen / "out/plot.png").exists()
    assert page.count('src="data:image/jpeg') == 11 and page.count(" src=") == 12


def test_a_map_can_be_added_and_a_bad_one_stops_the_run_at_once(shell, screen):
    (screen / "bad.csv").write_text("well,dose\nA1,much\n")
    status, _, told = split(shell, screen, "--plate-map", screen / "bad.csv")
    assert status == 1 and "line 2" in told[0] and not (screen / "out").exists()
    split(shell, screen)
    assert "12 of them earlier" in split(shell, screen, "--plate-map", screen / "map.csv")[1]
    assert shell("replay", screen / "out", "--out", screen / "again")[0] == 0
    ours, theirs = ((screen / name / "conditions.csv").read_text() for name in ("out", "again"))
    assert ours == theirs


def test_a_run_has_one_cutoff_also_for_files_added_later(shell, screen):
    late = {path: path.read_bytes() for path in screen.glob("plate/C*")}
    for path in late:
        path.unlink()
    split(shell, screen, "--positive", "ratio_c2")
    for path, content in late.items():
        path.write_bytes(content)
    split(shell, screen, "--positive", "ratio_c2")
    wells = pd.read_csv(screen / "out/wells.csv")
    assert wells["percent_positive"].tolist() == [0, 0, 100, 100, 0, 100]
    assert wells["cutoff"].nunique() == 1


def test_the_translocation_plate(shell, shared, tmp_path):
    plate = shared / "data/assays/bbbc013"
    how = ["--pattern", "Channel{channel}-{n}-{well}.tif", "--plate-map", plate / "platemap.csv"]
    assert shell("segment", plate, *how, "--ring", 3, "--out", tmp_path)[0] == 0
    (controls,) = pd.read_csv(tmp_path / "plates.csv").to_dict("records")
    assert controls["readout"] == "median_ratio_c1" and controls["z_prime"] >= 0.68
    assert pd.read_csv(tmp_path / "summary.csv")["flags"].count() <= 2
    wells = pd.read_csv(tmp_path / "wells.csv").query("role == 'dose'")
    curves = pd.read_csv(tmp_path / "curves.csv", index_col="drug")

    def logistic(dose, ec50, hill, bottom, top):
        return bottom + (top - bottom) / (1 + (ec50 / dose) ** hill)

    for drug, about in (("wortmannin", 11), ("LY294002", 4.6)):
        own, curve = wells[wells["drug"] == drug], curves.loc[drug]
        ec50 = curve_fit(logistic, own["dose"], own["median_ratio_c1"], (about, 1, 1, 5))[0][0]
        assert curve["ec50_low"] < ec50 < curve["ec50_high"]
        assert curve["ec50"] == pytest.approx(about, rel=0.2)


def test_a_map_that_fits_no_image_is_told_and_loses_no_row(shell, screen):
    (screen / "plate/A1_s1_w1.tif").rename(screen / "cells.tif")
    how = ["--plate-map", screen / "map.csv", "--out", screen / "out"]
    status, _, told = shell("split", screen / "cells.tif", *how)
    assert status == 0 and "says nothing of 1 image" in told[0]
    assert pd.read_csv(screen / "out/summary.csv")["count"].tolist() == [1]


def test_regions_are_plotted_side_by_side_with_letters_for_any_name(monkeypatch):
    if len(families_for("皮质")) == 1:
        pytest.skip("needs a font with Chinese letters")
    figures, save = [], Figure.savefig
    monkeypatch.setattr(Figure, "savefig", lambda f, *a, **k: (figures.append(f), save(f, *a, **k)))
    summary = Summary(count=10, facts={"count_in_皮质": 3, "count_in_medulla": 7})
    plates = Plates({name: ImageRow(summary, {}) for name in "ab"}, Units())
    with warnings.catch_warnings(action="error"):  # Matplotlib warns of each missing letter
        pictures(draw_readout, plates)
    regions = figures[0].axes[1]
    assert [label.get_text() for label in regions.get_xticklabels()] == ["皮质", "medulla"]
    assert list(regions.lines[0].get_ydata()) == [3, 3, 7, 7]
