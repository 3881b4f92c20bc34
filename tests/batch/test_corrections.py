"""Corrections in an overlay file reach every result of its folder."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from demarcate.inputs.request import Request
from demarcate.io.guard import fingerprint
from demarcate.io.read import read_image
from demarcate.io.rois import read_rois
from demarcate.io.write import write_image
from demarcate.run.review import Verdict, review
from tests.support import saved


def corrected(path, **values):
    return saved("correct", Request(read_image(path)), **values)


@pytest.fixture
def run(shell, plate, tmp_path):
    folder = plate(2)

    def run(*more):
        return shell("split", folder, "--cut-mask", "--shape", "--out", tmp_path / "out", *more)

    run()
    return run


def ids(out, name="w0"):
    return pd.read_csv(out / "all-tables.csv").query("file == @name")["id"].tolist()


def test_a_rerun_follows_corrections_and_their_undoing(run, tmp_path, contents):
    out, overlay = tmp_path / "out", tmp_path / "out/overlays/w0.tif"
    first = contents(out)
    write_image(overlay, corrected(overlay, action="delete", objects="1"))
    stored = overlay.read_bytes()
    assert "now follow the corrections" in run()[2][0]

    labels, cut = (read_image(out / kind / "w0.tif").pixels for kind in ("labels", "cut-masks"))
    assert ids(out) == np.unique(labels)[1:].tolist() == [2, 3] and ids(out, "w1") == [1, 2, 3]
    assert [roi.name for roi in read_rois(out / "rois/w0.zip")] == ["2", "3"]
    assert np.array_equal(cut > 0, labels > 0)
    row = pd.read_csv(out / "summary.csv").iloc[0]
    assert (row["count"], row["corrections"]) == (2, 1)
    assert pd.read_csv(out / "summary.csv")["corrections"][1] == 0
    assert "1 correction by hand" in (out / "methods.txt").read_text("utf-8")
    assert overlay.read_bytes() == stored and not (out / "set-aside").exists()
    assert run()[2] == []

    (out / "previews/w0.png").unlink()
    run()
    assert ids(out) == [2, 3] and overlay.read_bytes() == stored

    write_image(overlay, corrected(overlay, action="undo"))
    run()
    assert ids(out) == [1, 2, 3] and contents(out)["labels/w0.tif"] == first["labels/w0.tif"]


def test_a_corrected_overlay_is_not_segmented_anew_but_measured(run, shell, tmp_path):
    overlay = tmp_path / "out/overlays/w0.tif"
    write_image(overlay, corrected(overlay, action="merge", objects="1,2"))
    status, _, told = shell("segment", overlay, "--out", tmp_path / "anew")
    assert status == 1 and "discard the corrections" in told[0]
    assert shell("measure", overlay, "--out", tmp_path / "measured")[0] == 0
    assert pd.read_csv(tmp_path / "measured/all-tables.csv")["edited"].tolist() == [1, 0]


def test_verdicts_reach_the_tables_and_outlast_a_rerun(run, tmp_path):
    out = tmp_path / "out"
    assert sorted(review(out, None).names) == ["w0", "w1"]
    for name, verdict in (("w0", "accepted"), ("w1", "excluded")):
        overlay = out / f"overlays/{name}.tif"
        shown = replace(corrected(overlay, action="delete", objects="3"), name="in ImageJ")
        waiting = review(out, Verdict(name, verdict, shown, fingerprint(overlay)))
    assert (waiting.names, waiting.total) == ([], 2)
    for _ in range(2):
        summary = pd.read_csv(out / "summary.csv")
        assert summary["review"].tolist() == ["accepted", "excluded"]
        assert summary["count"].isna().tolist() == [False, True]
        assert (ids(out), ids(out, "w1")) == ([1, 2], [])
        run()
