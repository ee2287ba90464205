"""Fixtures for libfurrow and the Python package, both of which lie in furrow's build folder."""
import importlib
import os
import sys

import pytest

# Set only by test_under_the_sanitizers, for the interpreter alone.
IS_PRELOADED = "libasan" in os.environ.get("LD_PRELOAD", "")
if IS_PRELOADED:
    del os.environ["LD_PRELOAD"]


@pytest.fixture(scope="session")
def is_sanitized(furrow_path):
    return "FURROW_SANITIZE:BOOL=ON" in (furrow_path.parent / "CMakeCache.txt").read_text()


@pytest.fixture(scope="session")
def package(furrow_path, is_sanitized):
    """The module `furrow`."""
    if is_sanitized and not IS_PRELOADED:
        pytest.skip("a sanitized library loads only in the interpreter of test_under_the_sanitizers")
    sys.path.insert(0, str(furrow_path.parent / "python"))
    return importlib.import_module("furrow")


@pytest.fixture(scope="session")
def recording(furrow_path, run, build, tmp_path_factory):
    """recording(rounds, *flags) is a trace of interleaved.c, made once."""
    traces = {}

    def record(rounds, *flags):
        if (rounds, flags) not in traces:
            trace = traces[rounds, flags] = tmp_path_factory.mktemp("trace") / "interleaved.furrow"
            program = build("interleaved.c", "-static")
            run([furrow_path, "record", "-o", trace, *flags, "--", program, rounds])
        return traces[rounds, flags]

    return record
