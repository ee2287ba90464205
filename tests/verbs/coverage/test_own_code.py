"""Coverage counts the user's code, once, however it was compiled and linked, and finds its files."""
import json
import os
import platform
import re
import shutil
from pathlib import Path

import pytest

from programs import PROGRAMS

pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="recording needs x86-64")

SOURCES = PROGRAMS / "coverage"
SMALL = "volatile int none;\nint used(int x)\n{\nreturn x + 1 + none;\n}\n" \
        "int unused(int x)\n{\nreturn x * 3;\n}\n" \
        "int main(int count, char **words)\n{\nreturn used(count) - 2;\n}\n"


def long(*values):
    return pytest.param(*values, marks=pytest.mark.long)


def marked(source, word):
    lines = enumerate(source.read_text().splitlines(), 1)
    return {number for number, text in lines if text.endswith((f"// {word}", f"! {word}"))}


class Result:
    """What coverage says of a program's only source file."""

    def __init__(self, furrow, program, **options):
        self.trace = furrow.record(program, flags=["--detail", "flow"]).trace
        answer = furrow("coverage", "--json", self.trace, **options)
        (self.file,) = json.loads(answer.stdout)["files"]
        self.path, self.warnings = Path(self.file["path"]), answer.stderr
        tracefile = furrow("coverage", "--format", "lcov", self.trace, **options).stdout
        self.lines = {int(line): int(count) for line, count in re.findall(r"(?m)^DA:(\d+),(\d+)$", tracefile)}
        self.ran = {line for line, count in self.lines.items() if count}
        self.missed, self.unknown = set(self.file["missed_lines"]), set(self.file["unknown_lines"])
        self.functions = {function["name"]: function["count"] for function in self.file["functions"]}
        assert len(self.functions) == len(self.file["functions"])
        self.never_run = {name for name, count in self.functions.items() if not count}

    def check_comments(self, is_whole=True):
        """An optimiser may leave a line without code, so only `is_whole` wants them all."""
        ran, never = marked(self.path, "ran"), marked(self.path, "never")
        assert not ran & self.missed and not never & self.ran
        absent = (ran | never) - self.ran - self.missed - self.unknown
        assert len(absent) <= (0 if is_whole else 3), absent


@pytest.mark.parametrize("compiler, flags", [
    ("g++", "-O0"), ("g++", "-O2"), long("g++", "-Os"), long("g++", "-O2 -flto"),
    long("g++", "-O0 -fuse-ld=gold -ffunction-sections -Wl,--gc-sections"),
    long("clang++", "-O0"), long("clang++", "-O2 -fuse-ld=lld")])
def test_twins_count_as_one_function(furrow, run, tmp_path, compiler, flags):
    run([compiler, "-std=c++20", "-g", *flags.split(), SOURCES / "twins.cc", "-o", tmp_path / "twins"])
    found = Result(furrow, tmp_path / "twins")
    found.check_comments(is_whole="-O0" in flags)
    assert {name for name in found.never_run if "promise" not in name} == \
        {"Idle::~Idle()", "void instance<long>(long)"}
    expected = {"Base::~Base()": 2, "Middle::Middle()": 2, "Middle::~Middle()": 2, "Leaf::~Leaf()": 1,
                "Guard::~Guard()": 4, "abandoned()": 1, "finished()": 1, "unstarted()": 1}
    assert {name: found.functions[name] for name in expected} == expected
    assert not found.missed & marked(found.path, "never missed")  # clang gives it only cleanup code.
    assert not found.missed & set(range(1, 42))  # The classes that were used, with their braces.


@pytest.mark.parametrize("compiler, flags", [
    ("g++", "-O0 -fuse-ld=gold -Wl,--icf=all"), ("g++", "-O2"),
    long("g++", "-O2 -fuse-ld=gold -Wl,--icf=all"),
    long("g++", "-O0 -fuse-ld=lld -Wl,--icf=all"), long("clang++", "-O0 -fuse-ld=gold -Wl,--icf=all"),
    long("clang++", "-O2 -fuse-ld=lld -Wl,--icf=all"),
    long("clang++", "-O2 -gdwarf-4 -fuse-ld=lld -Wl,--icf=safe")])
