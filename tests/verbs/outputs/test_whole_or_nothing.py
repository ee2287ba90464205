"""A verb that fails or is ended leaves the files as they were."""
import contextlib
import os
import signal
import subprocess
import time
from pathlib import Path

import pytest

GUARD_SECONDS = 60


@pytest.fixture(scope="module")
def windows(module_furrow, racer):
    """An export of it has a file for each of twelve windows."""
    flags = "--run 300 --rest 10 --repeat 12".split()
    return module_furrow.record(racer, flags=flags, name="windows.furrow").trace


@pytest.mark.parametrize("verb", [
    "info --json", "dump", "report", "pack", "coverage --format annotated", "baseline learn --strict",
    "export --format sqlite", "export --format champsim", "export --format simpoint --interval 100",
    "phases --plot plot.svg"])
def test_write_that_fails(furrow, file_system, contents, tmp_path, trace, verb):
    name = "out-%t" if "simpoint" in verb else "out"
    environment = {**os.environ, "TMPDIR": str(tmp_path)}
    furrow(*verb.split(), "-o", name, trace)
    before = contents()
    limit = max(map(len, before.values())) // 2
    result = furrow(*verb.split(), "-o", name, trace, launcher=[*file_system, "prlimit", f"--fsize={limit}"],
                    env=environment, status=2)
    assert "furrow: error: cannot " in result.stderr and "wrote" not in result.stderr
    assert contents() == before


def test_query_that_fails_half_way(furrow, file_system, contents, trace):
    furrow("sql", "--json", "-o", "out", trace, "SELECT 1")
    before = contents()
    overflow = "SELECT abs(-9223372036854775807 - (instr > 5000)) FROM accesses"
    result = furrow("sql", "--json", "-o", "out", trace, overflow, launcher=file_system, status=2)
    assert "overflow" in result.stderr and contents() == before


def test_failure_is_not_hidden_by_the_status_of_the_command(furrow, contents):
    furrow("dump", "--pass-status", "--function", "absent", "-o", "out", "--", "false", status=1)
    assert contents() == {}


def test_one_refused_file_stops_all_of_an_export(furrow, file_system, contents, tmp_path, windows):
    (tmp_path / "w11").write_text("mine\n")
    furrow("export", "--format", "champsim", "-o", "w%w", windows, launcher=file_system, status=2)
    assert contents() == {"w11": b"mine\n"}


def is_opening_a_fifo(pid):
    return any((task / "wchan").read_text() in ("wait_for_partner", "fifo_open")
               for task in Path(f"/proc/{pid}/task").iterdir())


def open_files(pid):
    return [os.readlink(path) for path in Path(f"/proc/{pid}/fd").iterdir()]


def wait_for(process, condition):
    deadline = time.monotonic() + GUARD_SECONDS
    while process.poll() is None and time.monotonic() < deadline:
        with contextlib.suppress(OSError):
            if condition(process.pid):
                return
        time.sleep(0.005)
    pytest.fail("gave up waiting")


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL, signal.SIGRTMIN])
def test_signal_during_an_export(furrow, file_system, spawn, contents, tmp_path, windows, number):
    """It has written eleven files when it waits for the reader of the last."""
    command = ["export", "--format", "champsim", "-o", "w%w", windows]
    furrow(*command, "--count", "100")
    before = contents()
    os.mkfifo(tmp_path / "w11")
    verb = spawn([*file_system, furrow.path, *command], stderr=subprocess.PIPE)
    wait_for(verb, is_opening_a_fifo)
    assert len(list(tmp_path.glob(".furrow-*"))) == (11 if file_system else 3)
    os.killpg(verb.pid, number)
    assert verb.wait(GUARD_SECONDS) == -number
    if number not in (signal.SIGINT, signal.SIGTERM):
        verb.stderr.read()  # The process that removes the files has it open too.
    (tmp_path / "w11").unlink()
    assert contents() == before


def test_the_database_has_no_name_while_it_is_made(furrow, spawn, tmp_path, trace):
    os.mkfifo(tmp_path / "fifo")
    verb = spawn([furrow.path, "export", "--format", "sqlite", "-o", "fifo", trace],
                 env={**os.environ, "TMPDIR": str(tmp_path)})
    wait_for(verb, lambda pid: any(name.startswith(f"{tmp_path}/furrow-") for name in open_files(pid)))
    verb.terminate()
    assert verb.wait(GUARD_SECONDS) == -signal.SIGTERM
    assert os.listdir(tmp_path) == ["fifo"]


@pytest.mark.parametrize("verb", ["paths", "report"])
def test_an_interrupted_command_replaces_no_result(furrow, contents, verb):
    command = [verb, "-o", "out", "--", "sh", "-c", "kill -INT 0"]
    furrow(*command)
    before = contents()
    assert "keeps the earlier result" in furrow(*command, status=2).stderr
    after = contents()
    assert after.pop("out.1") and after == before
