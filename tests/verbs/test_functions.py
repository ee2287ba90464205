"""A function is what the source calls a function, in every verb and language."""
import json
import os
import re
import shutil

import pytest

from programs import PROGRAMS

SOURCES = PROGRAMS / "functions"
long, runtimes = pytest.mark.long, pytest.mark.runtimes


@pytest.fixture
def record(furrow, run):
    """record(compiler, source, *flags) builds the program "app", and returns its trace."""
    def build_and_record(compiler, source, *flags):
        if not shutil.which(compiler):
            pytest.skip(f"{compiler} is missing")
        environment = {**os.environ, "GOCACHE": str(furrow.folder / "cache"), "OMP_WAIT_POLICY": "passive"}
        run([compiler, *flags, "-o", "app", SOURCES / source], cwd=furrow.folder, env=environment,
            timeout=600)
        return furrow.record(furrow.folder / "app", env=environment).trace

    return build_and_record


def check_writes(furrow, trace, expected, table="table"):
    writes = ["--kind=write", "--watch", table]
    assert {name: len(furrow.rows(trace, *writes, "--function", name)) for name in expected} == expected


def own_instructions(furrow, trace, *selection):
    rows = json.loads(furrow("cache", "--json", "--by=function", "--top=0", *selection, trace).stdout)["by"]
    return {row["name"]: row["levels"][0]["fetches"] for row in rows if row.get("module") == "app"}


def check_printed_names(furrow, trace, wanted):
    """The names that match `wanted` are printed, and each selects all of its row."""
    rows = own_instructions(furrow, trace)
    for pattern in wanted:
        names = [name for name in rows if re.fullmatch(pattern, name)]
        assert names, (pattern, list(rows))
        for name in names:
            assert own_instructions(furrow, trace, "--function", name)[name] == rows[name], name
    return rows


@pytest.mark.parametrize("compiler, flags", [
    ("gcc", "-O2"),
    pytest.param("gcc", "-O0 -fuse-ld=gold", marks=long),
    pytest.param("gcc", "-O3 -flto -fno-plt -gdwarf-4", marks=long),
    pytest.param("gcc", "-O2 -fno-pie -no-pie -gsplit-dwarf", marks=long),
    pytest.param("clang", "-O2 -fuse-ld=lld", marks=runtimes),
    pytest.param("clang", "-O0 -fno-plt", marks=runtimes),
    pytest.param("clang", "-O1 -fno-pie -no-pie -gline-tables-only", marks=runtimes),
])
def test_copies_and_pieces_belong_to_their_function(furrow, record, compiler, flags):
    trace = record(compiler, "pieces.c", "-g", "-fopenmp", *flags.split())
    expected = {"inner": 10, "outer": 30, "both": 11, "forwards": 10, "leaves": 1, "split": 12,
                "parallel": 30, "with_tasks": 2, "indirect": 2, "versions": 1}
    check_writes(furrow, trace, expected)
    rows = check_printed_names(furrow, trace, "inner both split parallel with_tasks versions".split())
    assert [name for name in rows if "." in name and ".resolver" not in name] == []
    assert furrow.rows(trace, "--kind=write", "--watch=to", "--function=memcpy") == \
        furrow.rows(trace, "--kind=write", "--watch=to") != []


@pytest.mark.parametrize("compiler, flags", [
    ("g++", "-O2"),
    pytest.param("g++", "-O0", marks=long),
    pytest.param("g++", "-O2 -flto -fuse-ld=gold", marks=long),
    pytest.param("clang++", "-O2 -fuse-ld=lld", marks=runtimes),
    pytest.param("clang++", "-O0", marks=runtimes),
])
def test_a_printed_name_selects_exactly_its_function(furrow, record, compiler, flags):
    trace = record(compiler, "overloads.cc", "-g", "-std=c++20", *flags.split())
    check_writes(furrow, trace, {
        "put(char*)": 1, "put(*": 3, "put": 3, "put(ch*)": 3, "store::Box::get()": 1, "store::Box::get": 2,
        "store::Box::operator*": 1, "store::hidden": 20, "store::hidden(char const*)": 10,
        "store::hidden(store::Box const&, unsigned long)": 10, "twice": 11, "throws": 1, "Both::second": 1,
        "resumable(int)": 2, "main::*::operator()*": 10})
    rows = check_printed_names(furrow, trace, [r".*twice.*", r"resumable\(int\)", r"main::.*operator\(\).*"])
    assert len([name for name in rows if "twice" in name or "resumable" in name or "second" in name]) == 3


