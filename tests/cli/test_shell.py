import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import PIL.Image
import pytest
import tifffile

from tests.cli.reference import reference_page
from tests.support import ROOT


@pytest.mark.parametrize("words", [[], ["split"], ["segment"], ["track"], ["classify"]])
def test_help_imports_no_numerical_library(words):
    command = [sys.executable, "-X", "importtime", "-m", "demarcate", *words, "--help"]
    run = subprocess.run(command, capture_output=True, encoding="utf-8", check=True)
    imported = {line.rpartition("|")[2].strip() for line in run.stderr.splitlines()}
    assert "demarcate.cli" in imported
    assert not imported & {"numpy", "scipy", "numba", "pandas", "dask", "skimage", "sklearn"}


def test_a_second_run_compiles_nothing():
    command = [sys.executable, "-c", "from demarcate.warm import warm; warm()"]
    subprocess.run(command, check=True)
    environment = os.environ | {"NUMBA_DEBUG_CACHE": "1"}
    log = subprocess.check_output(command, env=environment)
    assert b"data loaded" in log
    assert b"saved" not in log


def test_the_demo_ends_by_naming_its_picture_and_can_be_repeated(tmp_path, shell):
    for _ in range(2):
        status, printed, _ = shell("demo", "--out", tmp_path)
        assert status == 0
    picture = np.array(PIL.Image.open(Path(printed.splitlines()[-1].partition(": ")[2])))
    width = picture.shape[1] // 2 - 3
    assert not np.array_equal(picture[:, :width], picture[:, -width:])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["nan.tif"], "NaN"),
        (["missing.tif"], "does not exist"),
        (["empty"], "no image files"),
        (["a.tif", "--count", 0], "count"),
        (["a.tif", "--count", 5000], "pixels"),
        (["a.tif", "--counts", "2,1,1"], "clumps"),
        (["a.tif", "--counts", "two"], "whole numbers"),
        (["a.tif", "--image", "nan.tif"], "must match"),
        (["a.tif", "--channel", 2], "channel"),
        (["a.tif", "--method", "best"], "method"),
        (["a.tif", "--cuont", 2], "--count"),
        (["a.tif", "--diameter", "1e300"], "diameter"),
        (["a.tif", "--diameter", "1e-300"], "diameter"),
        (["*.png"], "does not exist"),
        (["a.tif", "--voxel-size", "0,5"], "decimal points"),
    ],
)
def test_bad_input_is_one_line_and_leaves_nothing(
    tmp_path, shell, pair_mask, monkeypatch, arguments, message
):
    monkeypatch.chdir(tmp_path)
    tifffile.imwrite("a.tif", pair_mask)
    tifffile.imwrite("nan.tif", np.full((5, 6), np.nan, np.float32))
    Path("empty").mkdir()
    status, printed, errors = shell("split", *arguments, "--out", "out")
    assert status != 0
    assert (printed, len(errors)) == ("", 1)
    assert message in errors[0]
    assert not Path("out").exists()


def test_wildcards_are_expanded_where_the_shell_has_not(tmp_path, shell, pair_mask):
    (folder := tmp_path / "day [1]").mkdir()
    for name in ("a.tif", "b.tif", "c.tiff", "._a.tif"):
        tifffile.imwrite(folder / name, pair_mask)
    assert shell("split", folder / "*.tif", "--out", tmp_path / "out")[1].startswith("2 done;")


def test_redirected_output_takes_any_character():
    command = [sys.executable, "-m", "demarcate", "classify", "--help"]
    narrow = os.environ | {"PYTHONIOENCODING": "cp1252"}
    assert "σ²" in subprocess.check_output(command, env=narrow).decode()


@pytest.mark.parametrize(
    ("error", "status", "words"),
    [
        (KeyboardInterrupt(), 130, "Stopped"),
        (OSError("6144 requested and 12 written"), 1, "no room"),
    ],
)
def test_a_stopped_run_says_that_it_resumes(
    tmp_path, shell, pair_mask, monkeypatch, error, status, words
):
    def stop(*_):
        raise error

    tifffile.imwrite(tmp_path / "a.tif", pair_mask)
    monkeypatch.setattr("demarcate.run.writer.write_image", stop)
    ended, _, (line,) = shell("split", tmp_path / "a.tif", "--out", tmp_path / "out")
    assert (ended, words in line, "resumes" in line) == (status, True, True)


def test_deeply_nested_settings_are_one_line(tmp_path, shell):
    (tmp_path / "settings.json").write_text("[" * 10**5)
    assert "not the settings" in shell("replay", tmp_path, "--out", tmp_path / "out")[2][0]


def test_the_reference_page_is_current():
    page = (ROOT / "docs" / "reference.md").read_text("utf-8")
    assert page == reference_page(), "run: python -m tests.cli.reference docs/reference.md"
