import pytest

from demarcate.core.errors import InputError
from demarcate.experiment.plate_map import read_plate_map
from demarcate.experiment.wells import as_well, well_in
from demarcate.run.patterns import gather, propose

EXPECTED = {
    ("", "A01"): {"role": "negative", "dose": 0},
    ("", "A02"): {"role": "positive", "dose": 0.5},
    ("", "B01"): {"role": "sample", "dose": 1.953},
}


@pytest.fixture
def read(tmp_path):
    def read(text, encoding="utf-8"):
        (tmp_path / "map.csv").write_bytes(text.encode(encoding))
        return read_plate_map(tmp_path / "map.csv")

    return read


@pytest.mark.parametrize(
    "text",
    [
        "well,role,dose\nA01,negative,0\nA02,positive,0.5\nB01,sample,1.953\n",
        "\ufeffMine;;\r\n;;\r\nWell;Role;Dose;\r\nA1;Neg;0;\r\n\r\n"
        "a02;POS;0,5;\r\nB-01;sample;1,953",
        'Dose, Well ID ,ROLE\n0,A1,negative control\n"0,5",A2,Positive\n"1,953",r02c01,sample\n',
        "role,1,2,3\nA,negative,positive,\nB,sample,,\n\nDose\n,1,2,3\nA,0,0.5\nB,1.953\n",
        "Plate of Monday\n\n;role;1;2\n;A;neg;pos\n;B;sample\n;dose;1;2\n;A;0;0,5\n;B;1,953\n",
    ],
)
def test_a_map_reads_the_same_however_it_was_saved(read, text):
    assert read(text).entries == EXPECTED


@pytest.mark.parametrize(
    "text, words",
    [
        ("drug,dose\nx,1\n", "neither rows"),
        ("well,dose\nA1,1\nZZ9,2\n", "line 3 has 'ZZ9'"),
        ("well,dose\nA1,1\na01,2\n", "line 3 gives A01 a second dose"),
        ("well,dose\nA1,10 nM\n", "line 2 has the dose '10 nM'"),
        ("well,dose\nA1,0,5\n", "line 2 has '5' under no heading"),
        ('well,dose\nA1,0.5\nA2,"1,000"\n', "line 3 has 1,000"),
        ("well;dose\nA1;0,5\nA2;1.000\n", "line 3 has 1.000"),
        ("well,dose,Dose\nA1,1,2\n", "two columns"),
        ("well,unit\nA1,µM\n", "CSV UTF-8"),
    ],
)
def test_what_is_not_clear_is_named(read, text, words):
    with pytest.raises(InputError, match=words):
        read(text, "cp1252")


def test_a_map_by_file_or_of_several_plates(read):
    by_file = read("File name,drug\nimages\\Cells 1.TIF,x\n")
    assert by_file.entry("cells 1", None, None) == {"drug": "x"}
    plates = read("plate,well,drug\n1,A1,x\n2,A1,y\n")
    assert plates.entry("a", "A01", "02") == {"drug": "y"}
    assert plates.entry("a", "A01", None) is None


def test_wells_are_known_in_names():
    assert {as_well(text) for text in ("A1", "a01", "A-01", "r01c01")} == {"A01"}
    names = ["exp_B07_s2_w1", "plate_C_3_0", "B07_and_C08", "cells"]
    assert list(map(well_in, names)) == ["B07", "C03", None, None]


def test_a_proposed_pattern_gathers_slices_and_channels(tmp_path):
    names = [f"r01c0{c}f01p{z:02}-ch{w}.tiff" for c in (1, 2) for z in (10, 2) for w in (2, 1)]
    names += [name.replace("r01", "r02") for name in names]
    pattern = propose(names)
    assert pattern == "r{row}c{column}f01p{slice}-ch{channel}.tiff"
    (image, fields), *others = gather([tmp_path / name for name in names], pattern, print)
    assert (len(others), image.grid, fields["well"]) == (3, (2, 2), "A01")
    assert [path.stem[9:] for path in image.paths] == ["p02-ch1", "p02-ch2", "p10-ch1", "p10-ch2"]


@pytest.mark.parametrize("pattern", ["{well", "plain.tif", "{a b}.tif", "x{well}.tif"])
def test_a_bad_pattern_is_refused(tmp_path, pattern):
    with pytest.raises(InputError, match="pattern"):
        gather([tmp_path / "A01.tif"], pattern, print)
