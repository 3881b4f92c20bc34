from pathlib import Path

import pytest
from openpyxl import Workbook

from demarcate.core.errors import InputError
from demarcate.experiment.plate_map import read_plate_map
from demarcate.experiment.wells import as_well, well_in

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
        "Metadata_Well,Metadata_Role,Metadata_Dose\nA01,neg,none\nA02,pos,0.5\nB01,sample,1.953\n",
        "Row,Column,role,dose\n1,1,neg,0\n1,2,pos,0.5\n2,1,sample,1.953\n",
        "row;col;role;dose\nA;01;neg;0\na;2;pos;0,5\nB;1;sample;1,953\n",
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
        ("PK\3\4 no workbook", "damaged"),
    ],
)
def test_what_is_not_clear_is_named(read, text, words):
    with pytest.raises(InputError, match=words):
        read(text, "cp1252")


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252", "utf-16"])
def test_a_micro_sign_survives_each_way_that_excel_saves_text(read, encoding):
    assert read("well\tunit\nA1\tµM\n", encoding).entries == {("", "A01"): {"unit": "µM"}}


LISTED = [["Well", "Role", "Dose"], ["A1", "neg", 0], ["A2", "pos", 0.5], ["B1", "sample", 1.953]]
ROLES = [[None, 1, 2], ["A", "neg", "pos"], ["B", "sample"]]
DOSES = [[], [None, 1, 2], ["A", 0, 0.5], ["B", 1.953]]


@pytest.mark.parametrize(
    "sheets", [{"Notes": [["Made on Monday"]], "Map": LISTED}, {"Role": ROLES, "Dose": DOSES}]
)
def test_a_workbook_has_a_list_or_a_grid_on_each_sheet(tmp_path, sheets):
    book = Workbook()
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(tmp_path / "map.xlsx")
    assert read_plate_map(tmp_path / "map.xlsx").entries == EXPECTED


def test_a_map_by_file_or_of_several_plates(read):
    by_file = read("File name,drug\nimages\\Cells 1.TIF,x\n")
    assert by_file.entry("cells 1", None, None, Path()) == {"drug": "x"}
    plates = read("plate,well,drug\n1,A1,x\n2,A1,y\n")
    assert plates.entry("a", "A01", "02", Path()) == {"drug": "y"}
    assert plates.entry("a", "A01", None, Path("study/2/Images")) == {"drug": "y"}
    assert plates.entry("a", "A01", None, Path("study")) is None


def test_wells_are_known_in_names():
    assert {as_well(text) for text in ("A1", "a01", "A-01", "r01c01")} == {"A01"}
    names = ["exp_B07_s2_w1", "plate_C_3_0", "B07_and_C08", "cells"]
    assert list(map(well_in, names)) == ["B07", "C03", None, None]
