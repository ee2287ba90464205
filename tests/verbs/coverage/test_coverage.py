"""`furrow coverage`, held against gcov, genhtml and counts that are written in the programs."""
import json
import os
import platform
import re
import shutil
from pathlib import Path

import pytest

from programs import PROGRAMS

pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="recording needs x86-64")

C, CPP = PROGRAMS / "coverage_c.c", PROGRAMS / "coverage_cpp.cc"


class Section:
    """One source file of an lcov tracefile."""

    def __init__(self, text):
        self.lines = {int(line): int(count) for line, count in re.findall(r"(?m)^DA:(\d+),(\d+)$", text)}
        self.functions = {name: int(count) for count, name in re.findall(r"(?m)^FNDA:(\d+),(.*)$", text)}
        self.branches = {}
        for line, count in re.findall(r"(?m)^BRDA:(\d+),\d+,[01],(\d+|-)$", text):
            self.branches.setdefault(int(line), []).append(0 if count == "-" else int(count))

    def count(self, source, words):
        (number,) = [n for n, text in enumerate(source.read_text().splitlines(), 1) if words in text]
        return self.lines[number]


@pytest.fixture
def lcov(furrow):
    def read(*arguments):
        furrow("coverage", "--format", "lcov", "-o", "out.info", *arguments)
        text = (furrow.folder / "out.info").read_text()
        sections = re.findall(r"(?s)SF:(.*?)\n(.*?)end_of_record", text)
        return {Path(path): Section(body) for path, body in sections}

    return read


@pytest.fixture
def flow(furrow):
    def record(*command, name="trace.furrow"):
        return furrow.record(*command, flags=["--detail", "flow"], name=name).trace

    return record


@pytest.fixture
def report(furrow):
    return lambda *arguments: json.loads(furrow("coverage", "--json", *arguments).stdout)


@pytest.fixture
def refusal(furrow):
    def refuse(*arguments):
        result = furrow("coverage", *arguments, status=2)
        assert result.stdout == ""
        return result.stderr

    return refuse


@pytest.mark.parametrize("source", [C, CPP], ids=["c", "c++"])
def test_lines_and_functions_agree_with_gcov(build, lcov, run, source):
    ours = lcov("--", build(source, "-O0"))
    assert list(ours) == [source]
    program = build(source, "-O0", "--coverage")
    run([program])
    gcov = run(["gcov", "--json-format", "--stdout", *program.parent.glob("*.gcda")])
    (theirs,) = [file for file in json.loads(gcov.stdout)["files"] if file["file"] == str(source)]
    known = {line["line_number"] for line in theirs["lines"]}
    ran = {line["line_number"] for line in theirs["lines"] if line["count"]}

    both = known & set(ours[source].lines)
    assert {line for line in both if ours[source].lines[line]} == ran & both
    text = ["", *source.read_text().splitlines()]
    for line in known - both:  # A label has no code.
        assert re.fullmatch(r"(case \d|default|out):", text[line].strip())
    for line in set(ours[source].lines) - both:
        assert re.fullmatch(r"[{}];?|.*= shop::check\(1\);", text[line].strip())
    for function in theirs["functions"]:
        assert ours[source].functions.get(function["name"], 0) == function["execution_count"], function


@pytest.mark.parametrize("source, flags", [(C, ""), (C, "-gdwarf-4 -no-pie"), (C, "-static"), (CPP, "")])
def test_counts_are_those_in_the_comments(build, lcov, source, flags):
    found = lcov("--", build(source, "-O0", *flags.split()))[source]
    checked = 0
    for number, text in enumerate(source.read_text().splitlines(), 1):
        if count := re.search(r"[/*] count (\d+)", text):
            assert found.lines[number] == int(count[1]), text
            checked += 1
        if ways := re.search(r"branches (\d)/(\d)", text):
            assert [sum(map(bool, found.branches[number])), len(found.branches[number])] == \
                [int(ways[1]), int(ways[2])], text
    assert checked > 10


def test_hot_code_and_threads_are_counted_exactly(furrow, lcov, run, tmp_path):
    source = tmp_path / "hot.c"
    source.write_text("""#include <pthread.h>
        static void *work(void *sum) {
            for (long i = 0; i < 1000000; i++)
                if (i % 1000 != 0)
                    *(long *)sum += 1;
            return 0;
        }
        int main(void) {
            long sums[2] = {0};
            pthread_t thread;
            pthread_create(&thread, 0, work, sums);
            work(sums + 1);
            return pthread_join(thread, 0);
        }""")
    run(["gcc", "-g", "-pthread", source, "-o", tmp_path / "hot"])
    found = lcov("--", tmp_path / "hot")[source]
    assert [found.lines[line] for line in (3, 4, 5)] == [2000002, 2000000, 1998000]
    assert found.branches == {3: [2, 2000000], 4: [1998000, 2000]}


