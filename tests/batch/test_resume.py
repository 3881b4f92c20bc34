import errno
import shutil
import subprocess
import sys
import time
from itertools import count
from pathlib import Path

import locket
import pytest
import tifffile


def test_a_killed_run_resumes_to_the_same_results(tmp_path, shell, plate, contents):
    folder, out = plate(30), tmp_path / "out"
    shell("split", folder, "--out", tmp_path / "whole")
    with subprocess.Popen(
        [sys.executable, "-m", "demarcate", "split", folder, "--out", out]
    ) as run:
        while len(list(out.glob("labels/*"))) < 3 and run.poll() is None:
            time.sleep(0.002)
        run.kill()
    assert not (out / "all-tables.csv").exists()
    status, printed, _ = shell("split", folder, "--out", out)
    assert status == 0
    assert "earlier" in printed
    assert contents(out) == contents(tmp_path / "whole")


@pytest.mark.parametrize("renames", range(23))
def test_a_disk_that_fills_at_any_step_leaves_whole_files(
    tmp_path, shell, plate, contents, monkeypatch, renames
):
    folder, out = plate(2), tmp_path / "out"
    shell("split", folder, "--out", tmp_path / "whole")
    whole, calls, rename = contents(tmp_path / "whole"), count(), Path.replace

    def filling(source, target):
        if next(calls) >= renames:
            raise OSError(errno.ENOSPC, "No space left on device")
        return rename(source, target)

    with monkeypatch.context() as patch:
        patch.setattr(Path, "replace", filling)
        status, _, errors = shell("split", folder, "--out", out)
    assert (status, len(errors)) == (1, 1)
    assert contents(out).items() <= whole.items()
    assert shell("split", folder, "--out", out)[0] == 0
    assert contents(out) == whole


def test_a_file_in_the_way_does_not_pass_for_a_result_after_a_kill(
    tmp_path, shell, plate, contents, monkeypatch
):
    folder, out = plate(1), tmp_path / "out"
    shell("split", folder, "--out", tmp_path / "whole")
    (out / "tables").mkdir(parents=True)
    (out / "tables" / "w0.csv").write_bytes(b"mine")

    def stop(*_):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr("demarcate.io.guard.Guard.put", stop)
        assert shell("split", folder, "--out", out, "--overwrite")[0] == 130
    assert shell("split", folder, "--out", out)[0] == 0
    (aside,) = (out / "set-aside").iterdir()
    assert contents(aside) == {"tables/w0.csv": b"mine"}
    shutil.rmtree(aside)
    assert contents(out) == contents(tmp_path / "whole")


def test_a_run_killed_within_its_last_write_resumes(tmp_path, shell, plate, contents):
    folder, out = plate(2), tmp_path / "out"
    shell("split", folder, "--out", out)
    whole, last = contents(out), out / ".demarcate" / "tables" / "w1.csv"
    last.write_bytes(last.read_bytes()[:-40])
    (out / "all-tables.csv").unlink()
    assert shell("split", folder, "--out", out)[0] == 0
    assert contents(out) == whole


def test_other_settings_are_refused_or_take_the_folder_over(tmp_path, shell, plate, contents):
    folder, out = plate(2), tmp_path / "out"
    shell("split", folder, "--out", out, "--cut-mask")
    before = contents(out)
    status, _, errors = shell("split", folder, "--out", out)
    assert status == 1
    assert "other settings" in errors[0]
    assert shell("split", folder, "--out", out, "--count", 9000, "--overwrite")[0] == 1
    assert contents(out) == before
    assert shell("split", folder / "w1.tif", "--out", out, "--overwrite")[0] == 0
    shell("split", folder / "w1.tif", "--out", tmp_path / "fresh")
    (aside,) = (out / "set-aside").iterdir()
    others = {file: data for file, data in before.items() if "w0" in file or "json" in file}
    assert contents(aside) == others
    shutil.rmtree(aside)
    assert contents(out) == contents(tmp_path / "fresh")


def test_a_changed_input_is_not_mixed_with_its_old_results(tmp_path, shell, plate, pair_mask):
    folder, out = plate(2), tmp_path / "out"
    shell("split", folder, "--out", out)
    tifffile.imwrite(folder / "w0.tif", pair_mask[:, 56:])
    status, _, errors = shell("split", folder, "--out", out)
    assert status == 1
    assert "changed input" in errors[0]
    assert "w0," not in (out / "all-tables.csv").read_text()
    assert shell("split", folder, "--out", out, "--overwrite")[0] == 0
    assert (out / "all-tables.csv").read_text().count("w0,") == 1


def test_runs_on_single_files_add_up(tmp_path, shell, plate, contents):
    folder = plate(2)
    for name in ("w0.tif", "w1.tif"):
        shell("split", folder / name, "--out", tmp_path / "parts")
    shell("split", folder / "w0.tif", folder / "w1.tif", "--out", tmp_path / "whole")
    assert contents(tmp_path / "parts") == contents(tmp_path / "whole")


def test_a_lost_result_is_made_again_and_an_edited_one_kept(tmp_path, shell, plate):
    folder, out = plate(1), tmp_path / "out"
    shell("split", folder, "--out", out)
    (out / "labels" / "w0.tif").unlink()
    (out / "overlays" / "w0.tif").write_bytes(b"corrected")
    assert shell("split", folder, "--out", out)[0] == 0
    assert (out / "labels" / "w0.tif").exists()
    assert (out / "overlays" / "w0.tif").read_bytes() == b"corrected"


@pytest.mark.parametrize("name", ["tables/w0.csv", "settings.json"])
def test_the_users_own_files_are_kept(tmp_path, shell, plate, contents, name):
    folder, out = plate(1), tmp_path / "out"
    (out / name).parent.mkdir(parents=True)
    (out / name).write_bytes(b"mine")
    assert shell("split", folder, "--out", out)[0] == 1
    assert contents(out) == {name: b"mine"}


@pytest.mark.parametrize("kind", ["labels", "cut-masks"])
def test_inputs_are_never_overwritten(tmp_path, shell, plate, contents, kind):
    folder = shutil.move(plate(1), tmp_path / kind)
    before = contents(tmp_path)
    assert shell("split", folder, "--out", tmp_path, "--overwrite", "--cut-mask")[0] == 1
    assert contents(tmp_path) == before


def test_two_runs_do_not_share_a_folder(tmp_path, shell, plate):
    (tmp_path / "out" / ".demarcate").mkdir(parents=True)
    with locket.lock_file(str(tmp_path / "out" / ".demarcate" / "lock")):
        status, _, errors = shell("split", plate(1), "--out", tmp_path / "out")
    assert status == 1
    assert "Another run" in errors[0]
