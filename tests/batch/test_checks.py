"""Fields that are unfit to be measured, and the area that unstained cells cover."""

import numpy as np
import pandas as pd
import pytest
from scipy import ndimage

import demarcate
from demarcate.experiment.checks import flags_of, inspected
from demarcate.experiment.summary import Summary
from demarcate.io.guard import fingerprint
from demarcate.io.read import read_image
from demarcate.run.review import Verdict, review
from demarcate.views import outcome_of
from tests.batch.scenes import WAYS, discs, save, spoilt


def looked_at(image, labels):
    outcome = outcome_of(demarcate.measure(labels, image, shape=False)._result)
    return inspected(Summary.of(outcome, outcome.table()), outcome)


def labelled(folder, count):
    for path in sorted(folder.glob("images/*"))[:count]:
        (truth,) = folder.glob(f"labels/{path.stem}.*")
        yield read_image(path).pixels[0, 0, 0], read_image(truth).pixels[0, 0, 0].astype(np.int32)


def test_spoilt_fields_are_flagged_and_sound_ones_are_not(shared):
    rng, ways, summaries = np.random.default_rng(0), [], []
    for n, (image, labels) in enumerate(labelled(shared / "data/cells/bbbc039/train", 50)):
        for half in (np.s_[:320, :320], np.s_[200:, 376:]):
            if len(np.unique(labels[half])) > 5:
                ways.append(WAYS[n // 3 % 4] if n % 3 == 0 else "sound")
                field = image[half], labels[half]
                summaries.append(
                    looked_at(*(spoilt(ways[-1], *field, rng) if n % 3 == 0 else field))
                )
    flags = flags_of(summaries, pd.Series(np.nan, range(len(ways))))
    right = pd.Series(
        [way in each if way in WAYS else not each for way, each in zip(ways, flags, strict=True)]
    )
    shares = right.groupby(pd.Series(ways)).mean()
    assert shares["sound"] >= 0.97 and (shares[list(WAYS)] >= 0.9).all(), shares


def test_a_blurred_well_stays_out_until_accepted_and_a_killed_one_stays_in(shell, tmp_path):
    rng, out = np.random.default_rng(0), tmp_path / "out"
    counts = {"A01": 16, "A02": 16, "A03": 12, "A04": 0, "B01": 0, "B02": 0, "C01": 16, "C02": 16}
    for well, count in counts.items():
        image = ndimage.gaussian_filter(500.0 * (discs(count) > 0), 3 if well == "A03" else 1)
        save(tmp_path / f"in/{well}.tif", rng.normal(100 + image, 5).astype(np.uint16))
        save(tmp_path / f"labels/{well}.tif", discs(count))
    (tmp_path / "map.csv").write_text("well,drug\n" + "".join(f"{w},{w[0]}\n" for w in counts))
    how = ("--objects", tmp_path / "labels", "--plate-map", tmp_path / "map.csv", "--out", out)
    shell("measure", tmp_path / "in", *how)
    flags = pd.read_csv(out / "summary.csv", index_col="file")["flags"].dropna().to_dict()
    assert flags == {"A03": "out of focus", "A04": "empty", "B01": "empty", "B02": "empty"}
    assert set(review(out, None).names[:4]) == set(flags)

    def conditions():
        return pd.read_csv(out / "conditions.csv")[["wells", "count"]].to_numpy().tolist()

    assert conditions() == [[2, 16], [2, 0], [2, 16]]
    overlay = out / "overlays/A03.tif"
    review(out, Verdict("A03", "accepted", read_image(overlay), fingerprint(overlay)))
    assert conditions()[0] == pytest.approx([3, 44 / 3])


def test_images_of_another_size_are_not_compared():
    counts = {(96, 30): 3, (96, 0): 1, (64, 0): 1}
    alike = [
        Summary(count=n, checks={"shape": side})
        for (side, n), k in counts.items()
        for _ in range(k)
    ]
    assert flags_of([None, *alike], pd.Series(np.nan, range(6))) == [[]] * 4 + [["empty"], []]
    assert flags_of([None], pd.Series([np.nan])) == [[]]


def test_the_confluence_of_phase_contrast_needs_no_outlines(shared):
    errors = [
        looked_at(image, 0 * labels).facts["confluence"] - 100 * (labels > 0).mean()
        for image, labels in labelled(shared / "data/cells/usiigaci/validation", 4)
    ]
    assert np.abs(errors).mean() < 10
