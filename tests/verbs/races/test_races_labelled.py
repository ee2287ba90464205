"""The labelled set in tests/programs/races: every race is found, on its marked lines, and nothing else."""
import functools
import json
import re
import subprocess
from pathlib import Path

import pytest

from programs import PROGRAMS

FOLDER = PROGRAMS / "races"
FLAGS = {"locks.c": [], "memory.c": [], "atomics.c": [], "omp.c": ["-fopenmp"], "omp_work.c": ["-fopenmp"],
         "cpp.cc": [], "kernel.c": [], "objects.c": []}
CASES = [(source, name) for source in FLAGS
         for name in re.findall(r"^(?:RACY|CLEAN)\((\w+)\)", (FOLDER / source).read_text(), re.MULTILINE)]
STATIC_CASES = {"counter", "mutex", "c_library", "behind_library_locks", "memset_and_memcpy", "reused_stack",
                "shared_status"}


def marked_lines(source, name):
    text = (FOLDER / source).read_text()
    lines = {number for number, line in enumerate(text.splitlines(), 1)
             if (comment := re.search(r"/\* (.*) \*/", line)) and name in comment[1].split(", ")}
    assert bool(lines) == (f"RACY({name})" in text)
    return lines


def check_case(furrow, program, source, name):
    expected = marked_lines(source, name)
    result = furrow("races", "--json", "--", program, name, status=None)
    report = json.loads(result.stdout)
    assert report["command_status"] == 0 and report["thread_count"] > 1 and "warning" not in result.stderr
    pairs = [tuple(sorted((Path(race[side]["file"] or "?").name, race[side]["line"] or 0)
                          for side in ("first", "second"))) for race in report["races"]]
    assert {place for pair in pairs for place in pair} == {(source, line) for line in expected}, \
        json.dumps(report["races"][:2])
    assert len(set(pairs)) == len(pairs)
    assert result.returncode == (1 if expected else 0)


def test_the_set_is_large_enough():
    racy = sum(bool(marked_lines(*case)) for case in CASES)
    assert racy >= 20 and len(CASES) - racy >= 20


@pytest.mark.parametrize("source, name", CASES)
def test_case(furrow, build, source, name):
    check_case(furrow, build(FOLDER / source, *FLAGS[source]), source, name)


@pytest.mark.parametrize("source, name", [
    pytest.param(*case, marks=() if case[1] in STATIC_CASES else pytest.mark.long) for case in CASES])
def test_case_linked_statically(furrow, build, source, name):
    check_case(furrow, build(FOLDER / source, *FLAGS[source], "-O2", "-static"), source, name)


@pytest.mark.long
@pytest.mark.parametrize("source, name", CASES)
def test_case_unoptimised(furrow, build, source, name):
    check_case(furrow, build(FOLDER / source, *FLAGS[source], "-O0"), source, name)


@pytest.mark.parametrize("command", [
    "pigz -p3 -1 -b32",
    pytest.param("xz -T3 -1 --block-size=64KiB", marks=pytest.mark.long),
    pytest.param("zstd -T3 -1 -B512K", marks=pytest.mark.long),
])
def test_compressors_are_clean(furrow, tmp_path, command):
    count = 400_000 if command.startswith("zstd") else 40_000
    (tmp_path / "input").write_text("".join(f"{number * number % 99991}\n" for number in range(count)))
    furrow("races", "--json", "-o", "races.json", "--", *command.split(), "-k", "input")
    report = json.loads((tmp_path / "races.json").read_text())
    assert report["races"] == [] and report["thread_count"] >= 3 and report["command_status"] == 0


@pytest.fixture(scope="module")
def on_llvm_runtime(tmp_path_factory):
    @functools.cache
    def compile_once(source, compiler, level):
        program = tmp_path_factory.mktemp("build") / Path(source).stem
        subprocess.run([compiler, level, "-g", "-fopenmp", "-c", FOLDER / source, "-o", f"{program}.o"],
                       check=True)
        subprocess.run(["clang", "-fopenmp", f"{program}.o", "-latomic", "-o", program], check=True)
        return program

    return compile_once


@pytest.mark.runtimes
@pytest.mark.parametrize("compiler, level", [
    ("clang", "-O1"), pytest.param("clang", "-O0", marks=pytest.mark.long),
    pytest.param("gcc", "-O1", marks=pytest.mark.long)])
@pytest.mark.parametrize("source, name", [case for case in CASES if "-fopenmp" in FLAGS[case[0]]])
def test_case_on_llvm_openmp(furrow, on_llvm_runtime, source, name, compiler, level):
    check_case(furrow, on_llvm_runtime(source, compiler, level), source, name)
