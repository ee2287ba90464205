"""`furrow record` as a way to run a command: what it accepts, passes on, writes and says."""
import os
import re
import shutil
import signal
import stat
from pathlib import Path

import pytest

from dialogue import Puppet, Terminal
from programs import names, needs_root

FAILED = 125


def executable(path, content):
    path.write_bytes(content)
    path.chmod(0o755)
    return path


@pytest.mark.parametrize("flags", ["-static", "-static-pie", "-no-pie", "-pie", "-pie -s", "-static -s"])
def test_kinds_of_executable(furrow, run, build, flags):
    program = build("libc_tour.c", *flags.split())
    result = furrow.record_whole(program)
    assert result.stdout == run([program]).stdout
    (process,) = result.info["processes"]
    assert process["exe"] == str(program) and process["instructions"] > 10_000


def test_recording_starts_in_the_loader(furrow):
    result = furrow.record_whole("/bin/true", env={**os.environ, "LD_SHOW_AUXV": "1"})
    base = int(re.findall(r"AT_BASE:\s+(\w+)", result.stdout)[-1], 16)
    entry = int.from_bytes(Path("/lib64/ld-linux-x86-64.so.2").read_bytes()[24:32], "little")
    first = furrow.rows(result.trace, "--count", "1")[0]
    assert (first.kind, first.instr, first.address) == ("fetch", 0, base + entry)


def test_script(furrow, tmp_path):
    script = executable(tmp_path / "greet", b'#!/bin/sh -e\necho "hello $1"\n')
    result = furrow.record_whole(script, "you two")
    assert result.stdout == "hello you two\n"
    (process,) = result.info["processes"]
    assert process["exe"] == os.path.realpath("/bin/sh")
    assert process["argv"] == ["/bin/sh", "-e", str(script), "you two"]


def test_input_and_output_pass_through(furrow):
    data = bytes(range(256)) * 1000
    result = furrow.record_whole("sh", "-c", "cat; echo aside >&2", flags=["-q"], input=data, text=False)
    assert (result.stdout, result.stderr) == (data, b"aside\n")


@pytest.mark.parametrize("command", [
    ["env"], ["printf", "[%s]", "", "-o", "a b", "--", "\N{SNOWMAN}"], ["cat", "/proc/self/limits"],
    ["grep", "-E", "^(Sig(Blk|Ign)|Umask|NoNewPrivs|Seccomp|Cpus_allowed):", "/proc/self/status"],
    ["ls", "/proc/self/fd"], ["cat", "/proc/self/personality"]], ids=lambda command: command[-1])
def test_the_program_inherits_what_it_would_natively(furrow, run, command):
    launcher = ["env", "--ignore-signal=HUP,PIPE", "--block-signal=USR2"]
    assert furrow.record_whole(*command, launcher=launcher).stdout == run([*launcher, *command]).stdout


def test_closed_standard_input_stays_closed(furrow):
    launcher = ["sh", "-c", 'exec "$@" <&-', "sh"]
    assert furrow.record_whole("ls", "/proc/self/fd", launcher=launcher).stdout.split() == ["0", "1", "2"]


@pytest.mark.parametrize("script, status", [
    ("exit 0", 0), ("exit 42", 42), ("exit 255", 255), ("kill -USR1 $$", -signal.SIGUSR1),
    ("kill -PIPE $$", -signal.SIGPIPE)])
def test_status_is_the_programs(furrow, script, status):
    (process,) = furrow.record_whole("sh", "-c", script, status=status).info["processes"]
    assert process["signal" if status < 0 else "exit_status"] == abs(status)


def test_ordinary_user(unprivileged):
    result = unprivileged.record_whole("sh", "-c", "id -u | cat")
    assert int(result.stdout) == result.trace.stat().st_uid != 0
    assert {"id", "cat"} <= set(names(result.info))


def test_process_tree(furrow):
    result = furrow.record_whole("env", "bash", "-c", "echo $$; /bin/echo one; exec /bin/true two")
    processes = result.info["processes"]
    assert names(result.info) == ["env", "bash", "bash", "echo", "true"]
    shell, child = int(result.stdout.split()[0]), processes[2]["pid"]
    assert [process["pid"] for process in processes] == [shell, shell, child, child, shell]
    assert processes[2]["ppid"] == processes[3]["ppid"] == shell
    assert [process["argv"] for process in processes[3:]] == [["/bin/echo", "one"], ["/bin/true", "two"]]
    assert [process["ending"] for process in processes] == ["exec", "exec", "exec", "exit", "exit"]
    counts = [process["instructions"] for process in processes]
    assert min(counts) > 0 and sum(counts) == result.info["instructions"]
    assert len(furrow.rows(result.trace, "--exe", "true", "--kind", "fetch")) == counts[4]


def test_flow_detail_has_no_accesses(furrow):
    result = furrow.record_whole("/bin/true", flags=["--detail", "flow"])
    assert {row.kind for row in furrow.rows(result.trace)} == {"fetch"}


def test_default_name_and_the_previous_trace(furrow, tmp_path):
    for word in ("first", "second", "third"):
        furrow("record", "--", "/bin/true", word)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["trace.furrow", "trace.furrow.old"]
    assert furrow.info("trace.furrow")["processes"][0]["argv"][1] == "third"
    assert furrow.info("trace.furrow.old")["processes"][0]["argv"][1] == "second"


def test_name_with_pid_and_program(furrow, tmp_path):
    pid = int(furrow("record", "-o", "%e-%p.furrow", "--", "/bin/bash", "-c", "echo $$").stdout)
    assert [path.name for path in tmp_path.iterdir()] == [f"bash-{pid}.furrow"]


