"""Real language runtimes and tools, with their compilers on, give their native results."""
import os
import re
import shutil
import sys

import pytest

from dialogue import GUARD_SECONDS, Terminal
from programs import PROGRAMS, ROOT, names, needs_namespaces

LONG = pytest.mark.long


@pytest.fixture(params=["derived", pytest.param("both", marks=LONG)])
def as_native(request, furrow, run):
    """as_native(*command) records a command whose output must be that of a native run."""
    def record(*command, **options):
        native = run(command, cwd=furrow.folder, **options).stdout
        result = furrow.record_whole(*command, flags=["--addresses", request.param], timeout=600, **options)
        assert result.stdout == native != ""
        return result

    return record


@pytest.mark.runtimes
def test_node(as_native):
    result = as_native("node", "--allow-natives-syntax", PROGRAMS / "runtime.js")
    assert "optimised" in result.stdout and "echo" in names(result.info)


@pytest.mark.runtimes
def test_java(as_native, run, tmp_path):
    run(["javac", "-d", tmp_path, PROGRAMS / "Churn.java"])
    result = as_native("java", "-Xmx64m", "-Xbatch", "-XX:-UsePerfData", "-cp", tmp_path, "Churn")
    assert len(result.info["processes"][0]["threads"]) > 5


@pytest.mark.runtimes
def test_go(as_native, run, tmp_path, tmp_path_factory):
    environment = {**os.environ, "GOCACHE": str(tmp_path_factory.getbasetemp() / "go"), "CGO_ENABLED": "0",
                   "GOPATH": str(tmp_path), "GOPROXY": "off"}
    run(["go", "build", PROGRAMS / "goroutines.go"], cwd=tmp_path, env=environment, timeout=600)
    assert "echo" in names(as_native(tmp_path / "goroutines").info)


def test_grep_with_compiled_patterns(as_native):
    text = "".join(f"{number} {number * number:x}\n" for number in range(20_000))
    as_native("grep", "-P", r"^(\d)\d*\1 (?=.*ff)[0-9a-f]+$", input=text)


def test_openmp(as_native, build):
    result = as_native(build("openmp.c", "-fopenmp"))
    assert len(result.info["processes"][0]["threads"]) == 4


def test_program_with_address_sanitizer(as_native, build):
    """Its shadow memory takes terabytes at fixed addresses, and its leak check uses ptrace."""
    as_native("env", "ASAN_OPTIONS=detect_leaks=1", build("libc_tour.c", "-fsanitize=address"))


@needs_namespaces
def test_namespaces(as_native):
    unshare = ["unshare", "--pid", "--fork", "--ipc"]
    result = as_native(*unshare, "sh", "-c", "echo $$; /bin/echo one | cat; kill $$; echo survived")
    assert {"echo", "cat"} <= set(names(result.info))


def test_bash_with_pipes(as_native):
    as_native("bash", "-c", """
        trap 'echo trapped' USR1; kill -USR1 $$
        seq 300 | sort -r | while read -r n; do echo $((n * 2)); done | tail -n 2
        yes | head -n 1; echo "${PIPESTATUS[@]}"
        cat <(echo substituted) - <<< "$(echo nested)"
        (exit 4) & wait $!; echo $?""")


def test_bash_with_job_control(furrow, spawn):
    with Terminal() as terminal:
        shell = terminal.start_shell(spawn, furrow.path, "record", "-q", "--")
        for keys, expected in [("cat | cat\necho\n", "echo\r\n"), ("\x1a", "(?s)Stopped.*<148> "),
                               ("fg\nagain\n", "again\r\n"), ("\x03", "<130> ")]:
            terminal.type(keys)
            terminal.expect(expected)
        terminal.type("exit 6\n")
        assert shell.wait(GUARD_SECONDS) == 6
    info = furrow.check_whole("trace.furrow")
    assert names(info).count("cat") == 2 and info["notes"] == []


def test_parallel_make(furrow, run, tmp_path):
    (tmp_path / "Makefile").write_text(
        f"VPATH = {PROGRAMS}\nCFLAGS = -D_GNU_SOURCE\nall: libc_tour plugin.o\n")
    info = furrow.record_whole("make", "-j2", timeout=600).info
    assert names(info).count("cc1") == 2
    assert run([tmp_path / "libc_tour"]).stdout.startswith("0.000\n")


@LONG
def test_make_of_this_project(furrow, run, tmp_path):
    copy = shutil.copytree(ROOT, tmp_path / "project",
                           ignore=shutil.ignore_patterns(".*", "build", "build-*", "*.furrow"))
    info = furrow.record_whole("make", "-j2", "-C", copy, flags=["--detail", "flow"], timeout=3600).info
    assert names(info).count("cc1") > 20
    assert run([copy / "build" / "furrow", "--version"]).stdout == furrow("--version").stdout


def passed_cases(log):
    return set(re.findall(r"(?m)^\w+ \(([\w.]+)\)(?:\n.*)?? \.\.\. ok$", log))


@LONG
@pytest.mark.parametrize("name", ["signal", "threading", "subprocess", "os", "posix", "mmap", "ctypes",
                                  "faulthandler"])
def test_cpython_suite(furrow, run, tmp_path, name):
    command = [sys.executable, "-m", "test", "-v", f"test_{name}"]
    native = run(command, cwd=tmp_path, status=None, timeout=1200)
    result = furrow.record_whole(*command, status=native.returncode, timeout=3600)
    assert len(passed_cases(native.stdout)) > 10
    assert passed_cases(native.stdout) - passed_cases(result.stdout) == set()
