"""A wrapper that gets the windows which were meant for its benchmark is reported, with the cure."""
import json
import re
import shutil
import sys

import pytest

WINDOW = ["--skip", "500k", "--run", "200k"]
PREPARE = "i=0; while [ $i -lt 300 ]; do i=$((i+1)); done"
HARNESSES = {
    "fork": ["sh", "-c", f"{PREPARE}; mkdir -p results; ./kernel 100000; rmdir results"],
    "exec": ["sh", "-c", f"{PREPARE}; exec ./kernel 100000"],
    "nested": ["bash", "-c", f"{PREPARE}; (env A=1 nice sh -c './kernel 100000; true'); true"],
    "perl": ["perl", "-e", "$n += $_ for 1..9999; system('./kernel', 100000)"],
    "python": [sys.executable, "-c", "import subprocess; subprocess.run(['./kernel', '100000'])"],
    "make": ["make", "-s", "-f", "/dev/null", "--eval", "all: ; ./kernel 100000"],
}


@pytest.fixture(autouse=True)
def kernel(build, tmp_path):
    shutil.copy(build("losses.c", "-static"), tmp_path / "kernel")


def recorded(info, name):
    return sum(process["instructions"] for process in info["processes"] if process["exe"].endswith(name))


@pytest.mark.parametrize("harness", HARNESSES)
def test_the_advice_mends_it(furrow, harness):
    result = furrow.record(*HARNESSES[harness], flags=WINDOW)
    (warning,) = [line for line in result.stderr.splitlines() if "warning" in line]
    info = furrow.check_whole(result.trace, but="wrapper")
    wrapper = info["processes"][0]["exe"].rpartition("/")[2]
    assert f"{wrapper} used up the windows" in warning and "not recorded: kernel" in warning
    assert recorded(info, "/kernel") == 0 and info["instructions"] == recorded(info, wrapper) == 200000
    assert "--exe kernel" in furrow("cache", result.trace).stderr

    result = furrow.record(*HARNESSES[harness], flags=[*WINDOW, *re.search("add (.*)", warning)[1].split()])
    assert "warning" not in result.stderr
    assert recorded(furrow.check_whole(result.trace), "/kernel") == 200000


def test_a_verb_that_runs_the_command_says_so(furrow):
    result = furrow("cache", "--json", *WINDOW, "--", *HARNESSES["fork"])
    assert "--exe kernel" in result.stderr
    assert [loss["kind"] for loss in json.loads(result.stdout)["losses"]] == ["wrapper"]


def test_one_interpreter_for_both_scripts(furrow):
    work = "$n += $_ for 1..9999"
    command = ["perl", "-e", f"{work}; system('perl', '-e', q({work}))"]
    assert "add --exe perl" in furrow.record(*command, flags=WINDOW).stderr
    info = furrow.check_whole(furrow.record(*command, flags=[*WINDOW, "--exe", "perl"]).trace)
    assert info["processes"][-1]["instructions"] == 200000


def test_a_benchmark_that_ends_before_its_window(furrow):
    result = furrow.record("sh", "-c", f"./kernel 1; {PREPARE}", flags=WINDOW)
    assert "reached no window: kernel" in result.stderr
    furrow.check_whole(result.trace, but="wrapper")


@pytest.mark.parametrize("flags, script", [
    ([*WINDOW, "--then", "exit"], f"{PREPARE}; ./kernel 100000"),
    (["--duration", "0.1", "--then", "exit"], "while :; do :; done; ./kernel 100000")])
def test_a_wrapper_that_is_ended_first(furrow, flags, script):
    result = furrow.record("sh", "-c", script, flags=["--detail", "events", *flags])
    (note,) = furrow.info(result.trace)["notes"]
    assert "if it is a wrapper" in note["text"] and note["text"] in result.stderr


@pytest.mark.parametrize("flags, command", [
    (WINDOW, ["sh", "-c", f"./kernel 100000; {PREPARE}; uname; rm -f absent"]),
    (WINDOW, ["env", "./kernel", "100000"]),
    (WINDOW, ["perl", "-e", "$n += $_ for 1..9999; system('uname')"]),
    ([*WINDOW, "--then", "exit"], ["./kernel", "100000"]),
    (["--start-at", "strtol", "--run", "1k"], ["./kernel", "100000"]),
    ([], HARNESSES["fork"])])
def test_no_false_alarm(furrow, flags, command):
    result = furrow.record(*command, flags=flags)
    assert "warning" not in result.stderr and furrow.check_whole(result.trace)["notes"] == []


def test_a_spent_daemon_is_not_waited_for(furrow, spawn, tmp_path):
    script = f"{PREPARE}; mkfifo never; (read line < never) &"
    assert spawn([furrow.path, "record", "-q", *WINDOW, "--", "sh", "-c", script]).wait(60) == 0
    assert furrow.info(tmp_path / "trace.furrow")["processes"][-1]["ending"] == "native"
