"""Verbs that are given a command or --attach in place of a trace."""
import json
import os
import re
import signal
import subprocess
from pathlib import Path

import pytest

from dialogue import GUARD_SECONDS, Puppet, Terminal, has_ended, wait_until
from guest_suite import SLOWDOWN
from programs import FIXED

EVERYTHING = ["store", "thread", "child", "signal"]
RESULT = "result"
STORES = ["dump", "--format", "csv", "--watch", f"{FIXED:#x}+4096", "-o", RESULT]
WINDOWS = "--skip 500 --warmup 300 --run 2k --rest 77 --repeat 9"


def stored_words(furrow):
    return [(int(address, 16) - FIXED) // 4
            for address in re.findall(r",write,(\w+),", (furrow.folder / RESULT).read_text())]


def written_pid(furrow):
    path = furrow.folder / "pid"
    wait_until(lambda: path.exists() and path.read_text().endswith("\n"))
    return int(path.read_text())


@pytest.fixture
def fixed_program(build):
    """It does the same at the same addresses in every run."""
    return build("freestanding.c", "-nostdlib", "-static", "-ffreestanding", "-fno-stack-protector")


def without_ids(value):
    """Drops what differs between two runs."""
    if isinstance(value, dict):
        return {key: without_ids(part) for key, part in value.items()
                if key not in ("command_status", "command", "pid", "tid") and not key.endswith("_ns")}
    return [without_ids(part) for part in value] if isinstance(value, list) else value


@pytest.mark.parametrize("window", [[], WINDOWS.split()], ids=["whole", "windows"])
@pytest.mark.parametrize("question", [
    "cache", "cache --by function --l1d 1K,2,64", "cache --watch keys", "reuse", "races", "sharing", "paths",
    "paths --function sort", "coverage", "phases --interval 1k", "mix --by function --no-strides",
])
def test_same_answer_as_from_a_file(furrow, fixed_program, question, window):
    trace = furrow.record(fixed_program, flags=window).trace
    expected = json.loads(furrow(*question.split(), "--json", trace).stdout)
    live = json.loads(furrow(*question.split(), "--json", *window, "--", fixed_program).stdout)
    assert "command_status" not in expected and live["command_status"] == 0
    assert without_ids(live) == without_ids(expected)


@pytest.mark.parametrize("selection", [
    "", "--from 1000 --count 50", "--function by_key", "--watch keys --kind write"])
def test_same_rows_as_from_a_file(furrow, fixed_program, selection):
    dump = ["dump", "--format", "lackey", *selection.split()]
    expected = furrow(*dump, furrow.record(fixed_program).trace).stdout
    assert expected and furrow(*dump, "--", fixed_program).stdout == expected


def test_same_values_as_from_a_file(furrow, fixed_program):
    trace = furrow.record(fixed_program, flags=["--capture", "sort", "--detail", "events"]).trace
    expected = json.loads(furrow("values", "--json", trace).stdout)
    live = json.loads(furrow("values", "--json", "--capture", "sort", "--", fixed_program).stdout)
    assert expected["sites"] and live["sites"][1:3] == expected["sites"][1:3]


def test_locks_keep_their_order(furrow, build):
    result = furrow("races", "--json", "-o", RESULT, "--", build("ordering.c", "-no-pie"), "mutex")
    assert result.stdout == "ok\n" and json.loads((furrow.folder / RESULT).read_text())["races"] == []


def test_same_verdict_as_from_a_file(furrow, fixed_program):
    furrow("baseline", "learn", "-o", "live", "--", fixed_program)
    furrow("baseline", "check", "live", furrow.record(fixed_program).trace)
    furrow("baseline", "check", "live", "--", fixed_program)
    furrow("baseline", "check", "live", "--", "true", status=1)


def test_threads_come_in_time_order(furrow, build):
    furrow(*STORES, "--", build("many_threads.c"), "one_after_another", 50)
    assert stored_words(furrow) == list(range(50))


def test_the_program_keeps_its_input_and_output(furrow, tmp_path):
    result = furrow("paths", "--json", "-o", RESULT, "--", "sh", "-c", "sort; echo oops >&2", input="b\na\n")
    assert (result.stdout, result.stderr) == ("a\nb\n", "oops\n")
    assert json.loads((tmp_path / RESULT).read_text())["distinct"] > 0
    assert os.listdir(tmp_path) == [RESULT]


