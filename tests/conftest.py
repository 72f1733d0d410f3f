import os
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("quick", derandomize=True, max_examples=25, deadline=None, database=None)
settings.load_profile("quick")

ROOT = Path(__file__).parents[1]
COMPILING = "compiling for this machine; later runs start at once\n"

# One cache for the whole suite, apart from the user's own.
os.environ["XDG_CACHE_HOME"] = str(ROOT / ".tests_cache")


@pytest.fixture(scope="session")
def shared():
    """Reference data that may not be redistributed; tests that need it skip without it."""
    folder = ROOT.parent / "shared"
    if not folder.is_dir():
        pytest.skip("no ../shared folder")
    return folder


@pytest.fixture(scope="session")
def cosim():
    """Run the installed command and return the finished process."""

    def call(*arguments, cwd=None):
        command = [Path(sys.executable).with_name("cosim"), *map(str, arguments)]
        done = subprocess.run(command, cwd=cwd, capture_output=True, text=True, check=False)
        # Whether this note appears depends on which test came first.
        done.stderr = done.stderr.replace(COMPILING, "")
        return done

    return call


@pytest.fixture(scope="session")
def data():
    """Our own trimmed result folders; see the README there."""
    return ROOT / "tests" / "data"
