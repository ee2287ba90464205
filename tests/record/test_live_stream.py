"""What the recorder promises the reader of a live trace. tests/support/follow_live.c is that reader."""
import json
import os
import signal
import time

import pytest

from dialogue import Puppet
from programs import case_names

MIB = 1 << 20


@pytest.fixture
def reader(furrow_path):
    return furrow_path.parent / "tests" / "support" / "follow_live"


def findings(text):
    return json.loads(text.splitlines()[-1])


@pytest.mark.parametrize("source, arguments", [
    *(("ordering.c", [case]) for case in ("mutex", "pipes_between_processes", "creation_and_joining")),
    *(("processes.c", [case]) for case in ("vfork_then_exec", "exec_from_thread", "failed_exec",
                                           "main_thread_exits_first", "stopped_and_continued_child")),
    ("many_threads.c", ["alive_at_once", 100]),
])
def test_no_chunk_comes_after_its_time_was_settled(reader, run, build, source, arguments):
    assert arguments[0] in case_names(source)
    seen = findings(run([reader, 0, build(source, "-no-pie"), *arguments]).stderr)
    assert seen["status"] == 0 and seen["chunks"] > 0
    assert seen["late_chunks"] == 0


def test_a_slow_reader_gets_every_thread(reader, run, build):
    command = [build("many_threads.c"), "one_after_another", 200]
    seen = findings(run([reader, 2000, *command]).stderr)
    assert seen["status"] == 0 and seen["chunks"] > 200 and seen["late_chunks"] == 0


def test_blocked_threads_do_not_hold_up_the_others(reader, spawn, build):
    puppet = Puppet(spawn, [reader, 0, build("puppet.c")])
    puppet.do(*["work", "thread", "child"] * 5)
    puppet.finish()
    seen = findings(puppet.process.stderr.read())
    assert seen["late_chunks"] == 0
    assert seen["most_held_bytes"] < seen["bytes"] / 2


@pytest.mark.long
def test_a_stopped_process_holds_up_the_others_only_for_a_while(reader, spawn, build):
    program = build("puppet.c")
    script = f"sh -c 'while :; do :; done' & echo $! >spinner; {program}; kill -KILL $!"
    puppet = Puppet(spawn, [reader, 0, "sh", "-c", script])
    puppet.do("work")
    with open(f"/proc/{puppet.pid}/cwd/spinner") as spinner:
        os.kill(int(spinner.read()), signal.SIGSTOP)
    until = time.monotonic() + 5  # The recorder waits for a second, and for 32 MiB.
    puppet.do(*["work"] * 50)
    while time.monotonic() < until:
        puppet.do("work")
    puppet.finish()
    messages = puppet.process.stderr.read()
    assert messages.count(b"dated too late") == 1
    seen = findings(messages)
    assert seen["bytes"] > 200 * MIB
    assert seen["most_held_bytes"] < seen["bytes"] / 2
    assert seen["late_chunks"] <= 1
