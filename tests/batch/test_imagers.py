"""The names that plate imagers give their files, and the patterns of users."""

from itertools import product
from pathlib import Path

import pandas as pd
import pytest

from demarcate.core.errors import InputError
from demarcate.core.progress import logging_to
from demarcate.imagej.folder import advice
from demarcate.run.patterns import gather, propose
from tests.batch.scenes import discs, save

GUID = "A972CD3F-A02F-D44F-4870-78DE451F5F6C"
NAMES = {
    "Harmony": "r03c{column:02}f{s:02}p{z:02}-ch{c}sk{t}fk1fl1.tiff",
    "Incucyte": "VID123_C{column}_{s}_0{t}d12h00m.tif",
    "Incucyte ": "HeLa_C{column}_{s}_2025y03m0{t}d_18h00m.tif",
    "EVOS": "scan_Plate_R_p{t:02}_0_C{column:02}f{s:02}d{c}.TIF",
    "Yokogawa CV": "Plate_C{column:02}_T{t:04}F{s:03}L01A0{c}Z{z:02}C{c:02}.tif",
    "ImageXpress": "TimePoint_{t}/ZStep_{z}/Plate_C{column:02}_s{s}_w{c}" + GUID + ".tif",
    "Cytation": "C{column}_01_{c}_{s}_Dye {c}_{t:03}.tif",
    "IN Cell": "C - {column:02}(fld {s} wv UV - Dye{c} z {z} time {t} - 0 ms).tif",
}


def gathered(files, pattern=None, movie=False, log=print):
    with logging_to(log):
        return gather([Path("/study") / file for file in files], pattern, movie)[0]


@pytest.mark.parametrize("imager", NAMES)
@pytest.mark.parametrize("columns", [(2,), (2, 10)])
@pytest.mark.parametrize("movie", [False, True])
def test_wells_sites_times_slices_and_channels_are_never_mixed_up(imager, columns, movie):
    form, told = NAMES[imager], []

    def names(columns, sites, times):
        places = product(columns, sites, times, (2, 10), (1, 2))
        return [
            *dict.fromkeys(form.format(column=w, s=s, t=t, z=z, c=c) for w, s, t, z, c in places)
        ]

    images = gathered(names(columns, (1, 2), (1, 2, 3))[::-1], movie=movie, log=told.append)
    times = [(1, 2, 3)] if movie else [(1,), (2,), (3,)]
    wanted = {(f"C{w:02}", s, *names([w], [s], t)) for w, s, t in product(columns, (1, 2), times)}
    assert wanted == {
        (image.fields["well"], int(image.fields["site"]), *(p.as_posix()[7:] for p in image.paths))
        for image in images
    }
    assert {image.source.grid for image in images} == {(1 + ("{z" in form), 1 + ("{c}" in form))}
    assert len({image.name for image in images}) == len(images)
    assert f"as {imager.strip()}'s" in told[0] and not any(i.fault for i in images)


def test_index_files_give_the_times_and_the_width_of_the_plate(tmp_path):
    offsets = (f'<MeasurementTimeOffset Unit="s">{s}</MeasurementTimeOffset>' for s in (0, 1800))
    (tmp_path / "Index.idx.xml").write_text("".join(offsets))
    names = [tmp_path / f"r01c01f01p01-ch1sk{t}fk1fl1.tiff" for t in (1, 2)]
    assert [image.fields["time"] for image in gathered(names)] == ["0s", "1800s"]
    (tmp_path / "Image").mkdir()
    names = [tmp_path / "Image" / f"W00{well}F0001T0001Z001C1.tif" for well in (13, 14)]
    assert [image.fields["well"] for image in gathered(names)] == ["W0013", "W0014"]
    (tmp_path / "MeasurementResult.ome.xml").write_text('<Plate ID="0" Columns="12" Rows="8">')
    assert [image.fields["well"] for image in gathered(names)] == ["B01", "B02"]
    assert gathered(["P_B02.c4_T0001F001L01A01Z01C01.tif"])[0].fields["well"] == "G08"


@pytest.mark.parametrize("pattern", [None, "*_{well}_s{site}_w{channel}*.tif"])
def test_thumbnails_are_no_images(pattern):
    names = [f"Exp_E07_s1_w{c}{kind}{GUID}.tif" for c in (1, 2) for kind in ("", "_thumb")]
    (image,) = gathered(names, pattern)
    assert [path.name for path in image.paths] == names[::2] and not image.fault


def test_a_channel_in_one_plane_serves_every_slice_but_a_lost_file_is_told():
    names = [f"r01c0{w}f01p0{z}-ch1sk1fk1fl1.tiff" for w in (1, 2, 3) for z in (1, 2, 3)]
    names += [f"r01c0{w}f01p01-ch2sk1fk1fl1.tiff" for w in (1, 2)]
    first, _, lacking = gathered(names)
    assert [path.name[9:16] for path in first.paths[::2]] == ["p01-ch1", "p02-ch1", "p03-ch1"]
    assert {path.name for path in first.paths[1::2]} == {names[9]}
    assert "channel 2" in lacking.fault


@pytest.mark.parametrize(
    ("names", "pattern"),
    [
        ("A01_w1 A01_w2 B02_w1", "{well}_w{channel}"),
        ("x_C2_00d12h00m x_C10_01d00h00m", "x_{well}_{time}"),
        ("r01c01_z1 r01c02_z2", "r{row}c{column}_z{slice}"),
        ("B02_p1_d1 B03_p2_d2", "{well}_p{n}_d{n5}"),
        ("day1_1 day2_2", None),
    ],
)
def test_a_proposal_takes_no_number_for_a_channel_that_only_varies(names, pattern):
    assert propose(names.split()) == pattern


def test_the_dialog_says_what_it_recognised_and_proposes_nothing():
    (said,) = advice([Path(f"/in/VID1_C{n}_1_00d00h00m.tif") for n in (2, 10)], "").values()
    assert "Incucyte's: 2 wells" in said and "gives 2 image" in said


@pytest.mark.parametrize(
    "pattern",
    ["{well", "plain.tif", "{a b}.tif", "x{well}.tif", "{a}{b}{c}*{d}_{e}_{f}_{g}_{h}_ch{channel}"],
)
def test_a_bad_pattern_is_refused_at_once(pattern):
    with pytest.raises(InputError, match="pattern"):
        gathered(["a_" * 100 + "A01.tif"], pattern)


def test_free_fields_take_what_they_need():
    (image,) = gathered(["a_b_c_d_s1_s2.tif"], "{x}_{y}_{z2}_s{slice}.tif")
    assert image.fields == {"x": "a", "y": "b", "z2": "c_d_s1"}


def test_times_in_names_make_movies(shell, tmp_path):
    for n, time in enumerate(["00d00h00m", "00d12h00m", "01d00h00m", "01d12h00m"], 1):
        save(tmp_path / f"in/VID12_A1_1_{time}.tif", discs(3 * n))
        save(tmp_path / f"in/VID12_B1_1_{time}.tif", discs(3))
    assert shell("track", tmp_path / "in", "--out", tmp_path)[0] == 0
    assert pd.read_csv(tmp_path / "summary.csv")["tracks"].tolist() == [12, 3]
    course = pd.read_csv(tmp_path / "timecourse.csv").query("well == 'A01'")
    assert course[["time", "count"]].to_numpy().tolist() == [[0, 3], [12, 6], [24, 9], [36, 12]]
    assert set(pd.read_csv(tmp_path / "all-tables.csv")["time"]) == {0, 12, 24, 36}
