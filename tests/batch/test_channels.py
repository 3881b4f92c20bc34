"""Channels by name, in one order for all the files of a run; and the recipes of markers.md."""

import json
import re
import shlex
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import shapely
import tifffile
import xarray
from hypothesis import given
from hypothesis import strategies as st

import demarcate
from demarcate.core.channels import channel_names, named_column, numbered_column
from demarcate.core.image import Image
from demarcate.inputs.channels import aligned, common_channels
from demarcate.inputs.request import Request
from demarcate.io import lazy
from demarcate.io.read import read_image
from demarcate.io.rois import read_rois
from demarcate.io.write import write_image
from tests.measuring.panels import NAMES, TYPES, grid, painted, phenotypes
from tests.predictor import Thresholder
from tests.support import ROOT, saved


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("demarcate.segmentation.command.as_model", lambda name: Thresholder())
    Path("panel").mkdir()


def write(name, order=(0, 1, 2), names=NAMES, types=TYPES):
    about = {"axes": "CYX", "unit": "um", "Labels": [names[c] for c in order if names]}
    about = {key: value for key, value in about.items() if value}
    tifffile.imwrite(f"panel/{name}.tif", painted(types)[[*order]], imagej=True, metadata=about)


def annotate(name, **boxes):
    Path("annotations").mkdir(exist_ok=True)
    features = [
        {
            "type": "Feature",
            "geometry": shapely.geometry.mapping(shapely.box(*box)),
            "properties": {"objectType": "annotation", "classification": {"name": kind}},
        }
        for kind, box in boxes.items()
    ]
    Path(f"annotations/{name}.geojson").write_text(json.dumps({"features": features}))


def run(shell, line):
    status, _, errors = shell(*shlex.split(line), "--workers", 1)
    assert status == 0, errors
    return pd.read_csv(f"{line.split()[-1]}/summary.csv")


@given(
    st.lists(
        st.lists(st.sampled_from("bcde"), unique=True).flatmap(
            lambda names: st.permutations(["a", *names])
        ),
        min_size=1,
        max_size=5,
    )
)
def test_every_channel_of_every_file_lands_under_its_name(files):
    order = common_channels([(len(names), tuple(names)) for names in files])
    for names in files:
        pixels = np.array([ord(name) for name in names], np.uint8).reshape(1, 1, -1, 1, 1)
        image = aligned(Image(pixels, names=tuple(names)), order, {}, pads=True)
        assert list(image.names) == order and not image.notes
        wanted = [ord(name) if name in names else np.nan for name in order]
        np.testing.assert_array_equal(image.pixels.ravel(), wanted)


def test_what_is_a_name():
    assert channel_names([" CD3, FITC\nmore", "488"]) == ("CD3 FITC", "488")
    for labels in (["a", "A"], ["a", ""], ["a", None], ["c:1/2 - x", "c:2/2 - x"], ["C2", "C1"]):
        assert channel_names(labels) == ()
    assert common_channels([(2, ("A01_w1", "A01_w2")), (2, ("A02_w1", "A02_w2"))]) == ["", ""]
    names = ["cell", "Ki_67", "67"]
    for column in ("own_cell_mean_c1", "mean_c2", "pearson_c3_c2", "area"):
        assert numbered_column(named_column(column, names), names) == column


def test_names_come_from_files_and_arrays(shared):
    found = [demarcate.read(shared / "data/cases/channels-differ/order/day2.ome.tif").names]
    found += [demarcate.read(shared / "data/instrument-files/DAPI_GFP.czi").names]
    assert found == [("GFP", "DAPI"), ("DAPI", "GFP")]
    array = xarray.DataArray(painted(), {"c": NAMES}, ("c", "y", "x"))
    assert "spots_c3" in demarcate.measure(grid()[:24], array[:, :24], spots="cd8").table
    with pytest.raises(demarcate.InputError, match="Keep that order"):
        demarcate.measure(grid(), array, names="CD3,DAPI,CD8")


