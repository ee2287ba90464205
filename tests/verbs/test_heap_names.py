"""Heap blocks are named after the code that asked for them, also once the program is gone."""
import json
import subprocess

import pytest

from programs import PROGRAMS

OBJECTS = PROGRAMS / "objects"


def with_clang(*values):
    return pytest.param(*values, marks=pytest.mark.runtimes)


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
    found = [name for address, _ in expected
             for start, size, name in blocks if 0 <= int(address) - start < size]
    return ["heap:" + name for _, name in expected], found


@pytest.mark.parametrize("command", [
    "gcc -O0 -g", "gcc -O2 -g", "gcc -O2 -g -static", "gcc -Os -g -fno-plt -fstack-protector-all",
    with_clang("clang -O0 -g"), with_clang("clang -O2 -g")])
def test_wrappers_are_told_by_their_code(furrow, tmp_path, command):
    program = compile_program(tmp_path, *command.split(), OBJECTS / "askers.c")
    result = furrow.record(program)
    expected, found = names(furrow, result)
    assert found == expected


@pytest.mark.parametrize("command", ["g++ -O0 -g", "g++ -O2 -g -static", with_clang("clang++ -O2 -g")])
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


@pytest.mark.parametrize("command", ["g++ -O2 -g", "g++ -O2 -fno-plt", with_clang("clang++ -O2 -g")])
def test_function_that_is_called_by_a_pointer_and_leaves_by_a_jump(furrow, tmp_path, command):
    program = compile_program(tmp_path, *command.split(), OBJECTS / "factories.cc")
    result = furrow.record(program)
    program.unlink()
    expected, found = names(furrow, result)
    assert found == expected
    query = "SELECT size FROM allocations"
    assert ask(furrow, query, "--watch", "heap:make_small", result.trace) == [(40,), (40,)]


def answers(furrow, trace):
    """All that must not depend on the program's file."""
    def rows(by):
        return json.loads(furrow("cache", "--json", "--by", by, "--top", "1000", trace).stdout)["by"]

    def blocks(*selection):
        return ask(furrow, "SELECT address, object FROM allocations", *selection, trace)

    return (rows("object"), rows("function"), blocks(), blocks("--watch", "heap:jumping"),
            blocks("--watch", "heap:inlined_typed"), len(furrow.rows(trace, "--watch", "per_thread")),
            len(furrow.rows(trace, "--function", "inlined_filling")))


@pytest.mark.parametrize("command, flags", [
    ("gcc -O2 -g", []), ("gcc -O2 -g -gsplit-dwarf", ["--keep-last", "64M"]),
    with_clang("clang -O2 -g", [])])
def test_trace_does_without_the_file(furrow, tmp_path, command, flags):
    program = compile_program(tmp_path, *command.split(), OBJECTS / "askers.c")
    result = furrow.record(program, flags=flags)
    before = answers(furrow, result.trace)
    assert all(before) and furrow("cache", "--by", "line", result.trace).stderr == ""

    compile_program(tmp_path, *command.split(), "-O0", OBJECTS / "askers.c")
    assert answers(furrow, result.trace) == before
    warning = furrow("cache", "--by", "line", result.trace).stderr
    assert f"the source lines of {program} are missing" in warning

    program.unlink()
    furrow("pack", "-o", "packed.furrow", result.trace)
    assert answers(furrow, furrow.folder / "packed.furrow") == before


def test_code_that_ran_outside_the_windows_or_came_from_disk(furrow, tmp_path):
    program = compile_program(tmp_path, "gcc", "-O2", "-g", OBJECTS / "askers.c")
    results = [furrow.record(program, flags=["--start-at", "registering"], name=f"{run}.furrow")
               for run in range(3)]
    program.unlink()
    for result in results:
        expected, found = names(furrow, result)
        assert found == expected


def test_program_without_debug_information(furrow, tmp_path):
    program = compile_program(tmp_path, "gcc", "-O2", OBJECTS / "askers.c")
    result = furrow.record(program)
    program.unlink()
    expected, found = names(furrow, result)
    expected[found.index("heap:untyped_words")] = "heap:untyped_words"  # Only its declaration tells.
    assert found == ["heap:main" if "heap:inlined" in name else name for name in expected]
    assert "missing" not in furrow("cache", "--by", "line", result.trace).stderr


def test_live_analysis_of_a_program_that_is_deleted(furrow, tmp_path):
    program = compile_program(tmp_path, "gcc", "-O2", "-g", OBJECTS / "askers.c")
    furrow("cache", "--json", "-o", "answer.json", "--by", "object", "--top", "1000", "--",
           "sh", "-c", f"{program}; rm {program}")
    rows = json.loads((furrow.folder / "answer.json").read_text())["by"]
    assert {"heap:inlined_filling", "heap:filling", "per_thread"} <= {row["name"] for row in rows}


def test_allocations_follow_the_selection(furrow, build):
    trace = furrow.record(build(OBJECTS / "askers.c", "-O2")).trace

    def objects(*selection):
        query = "SELECT object FROM allocations WHERE size != 4096"  # That is the buffer of stdout.
        return [name for name, in ask(furrow, query, *selection, trace)]

    assert all(name.startswith("heap:") for name in objects())
    assert objects("--function", "via_nested") == objects("--watch", "heap:nested") == ["heap:via_nested"]
    assert objects("--function", "scaling") == ["heap:scaling"]
    (first,), = ask(furrow, "SELECT instr FROM allocations WHERE object = 'heap:inlined_filling'", trace)
    assert objects("--from", first - 1) == ["heap:inlined_filling", "heap:inlined_typed"]