@runtimes
@pytest.mark.parametrize("level", ["-O0", "-O2"])
def test_fortran(furrow, record, level):
    trace = record("gfortran", "grids.f90", "-g", "-fopenmp", level)
    expected = {"grids::smooth": 30, "SMOOTH": 30, "__grids_MOD_smooth": 30, "private_step": 10,
                "external_step": 1, "contained": 1, "demo": 22}
    check_writes(furrow, trace, expected, table="grids::table")
    printed = ["grids::smooth", "grids::private_step", "external_step", "contained", "demo"]
    check_printed_names(furrow, trace, printed)
    assert "grids::table" in furrow("cache", "--by=object", "--top=0", trace).stdout


@runtimes
@pytest.mark.parametrize("flags", [[], ["-gcflags=-N -l"]])
def test_go(furrow, record, flags):
    trace = record("go", "methods.go", "build", *flags)
    expected = {"main.(*box).put": 1, "main.(*x).put": 2, "main.inlined": 10, "main.cold": 1}
    check_writes(furrow, trace, expected, table="main.table")
    rows = check_printed_names(furrow, trace, ["main.cold", "main.inlined", "runtime.args"])
    assert [name for name in rows if name.endswith(".abi0")] == []


@runtimes
@pytest.mark.parametrize("flags", ["-Copt-level=0", "-O", "-O -Csymbol-mangling-version=v0"])
def test_rust(furrow, record, flags):
    trace = record("rustc", "traits.rs", "-g", *flags.split())
    check_writes(furrow, trace, {"traits::inlined": 4, "traits::generic": 2, "traits::Grid::fill": 1,
                                 "traits::Grid::step": 1}, table="traits::TABLE")
    rows = check_printed_names(furrow, trace, ["traits::generic.*", "<traits::Grid as traits::Step>::step"])
    assert [name for name in rows if re.search(r"[0-9a-f]{12}|\.llvm\.|^_[RZ]", name)] == []


def test_the_verbs_agree(furrow, record):
    trace = record("gcc", "pieces.c", "-g", "-O2", "-fopenmp")

    def answer(verb, *arguments):
        return json.loads(furrow(verb, "--json", "--function=outer", *arguments, trace).stdout)

    own = own_instructions(furrow, trace, "--function=outer")
    assert set(own) == {"outer", "inner", "callee"}
    total = sum(own.values())
    assert answer("info")["selected"]["instructions"] == total
    assert [answer(verb)["instructions"] for verb in ("cache", "reuse", "paths", "phases")] == [total] * 4
    assert answer("cache")["other_instructions"] == furrow.info(trace)["instructions"] - total
    assert answer("reuse")["footprint"][-1]["instructions"] == total
    assert {name for path in answer("paths")["paths"] for name in path["functions"]} == set(own)
    (phase,) = answer("phases")["phases"]
    assert {row["name"]: round(row["share"] * total) for row in phase["functions"]} == own
    query = "SELECT symbol(pc), count(*) FROM accesses GROUP BY 1"
    lines = furrow("sql", "--function=outer", "--kind=fetch", "--format=csv", trace, query).stdout.split()[1:]
    assert {name: int(count) for name, count in (line.split(",") for line in lines)} == own
    assert furrow("dump", "--kind=fetch", "--function=outer", trace).stdout.count(" [inner] ") == own["inner"]

    furrow("report", "--function=outer", "-o", "report.html", trace)
    data = json.loads(re.search(r'type="application/json"[^>]*>(.*?)</script>',
                                (furrow.folder / "report.html").read_text(), re.DOTALL)[1])
    assert {row["name"]: row["instructions"] for row in data["functions"]["rows"]} == own
    parts = [data, data["heat"], data["reuse"], data["function_misses"], data["object_misses"]]
    assert [part["instructions"] for part in parts] == [total] * len(parts)
    assert data["function_misses"]["whole_instructions"] == total


