"""furrow is killed before and after each of its ptrace requests in turn, and the program goes on rightly."""
import itertools
import os
import re
import subprocess
from pathlib import Path

import pytest

from dialogue import GUARD_SECONDS, Listener, wait_until
from programs import needs_root

KILLED = "killed at the step"


@pytest.fixture
def survivor(build):
    return build("survivor.c", "-static")


@pytest.fixture
def dying(furrow, build):
    """dying(step, *arguments, **settings) runs furrow with tests/programs/die_at_step.c."""
    library = build("die_at_step.c", "-shared", "-fPIC", "-ldl")
    sanitizer = f"{os.environ.get('ASAN_OPTIONS', '')}:verify_asan_link_order=0"

    def run_until(step, *arguments, **settings):
        return furrow("record", *arguments, status=None,
                      env={**os.environ, "LD_PRELOAD": str(library), "ASAN_OPTIONS": sanitizer,
                           "DIE_AT_STEP": str(step), **settings})

    return run_until


def outputs_at_every_step(dying, *command, first=1, stride=1, **settings):
    """What the program printed in each run. The last one has outlived all steps."""
    outputs = []
    for step in itertools.count(first, stride):
        result = dying(step, *command, **settings)
        assert "failed" not in result.stderr, f"step {step}: {result.stderr}"
        outputs.append(result.stdout)
        if KILLED not in result.stderr:
            assert result.returncode == 0
            return outputs


@pytest.mark.parametrize("name, settings", [
    pytest.param("execs", {}, id="supervisor"),
    pytest.param("execs_with_one_descriptor", {}, id="taking-back", marks=pytest.mark.long),
    pytest.param("execs", {"KILL_FRONT": "1"}, id="front", marks=pytest.mark.long)])
def test_at_an_exec(dying, survivor, name, settings):
    outputs = outputs_at_every_step(dying, "--", survivor, name, **settings)
    # The command is started once it has been seized and stopped, and while the third request is made.
    assert outputs[:4] == [""] * 4 and set(outputs[4:6]) <= {"", "ok\n"}
    assert set(outputs[6:]) == {"ok\n"} and len(outputs) > 100


@needs_root
@pytest.mark.parametrize("stride", [13, pytest.param(1, marks=pytest.mark.long)])
def test_at_a_move_to_a_new_family(dying, survivor, stride):
    launch_steps = next(step for step in itertools.count(1, 10)
                        if KILLED not in dying(step, "--", survivor, "nothing").stderr) - 10
    outputs = outputs_at_every_step(dying, "--detail", "events", "--", survivor, "gives_up_root",
                                    first=launch_steps, stride=stride)
    assert set(outputs) == {"0 signals, 0 interruptions\nok\n"} and len(outputs) * stride > 100


def start_waiting(spawn, *command):
    program = spawn(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    Listener(program.stdout.fileno()).expect("ready\n")
    wait_until(lambda: "State:\tS" in Path(f"/proc/{program.pid}/status").read_text())
    return program


def test_at_an_attach_or_a_detach(dying, survivor, spawn):
    interrupted_steps = []
    for step in itertools.count(2):
        program = start_waiting(spawn, survivor, "is_attached")
        result = dying(step, "--duration", "0.001", "--attach", program.pid, SIGNAL_FIRST="1")
        output = program.communicate(b"x", GUARD_SECONDS)[0].decode()
        assert program.returncode == 0 and re.fullmatch("1 signals, [01] interruptions\nok\n", output), step
        interrupted_steps += [step] * ("1 interruptions" in output)
        if KILLED not in result.stderr:
            break
    assert result.returncode == 0 and step > 100
    # Stopping a thread breaks off epoll_wait, as SIGSTOP does. The second request after that mends it.
    # At the first of those four steps, it is a race whether the thread has woken by the time furrow is dead.
    last = interrupted_steps[-1]
    assert interrupted_steps in (list(range(last - 3, last + 1)), list(range(last - 2, last + 1)))


@pytest.mark.parametrize("name", ["pauses", "read_is_interrupted", "read_is_restarted"])
def test_signal_during_an_attach_ends_the_call_as_natively(dying, survivor, spawn, name):
    program = start_waiting(spawn, survivor, name)
    dying(0, "--duration", "0.001", "--attach", program.pid, SIGNAL_HELD="1")
    assert program.communicate(b"x", GUARD_SECONDS)[0] == b"ok\n"
