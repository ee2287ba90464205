"""`furrow record --attach`: taking a running process, and giving it back unharmed."""
import os
import re
import signal
import subprocess
from pathlib import Path

import pytest

from dialogue import GUARD_SECONDS, Listener, Puppet, live_trace_has_store, wait_until
from programs import names, needs_root, stored_words

TRACE = "trace.furrow"
EVERYTHING = ["store", "thread", "child", "signal"]


@pytest.fixture
def puppet(spawn, build):
    return Puppet(spawn, [build("puppet.c")])


@pytest.fixture
def attach(furrow, spawn, puppet):
    """attach(*flags) returns furrow's process once the puppet's stores reach the trace."""
    def attach_to_puppet(*flags):
        recorder = spawn([furrow.path, "record", *flags, "--attach", puppet.pid], stderr=subprocess.PIPE)
        words = []

        def recording():
            assert recorder.poll() is None, recorder.stderr.read()
            words.extend(puppet.do("store") if len(words) < 300 else [])
            return live_trace_has_store(furrow, TRACE, words)

        wait_until(recording)
        return recorder

    return attach_to_puppet


def detach(recorder, number=signal.SIGINT):
    os.killpg(recorder.pid, number)
    assert recorder.wait(GUARD_SECONDS) == 0, recorder.stderr.read()


def visible_state(pid):
    status = Path(f"/proc/{pid}/status").read_text()
    return (re.findall(r"(?m)^(?:TracerPid|SigBlk|SigIgn|SigCgt):.*", status),
            sorted(os.listdir(f"/proc/{pid}/fd")))


@pytest.mark.parametrize("mode", ["derived", "both"])
def test_attach_detach_and_again(furrow, puppet, attach, mode):
    puppet.do(*EVERYTHING)
    before = visible_state(puppet.pid)
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGINT):
        recorder = attach("--addresses", mode)
        last = puppet.do(*EVERYTHING)[0]
        detach(recorder, number)
        puppet.do(*EVERYTHING)
        assert visible_state(puppet.pid) == before
        info = furrow.check_whole(TRACE)
        process = info["processes"][0]
        assert (process["pid"], process["origin"], process["ending"]) == (puppet.pid, "attach", "native")
        assert len(process["threads"]) == 5  # The main one, three that are blocked, and the short one.
        assert names(info) == ["puppet", "puppet", "true"]
        words = stored_words(furrow, TRACE)
        assert words == list(range(words[0], last + 1))
    assert puppet.finish() == 5


def test_program_ends_while_attached(furrow, puppet, attach):
    recorder = attach()
    assert puppet.finish() == 5
    assert recorder.wait(GUARD_SECONDS) in (0, 5)
    (process,) = furrow.check_whole(TRACE)["processes"]
    assert (process["ending"], process["exit_status"]) == ("exit", 5)
    assert [thread["instructions"] > 0 for thread in process["threads"]] == [True] * 4


def test_blocks_from_before_are_said_to_be_unknown(furrow, puppet):
    result = furrow("dump", "--watch", "heap:main", "--duration", "0.1", "--attach", puppet.pid, status=2)
    assert "before --attach" in result.stderr


def test_a_program_whose_own_code_never_runs_has_its_names(furrow, spawn):
    sleeper = spawn(["sleep", "1000"])
    wait_until(lambda: Path(f"/proc/{sleeper.pid}/stat").read_text().split()[2] == "S")
    furrow("record", "--duration", "0.1", "--attach", sleeper.pid)
    assert "/sleep" in furrow("sql", TRACE, "SELECT path FROM modules").stdout


def test_duration_with_busy_threads(furrow, puppet):
    puppet.do("spin")
    for _ in range(3):
        furrow("record", "--duration", "0.2", "--attach", puppet.pid)
        assert len(furrow.check_whole(TRACE)["processes"][0]["threads"]) == 5
        puppet.do(*EVERYTHING)
    assert puppet.finish() == 5


@pytest.mark.parametrize("arguments", [[], ["alone"]], ids=["with-main-thread", "without"])
def test_coming_and_going_at_any_moment(furrow, spawn, build, arguments):
    churn = Puppet(spawn, [build("churn.c"), *arguments])
    for seconds in [0.001, 0.1, 0.2] * 4:
        assert "warning" not in furrow("record", "--duration", seconds, "--attach", churn.pid).stderr
        furrow.check_whole(TRACE)
        churn.do("go on")
    assert churn.finish() == 0


