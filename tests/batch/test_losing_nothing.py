"""No file that a person made or changed is lost."""

import errno
import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import tifffile

from demarcate.io import atomic
from demarcate.io.guard import fingerprint


def set_aside(out):
    files = (path for path in out.glob("set-aside/*/**/*") if path.is_file())
    return {"/".join(p.relative_to(out).parts[2:]): p.read_bytes() for p in files}


@pytest.fixture
def frames(pair_mask):
    def make(folder):
        folder.mkdir(parents=True)
        for t in range(2):
            tifffile.imwrite(folder / f"t{t}.tif", pair_mask)
        return folder

    return make


def test_tracking_does_not_replace_its_own_frames(tmp_path, shell, frames, contents):
    frames(tmp_path / "ctc" / "01")
    before = contents(tmp_path)
    status, _, errors = shell("track", tmp_path / "ctc" / "01", "--out", tmp_path, "--overwrite")
    assert (status, contents(tmp_path)) == (1, before)
    assert "holds an input" in errors[-1]


def test_a_file_put_into_a_folder_of_results_is_moved_aside(tmp_path, shell, frames):
    movie, out = frames(tmp_path / "01"), tmp_path / "out"
    shell("track", movie, "--out", out)
    (out / "ctc" / "01" / "01_GT").mkdir()
    (out / "ctc" / "01" / "01_GT" / "truth.txt").write_bytes(b"mine")
    status, _, errors = shell("track", movie, "--out", out, "--max-gap", 1, "--overwrite")
    assert (status, set_aside(out)["ctc/01/01_GT/truth.txt"]) == (0, b"mine")
    assert str(next((out / "set-aside").iterdir())) in errors[0]


def test_overwriting_a_changed_input_leaves_the_others_alone(tmp_path, shell, plate, pair_mask):
    folder, out = plate(2), tmp_path / "out"
    shell("split", folder, "--out", out)
    for name in ("w0", "w1"):
        (out / "overlays" / f"{name}.tif").write_text(name)
    tifffile.imwrite(folder / "w0.tif", pair_mask[:, 56:])
    assert "set-aside" in shell("split", folder, "--out", out)[2][0]
    assert shell("split", folder, "--out", out, "--overwrite")[0] == 0
    assert (out / "overlays" / "w1.tif").read_text() == "w1"
    assert set_aside(out) == {"overlays/w0.tif": b"w0"}


def test_a_column_added_to_the_combined_table_stays_or_is_moved_aside(tmp_path, shell, plate):
    folder, table = plate(2), tmp_path / "out" / "all-tables.csv"
    shell("split", folder / "w0.tif", "--out", table.parent)
    pd.read_csv(table).assign(drug="A").to_csv(table, index=False)
    mine = table.read_bytes()
    assert shell("split", folder / "w0.tif", "--out", table.parent)[0] == 0
    assert table.read_bytes() == mine
    assert shell("split", folder, "--out", table.parent)[0] == 0
    assert (set_aside(table.parent), len(pd.read_csv(table))) == ({table.name: mine}, 6)


def test_a_copied_folder_is_still_known_as_untouched(tmp_path, shell, plate):
    shell("split", plate(1), "--out", tmp_path / "out")
    copy = shutil.copytree(tmp_path / "out", tmp_path / "copy", copy_function=shutil.copyfile)
    assert shell("split", tmp_path / "plate", "--out", copy, "--count", 1, "--overwrite")[0] == 0
    assert set_aside(copy) == {}


@pytest.mark.parametrize("denials", [2, 10**6], ids=["virus scanner", "Excel"])
def test_a_locked_table_costs_no_result(tmp_path, shell, plate, monkeypatch, denials):
    folder, out, left = plate(2), tmp_path / "out", iter(range(denials))
    shell("split", folder / "w0.tif", "--out", out)

    def locking(change):
        def changed(*paths, **how):
            if out / "all-tables.csv" in paths and next(left, None) is not None:
                raise PermissionError(errno.EACCES, "Access is denied")
            return change(*paths, **how)

        return changed

    with monkeypatch.context() as patch:
        patch.setattr(atomic.time, "sleep", lambda seconds: None)
        for name in ("replace", "unlink"):
            patch.setattr(Path, name, locking(getattr(Path, name)))
        status, _, errors = shell("split", folder, "--out", out)
    assert status == (denials > 2) == ("all-tables.csv is open in another" in "".join(errors))
    assert "2 of them earlier" in shell("split", folder, "--out", out)[1]
    assert len(pd.read_csv(out / "all-tables.csv")) == 6


