"""A failed assertion of the runtime ends the program, and tells the user which one it was."""
import signal
from pathlib import Path

import pytest

SOURCE = Path(__file__).parents[2] / "src"


@pytest.mark.parametrize("name, opening", [("served", "ended by a bug"), ("abandoned", "furrow: ")])
def test_the_user_is_told(furrow, build, name, opening):
    program = build("broken_runtime.c", "-static", f"-I{SOURCE}")
    result = furrow.record(program, name, launcher=["prlimit", "--core=0"], status=-signal.SIGILL)
    lines = result.stderr.splitlines()
    [line] = [line for line in lines if "assertion failed in prepare_to_resume: " in line]
    assert opening in line and "pending_count" in line
    assert ("bug in furrow" in line) == (name == "served")
