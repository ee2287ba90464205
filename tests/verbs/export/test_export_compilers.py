"""`furrow export` for compilers: against counts from `dump`, and through the real tools."""
import os
import re
from collections import Counter

import pytest
from flow_oracle import read_threads, tracks_of
from programs import PROGRAMS

SOURCE = PROGRAMS / "hot_paths.c"
FLOW = ["--detail", "flow"]


def expected_lines(furrow, run, trace, program):
    """The counts of BOLT's B, F and f lines, by kind and addresses."""
    tracks = [track for thread in read_threads(furrow, trace).values() for track in tracks_of(thread)]
    main = int(re.search(r"(\w+) T main\n", run(["nm", program]).stdout)[1], 16)
    bias = next(item.pc for track in tracks for item in track if item.place.endswith("!main")) - main

    def name(item):
        return f"{item.pc - bias:x}" if item.place.startswith(program.name) else "X:0"

    lines = Counter()
    for track in tracks:
        kind, start = "F", track[0]
        for item, after in zip(track, [*track[1:], None]):
            if after and after.pc == item.pc + item.size and item.transfer not in ("jmp", "call", "ret"):
                continue
            lines[kind, name(start), name(item)] += 1
            if after and item.transfer != "syscall":
                lines["B", name(item), name(after)] += 1
            kind, start = "f" if item.transfer == "ret" else "F", after
    return {key: count for key, count in lines.items() if key[1:] != ("X:0", "X:0")}


def read_bolt(text):
    assert re.fullmatch(r"(B( [0-9a-f]+| X:0){2} \d+ 0\n|[Ff]( [0-9a-f]+){2} \d+\n)+", text)
    return {tuple(words[:3]): int(words[3]) for words in map(str.split, text.splitlines())}


@pytest.mark.parametrize("part, link", [("family", "-pie"), ("signals", "-static")])
def test_counts_are_exact(furrow, build, run, part, link):
    program = build(SOURCE, link)
    trace = furrow.record(program, part, flags=FLOW).trace
    expected = expected_lines(furrow, run, trace, program)
    assert read_bolt(furrow("export", "--format", "bolt", trace).stdout) == expected

    lines = iter(furrow("export", "--format", "llvm-profgen", trace).stdout.splitlines())
    for kinds, between in ("Ff", "-"), ("B", "->"):
        found, wanted = Counter(), Counter()
        for _ in range(int(next(lines))):
            key, count = next(lines).split(":")
            found[key] += int(count)
        for (kind, start, end), count in expected.items():
            if kind in kinds and "X:0" not in (start, end):
                wanted[start + between + end] += count
        assert found == wanted
    assert next(lines, None) is None


def test_names(furrow, build, tmp_path):
    trace = furrow.record("sh", "-c", '"$0" family; :', build(SOURCE), flags=FLOW).trace

    def export(pattern, *options):
        folder = tmp_path / str(len(os.listdir(tmp_path)))
        folder.mkdir()
        furrow("export", "--format", "bolt", "-o", pattern, *options, trace, cwd=folder)
        return {path.name: Counter(read_bolt(path.read_text())) for path in folder.iterdir()}

    whole = export("one", "--exe", "hot_paths")["one"]
    by_program = export("%e.%w%%")
    assert len(by_program) == 2 and by_program["hot_paths.0%"] == whole
    images = [image for image in furrow.info(trace)["processes"] if image["exe"].endswith("hot_paths")]
    by_thread = export("%p-%t", "--module", "hot_*")
    assert set(by_thread) == {f"{image['pid']}-{thread['tid']}"
                              for image in images for thread in image["threads"]}
    assert len(by_thread) == 3 and sum(by_thread.values(), Counter()) == whole
    assert set(export("%e", "--module", "libc.so*")) == {"libc.so.6"}

    shell = furrow.info(trace)["processes"][0]["pid"]
    for options, cause in [("--format bolt", "put %e in the name"), ("", "bolt, llvm-profgen"),
                           ("--format perf", "'perf' is not one of"), ("--format bolt -o %x", "'%x'"),
                           ("--format bolt --module absent", "--module absent"),
                           (f"--format bolt --count 5 --pid {shell}", "none of the program's own code")]:
        assert cause in furrow("export", "-o", "out", *options.split(), trace, status=2).stderr
    assert not (tmp_path / "out").exists()


@pytest.mark.long
@pytest.mark.parametrize("link", ["-pie", "-no-pie"])
def test_bolt_optimises_the_program(furrow, build, run, tmp_path, link):
    program = build(SOURCE, link, "-Wl,-q")
    furrow("export", "--format", "bolt", "-o", "x.pa", "--", program, "30000")
    report = run(["perf2bolt-19", "--aggregate-only", "--pa", "-p", "x.pa", "-o", "x.fdata", program],
                 cwd=tmp_path).stdout
    assert re.search(r"traces mismatching disassembled function contents: \d+ \(0.0%\)", report)
    assert re.search(r"1 outer_loop\S* \w+ 1 inner_loop\S* 0 0 30000\n", (tmp_path / "x.fdata").read_text())
    report = run(["llvm-bolt-19", program, "-o", "faster", "--data", "x.fdata", "--reorder-blocks=ext-tsp",
                  "--reorder-functions=cdsort", "--split-functions"], cwd=tmp_path).stdout
    assert int(re.search(r"(\d+) out of \d+ functions in the binary .* have non-empty", report)[1]) >= 4
    assert run([tmp_path / "faster", "30000"]).stdout == "done\n"


@pytest.mark.long
@pytest.mark.parametrize("link", ["-pie", "-no-pie"])
def test_clang_uses_the_profile(furrow, run, tmp_path, link):
    clang = ["clang", "-O1", "-g", "-fdebug-info-for-profiling", link, SOURCE]
    run([*clang, "-o", "plain"], cwd=tmp_path)
    furrow("export", "--format", "llvm-profgen", "-o", "x.txt", "--", "./plain", "30000")
    run(["llvm-profgen-19", "--binary=plain", "--unsymbolized-profile=x.txt", "--use-offset=0",
         "--format=text", "--output=x.prof"], cwd=tmp_path)
    assert re.search(r"^inner_loop:\d+:30000$", (tmp_path / "x.prof").read_text(), re.MULTILINE)
    remarks = run([*clang, "-fprofile-sample-use=x.prof", "-Rpass-analysis=sample-profile", "-o", "faster"],
                  cwd=tmp_path).stderr
    assert "samples from profile" in remarks
    assert run([tmp_path / "faster", "30000"]).stdout == "done\n"