def test_inlined_functions_are_counted(build, lcov):
    found = lcov("--", build(C, "-O2"))[C]
    assert [found.functions[name] for name in ("main", "loops", "never")] == [1, 1, 0]
    assert found.count(C, "sum /= 2") == 2
    assert found.count(C, "atoi") == 0


@pytest.mark.parametrize("source", [C, CPP], ids=["c", "c++"])
def test_genhtml_accepts_it(build, lcov, run, tmp_path, source):
    found = lcov("--", build(source, "-O2"))[source]
    result = run(["genhtml", "--branch-coverage", "-o", tmp_path / "html", tmp_path / "out.info"])
    assert result.stderr == ""
    assert f"({sum(map(bool, found.lines.values()))} of {len(found.lines)} lines)" in result.stdout
    for line, ways in found.branches.items():  # What lcov 2 insists on.
        assert bool(found.lines[line]) == any(ways)


def test_traces_and_binaries_merge(build, flow, lcov):
    plain = flow(build(C, "-O0"), name="a.furrow")
    with_argument = flow(build(C, "-O0"), "9", name="b.furrow")
    other_binary = flow(build(C, "-O0", "-gdwarf-4", "-no-pie"), "1", name="c.furrow")
    parts = [lcov(trace)[C] for trace in (plain, with_argument, other_binary)]
    whole = lcov(plain, with_argument, other_binary)[C]
    assert whole.lines == {line: sum(part.lines[line] for part in parts) for line in parts[0].lines}
    assert whole.functions == {name: sum(part.functions[name] for part in parts)
                               for name in parts[0].functions}
    assert whole.branches == {line: [sum(way) for way in zip(*(part.branches[line] for part in parts))]
                              for line in parts[0].branches}
    assert whole.functions["never"] == 2


def test_the_formats_tell_one_story(build, flow, furrow, report):
    trace = flow(build(C, "-O0"))
    (file,) = report(trace)["files"]
    assert (file["path"], file["functions_hit"], file["functions_found"]) == (str(C), 5, 6)
    assert file["lines_found"] - file["lines_hit"] == len(file["missed_lines"])
    row = furrow("coverage", trace, cwd=PROGRAMS).stdout.splitlines()[1].split()
    assert row[::2] == [*(f"{file[f'{noun}_hit']}/{file[f'{noun}_found']}"
                          for noun in ("lines", "branches", "functions")), C.name]
    assert furrow("coverage", "--format", "never-run", trace).stdout == f"{C}:9: never\n"
    annotated = furrow("coverage", "--format", "annotated", trace).stdout
    assert list(map(int, re.findall(r"#####.* (\d+) \|", annotated))) == file["missed_lines"]
    assert re.search(r" 75 +1/4 +\d+ \| +if \(i > limit", annotated)


@pytest.mark.parametrize("start, ending", [("\ufeff", "\r\n"), ("", "\r")])
def test_annotated_source_is_plain_text(flow, furrow, run, tmp_path, start, ending):
    source = tmp_path / "odd.c"
    source.write_bytes((start + ending.join(["int main(void) {", "\treturn 0; /* \x1b[2J */", "}"])).encode())
    run(["gcc", "-g", source, "-o", tmp_path / "odd"])
    trace = flow(tmp_path / "odd")
    result = furrow("coverage", "--format", "annotated", trace)
    assert [line.split("| ")[1] for line in result.stdout.splitlines()[1:]] == \
        ["int main(void) {", "        return 0; /* \\x1b[2J */", "}"]
    assert result.stderr == ""
    os.utime(source, (2**32, 2**32))
    assert "is newer than the program" in furrow("coverage", "--format", "annotated", trace).stderr
    source.unlink()
    result = furrow("coverage", "--format", "annotated", trace)
    assert "without its text" in result.stderr and len(result.stdout.splitlines()) == 4


def test_selections_narrow_it(build, furrow, lcov, refusal):
    trace = furrow.record(build(C, "-O0")).trace
    inside = lcov("--function", "factorial", trace)[C]
    assert {name: count for name, count in inside.functions.items() if count} == {"factorial": 5}

    middle = furrow.rows(trace, "--function", "loops", "--kind", "fetch")[-50].instr
    whole, before, after = (lcov(*words, trace)[C] for words in ([], ["--count", middle], ["--from", middle]))
    assert (before.count(C, "longjmp"), after.count(C, "longjmp")) == (0, 1)
    for line, ways in whole.branches.items():
        halves = [half.branches.get(line, [0] * len(ways)) for half in (before, after)]
        assert ways == [sum(way) for way in zip(*halves)]

    writing = lcov("--kind", "write", trace)[C]
    assert (writing.count(C, "sum += i"), writing.count(C, "i % 4"), writing.branches) == (75, 0, {})
    assert "--function" in refusal("--function", "nothing_of_the_kind", trace)


def test_warm_up_is_not_counted(build, flow, furrow, lcov):
    program = build(C, "-O0", "-static")
    start = furrow.rows(flow(program), "--function", "loops")[0].instr
    found = lcov("--warmup", start, "--run", "1M", "--", program)[C]
    assert [found.functions[name] for name in ("factorial", "loops", "classify")] == [0, 1, 5]


