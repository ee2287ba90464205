"""Heap blocks are named after the code that asked for them, also once the program is gone."""
import json
import shutil
import subprocess

import pytest

from programs import PROGRAMS

OBJECTS = PROGRAMS / "objects"


def compile_program(folder, *command):
    subprocess.run([*command, "-o", folder / "askers"], check=True, cwd=folder)
    return folder / "askers"


def ask(furrow, query, *arguments):
    result = json.loads(furrow("sql", "--json", *arguments, query).stdout)
    return [tuple(row.values()) for row in result["rows"]]


def names(furrow, result, *arguments):
    """What the program says that each of its blocks must be called, and what furrow calls it."""
    blocks = ask(furrow, "SELECT address + 0, size, object FROM allocations WHERE freed_ns IS NULL",
                 *(arguments or [result.trace]))
    expected = [line.split(" ", 1) for line in result.stdout.splitlines()]
    found = [name for address, _ in expected for start, size, name in blocks if 0 <= int(address) - start < size]
    return ["heap:" + name for _, name in expected], found


@pytest.mark.parametrize("command", [
    "gcc -O0 -g", "gcc -O2 -g", "gcc -O2 -g -static", "gcc -Os -g -fno-plt -fstack-protector-all",
    "clang -O0 -g", "clang -O2 -g"])
def test_wrappers_are_told_by_their_code(furrow, tmp_path, command):
    program = compile_program(tmp_path, *command.split(), OBJECTS / "askers.c")
    result = furrow.record(program)
    expected, found = names(furrow, result)
    assert found == expected


@pytest.mark.parametrize("command", ["g++ -O0 -g", "g++ -O2 -g -static", "clang++ -O2 -g"])
def test_cpp_library_is_looked_through(furrow, tmp_path, command):
    result = furrow.record(compile_program(tmp_path, *command.split(), OBJECTS / "askers.cc"))
    expected, found = names(furrow, result)
    assert [name.split("(")[0].split("[")[0] for name in found] == expected


@pytest.mark.runtimes
@pytest.mark.parametrize("command, source", [
    ("rustc -g", "askers.rs"), ("rustc -g -O", "askers.rs"), ("rustc -O", "askers.rs"),
    ("gfortran -g", "askers.f90"), ("gfortran -g -O2 -static", "askers.f90")])
def test_runtimes_are_looked_through(furrow, tmp_path, command, source):
    result = furrow.record(compile_program(tmp_path, *command.split(), OBJECTS / source))
    expected, found = names(furrow, result)
    assert found == expected
