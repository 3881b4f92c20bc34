import os

import numpy as np
import pytest
from hypothesis import HealthCheck, settings

from tests.support import SHARED

settings.register_profile(
    "quick",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=30,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def unavailable():
    """Call it with a reason: the test skips on a user's machine, and fails in CI."""
    return pytest.fail if os.environ.get("CI") else pytest.skip


@pytest.fixture(scope="session")
def shared(unavailable):
    if not (SHARED / "data").is_dir():
        unavailable(f"needs the real images in {SHARED}")
    return SHARED


@pytest.fixture(scope="session")
def user_files(shared):
    return shared / "data" / "user-files"


@pytest.fixture
def shell(capsys):
    """Run a command line here. Returns its status, output, and errors without progress."""
    from demarcate.cli import main

    def run(*arguments):
        status = main([str(argument) for argument in arguments])
        printed = capsys.readouterr()
        errors = [line for line in printed.err.splitlines() if not line.endswith(" left")]
        return status, printed.out, errors

    return run


@pytest.fixture
def pair_mask():
    """Two overlapping discs and a lone one, as 0 and 255."""
    y, x = np.mgrid[:64, :96]
    discs = [(x - cx) ** 2 + (y - cy) ** 2 < 12**2 for cy, cx in ((20, 20), (20, 40), (44, 74))]
    return np.any(discs, axis=0).astype(np.uint8) * 255