@pytest.mark.parametrize("more", ["", "--chunk-size 64"])
def test_files_are_aligned_by_name(shell, more):
    write("A01"), write("A02", (2, 0, 1)), write("A03", (1, 0)), write("A04", (0,), None)
    summary = run(shell, f"segment panel --channel DAPI --positive CD3,CD8 {more} --out out")
    assert summary["count"].tolist() == [48] * 4 and "one channel" in summary["notes"][3]
    np.testing.assert_array_equal(summary["percent_positive_CD3"], [50, 50, 50, np.nan])
    np.testing.assert_array_equal(summary["percent_CD3+CD8+"], [25, 25, np.nan, np.nan])
    assert summary["median_mean_c1"].nunique() == 1
    assert "DAPI (c1), CD3 (c2), CD8 (c3)" in Path("out/methods.txt").read_text("utf-8")
    status, _, errors = shell("segment", "panel", "--channel", "CD8", "--out", "b", "--workers", 1)
    assert status == 1 and "A03: It lacks the channel CD8, for 'channel'." in errors


def test_a_control_with_the_dna_stain_alone_needs_no_option(shell, monkeypatch):
    write("stained", (1, 0), None, TYPES * 0), write("stained too", (1, 0), None, TYPES * 0)
    write("control", (0,), None)
    summary = run(shell, "segment panel --out out")
    assert summary["count"].tolist() == [48] * 3 and summary["median_mean_c2"].nunique() == 1


def test_names_of_a_pattern_reach_columns_wells_and_conditions(shell):
    Path("masks").mkdir()
    for well, types in (("A01", TYPES), ("A02", TYPES & [True, False]), ("B01", TYPES)):
        tifffile.imwrite(f"masks/{well}.tif", grid())
        for name, plane in zip(NAMES, painted(types), strict=True):
            tifffile.imwrite(f"panel/{well}_{name}.tif", plane)
    Path("map.csv").write_text("well,drug\nA01,x\nA02,x\nB01,y\n")
    how = "--pattern {well}_{channel}.tif --objects masks --plate-map map.csv --named-columns"
    summary = run(shell, f"measure panel {how} --positive CD3,CD8 --readout mean_c1 --out out")
    assert summary["median_mean_DAPI"].tolist() == pytest.approx([400] * 3, abs=10)
    conditions = pd.read_csv("out/conditions.csv")
    assert conditions.columns[2] == "median_mean_CD3"
    assert conditions[["count_CD3+CD8+", "percent_CD3+CD8-"]].values.tolist() == [
        [6, 37.5],
        [12, 25],
    ]
    types = pd.read_csv("out/phenotypes.csv").query("phenotype == 'CD3+ CD8+'")
    assert types[["well", "drug", "count"]].values.tolist() == [
        ["A01", "x", 12],
        ["A02", "x", 0],
        ["B01", "y", 12],
    ]
    assert "mean_CD8" in pd.read_csv("out/all-tables.csv")


class OfSlides(Thresholder):
    @staticmethod
    def _cells(crop):
        return Thresholder._cells((crop[:1] < crop[0].max() - 0.4).astype(float))


def recipes():
    page = (ROOT / "docs/markers.md").read_text("utf-8")
    return {line.split()[-1]: line for line in re.findall(r"```sh\ndemarcate (.*)\n```", page)}


def test_the_recipes_for_a_panel(shell):
    assert list(recipes()) == ["types", "ki67", "near", "together"]
    write("a"), annotate("a", Tumour=(0, 0, 48, 144), Stroma=(48, 0, 96, 144))
    summary = run(shell, recipes()["types"])
    assert summary.filter(regex="^percent_positive(_in|$)").values.tolist() == [[25, 50, 0]]
    types = pd.read_csv("types/phenotypes.csv").set_index(["region", "phenotype"])
    assert types.loc[("Tumour", "CD3+ CD8+"), "per_mm2"] == pytest.approx(6 / 0.048 / 0.144)
    run(shell, recipes()["near"])
    cells = pd.read_csv("near/tables/a.csv").round({"x": 0, "y": 0}).sort_values(["y", "x"])
    assert cells["phenotype"].tolist() == phenotypes(TYPES)
    inner = cells.iloc[9]
    assert inner[["neighbours", "neighbours_CD3+CD8+", "neighbours_CD3-CD8-"]].tolist() == [4, 1, 2]
    assert inner["distance_to_CD3+CD8-"] == pytest.approx(24, abs=1)
    assert "median_pearson_c2_c3" in run(shell, recipes()["together"])


