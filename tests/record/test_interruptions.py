"""Signals, terminals, deaths and full disks: the program is unharmed, and the trace keeps what it can."""
import os
import re
import signal
from pathlib import Path

import pytest

from dialogue import GUARD_SECONDS, Listener, Puppet, Terminal, has_ended, live_trace_has_store, wait_until
from programs import names, needs_root, stored_words

TRACE = "trace.furrow"
EVERYTHING = ["store", "thread", "child", "signal"]


@pytest.fixture
def puppet(furrow, spawn, build):
    """A recorded puppet that has stored to words 0 and 1."""
    recorded = Puppet(spawn, [furrow.path, "record", "--", build("puppet.c")])
    recorded.do("store", "store")
    return recorded


def ending(furrow):
    process = furrow.check_whole(TRACE)["processes"][0]
    return process["ending"], process.get("signal", process.get("exit_status"))


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGTERM, signal.SIGINT])
def test_signal_to_the_program(furrow, puppet, number):
    os.kill(puppet.pid, number)
    assert puppet.process.wait(GUARD_SECONDS) == -number
    assert ending(furrow) == ("signal", number)
    assert stored_words(furrow, TRACE) == [0, 1]


def test_program_killed_while_it_computes(furrow, puppet):
    puppet.do("spin", "spin", "thread")
    os.kill(puppet.pid, signal.SIGKILL)
    assert puppet.process.wait(GUARD_SECONDS) == -signal.SIGKILL
    assert ending(furrow) == ("signal", signal.SIGKILL)


@pytest.mark.parametrize("send", [os.kill, os.killpg], ids=["furrow", "group"])
@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGHUP])
def test_signal_to_furrow_ends_the_program(furrow, puppet, send, number):
    send(puppet.process.pid, number)
    assert puppet.process.wait(GUARD_SECONDS) == -number
    assert ending(furrow) == ("signal", number)
    assert stored_words(furrow, TRACE) == [0, 1]


def test_signal_to_furrow_reaches_the_programs_handler(furrow, puppet):
    puppet.do("catch")
    puppet.process.terminate()
    puppet.expect("^caught\n")
    puppet.do("store")
    assert puppet.finish() == 5
    assert ending(furrow) == ("exit", 5)
    assert stored_words(furrow, TRACE) == [0, 1, 2]


@pytest.fixture
def terminal(furrow, spawn, build):
    """A shell whose foreground job is a recorded puppet, which has stored to word 0."""
    with Terminal() as opened:
        opened.start_shell(spawn)
        opened.type(f"{furrow.path} record -q -- {build('puppet.c')}\n")
        opened.expect(r"\d+\r\n")
        opened.type("store\n")
        opened.expect("^0\r\n")
        yield opened


def test_control_c(furrow, terminal):
    terminal.type("\x03")
    terminal.expect("<130> ")
    assert ending(furrow) == ("signal", signal.SIGINT)
    assert stored_words(furrow, TRACE) == [0]


def test_control_z(furrow, terminal):
    for word in (1, 2):
        terminal.type("\x1a")
        terminal.expect("(?s)Stopped.*<148> ")
        terminal.type("fg\nstore\n")
        terminal.expect(f"\n{word}\r\n")
    terminal.type("\x04")
    terminal.expect("^ok\r\n<5> ")
    assert ending(furrow) == ("exit", 5)
    assert stored_words(furrow, TRACE) == [0, 1, 2]


@pytest.mark.parametrize("key", ["\x03", "\x1a"], ids=["control-c", "control-z"])
def test_a_key_that_the_program_catches_arrives_once(furrow, terminal, key):
    terminal.type("catch\n")
    terminal.expect("^0\r\n")
    terminal.type(key)
    terminal.expect("^caught\r\n")
    terminal.type("store\n\x04")
    terminal.expect("^1\r\nok\r\n<5> ")
    assert ending(furrow) == ("exit", 5)


