import subprocess
import sys
import time

import numpy as np
import psutil
import tifffile


def contents(folder):
    files = (path for path in folder.glob("[a-z]*/**/*") if path.is_file())
    return {path.relative_to(folder): path.read_bytes() for path in files}


def test_two_workers_give_the_same_files_when_one_is_killed(tmp_path, shell, pair_mask):
    path, out = tmp_path / "a.tif", tmp_path / "out"
    tifffile.imwrite(path, np.tile(pair_mask, (4, 3)), bigtiff=True, tile=(32, 32))
    common = ["split", path, "--chunk-size", "40", "--workers"]
    assert shell(*common, 1, "--out", tmp_path / "plain")[0] == 0
    with subprocess.Popen([sys.executable, "-m", "demarcate", *common, "2", "--out", out]) as run:
        while not list(out.glob(".demarcate/drafts/*/objects-*")) and run.poll() is None:
            time.sleep(0.01)
        children = psutil.Process(run.pid).children(recursive=True)
        next(child for child in children if "spawn_main" in str(child.cmdline())).kill()
        assert not (out / "labels").exists()
    assert run.returncode == 0
    assert len(contents(out)) > 20
    assert contents(out) == contents(tmp_path / "plain")