def test_further_wrappers_can_be_named(furrow, build):
    trace = furrow.record(build(OBJECTS / "askers.c", "-O2")).trace
    query = "SELECT object FROM allocations"
    assert ask(furrow, query, "--watch", "heap:storing", trace) == [("heap:storing",)]
    assert ask(furrow, query, "--watch", "heap:storing", "--heap-wrapper", "stor*", trace) == [("heap:main",)]
    assert "storing" in furrow("sql", "--heap-wrapper", "storring", trace, query, status=2).stderr


@pytest.mark.runtimes
@pytest.mark.parametrize("flags", [
    "-DJEMALLOC -ljemalloc", "-DJEMALLOC -l:libjemalloc_pic.a", "-DTCMALLOC -ltcmalloc_minimal",
    "-DTCMALLOC -l:libtcmalloc_minimal.a", "-lmimalloc"])
def test_own_interfaces_of_allocators(furrow, build, flags):
    result = furrow.record(build(OBJECTS / "allocators.cc", "-O0", "-Wno-unused-result", *flags.split()))
    last = 1000 + int(result.stdout)
    query = "SELECT size, object, freed_ns IS NULL FROM allocations WHERE size BETWEEN 1001 AND 1020"
    assert ask(furrow, query, result.trace) == [
        (size, "heap:main", size == last) for size in range(1001, last + 1)]


@pytest.mark.runtimes
@pytest.mark.parametrize("flags", [[], ["--start-at", "exit"]], ids=" ".join)
def test_destroying_a_heap_frees_its_blocks(furrow, build, flags):
    trace = furrow.record(build(OBJECTS / "heaps.c", "-O1", "-lmimalloc"), flags=flags).trace
    query = "SELECT size, count(*) FROM allocations WHERE size IN (1001,1002) AND freed_ns IS NULL GROUP BY 1"
    assert ask(furrow, query, trace) == [(1002, 4)]


@pytest.mark.parametrize("level", ["-O0", "-O2"])
def test_forwarded_free_is_one_release(furrow, tmp_path, level):
    (tmp_path / "forwards.c").write_text("""
        static char arena[64];
        void *volatile freed;
        __attribute__((noipa)) void *mallocx(unsigned long size, int flags) { return arena; }
        __attribute__((noipa)) void dallocx(void *block, int flags) { freed = block; }
        __attribute__((noipa)) void sdallocx(void *block, long size, int flags) { dallocx(block, 0); }
        int main(void) {
            sdallocx(mallocx(8, 0), 8, 0);
            dallocx(mallocx(8, 0), 0);
            for (volatile int i = 0; i < 2; i++) sdallocx(arena, 8, 0);  /* Double frees stay visible. */
            dallocx(arena, 0);
        }""")
    trace = furrow.record(compile_program(tmp_path, "gcc", level, "-no-pie", "forwards.c")).trace
    rows = [line.split() for line in furrow("dump", "--function", "main", trace).stdout.splitlines()]
    assert sum(row[2:3] == ["release"] for row in rows) == 5


@pytest.mark.runtimes
def test_outlined_code_keeps_its_function(furrow, tmp_path):
    (tmp_path / "team.c").write_text("""
        volatile int cells[1000];
        __attribute__((noinline)) void fill(void) {
            #pragma omp parallel for num_threads(1)
            for (int i = 0; i < 1000; i++) cells[i] = i;
        }
        int main(void) { fill(); }""")
    program = compile_program(tmp_path, "clang", "-O2", "-g", "-fopenmp", "team.c")
    trace = furrow.record(program).trace
    program.unlink()
    rows = json.loads(furrow("cache", "--json", "--by", "function", "--watch", "cells", trace).stdout)["by"]
    assert [row["name"] for row in rows] == ["fill"]


@pytest.mark.parametrize("prefix", ["je_", "_rjem_"])
def test_jemalloc_under_a_prefix(furrow, tmp_path, prefix):
    (tmp_path / "prefixed.c").write_text("""
        static char arena[8192], *next = arena;
        void *PREFIXmallocx(unsigned long size, int flags) { return (next += size) - size; }
        void PREFIXsdallocx(void *block, unsigned long size, int flags) {}
        int main(void) { PREFIXsdallocx(PREFIXmallocx(1001, 0), 1001, 0); return !PREFIXmallocx(1002, 0); }
        """.replace("PREFIX", prefix))
    trace = furrow.record(compile_program(tmp_path, "gcc", "-g", "prefixed.c")).trace
    query = "SELECT size, object, freed_ns IS NULL FROM allocations"
    assert ask(furrow, query, trace) == [(1001, "heap:main", 0), (1002, "heap:main", 1)]


def test_ifunc_keeps_its_implementation_without_the_file(furrow, tmp_path):
    (tmp_path / "chosen.c").write_text("""
        volatile int cell, wants_two = 1;
        static void one(void) { cell = 1; }
        static void two(void) { cell = 1; cell = 2; }
        static void (*choose(void))(void) { return wants_two ? two : one; }
        void put(void) __attribute__((ifunc("choose")));
        int main(void) { cell = 0; void (*volatile pointer)(void) = put; pointer(); put(); }""")
    program = compile_program(tmp_path, "gcc", "-O2", "-g", "-fno-plt", "chosen.c")
    trace = furrow.record(program).trace
    program.unlink()
    assert len(furrow.rows(trace, "--function", "put", "--watch", "cell")) == 4