def test_folded_code_that_ran_has_no_figure(furrow, run, tmp_path, compiler, flags):
    source = SOURCES / "folded.cc"
    words = [compiler, "-g", "-ffunction-sections", "-w", *flags.split(), source]
    run([*words, "-DOTHER", "-c", "-o", tmp_path / "other.o"])
    run([*words, tmp_path / "other.o", "-o", tmp_path / "folded"])
    found = Result(furrow, tmp_path / "folded")
    found.check_comments(is_whole="-O0" in flags)
    unknown = {function["name"] for function in found.file["unknown_functions"]}
    assert {"idle_local()", "busy_local()"} <= unknown and "folded identical functions" in found.warnings
    assert not found.unknown & set(found.lines) and not unknown & set(found.functions)
    assert {"neither()", "nor()"} <= found.never_run and not any("busy" in name for name in found.never_run)
    assert not any(count for name, count in found.functions.items() if re.search("idle|far|long", name))
    assert max(found.lines.get(line, 0) for line in (6, 8)) == 10  # Every instance of the template has these.
    annotated = furrow("coverage", "--format", "annotated", found.trace).stdout
    assert set(map(int, re.findall(r"\? +(\d+) \|", annotated))) == found.unknown

    furrow("baseline", "learn", "-o", "known", found.trace)
    modules = json.loads(furrow("baseline", "list", "--json", "known").stdout)["modules"]
    (known,) = [set(file["lines"]) for module in modules for file in module["files"]
                if file["path"] == str(source)]
    assert 8 in known and not known & marked(source, "never")


@pytest.mark.parametrize("compiler, flags", [
    ("gcc", "-gdwarf-4 -gsplit-dwarf"), ("gcc", "-g1"), long("clang", "-gline-tables-only"),
    long("clang", "-gline-tables-only -O2"), long("clang", "-g -gsplit-dwarf")])
def test_functions_are_found_without_their_dwarf(furrow, run, tmp_path, compiler, flags):
    (tmp_path / "app.c").write_text(SMALL)
    run([compiler, *flags.split(), "app.c", "-o", "app"], cwd=tmp_path)
    for part in tmp_path.glob("*.dwo"):
        part.unlink()
    assert Result(furrow, tmp_path / "app").functions == {"used": 1, "unused": 0, "main": 1}


def test_a_package_is_found_beside_a_program_that_was_just_built(furrow, run, tmp_path):
    words = ["g++", "-std=c++20", "-O2", "-gdwarf-4", "-gsplit-dwarf", SOURCES / "twins.cc", "-o", "twins"]
    run(words, cwd=tmp_path)
    apart = furrow("coverage", "--format", "lcov", "--", "./twins").stdout
    packed = furrow("coverage", "--format", "lcov", "--", "sh", "-c",
                    "dwp -e twins && rm *.dwo && touch twins && ./twins").stdout
    assert packed == apart and "GuardD" in packed


@pytest.mark.parametrize("mapped", [".", "/proc/self/cwd", "/build/app-1.0", "app"])
def test_remapped_sources_are_found(furrow, run, tmp_path, mapped):
    project = tmp_path / "project"
    for folder in ("src", "out"):
        (project / folder).mkdir(parents=True)
    (project / "src/app.c").write_text(SMALL)
    (project / "out/app.c").write_text(SMALL)
    run(["gcc", "-g", f"-fdebug-prefix-map={project}={mapped}", "src/app.c", "-o", "out/app"], cwd=project)
    assert Result(furrow, project / "out/app").path == project / "src/app.c"

    (project / "src/app.c").unlink()
    (project / "out/app.c").write_text("/* Too short to be it. */\n")
    assert project not in Result(furrow, project / "out/app").path.parents


def test_genhtml_opens_every_path(furrow, run, tmp_path):
    names = [os.fsdecode(b"caf\xe9.c"), "back\\slash.c", "line\nbreak.c", "gone.c"]
    for number, name in enumerate(names):
        (tmp_path / name).write_text(f"int {'f' * number or 'main'}(void) {{ return 0; }}\n")
    run(["gcc", "-g", *names, "-o", "app"], cwd=tmp_path)
    (tmp_path / "gone.c").unlink()
    warnings = furrow("coverage", "--format", "lcov", "-o", "app.info", "--", tmp_path / "app").stderr
    assert "gone.c is left out" in warnings and "line\\nbreak.c is left out" in warnings
    assert "(1 of 2 lines)" in run(["genhtml", "-o", "html", "app.info"], cwd=tmp_path).stdout