def test_watch_finds_the_lines_that_touch_an_object(lcov, run, tmp_path):
    source = tmp_path / "watch.c"
    source.write_text("long a, b;\nint main(void) {\nfor (int i = 0; i < 7; i++)\na++;\nb++;\n}\n")
    run(["gcc", "-g", source, "-o", tmp_path / "watch"])
    lines = lcov("--watch", "a", "--", tmp_path / "watch")[source].lines
    assert (lines[3], lines[4], lines[5]) == (0, 7, 0)


def test_own_code_is_the_default(build, flow, refusal, report):
    program = build(CPP, "-O0")
    trace = flow("sh", "-c", f"{program}; true")

    def paths(key, *options):
        return [Path(entry["path"]).name for entry in report(*options, trace)[key]]

    assert (paths("modules"), paths("files")) == ([program.name], [CPP.name])
    assert "stl_vector.h" in paths("files", "--all", "--module", program.name)
    assert paths("files", "--include", "bits/stl_vec*") == ["stl_vector.h"]
    assert paths("files", "--all", "--module", program.name, "--exclude", "/usr") == [CPP.name]
    assert paths("modules", "--module", "libgcc*") == ["libgcc_s.so.1"]
    assert "--module nothing matches no module; there are /" in refusal("--module", "nothing", trace)
    assert "--include nothing matches no source file" in refusal("--include", "nothing", trace)
    assert "--exclude leaves no source file" in refusal("--exclude", "*.cc", trace)
    assert [Path(module["path"]).name for module in report("--", "true")["modules"]] == ["true"]


@pytest.mark.parametrize("link", ["-pie", "-static"])
def test_without_lines_there_are_blocks(build, flow, furrow, refusal, report, run, tmp_path, link):
    program = build(C, "-O0", "-g0", link)
    trace = flow(program)
    (named,) = report(trace)["modules"]
    functions = {function["name"]: function for function in named["functions"]}
    assert [(functions[name]["count"], functions[name]["blocks_hit"], functions[name]["blocks_found"])
            for name in ("never", "factorial")] == [(0, 0, 4), (5, 5, 5)]
    assert "since it was built without -g" in furrow("coverage", trace).stderr
    assert ": never\n" in furrow("coverage", "--format", "never-run", trace).stdout
    assert "needs source lines" in refusal("--format", "lcov", trace)

    run(["strip", program, "-o", tmp_path / "stripped"])
    (stripped,) = report(flow(tmp_path / "stripped", name="stripped.furrow"))["modules"]
    assert stripped["reason"] == "it is stripped"
    by_address = {function["address"]: function for function in stripped["functions"]}
    for name in ("never", "factorial", "loops"):
        address = functions[name]["address"]
        assert by_address[address] == {**functions[name], "name": address}


def test_a_library_and_a_child_count_and_a_part_without_lines_is_named(furrow, lcov, run, tmp_path):
    (tmp_path / "part.c").write_text("int part(int x) {\nif (x)\nreturn 0;\nreturn 1;\n}\n")
    (tmp_path / "main.c").write_text("#include <unistd.h>\nint part(int);\nint main() { part(fork()); }\n")
    for words in ("-c main.c", "-g part.c main.o -o mixed", "-g -shared -fPIC part.c -o libpart.so",
                  f"-g main.c {tmp_path}/libpart.so -o split"):
        run(["gcc", *words.split()], cwd=tmp_path)
    found = lcov("--", tmp_path / "split")
    assert list(found) == [tmp_path / "main.c", tmp_path / "part.c"]
    assert found[tmp_path / "part.c"].lines == {1: 2, 2: 2, 3: 1, 4: 1, 5: 2}
    assert "with main, is left out, since it was built without -g" in \
        furrow("coverage", "--", tmp_path / "mixed").stderr


def test_a_rebuilt_program_gives_no_lines(build, flow, report, tmp_path):
    program = shutil.copy(build(C, "-O0"), tmp_path)
    trace = flow(program)
    shutil.copy(build(C, "-O2"), program)
    result = report(trace)
    (module,) = result["modules"]
    assert (result["files"], module["reason"]) == ([], "its file has changed since the recording")
    assert {function["name"]: function["count"] for function in module["functions"]}["factorial"] == 5


def test_mistakes_lose_nothing(build, flow, refusal, tmp_path):
    first, second = (flow(build(C, "-O0"), name=name) for name in ("a.furrow", "b.furrow"))
    assert "is the trace being read" in refusal("-o", first, first, second)
    (tmp_path / "old").write_text("No data races\n")
    assert "missing.furrow" in refusal("-o", "old", first, "missing.furrow")
    assert (tmp_path / "old").read_text() == "No data races\n"
    assert "not both" in refusal("--json", "--format", "lcov", first)
    assert "trace" in refusal()