def furrow_processes(furrow, pid):
    """`pid` and those of its descendants that are furrow."""
    found = [pid]
    for children in Path(f"/proc/{pid}/task").glob("*/children"):
        for child in children.read_text().split():
            if Path(f"/proc/{child}/exe").resolve() == furrow.path:
                found += furrow_processes(furrow, int(child))
    return found


@pytest.mark.parametrize("busy", [False, True], ids=["idle", "busy"])
@pytest.mark.parametrize("victims", [slice(0, 1), slice(1, None), slice(None)],
                         ids=["front", "supervisor", "all"])
def test_furrow_is_killed(furrow, puppet, victims, busy):
    wait_until(lambda: live_trace_has_store(furrow, TRACE, [1]))
    pids = furrow_processes(furrow, puppet.process.pid)
    assert len(pids) > 1
    if busy:
        puppet.do("spin")
    for pid in reversed(pids[victims]):
        os.kill(pid, signal.SIGKILL)
    puppet.do(*EVERYTHING, "work")
    puppet.finish()
    wait_until(lambda: all(map(has_ended, pids)))
    info = furrow.info(TRACE)
    assert not info["complete"] and info["instructions"] > 0
    main_thread = furrow("dump", "--format", "csv", "--kind", "write", "--tid", puppet.pid, TRACE).stdout
    assert re.findall(r",write,0x7000000(.),", main_thread)[:2] == ["0", "4"]


@pytest.fixture
def background(furrow, spawn, build):
    """A recorded puppet whose parent has exited with status 3, and that furrow says it is waiting for."""
    script = f"exec 3<&0; {build('puppet.c')} <&3 & read line <go; exit 3"
    os.mkfifo(furrow.folder / "go")
    puppet = Puppet(spawn, [furrow.path, "record", "--", "sh", "-c", script])
    (furrow.folder / "go").write_text("\n")
    puppet.messages = Listener(puppet.process.stderr.fileno())
    puppet.messages.expect(rf"(?i)waiting(?=.*puppet).*\b{puppet.pid}\b")
    puppet.do("store")
    return puppet


def test_waits_for_a_background_child(furrow, background):
    assert background.process.poll() is None
    assert background.finish() == 3
    assert names(furrow.check_whole(TRACE))[-1] == "puppet"
    assert stored_words(furrow, TRACE) == [0]


def test_control_c_lets_a_background_child_go(furrow, background):
    os.killpg(background.process.pid, signal.SIGINT)  # The shell made its child ignore this.
    background.messages.expect("natively")
    assert background.process.wait(GUARD_SECONDS) == 3
    background.do(*EVERYTHING)
    background.finish()
    assert furrow.check_whole(TRACE, but="native")["processes"][-1]["ending"] == "native"
    assert stored_words(furrow, TRACE) == [0]


def outgrow_the_disk(furrow, run, build, launcher, name, cause):
    script = "work\n" * 4 + "thread\nchild\nsignal\n"
    native = run([build("puppet.c")], input=script, status=5).stdout
    result = furrow.record(build("puppet.c"), name=name, launcher=launcher, input=script, status=125)
    assert result.stdout.split()[1:] == native.split()[1:]
    assert re.search(cause, result.stderr) and "natively" in result.stderr
    info = furrow.info(TRACE)
    assert not info["complete"] and info["instructions"] > 0
    assert furrow.rows(TRACE, "--count", "10")
    assert "incomplete" in furrow("verify", TRACE).stderr


def test_file_size_limit(furrow, run, build):
    outgrow_the_disk(furrow, run, build, ["prlimit", f"--fsize={4 << 20}"], TRACE, "too large|limit")


@needs_root
def test_full_disk(furrow, run, build, tmp_path):
    (tmp_path / "small").mkdir()
    mount = "mount -t tmpfs -o size=4m none small"
    if run(["unshare", "--mount", "sh", "-c", mount], cwd=tmp_path, status=None).returncode != 0:
        pytest.skip("this root cannot mount")
    script = f'{mount} && "$@"; status=$?; cp small/{TRACE} .; exit $status'
    outgrow_the_disk(furrow, run, build, ["unshare", "--mount", "sh", "-c", script, "sh"], f"small/{TRACE}",
                     "No space|full")