def test_only_the_owner_can_read_a_trace(furrow, tmp_path):
    furrow.record("/bin/true").trace.chmod(0o644)
    assert stat.S_IMODE(furrow.record_whole("/bin/true", umask=0).trace.stat().st_mode) == 0o600


def test_closing_summary(furrow):
    result = furrow.record_whole("sh", "-c", "/bin/true; /bin/true")
    for expected in ("instructions", "thread", "process", r"\d ?(bytes|B|[KM]i?B)", "furrow info.*trace"):
        assert re.search(expected, result.stderr)
    assert result.stdout == ""


def test_no_progress_line_in_a_pipe(furrow):
    assert not set(b"\r\x1b") & set(furrow.record_whole("sleep", "1.5", text=False).stderr)


def test_progress_line_on_a_terminal(furrow, spawn, build):
    with Terminal() as terminal:
        puppet = Puppet(spawn, [furrow.path, "record", "--", build("puppet.c")], stderr=terminal.slave)
        terminal.expect(r"\r[^\n]*instructions")
        assert puppet.finish() == 5
        terminal.expect("furrow info")


def assert_one_line(result, *patterns):
    (line,) = result.stderr.splitlines()
    for pattern in patterns:
        assert re.search(pattern, line, re.IGNORECASE)
    assert result.stdout == ""


def test_missing_command(furrow):
    assert_one_line(furrow.record("no-such-command", status=127), "no-such-command", "PATH")


def test_missing_interpreter(furrow, tmp_path):
    script = executable(tmp_path / "script", b"#!/no/such/shell\n")
    assert_one_line(furrow.record(script, status=127), "script", "interpreter")


def test_command_that_is_not_executable(furrow, tmp_path):
    (tmp_path / "notes").write_text("echo hello")
    assert_one_line(furrow.record("./notes", status=126), "notes", "chmod|permission")


def test_a_command_that_fails_to_start_spares_the_previous_trace(furrow):
    furrow.record("/bin/true")
    assert names(furrow.info(furrow.record("no-such-command", status=127).trace)) == ["true"]


@pytest.fixture
def program_32_bit(build, tmp_path):
    source = tmp_path / "narrow.s"
    source.write_text(".globl _start; _start: mov $1, %eax; mov $9, %ebx; int $0x80\n")
    return build(source, "-m32", "-nostdlib", "-static", "-Wl,-z,noexecstack")


def test_32_bit_program(furrow, program_32_bit):
    result = furrow.record(program_32_bit, status=None)
    assert result.returncode in (FAILED, 126)
    assert_one_line(result, "32-bit", "64")


def test_foreign_program(furrow, tmp_path):
    content = bytearray(Path("/bin/true").read_bytes())
    content[18:20] = (183).to_bytes(2, "little")  # e_machine: AArch64.
    result = furrow.record(executable(tmp_path / "foreign", content), status=None)
    assert result.returncode in (FAILED, 126)
    assert_one_line(result, "foreign", "x86-64")


def test_forbidden_ptrace(furrow, build):
    without_leak_check = {**os.environ, "ASAN_OPTIONS": "detect_leaks=0"}  # It needs ptrace too.
    result = furrow.record("echo", "ran", launcher=[build("forbid_ptrace.c")], env=without_leak_check,
                           status=FAILED)
    assert_one_line(result, "ptrace", "seccomp|container")


def test_output_in_a_missing_folder(furrow):
    result = furrow.record("echo", "ran", name="missing/t.furrow", status=FAILED)
    assert_one_line(result, "missing/t.furrow", "-o")


def test_output_in_a_closed_folder(unprivileged):
    (unprivileged.folder / "closed").mkdir(0o555)
    result = unprivileged.record("echo", "ran", name="closed/t.furrow", status=FAILED)
    assert_one_line(result, "closed/t.furrow", "permission", "-o")


def assert_went_native(furrow, result):
    assert "natively" in result.stderr
    assert furrow.check_whole(result.trace, but="native")["notes"]


def test_32_bit_child_runs_natively(furrow, run, program_32_bit):
    command = ["sh", "-c", f"{program_32_bit}; echo $?"]
    native = run(command).stdout
    if native != "9\n":
        pytest.skip("this kernel does not run 32-bit programs")
    result = furrow.record(*command)
    assert result.stdout == native
    assert_went_native(furrow, result)


@needs_root
def test_setuid_child_runs_natively(unprivileged, run):
    program = shutil.copy("/usr/bin/id", unprivileged.folder)
    os.chown(program, 65533, 65534)
    os.chmod(program, 0o4750)
    command = ["sh", "-c", f"{program} -u; echo done"]
    if run([*unprivileged.launcher, *command]).stdout != "65533\ndone\n":
        pytest.skip("setuid has no effect here")
    result = unprivileged.record(*command)
    assert result.stdout == "65533\ndone\n"
    assert_went_native(unprivileged, result)


@pytest.mark.parametrize("debugger, expected", [
    (["strace", "-o", "/dev/stdout"], r'write\(1, "watched\\n", 8'),
    (["gdb", "-nx", "-batch", "-iex", "set debuginfod enabled off", "--readnever",
      "-ex", "catch syscall write", "-ex", "run", "-ex", "delete", "-ex", "continue", "--args"],
     "(?s)call to syscall write.*exited normally"),
], ids=["strace", "gdb"])
def test_child_under_a_debugger_runs_natively(furrow, debugger, expected):
    result = furrow.record(*debugger, "/bin/echo", "watched")
    assert "watched\n" in result.stdout and re.search(expected, result.stdout)
    assert_went_native(furrow, result)
