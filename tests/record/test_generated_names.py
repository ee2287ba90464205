"""Generated code takes its names and lines from perf maps and jitdump files."""
import json
import os
import re
from collections import Counter
from pathlib import Path

import pytest

BOTH = {"writes_100": 100, "writes_200": 200}
ONLY_SECOND = {"(generated)": 100, "writes_200": 200}


def writes_by(furrow, by, *source, **options):
    """The writes of each row of `cache`, and the process."""
    done = furrow("cache", "--by", by, "--top", "2000", "--json", "-o", "rows.json", *source, **options)
    writes = Counter()
    for row in json.loads((furrow.folder / "rows.json").read_text())["by"]:
        writes[row["name"]] += next(level["writes"] for level in row["levels"] if level["name"] == "L1D")
    return writes, done


def generated_writes(furrow, *source):
    writes, done = writes_by(furrow, "function", *source)
    remove_maps(done)
    return {name: count for name, count in writes.items()
            if name.startswith(("writes_", "(generated)")) and count}


def remove_maps(done):
    for path in done.stdout.split():
        if path.startswith("/tmp/perf-"):
            Path(path).unlink(missing_ok=True)


@pytest.fixture
def program(build):
    return build("named_code.c")


@pytest.fixture
def record(furrow, program):
    def record_case(*arguments):
        done = furrow.record_whole(program, *arguments)
        remove_maps(done)
        return done.trace
    return record_case


@pytest.mark.parametrize("kind, case, expected", [
    ("map", "reused", BOTH), ("map", "late", BOTH), ("map", "forked", BOTH),
    ("map", "replaced_before_listing", ONLY_SECOND), ("map", "stale", ONLY_SECOND),
    ("map", "reused_and_buffered", {"(generated)": 300}),
    ("dump", "reused", BOTH), ("dump", "late", BOTH), ("dump", "reused_and_buffered", BOTH),
    ("dump", "forked", BOTH), ("dump", "damaged", {"writes_100": 100}),
    ("dump", "moved", {"writes_100": 200})])
def test_code_has_the_name_that_held_when_it_ran(furrow, record, kind, case, expected):
    trace = record(kind, case)
    assert generated_writes(furrow, trace) == expected
    furrow("pack", "-o", "packed.furrow", trace)
    assert generated_writes(furrow, "packed.furrow") == expected
    query = "SELECT symbol(pc, image, time_ns) AS name, count(*) AS n FROM accesses " \
            "WHERE kind = 'write' AND pc BETWEEN 0x7000000 AND 0x7001000 GROUP BY 1"
    rows = json.loads(furrow("sql", "--json", trace, query).stdout)["rows"]
    assert {row["name"] or "(generated)": row["n"] for row in rows} == expected


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can give a file away")
def test_another_users_map_is_not_used(furrow, record):
    assert generated_writes(furrow, record("map", "of_another_user")) == {"(generated)": 100}


@pytest.mark.parametrize("kind", ["dump", "v8"])
def test_lines(furrow, record, kind):
    writes, _ = writes_by(furrow, "line", record(kind, "late"))
    assert {name.rpartition("/")[2]: n for name, n in writes.items() if "made.js" in name and n} == \
        {"made.js:100": 100, "made.js:200": 200}


@pytest.mark.parametrize("case", ["reused", "late"])
def test_selection_and_listing(furrow, record, case):
    trace = record("map", case)
    assert len(furrow.rows(trace, "--function", "writes_200", "--kind", "write")) == 200
    assert "writes_100+0x15" in furrow("dump", "--function", "writes_100", trace).stdout
    assert sum("perf-" in module["path"] for module in furrow.info(trace)["modules"]) == 1
    assert "perf-" not in furrow("coverage", "--all", trace).stdout


def test_call_stacks(furrow, record):
    trace = record("map", "calls_malloc")
    assert "malloc" in furrow("dump", "--function", "writes_1", trace).stdout
    assert furrow.rows(trace, "--watch", "heap:writes_1", "--kind", "write")[-1].pc == 0x700000c


def test_verb_on_a_command(furrow, program):
    assert generated_writes(furrow, "--", program, "map", "reused") == BOTH
    assert generated_writes(furrow, "--", program, "map", "late", "-XX:+DumpPerfMapAtExit") == BOTH
    done = furrow("cache", "--by", "function", "--", program, "map", "late")
    remove_maps(done)
    assert "named only after it had run" in done.stderr


def test_baseline_takes_named_code_for_generated_code(furrow, record):
    furrow("baseline", "learn", "-o", "known.baseline", record("map", "reused"))
    assert "perf-" not in furrow("baseline", "list", "known.baseline").stdout


@pytest.mark.long
@pytest.mark.runtimes
@pytest.mark.parametrize("option", ["--perf-basic-prof", "--perf-prof"])
def test_node(furrow, option):
    (furrow.folder / "fill.js").write_text(
        "function fill(cells) {\n  for (let i = 0; i < cells.length; i++)\n    cells[i] = i;\n}\n"
        "const cells = new Int32Array(1000);\n%PrepareFunctionForOptimization(fill);\nfill(cells);\n"
        "fill(cells);\n%OptimizeFunctionOnNextCall(fill);\nfor (let i = 0; i < 200; i++) fill(cells);\n"
        "console.log(`/tmp/perf-${process.pid}.map`);\n")
    done = furrow.record("node", "--allow-natives-syntax", option, "fill.js")
    remove_maps(done)
    by, row = ("line", r"fill\.js:3$") if option == "--perf-prof" else ("function", r"\*fill ")
    writes, _ = writes_by(furrow, by, "--function", "*fill *", done.trace)
    assert 200_000 <= sum(count for name, count in writes.items() if re.search(row, name)) < 205_000


@pytest.mark.long
@pytest.mark.runtimes
def test_java(furrow, run):
    (furrow.folder / "Fill.java").write_text(
        "class Fill {\n"
        "  static void fill(int[] cells) { for (int i = 0; i < cells.length; i++) cells[i] = i; }\n"
        "  public static void main(String[] none) { int[] cells = new int[1000];\n"
        "    for (int i = 0; i < 500; i++) fill(cells);\n"
        '    System.out.println("/tmp/perf-" + ProcessHandle.current().pid() + ".map"); } }\n')
    run(["javac", "-XDstringConcat=inline", "Fill.java"], cwd=furrow.folder)
    done = furrow.record("java", "-Xmx64m", "-Xbatch", "-XX:TieredStopAtLevel=1", "-XX:-UsePerfData",
                         "-XX:+UnlockDiagnosticVMOptions", "-XX:+DumpPerfMapAtExit", "Fill")
    remove_maps(done)
    writes, _ = writes_by(furrow, "function", done.trace)
    assert 400_000 < writes["void Fill.fill(int[])"] < 520_000 and writes["Interpreter"] > 0
