import pandas as pd
import pytest
import tifffile

from demarcate.io.guard import fingerprint
from demarcate.io.read import read_image
from demarcate.run.review import Verdict, review


@pytest.fixture
def judged(plate, shell, tmp_path):
    """Three masks and their results, of which w0 is accepted and w1 excluded."""
    folder, out = plate(3), tmp_path / "out"
    shell("split", folder, "--out", out)
    for name, verdict in (("w0", "accepted"), ("w1", "excluded")):
        overlay = out / "overlays" / f"{name}.tif"
        review(out, Verdict(name, verdict, read_image(overlay), fingerprint(overlay)))
    return folder, out


def verdicts(out):
    summary = pd.read_csv(out / "summary.csv").reindex(columns=["file", "review"])
    return dict(summary.dropna().values)


def test_verdicts_outlast_new_settings_even_in_several_runs(judged, shell):
    folder, out = judged
    for inputs in (folder / "w2.tif", folder):
        assert shell("split", inputs, "--shape", "--overwrite", "--out", out)[0] == 0
    assert verdicts(out) == {"w0": "accepted", "w1": "excluded"}
    assert set(pd.read_csv(out / "all-tables.csv")["file"]) == {"w0", "w2"}


def test_other_outlines_are_not_accepted_and_that_is_said(judged, shell):
    folder, out = judged
    _, _, said = shell("split", folder, "--count", "1", "--overwrite", "--out", out)
    assert verdicts(out) == {"w1": "excluded"}
    assert any("w0: It was accepted, but its outlines changed" in line for line in said)


def test_another_image_of_that_name_is_not_excluded_and_that_is_said(judged, shell, pair_mask):
    folder, out = judged
    tifffile.imwrite(folder / "w1.tif", pair_mask.T)
    _, _, said = shell("split", folder, "--overwrite", "--out", out)
    assert verdicts(out) == {"w0": "accepted"}
    assert any("w1: It was excluded, but its image changed" in line for line in said)
