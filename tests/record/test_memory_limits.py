"""The runtime's memory never makes a call fail. Where it would, the program goes on natively."""
import resource
import shutil

import pytest


@pytest.mark.parametrize("name, goes_native", [
    ("break_under_a_limit", True), ("exec_with_little_data", True), ("locks_all", True),
    ("has_too_much_to_lock", False), ("stack_under_a_limit", True)])
def test_case(unprivileged, run, build, name, goes_native):
    if "lock" in name and 0 <= resource.getrlimit(resource.RLIMIT_MEMLOCK)[1] < 8 << 20:
        pytest.skip("too little memory may be locked here")
    program = shutil.copy(build("memory_limits.c", "-static"), unprivileged.folder)
    result = unprivileged.record(program, name)
    assert result.stdout == run([*unprivileged.launcher, program, name]).stdout == "ok\n"
    unprivileged.check_whole(result.trace, but="native" if goes_native else None)
