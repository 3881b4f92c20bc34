"""Whatever a user does between runs, their bytes survive and the combined table is true."""

import os
import shutil
import tempfile
from collections import Counter
from contextlib import suppress
from itertools import count
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd
import tifffile
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, rule

from demarcate.catalogue import SPLIT
from demarcate.core.errors import InputError
from demarcate.run.folder import run_batch
from demarcate.run.options import RunOptions

PICK = st.integers(0, 99)
PLATES = st.sampled_from(["p1", "p2"])


class Killed(BaseException):
    pass


class Study(RuleBasedStateMachine):
    """Each mask holds two bars whose length no other has, so a row tells which input it is of."""

    def __init__(self):
        super().__init__()
        self.home = Path(tempfile.mkdtemp()).resolve()
        self.out, self.serial = self.home / "out", count(3)
        self.inputs = {}
        """The length of the bars, by path."""
        self.mine = set()
        """The contents that the user wrote, and has not themselves replaced or deleted."""
        self.seed, self.folder_seed = 0, None
        self.found = {}
        """The length of the bars in the results, by the path that the input has now."""

    def teardown(self):
        shutil.rmtree(self.home)

    def write_mask(self, path):
        mask = np.zeros((9, 64), np.uint8)
        self.inputs[path] = length = next(self.serial)
        mask[[2, 6], 1 : 1 + length] = 255
        path.parent.mkdir(exist_ok=True)
        tifffile.imwrite(path, mask)

    def some_input(self, pick):
        return sorted(self.inputs)[pick % len(self.inputs)]

    @initialize()
    def start(self):
        for plate in ("p1", "p2"):
            self.write_mask(self.home / plate / "a.tif")
        self.run_whole(["p1"], False)

    @rule(plate=PLATES, name=st.sampled_from("abc"))
    def add_or_change_an_input(self, plate, name):
        self.write_mask(self.home / plate / f"{name}.tif")

    @rule(pick=PICK)
    def touch_an_input(self, pick):
        os.utime(self.some_input(pick), (pick, pick))

    @rule(pick=PICK)
    def move_an_input(self, pick):
        """One that has changed as well could not be known for the same."""
        old = self.some_input(pick)
        if self.found.get(old) == self.inputs[old]:
            new = self.home / f"moved{next(self.serial)}" / old.name
            new.parent.mkdir()
            self.inputs[old.rename(new)], self.found[new] = (
                self.inputs.pop(old),
                self.found.pop(old),
            )
            self.run_whole([new.parent.name], False)
            if self.seed != self.folder_seed:
                self.run_whole([new.parent.name], True)

    @rule(pick=PICK, new=st.sampled_from([None, None, "tables/b.csv", "labels/notes.txt"]))
    def edit_a_result(self, pick, new):
        files = sorted(p for p in self.out.glob("*/*.*") if p.parent.name != ".demarcate")
        files += [self.out / "all-tables.csv", self.out / "settings.json"] * 3
        path = self.out / new if new else files[pick % len(files)]
        content = f"mine;{next(self.serial)}".encode()
        if path.exists():
            self.mine.discard(path.read_bytes())
        path.write_bytes(content)
        self.mine.add(content)

    @rule(pick=PICK)
    def delete_a_result(self, pick):
        if files := sorted(self.out.glob("[lrt]*/*.*")):
            self.mine.discard(files[pick % len(files)].read_bytes())
            files[pick % len(files)].unlink()

    @rule()
    def change_the_settings(self):
        self.seed = 1 - self.seed

    def attempt(self, folders, overwrite):
        paths = [path for path in self.inputs if path.parent.name in folders]
        options = SPLIT.options.parse({"count": 1, "seed": self.seed})
        how = RunOptions(overwrite=overwrite, workers=1)
        return paths, run_batch(SPLIT, paths, self.out, options, how) if paths else None

    @rule(folders=st.sets(PLATES, min_size=1), overwrite=st.booleans())
    def run_whole(self, folders, overwrite):
        try:
            paths, report = self.attempt(folders, overwrite)
        except InputError as error:
            assert "other settings" in str(error)
            assert self.seed != self.folder_seed and not overwrite
            return
        if report is None:
            return
        if report.failed:
            assert not overwrite, report.failed
            assert all("set 'overwrite'" in why for why in report.failed.values())
            paths, report = self.attempt(folders, True)
            assert not report.failed
        if self.seed != self.folder_seed:
            self.folder_seed, self.found = self.seed, {}
        self.found |= {path: self.inputs[path] for path in paths}
        self.check_the_table()

    @rule(folders=st.sets(PLATES, min_size=1), renames=st.integers(0, 25))
    def kill_a_run_and_resume(self, folders, renames):
        calls, rename = count(), Path.replace

        def dying(source, target):
            if next(calls) >= renames:
                raise Killed
            return rename(source, target)

        with patch.object(Path, "replace", dying), suppress(Killed):
            self.attempt(folders, True)
        self.nothing_is_lost()
        self.run_whole(folders, True)

    def check_the_table(self):
        table = self.out / "all-tables.csv"
        if table.read_bytes() in self.mine:
            assert set(self.found.values()) == self.tabled, (
                "an edited table stays only if no row has changed"
            )
            return
        rows, self.tabled = pd.read_csv(table), set(self.found.values())
        assert Counter(rows["pixels"]) == dict.fromkeys(self.found.values(), 2)
        summary = pd.read_csv(self.out / "summary.csv")
        assert sorted(summary["file"]) == sorted(rows["file"].unique())
        assert len(summary) == len(self.found)

    @invariant()
    def nothing_is_lost(self):
        there = {path.read_bytes() for path in self.out.rglob("*.*") if path.is_file()}
        assert self.mine <= there
        for path, length in self.inputs.items():
            assert np.count_nonzero(tifffile.imread(path)) == 2 * length


TestStudy = Study.TestCase
TestStudy.settings = settings(max_examples=25, stateful_step_count=14)