def test_the_recipe_for_a_slide_reads_only_the_annotated_tiles(shell, monkeypatch):
    """The slide has a tumour, and three times as much of a tissue whose cells are all brown."""
    y, x = np.mgrid[:16, :80]
    brown = (np.hypot(y - 8, x - 10) < 6) | (y % 4 + x % 4 == 0) | (x >= 20)
    disc = np.hypot(*np.mgrid[:24, :24] - 11.5) < 7
    density = np.kron(brown, disc)[..., None] * (0.2, 0.4, 0.6)
    density += np.kron(np.ones_like(brown), disc)[..., None] * (0.33, 0.35, 0.15)
    rgb = np.random.default_rng(0).normal(240 * 10**-density, 1).astype(np.uint8)
    Path("slides").mkdir()
    scale = {"resolution": (1 / 2.5, 1 / 2.5), "metadata": {"axes": "YXS", "unit": "um"}}
    tifffile.imwrite("slides/a.tif", rgb, imagej=True, tile=(128, 128), **scale)
    annotate("a", Tumour=(0, 0, 480, 384))
    reach, read = [], lazy._FiveAxes.__getitem__
    monkeypatch.setattr("demarcate.segmentation.command.as_model", lambda name: OfSlides())
    monkeypatch.setattr("demarcate.inputs.marks._SIDE", 256)
    monkeypatch.setattr("demarcate.measuring.levels._SAMPLE_PIXELS", 2**16)
    monkeypatch.setattr("demarcate.core.grid._TILE_PIXELS", 2**18)
    monkeypatch.setattr(
        lazy._FiveAxes, "__getitem__", lambda it, box: reach.append(box) or read(it, box)
    )
    (row,) = run(shell, recipes()["ki67"].replace("--out", "--chunk-size 128 --out")).itertuples()
    assert (row.count, row.percent_positive) == (320, pytest.approx(100 * brown[:, :20].mean()))
    assert (row.tissue_area, row.per_mm2) == pytest.approx((1200 * 960, 320 / 1.2 / 0.96))
    assert (
        row.hot_spot_percent == 100 and np.hypot(row.hot_spot_x - 630, row.hot_spot_y - 510) < 150
    )
    assert read_rois(Path("ki67/hot-spots/a.zip"))[0].name == "hot spot 100.0 %"
    classes = Counter(roi.name for roi in read_rois(Path("ki67/geojson/a.geojson")))
    assert classes.total() == 321 and classes["Positive"] == brown[:, :20].sum()
    seen = np.zeros(rgb.shape[:2], bool)
    for box in reach:
        seen[box[-2:]] = True
    assert seen[:, :480].all() and seen[:, 720:].mean() < 0.15


def test_types_survive_corrections_and_a_replay(shell):
    write("a", names=None)
    line = (
        "segment panel --names DAPI,CD3,CD8 --channel dapi --positive CD3,CD8 --geojson --out out"
    )
    run(shell, line)
    image = read_image(overlay := Path("out/overlays/a.tif"))
    assert list(image.names) == NAMES
    write_image(overlay, saved("correct", Request(image), action="delete", objects="1"))
    assert run(shell, line)["count_CD3+CD8+"].tolist() == [11]
    assert len(read_rois(Path("out/geojson/a.geojson"))) == 47
    assert run(shell, "replay out --out again")["count_CD3+CD8+"].tolist() == [12]


def test_tracked_cells_have_types_and_a_plot_by_name(tmp_path):
    movie = {"images": np.stack([painted()] * 2), "channel_axis": 1, "names": NAMES}
    options = {"positive": "CD3", "neighbours": 25, "hot_spot": 900, "plot": "mean_CD3"}
    tracks = demarcate.track([grid()] * 2, named_columns=True, geojson=True, **movie, **options)
    tracks.save(tmp_path)
    assert tracks.table["neighbours"].max() == 4 and tracks.summary["count_CD3+"] == 24
    assert len(read_rois(tmp_path / "geojson/movie.geojson")) == 97
    assert tracks.plot("mean_CD3").get_ylabel() == "mean_CD3"