@pytest.mark.parametrize("linker", ["gold", pytest.param("lld", marks=runtimes)])
def test_folded_functions_are_not_passed_off_as_one_of_them(furrow, record, linker):
    trace = record("gcc", "twins.c", "-g", "-ffunction-sections", f"-fuse-ld={linker}", "-Wl,--icf=all")
    assert "right also keeps the calls of left," in furrow("dump", "--function=right", trace).stderr
    assert furrow("dump", "--function=left", "--function=right", trace).stderr == ""
    rows = json.loads(furrow("cache", "--json", "--by=function", "--top=0", trace).stdout)["by"]
    assert {row["name"]: row["same_code_as"] for row in rows if "same_code_as" in row} == {"left": "right"}


def test_a_baseline_trusts_what_a_name_selects(furrow, run):
    run(["g++", "-g", "-O1", "-o", "app", SOURCES / "choices.cc"], cwd=furrow.folder)
    usual = furrow.record("./app").trace

    def deviates(name, choice):
        furrow("baseline", "learn", "--trust", name, "-o", f"{name}{choice}", usual)
        return furrow("baseline", "check", f"{name}{choice}", "--", "./app", choice, status=None).returncode

    assert [deviates("choose(char*)", choice) for choice in "01"] == [0, 1]
    assert [deviates("inlined", choice) for choice in "12"] == [1, 0]


def test_a_program_without_debug_information_is_called_so(furrow, record):
    trace = record("gcc", "pieces.c", "-O2")
    assert "app has no debug information" in furrow("dump", "--function=inner", trace, status=2).stderr


def test_an_implementation_without_a_symbol_goes_by_its_ifunc(furrow, record, run):
    library = furrow.folder / "libchooser.so"
    run(["gcc", "-O2", "-shared", "-fPIC", "-s", "-o", library, SOURCES / "chooser.c"])
    trace = record("gcc", "chooser.c", "-DCALLER", "-fno-plt", "-Wl,--no-as-needed", library)
    check_writes(furrow, trace, {"pick": 2})
    query = "SELECT DISTINCT symbol(pc) FROM accesses"
    assert furrow("sql", "--function=pick", "--format=csv", trace, query).stdout.split()[1:] == ["pick"]


@pytest.mark.parametrize("flag", ["-fplt", "-fno-plt"])
def test_calls_of_memmove_are_not_passed_off_as_memcpy(furrow, record, flag):
    result = furrow("dump", "--function=memcpy", "--watch=copied", "--watch=moved", "--kind=write",
                    record("gcc", "copies.c", "-fno-builtin", flag))
    assert "copied" in result.stdout
    assert ("moved" in result.stdout) == ("may also keep calls of memmove" in result.stderr)
    assert flag == "-fno-plt" or "moved" not in result.stdout


@pytest.mark.parametrize("compiler, flags", [
    ("g++", "-O2 -g1"), pytest.param("clang++", "-O2 -gline-tables-only", marks=runtimes),
    pytest.param("clang++", "-O0 -gline-tables-only", marks=runtimes)])
def test_bare_names_are_told_apart(furrow, record, compiler, flags):
    trace = record(compiler, "bare.cc", *flags.split())
    for _ in ("with the file", "without it"):
        rows = check_printed_names(furrow, trace, [r"put\[at bare.cc:\d+\]", "plain"])
        one, two = sorted((name for name in rows if "put" in name), key=lambda name: int(name[15:-1]))
        check_writes(furrow, trace, {one: 2, two: 4, "put": 6, "plain": 2})
        (furrow.folder / "app").unlink(missing_ok=True)