@pytest.mark.parametrize("command", [["ls", "/proc/self/fd"], ["grep", "^Sig[BI]", "/proc/self/status"]])
def test_the_program_inherits_what_it_would_natively(furrow, run, command):
    assert furrow("paths", "-o", RESULT, "--", *command).stdout == run(command).stdout


@pytest.mark.parametrize("verb", ["paths", "info"])
@pytest.mark.parametrize("script, status, words",
                         [("exit 3", 3, "status 3"), ("kill -TERM $$", 143, "Terminated")])
def test_command_that_fails(furrow, verb, script, status, words):
    result = furrow(verb, "--json", "--", "sh", "-c", script)
    assert json.loads(result.stdout)["command_status"] == status and words in result.stderr
    assert furrow(verb, "--pass-status", "--", "sh", "-c", script, status=status).stdout


@pytest.mark.parametrize("words, cause", [
    ("paths -- absent", "command not found"),
    ("paths --attach 4194305", "no such process"),
    ("paths some.furrow -- touch ran", "not both"),
    ("paths --attach 1 -- touch ran", "not both"),
    ("paths --skip 5 some.furrow", "--skip says how to record"),
    ("paths -o absent/out -- touch ran", "cannot write absent/out"),
    ("cache --detail flow -- touch ran", "--detail"),
    ("cache --watch 0x20-0x10 -- touch ran", "0x20-0x10"),
    ("dump --format lackey --kind flush -- touch ran", "no such line"),
    ("paths --inside absent -- true", "absent"),
    ("paths --function absent -- true", "absent"),
    ("paths --exe absent -- true", "absent"),
    ("paths --skip 1G -- true", "beyond the end"),
])
def test_refusals(furrow, tmp_path, words, cause):
    result = furrow(*words.split(), status=2)
    assert result.stdout == "" and cause in result.stderr and "furrow: error: " in result.stderr
    assert os.listdir(tmp_path) == []


@pytest.mark.parametrize("verb", ["dump", "paths", "info"])
def test_command_that_cannot_start(furrow, tmp_path, verb):
    script = tmp_path / "script"
    script.write_text("#!/absent\n")
    script.chmod(0o755)
    result = furrow(verb, "--", script, status=2)
    assert result.stdout == "" and re.fullmatch("furrow: error: .*interpreter.*\n", result.stderr)


def test_only_two_passes_need_a_temporary_file(furrow, tmp_path):
    folder = tmp_path / "temporary"
    options = {"env": {**os.environ, "TMPDIR": str(folder)}}
    furrow("cache", "--", "true", **options)
    assert "TMPDIR" in furrow("info", "--", "true", status=2, **options).stderr
    folder.mkdir()
    furrow("info", "--", "true", **options)
    assert os.listdir(folder) == []


def test_exe_chooses_what_is_recorded_and_what_is_read(furrow, fixed_program):
    alone = furrow("dump", "--format", "lackey", "--", fixed_program).stdout
    harness = ["sh", "-c", f"/bin/true; {fixed_program}; /bin/true"]
    assert furrow("dump", "--format", "lackey", "--exe", "freestanding", "--", *harness).stdout == alone


def test_watching_arguments_captures_the_call(furrow, fixed_program):
    dump = ["dump", "--format", "lackey", "--watch", "args:sort:arg0+arg1*4"]
    expected = furrow(*dump, furrow.record(fixed_program, flags=["--capture", "sort"]).trace).stdout
    assert expected and furrow(*dump, "--", fixed_program).stdout == expected


@pytest.fixture
def puppet(furrow, spawn, build):
    """A puppet under a verb, which has stored to words 0 and 1."""
    watched = Puppet(spawn, [furrow.path, *STORES, "--", build("puppet.c")])
    watched.do("store", "store")
    return watched


def test_rows_appear_while_the_program_runs(furrow, spawn, build):
    """They do in a stream, such as a file that a shell has opened."""
    streaming = ["sh", "-c", f'exec "$@" 3>{RESULT}', "sh", furrow.path, *STORES[:-1], "/dev/fd/3"]
    watched = Puppet(spawn, [*streaming, "--", build("puppet.c")])
    watched.do("store", "store")
    wait_until(lambda: stored_words(furrow) == [0, 1])
    assert watched.finish() == 0


@pytest.mark.parametrize("send", [os.kill, os.killpg], ids=["verb", "group"])
def test_signal_ends_the_program_and_not_the_verb(furrow, puppet, send):
    send(puppet.process.pid, signal.SIGTERM)
    assert puppet.process.wait(GUARD_SECONDS) == 0
    assert b"Terminated" in puppet.process.stderr.read()
    assert stored_words(furrow) == [0, 1]


