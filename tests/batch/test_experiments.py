"""Plates, wells, times and conditions that must not be mixed up, from files to tables."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import tifffile
from scipy import ndimage

from demarcate.catalogue import MEASURE, Command
from demarcate.core.options import Decision
from demarcate.run.decisions import decide
from demarcate.run.plan import Search, plan
from demarcate.run.settings import RunSettings
from demarcate.run.store import Store
from tests.batch.scenes import discs, save


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def table(name, out="out"):
    return pd.read_csv(f"{out}/{name}.csv")


def test_each_plate_keeps_its_wells_and_its_own_map(shell):
    for plate, drug, count in (("plate1", "DMSO", 4), ("plate2", "taxol", 9)):
        save(f"{plate}/A01.tif", discs(count))
        Path(f"{plate}.csv").write_text(f"well,drug\nA01,{drug}\n")
        shell("measure", plate, "--plate-map", f"{plate}.csv", "--out", "out")
    shell("measure", "plate1", "--out", "out")
    shell("replay", "out", "--out", "again")
    for out in ("out", "again"):
        wells = table("wells", out)[["plate", "well", "drug", "count"]].to_numpy().tolist()
        assert wells == [["plate1", "A01", "DMSO", 4], ["plate2", "A01", "taxol", 9]]
    objects = table("all-tables").groupby(["plate", "well", "drug"]).size()
    assert objects.to_dict() == {("plate1", "A01", "DMSO"): 4, ("plate2", "A01", "taxol"): 9}


def test_the_map_of_one_plate_says_nothing_of_another(shell):
    for plate in ("plate1", "plate2"):
        save(f"{plate}/A01.tif", discs(2))
    Path("map.csv").write_text("plate,well,drug\nplate1,A01,x\n")
    shell("measure", "plate1", "plate2", "--plate-map", "map.csv", "--out", "out")
    assert table("wells")["drug"].fillna("").tolist() == ["x", ""]


def test_a_moved_file_gets_its_new_condition(shell):
    for name, count in (("control/a", 3), ("control/b", 5), ("treated/c", 7)):
        save(f"in/{name}.tif", discs(count))
    run = ("measure", "in", "--recursive", "--pattern", "{condition}/{name}.tif", "--out", "out")
    shell(*run)
    Path("in/control/b.tif").rename("in/treated/b.tif")
    assert "3 of them earlier" in shell(*run)[1]
    assert dict(table("conditions")[["condition", "count"]].to_numpy()) == {
        "control": 3,
        "treated": 6,
    }


def test_a_lost_field_is_no_effect_and_its_well_is_named(shell):
    for name in ("A01_f1", "A01_f2", "B01_f1"):
        save(f"in/{name}.tif", discs(8))
    Path("map.csv").write_text("well,drug\nA01,x\nB01,y\n")
    told = shell("measure", "in", "--plate-map", "map.csv", "--out", "out")[2]
    assert table("conditions")[["count_per_image", "count"]].to_numpy().tolist() == [[8, 16]] * 2
    assert table("wells")["count"].tolist() == [16, 8] and "image(s): B01." in told[0]


@pytest.mark.parametrize(
    ("heading", "cells", "conditions"),
    [
        ("dox", "none none 10 10", 2),
        ("dox", "NA NA 10 10", 2),
        ("clone", "1.1 1.1 1.10 1.10", 2),
        ("line,treatment", "H,a H,b U,c U,d", 4),
        ("drug,barcode", "x,k x,l y,m y,n", 2),
        ("drug,dose,unit", "x,500,nM x,0.5,uM x,1,µM x,1000,nM", 2),
    ],
)
def test_conditions_neither_vanish_nor_merge(shell, heading, cells, conditions):
    lines = [f"A0{n},{cell}" for n, cell in enumerate(cells.split(), 1)]
    Path("map.csv").write_text("\n".join([f"well,{heading}", *lines]), "utf-8")
    for line in lines:
        save(f"in/{line[:3]}.tif", discs(2))
    shell("measure", "in", "--plate-map", "map.csv", "--out", "out")
    assert table("conditions")["wells"].tolist() == [4 // conditions] * conditions


@pytest.mark.parametrize("command", ["measure", "split", "track"])
def test_a_movie_has_its_mean_count_and_a_row_for_each_frame(shell, command):
    masks = np.stack([discs(n) > 0 for n in (2, 4, 8)]).astype(np.uint8) * 255
    save("movie.tif", masks, "TYX", finterval=30, tunit="min")
    shell(command, "movie.tif", "--out", "out")
    assert table("summary")["count"][0] == pytest.approx(14 / 3)
    course = table("timecourse")
    assert course[["time", "count"]].to_numpy().tolist() == [[0, 2], [0.5, 4], [1, 8]]
    assert course["covered_area"].tolist() == pytest.approx((masks > 0).sum(axis=(1, 2)))
    assert table("wells")["doubling_time"][0] == pytest.approx(0.5)


def test_speeds_share_a_column_only_in_one_unit(shell):
    movie = np.stack([np.roll(discs(3), t, 1) for t in range(3)])
    for name, timing in (("a", (60, "sec")), ("b", (1, "min")), ("c", (2, "min")), ("d", ())):
        save(
            f"in/{name}.tif",
            movie,
            "TYX",
            **dict(zip(("finterval", "tunit"), timing, strict=False)),
        )
    told = shell("track", "in", "--out", "out")[2]
    summary = table("summary")
    assert summary["median_mean_speed"].fillna(-1).tolist() == [1, 1, 0.5, -1]
    assert summary["median_speed_frame"][3] == 1 and "d: It has no frame interval" in told[-1]


@pytest.fixture
def study():
    """Two wells with no bright cell, and two in which half are."""
    labels, rng = discs(16), np.random.default_rng(0)
    for well, bright in (("A01", 0), ("A02", 0), ("B01", 8), ("B02", 8)):
        levels = np.append(0, np.where(np.arange(16) < bright, 900, 200) + rng.normal(0, 30, 16))
        save(f"{well[0]}/{well}.tif", (100 + levels[labels]).astype(np.uint16))
        save(f"labels/{well}.tif", labels)
    return "--objects", "labels", "--positive", "mean_c1", "--out"


def test_a_study_that_outgrows_its_trial_equals_one_run(shell, study, monkeypatch):
    shell("measure", "A", "B", *study, "whole")
    shell("measure", "A", *study, "out")

    def stop_at_the_second(self, item, draft, publish=Store.publish):
        if item.name == "A02":
            raise KeyboardInterrupt
        publish(self, item, draft)

    with monkeypatch.context() as patch:
        patch.setattr(Store, "publish", stop_at_the_second)
        status, _, told = shell("measure", "B", *study, "out")
    assert status == 130 and "All results are made again" in told[0]
    assert shell("measure", "B", *study, "out")[0] == 0
    assert table("summary")["percent_positive"].tolist() == [0, 0, 50, 50]
    assert table("summary").equals(table("summary", "whole")) and not Path("out/set-aside").exists()


def test_a_decision_stays_if_earlier_results_cannot_be_made_again(shell, study):
    shell("measure", "A", *study, "out")
    Path("A/A01.tif").unlink()
    assert "That stays" in shell("measure", "B", *study, "out")[2][0]
    assert table("summary")["cutoff"].nunique(dropna=False) == 1 and len(table("summary")) == 4


@pytest.mark.parametrize("sites", [1, 4, 5, 6])
def test_the_sample_is_spread_over_the_plate_and_holds_its_controls(tmp_path, monkeypatch, sites):
    wells = [f"{row}{column:02}" for row in "ABCDEFGH" for column in range(1, 13)]
    save("one.tif", discs(1))
    Path("in").mkdir()
    for name in (f"{well}_s{site}" for well in wells for site in range(sites)):
        Path(f"in/{name}.tif").hardlink_to("one.tif")
    Path("map.csv").write_text("well,role\nC07,neg\nD07,neg\nE07,pos\n")
    seen = []
    monkeypatch.setattr(Command, "decide", lambda _, sample, __: seen.extend(sample) or Decision())
    items = plan([tmp_path / "in"], Search(tmp_path / "out"))
    options = MEASURE.options().model_dump()
    how = {"version": "", "command": "measure", "inputs": [], "plate_map": "map.csv"}
    decide(RunSettings(options=options, **how), items, {})
    names = [request.image.name for request in seen]
    assert len({name[1:3] for name in names}) >= 8 and len({name[0] for name in names}) >= 7
    assert {request.values.get("role") for request in seen} == {"negative", "positive", None}
    assert all(request.values["one_acquisition"] for request in seen)


@pytest.mark.parametrize(("project", "peak"), [("max", 1000), ("sharpest", 500)])
def test_a_stack_is_projected(shell, project, peak):
    sharp = 500 * (discs(4) > 0)
    stack = np.stack([ndimage.gaussian_filter(sharp, 3), sharp, np.full(sharp.shape, 1000)])
    save("stack.tif", stack.astype(np.uint16), "ZYX")
    save("labels.tif", discs(4))
    shell("measure", "stack.tif", "--objects", "labels.tif", "--project", project, "--out", "out")
    assert table("all-tables")["mean_c1"].tolist() == [peak] * 4
    assert tifffile.imread("out/labels/stack.tif").ndim == 2
    assert shell("measure", "stack.tif", "--objects", "labels.tif", "--out", "out")[0] == 1