@pytest.mark.parametrize(
    "spoil",
    [
        lambda record: b"\xff\x00junk",
        lambda record: b"[" * 10**5,
        lambda record: json.dumps(record | {"files": {"../plate/w0.tif": ""}}).encode(),
        lambda record: json.dumps(record | {"inputs": {"a\0": ""}}).encode(),
    ],
)
def test_a_damaged_record_is_named_and_can_be_overwritten(tmp_path, shell, plate, spoil):
    folder, out = plate(1), tmp_path / "out"
    shell("split", folder, "--out", out)
    record = out / ".demarcate" / "records" / "w0.json"
    record.with_name("._w0.json").write_bytes(b"\x00\x05\x16\x07\xff")
    assert "earlier" in shell("split", folder, "--out", out)[1]
    record.write_bytes(spoil(json.loads(record.read_bytes())))
    status, _, errors = shell("split", folder, "--out", out)
    assert (status, "w0.json is damaged" in errors[0]) == (1, True)
    assert shell("split", folder, "--out", out, "--overwrite")[0] == 0


def test_a_list_of_written_files_reaches_nothing_outside_its_folder(tmp_path, shell, plate):
    folder, out, notes = plate(2), tmp_path / "out", tmp_path / "notes.txt"
    shell("split", folder / "w0.tif", "--out", out)
    notes.write_text("mine")
    listing = out / ".demarcate" / "overview.json"
    strays = dict.fromkeys(["../notes.txt", str(notes)], (fingerprint(notes),) * 2)
    listing.write_text(json.dumps(json.loads(listing.read_text()) | strays))
    assert shell("split", folder, "--out", out)[0] == 0
    assert (notes.read_text(), set_aside(out)) == ("mine", {})


def test_a_file_system_without_locks_still_works(tmp_path, shell, plate, monkeypatch):
    def refuse(*_):
        raise OSError(errno.ENOSYS, "Function not implemented")

    monkeypatch.setattr(pytest.importorskip("fcntl"), "flock", refuse)
    status, _, errors = shell("split", plate(1), "--out", tmp_path / "out")
    assert (status, "has no locks" in errors[0]) == (0, True)


class TestModels:
    @pytest.fixture
    def section(self, tmp_path, monkeypatch):
        monkeypatch.chdir(tmp_path)
        colours = np.array([(120, 100, 110), (150, 110, 150), (170, 165, 150)], np.uint8)
        tifffile.imwrite("s.tif", np.tile(colours.repeat(8, axis=0), (20, 1, 1)))
        return Path("s.tif")

    def test_one_is_never_saved_over_the_input(self, shell, section):
        before = section.read_bytes()
        how = ["--save-model", section, "--replace-model", "--out", "r"]
        assert shell("classify", section, *how)[0] == 1
        assert (section.read_bytes(), Path("r").exists()) == (before, False)

    def test_one_is_replaced_only_by_a_run_that_works_and_then_kept(self, shell, section):
        assert shell("classify", section, "--save-model", "m.json", "--out", "r")[0] == 0
        first = Path("m.json").read_bytes()
        how = ["classify", section, "--classes", 2, "--save-model", "m.json"]
        assert "replace_model" in shell(*how, "--out", "other")[2][0]
        assert shell(*how, "--replace-model", "--out", "r")[0] == 1
        assert (Path("m.json").read_bytes(), set_aside(Path())) == (first, {})
        assert shell(*how, "--replace-model", "--out", "other")[0] == 0
        assert set_aside(Path()) == {"m.json": first}
        Path("m.json").write_bytes(b"mine")
        assert shell("replay", "other", "--out", "again")[0] == 0
        assert Path("m.json").read_bytes() == b"mine"

    def test_the_one_in_use_is_not_deleted(self, shell, section, contents):
        shell("classify", section, "--out", "r")
        before = contents(Path("r"))
        how = ["--model", "r/models/s.json", "--out", "r", "--overwrite"]
        assert "holds an input" in shell("classify", section, *how)[2][0]
        assert contents(Path("r")) == before