def test_stopped_process_stays_stopped(furrow, puppet):
    def is_stopped():
        return "State:\tT" in Path(f"/proc/{puppet.pid}/status").read_text()

    os.kill(puppet.pid, signal.SIGSTOP)
    wait_until(is_stopped)
    furrow("record", "--duration", "0.1", "--attach", puppet.pid)
    wait_until(is_stopped)
    os.kill(puppet.pid, signal.SIGCONT)
    puppet.do(*EVERYTHING)
    assert puppet.finish() == 5


def test_duration_of_a_command(furrow, spawn, build):
    puppet = Puppet(spawn, [furrow.path, "record", "--duration", "0.2", "--", build("puppet.c")])
    wait_until(lambda: '"native"' in furrow("info", "--json", TRACE, status=None).stdout
               or not puppet.do("thread"))
    puppet.do(*EVERYTHING)
    assert puppet.finish() == 5
    assert furrow.check_whole(TRACE)["processes"][0]["ending"] == "native"
    assert stored_words(furrow, TRACE) == []


def test_killed_recorder_leaves_the_program_running(puppet, attach):
    recorder = attach()
    recorder.kill()
    recorder.wait(GUARD_SECONDS)
    puppet.do(*EVERYTHING, "work")
    assert puppet.finish() == 5


def assert_refused(furrow, pid, cause):
    (line,) = furrow("record", "-o", "refused.furrow", "--attach", pid, status=125).stderr.splitlines()
    assert str(pid) in line and re.search(cause, line, re.IGNORECASE)


def test_no_such_process(furrow):
    assert_refused(furrow, 2**22 + 1, "no (such )?process")  # Above the largest pid_max.


def test_process_that_is_already_traced(furrow, spawn, build):
    puppet = Puppet(spawn, ["strace", "-f", "-o", "/dev/null", build("puppet.c")])
    assert_refused(furrow, puppet.pid, "already.*traced")
    puppet.do(*EVERYTHING)
    assert puppet.finish() == 5


def test_process_that_is_already_recorded(furrow, puppet, attach):
    recorder = attach()
    assert_refused(furrow, puppet.pid, "already")
    last = puppet.do(*EVERYTHING)[0]
    detach(recorder)
    assert stored_words(furrow, TRACE)[-1] == last
    assert puppet.finish() == 5


def test_process_with_restartable_sequences(furrow, spawn, build, tmp_path):
    source = tmp_path / "sequences.s"
    source.write_text('.section __rseq_cs, "aw"; .skip 32\n')
    puppet = Puppet(spawn, [build("puppet.c", source, "-Wl,-z,noexecstack")])
    assert_refused(furrow, puppet.pid, "rseq")
    assert puppet.finish() == 5


@pytest.mark.skipif(tuple(map(int, re.findall(r"\d+", os.uname().release)[:2])) < (5, 11),
                    reason="this kernel has no such dispatch")
@pytest.mark.parametrize("kernel_tells", [True, False])
def test_process_that_dispatches_its_own_calls(furrow, spawn, build, kernel_tells):
    if not kernel_tells:  # As before Linux 6.4, that request of ptrace fails with EIO.
        furrow.launcher = [build("refusing.c"), f"5 101 101 0 {2**32 - 1} {0x4211}", "--"]
    program = spawn([build("survivor.c", "-static"), "dispatches_its_calls"], stdin=subprocess.PIPE,
                    stdout=subprocess.PIPE)
    Listener(program.stdout.fileno()).expect("ready\n")
    assert_refused(furrow, program.pid, "dispatch")
    assert program.communicate(b"x", GUARD_SECONDS)[0] == b"ok\n"


SYS_MREMAP, SYS_REBOOT = 25, 169


def test_filter_that_would_kill_the_program(furrow, spawn, build):
    sandboxed = Puppet(spawn, [build("sandboxes.c"), "filtered", SYS_MREMAP])
    assert_refused(furrow, sandboxed.pid, "seccomp")
    assert sandboxed.finish() == 0


@needs_root
def test_harmless_filter(furrow, spawn, build):
    if "Seccomp:\t0" not in Path("/proc/self/status").read_text():
        pytest.skip("a process that has a filter itself may not read those of others")
    sandboxed = Puppet(spawn, [build("sandboxes.c"), "filtered", SYS_REBOOT])
    furrow("record", "--duration", "0.1", "--attach", sandboxed.pid)
    assert sandboxed.finish() == 0


@needs_root
def test_process_of_another_user(unprivileged, puppet):
    assert_refused(unprivileged, puppet.pid, "user|own")
    assert puppet.finish() == 5