def test_killed_verb_leaves_the_program_running(puppet):
    puppet.do("spin")
    puppet.process.kill()
    puppet.do(*EVERYTHING, "work")
    puppet.finish()


def test_control_z_and_control_c(furrow, spawn, build):
    with Terminal() as terminal:
        terminal.start_shell(spawn)
        terminal.type(f"{furrow.path} {' '.join(STORES)} -q -- {build('puppet.c')}\n")
        terminal.expect(r"\d+\r\n")
        terminal.type("\x1a")
        terminal.expect("(?s)Stopped.*<148> ")
        terminal.type("fg\nstore\n")
        terminal.expect("\n0\r\n")
        terminal.type("\x03")
        terminal.expect("<0> ")
    assert stored_words(furrow) == [0]


def test_attach_until_control_c(furrow, spawn, build):
    puppet = Puppet(spawn, [build("puppet.c")])
    verb = spawn([furrow.path, *STORES, "--attach", puppet.pid])
    wait_until(lambda: "/memfd:" in Path(f"/proc/{puppet.pid}/maps").read_text())
    puppet.do("store", "thread", "store")
    os.killpg(verb.pid, signal.SIGINT)
    assert verb.wait(GUARD_SECONDS) == 0
    assert stored_words(furrow) == [0, 1]
    puppet.do(*EVERYTHING)
    assert puppet.finish() == 5


def test_attach_for_a_while(furrow, spawn, build):
    puppet = Puppet(spawn, [build("puppet.c")])
    puppet.do("spin")
    result = json.loads(furrow("cache", "--json", "--attach", puppet.pid, "--duration", 0.5).stdout)
    assert result["levels"][0]["accesses"] > 0 and "command_status" not in result
    assert puppet.finish() == 5


@pytest.mark.parametrize("verb", ["record", "paths --pass-status"])
def test_duration_then_exit_ends_every_process(furrow, verb):
    script = "sleep 1000 & echo $! >pid; wait"
    result = furrow(*verb.split(), "--duration", SLOWDOWN, "--then", "exit", "--", "sh", "-c", script)
    assert "signal" not in result.stderr
    wait_until(lambda: has_ended(written_pid(furrow)))


def test_reader_that_leaves_early(furrow, spawn, build):
    script = f"exec {build('puppet.c')} >&2"
    verb = spawn([furrow.path, "dump", "--", "sh", "-c", script],
                 stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.PIPE)
    assert verb.stdout.readline().startswith(b"#")
    verb.stdout.close()
    assert verb.wait(GUARD_SECONDS) == 0
    assert re.fullmatch(rb"\d+\n\d+\nok\n", verb.communicate(b"work\n", GUARD_SECONDS)[1])


def test_a_deviation_ends_every_process(furrow):
    script = "sleep 1000 & echo $! >pid; test -e odd && printf %5s odd && wait; kill $!"
    furrow("baseline", "learn", "-o", "usual", "--", "sh", "-c", script)
    (furrow.folder / "odd").touch()
    furrow("baseline", "check", "--kill", "usual", "--", "sh", "-c", script, status=1)


def start_with_stalled_reader(furrow, spawn, *flags):
    """Returns the verb, and the pid of its command, which may be held up before it could write that."""
    verb = spawn([furrow.path, "dump", "--format", "csv", *flags, "--", "sh", "-c", "while :; do :; done"],
                 stdout=subprocess.PIPE)
    assert verb.stdout.readline().startswith(b"pid,")
    return verb, int(verb.stdout.readline().split(b",")[0])


def test_stalled_reader_does_not_hold_up_the_duration(furrow, spawn):
    _, pid = start_with_stalled_reader(furrow, spawn, "--duration", 1, "--then", "exit")
    wait_until(lambda: has_ended(pid))


def test_stalled_reader_does_not_hold_up_control_c(furrow, spawn):
    verb, pid = start_with_stalled_reader(furrow, spawn)
    wait_until(lambda: Path(f"/proc/{pid}/stat").read_text().split()[2] == "S")
    os.killpg(verb.pid, signal.SIGINT)
    wait_until(lambda: has_ended(pid))
    assert verb.poll() is None

    def ask_again():
        verb.terminate()
        return verb.poll() is not None

    wait_until(ask_again)
    assert verb.returncode == -signal.SIGTERM
