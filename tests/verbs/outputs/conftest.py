"""What the tests of output files share."""
import os

import pytest


@pytest.fixture(scope="session")
def racer(build):
    return build("racer.c", "-static")


@pytest.fixture(scope="module")
def trace(module_furrow, racer):
    return module_furrow.record(racer, flags=["--capture", "count"]).trace


@pytest.fixture(params=["local", "nfs"])
def file_system(request, build):
    """A launcher. The second takes away files without names, and the labels that tell a result's kind."""
    return [build("plain_files.c")] if request.param == "nfs" else []


@pytest.fixture
def contents(tmp_path):
    """contents() is every file under the test's folder."""
    return lambda: {str(path.relative_to(tmp_path)): os.readlink(path) if path.is_symlink() else
                    path.read_bytes() for path in tmp_path.rglob("*") if not path.is_dir()}
