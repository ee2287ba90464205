"""Code that is patched, discarded or supplied late runs and faults under recording as it does natively."""
import shutil
from pathlib import Path

import pytest

from programs import FIXED, case_names, near_fixed

UNSUPPORTED = 77
HAS_PROTECTION_KEYS = "ospke" in Path("/proc/cpuinfo").read_text().split()
# With protection keys, execute-only memory cannot be read, and so cannot be compared as it runs.
HIDDEN = {"second_view_of_execute_only_memory", "pages_rearranged", "execute_only"}
SOURCES = ["patched_code.c", "discarded_code.c", "supplied_code.c"]
CASES = [pytest.param(source, name, id=name)
         for source in SOURCES for name in case_names(source) if not name.startswith("helper_")]


def check_like_native(furrow, run, program, name, flags=()):
    native = run([*furrow.launcher, program, name], cwd=furrow.folder, status=None)
    if native.returncode == UNSUPPORTED:
        pytest.skip("this kernel lacks what the case needs")
    assert native.stdout.endswith("ok\n"), native.stderr
    record = furrow.record if name in HIDDEN and HAS_PROTECTION_KEYS else furrow.record_whole
    result = record(program, name, flags=flags)
    assert result.stdout == native.stdout
    return result


@pytest.mark.parametrize("source, name", CASES)
def test_case(furrow, run, build, source, name):
    check_like_native(furrow, run, build(source, "-static"), name)


@pytest.mark.long
@pytest.mark.parametrize("source, name", CASES)
def test_case_in_gaps(furrow, run, build, source, name):
    check_like_native(furrow, run, build(source), name, "--run 20k --rest 30k --repeat 0".split())


@pytest.mark.parametrize("source, name", [("supplied_code.c", "not_dumpable"),
                                          ("patched_code.c", "file_shared_by_another_program")])
def test_as_an_ordinary_user(unprivileged, run, build, source, name):
    check_like_native(unprivileged, run, shutil.copy(build(source, "-static"), unprivileged.folder), name)


def test_each_version_is_in_the_trace(furrow, run, build):
    trace = check_like_native(furrow, run, build("supplied_code.c", "-static"), "missing_and_evicted").trace
    assert [row.address - FIXED for row in near_fixed(furrow.rows(trace, "--kind", "fetch"))] == [0, 5, 0, 5]