def test_a_library_that_never_ran_counts(furrow, run, tmp_path):
    (tmp_path / "idle.c").write_text("int idle(void) { return 1; }\n")
    (tmp_path / "main.c").write_text(
        '#include <dlfcn.h>\nint main(void) { return !dlopen("./late.so", RTLD_NOW); }\n')
    shutil.copy(tmp_path / "idle.c", tmp_path / "late.c")
    for words in ("-shared -nostartfiles idle.c -o idle.so", "-shared -nostartfiles late.c -o late.so",
                  f"main.c -Wl,--no-as-needed {tmp_path}/idle.so -ldl -o app"):
        run(["gcc", "-g", *words.split()], cwd=tmp_path)
    files = json.loads(furrow("coverage", "--json", "--", tmp_path / "app").stdout)["files"]
    assert {Path(file["path"]).name: (file["lines_hit"], file["lines_found"]) for file in files} == \
        {"idle.c": (0, 1), "late.c": (0, 1), "main.c": (1, 1)}


@pytest.mark.runtimes
@pytest.mark.parametrize("level", ["0", "2"])
def test_rust_counts_without_its_library_and_dependencies(furrow, run, tmp_path, level):
    crate = tmp_path / "home/registry/src/index.example-0123456789abcdef/scale-1.0.0/lib.rs"
    crate.parent.mkdir(parents=True)
    crate.write_text("#[no_mangle]\npub fn double(x: i32) -> i32 { 2 * x }\n")
    run(["rustc", "-g", "--crate-type=lib", "--emit=obj", crate, "-o", tmp_path / "scale.o"])
    run(["rustc", "-g", "--edition=2021", f"-Copt-level={level}", f"-Clink-arg={tmp_path}/scale.o",
         "-Clink-arg=-Wl,-u,double", SOURCES / "shelves.rs", "-o", tmp_path / "shelves"])
    found = Result(furrow, tmp_path / "shelves")
    found.check_comments(is_whole=level == "0")
    assert (found.never_run, found.warnings) == ({"shelves::idle"}, "")
    assert str(crate) in furrow("coverage", "--all", "--module", "shelves", "--json", found.trace).stdout


@pytest.mark.runtimes
@pytest.mark.parametrize("flags", [[], ["-trimpath"], ["-ldflags=-s -w"]])
def test_go_counts_without_its_library_and_dependencies(furrow, run, tmp_path, flags):
    (tmp_path / "vendor/example.com/scale").mkdir(parents=True)
    (tmp_path / "vendor/example.com/scale/scale.go").write_text(
        "package scale\nfunc Double(x int) int { return 2 * x }\n")
    (tmp_path / "vendor/modules.txt").write_text(
        "# example.com/scale v1.0.0\n## explicit\nexample.com/scale\n")
    (tmp_path / "go.mod").write_text("module shelves\ngo 1.16\nrequire example.com/scale v1.0.0\n")
    shutil.copy(SOURCES / "shelves.go", tmp_path)
    run(["go", "build", *flags, "-o", "shelves"], cwd=tmp_path)
    found = Result(furrow, tmp_path / "shelves")
    assert found.path == tmp_path / "shelves.go"
    found.check_comments()
    assert found.never_run == {"main.idle"} and found.functions["main.add"] == 3


@pytest.mark.runtimes
@pytest.mark.parametrize("level", ["-O0", "-O2"])
def test_fortran_counts_under_its_own_names(furrow, run, tmp_path, level):
    run(["gfortran", "-g", level, SOURCES / "shelves.f90", "-o", "shelves"], cwd=tmp_path)
    found = Result(furrow, tmp_path / "shelves")
    found.check_comments(is_whole=level == "-O0")
    assert found.never_run == {"stock::idle"}
    assert found.functions["stock::weigh"] == found.functions["shelves"] == 1
