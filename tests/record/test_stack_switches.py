"""Call stacks follow the stack and not the thread, while recording and while reading."""
import json
import os

import pytest

from programs import INCLUDE, PROGRAMS

WAYS = ["context", "return", "jump", "longjmp"]
WORK_WRITES = 2 * 6


@pytest.fixture
def program(build):
    return build("coroutines.c", "-O2", "-U_FORTIFY_SOURCE", "-pthread", INCLUDE)


def writes(furrow, trace, name, *selection):
    text = furrow("dump", "--kind", "write", "--format", "csv", "--watch", name, *selection, trace).stdout
    return text.count(",write,")


def count_right_stacks(run, support_tool, trace, start=0):
    lines = run([support_tool("print_scan"), "stacks", trace, start]).stdout.splitlines()
    assert lines == [f"{name}| {name}".rstrip() for name in (line.partition("|")[0] for line in lines)]
    return len(lines)


def instructions(furrow, trace, *selection):
    return len(furrow("dump", "--kind", "fetch", "--format", "csv", *selection, trace).stdout.splitlines())


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("place, how",
                         [("low", "threads"), ("high", "alone"), ("low", "fork"), ("high", "9")])
def test_a_function_keeps_its_stack(furrow, program, run, support_tool, way, place, how):
    whole = furrow.record(program, way, place, how).trace
    assert count_right_stacks(run, support_tool, whole) == 1 + 4 * 8 + 7
    assert writes(furrow, whole, "inside", "--function", "work") == WORK_WRITES
    assert writes(furrow, whole, "outside", "--function", "work") == 0
    region = furrow.record(program, way, place, how, flags=["--inside", "work"], name="region.furrow").trace
    assert writes(furrow, region, "inside") == WORK_WRITES
    assert count_right_stacks(run, support_tool, region) == 2 * 7
    assert instructions(furrow, region) == instructions(furrow, whole, "--function", "work")


@pytest.mark.parametrize("way", WAYS)
def test_a_window_knows_the_stacks_that_were_left_before_it(furrow, program, run, support_tool, way):
    trace = furrow.record(program, way, "low", "threads", flags=["--start-at", "idle"]).trace
    assert count_right_stacks(run, support_tool, trace) == 4 * 8 + 7
    trace = furrow.record(program, way, "high", "alone", flags=["--inside", "step"]).trace
    assert count_right_stacks(run, support_tool, trace) == 4 * 6


def test_a_selected_thread_resumes_what_another_has_left(furrow, program):
    trace = furrow.record(program, "context", "low", "threads").trace
    tids = [thread["tid"] for thread in furrow.info(trace)["processes"][0]["threads"]][1:]
    for tid in tids:
        assert writes(furrow, trace, "inside", "--function", "work", "--tid", tid) == WORK_WRITES // 2
        furrow("pack", "--tid", tid, "-o", f"{tid}.furrow", trace)
        assert writes(furrow, f"{tid}.furrow", "inside", "--function", "work") == WORK_WRITES // 2
    live = furrow("dump", "--function", "work", "--format", "csv", "--kind", "fetch", "--", program,
                  "context", "low", "threads")
    assert len(live.stdout.splitlines()) == instructions(furrow, trace, "--function", "work")


def test_a_cut_keeps_the_stacks_that_were_left_before_it(furrow, program, run, support_tool):
    trace = furrow.record(program, "jump", "low", "alone").trace
    lines = [line.split() for line in furrow("dump", "--function", "work", trace).stdout.splitlines()]
    start = [line[1] for line in lines if line[2:3] == ["value"]][2]
    count = count_right_stacks(run, support_tool, trace, start)
    furrow("pack", "--from", start, "-o", "cut.furrow", trace)
    assert count_right_stacks(run, support_tool, furrow.folder / "cut.furrow") == count > 20
    furrow("pack", "--function", "work", "-o", "work.furrow", trace)
    assert count_right_stacks(run, support_tool, furrow.folder / "work.furrow") == 2 * 7


@pytest.mark.parametrize("way", WAYS)
def test_a_captured_call_gets_its_result_on_any_thread(furrow, program, way):
    command = ["--capture", "work", "--capture", "visit", "--", program, way, "low", "threads"]
    sites = {site["name"]: site for site in json.loads(furrow("values", "--json", *command).stdout)["sites"]}
    assert sorted(entry["value"] for entry in sites["work:result"]["top"]) == [1001, 1003]
    assert [entry["value"] for entry in sites["visit:result"]["top"]] == [7]


def test_a_call_on_another_stack_comes_back(furrow, program):
    whole = furrow.record(program, "context", "low", "alone").trace
    region = furrow.record(program, "context", "low", "alone", flags=["--inside", "visit"],
                           name="region.furrow").trace
    assert writes(furrow, region, "inside") == writes(furrow, whole, "inside", "--function", "visit") == 1
    assert instructions(furrow, region) == instructions(furrow, whole, "--function", "visit")


@pytest.mark.parametrize("command", ["gcc -O2", pytest.param("clang -O0", marks=pytest.mark.runtimes),
                                     pytest.param("clang -O2", marks=pytest.mark.runtimes)])
def test_a_coroutine_just_below_is_no_alloca(furrow, run, tmp_path, command):
    run([*command.split(), "-pthread", PROGRAMS / "near_stacks.c", "-o", tmp_path / "near"])
    whole = furrow.record(tmp_path / "near").trace
    for function, expected in [("work", [4, 0]), ("schedule", [0, 2]), ("inner", [0, 2])]:
        region = furrow.record(tmp_path / "near", flags=["--inside", function], name="region.furrow").trace
        for trace, selection in [(whole, ["--function", function]), (region, [])]:
            assert [writes(furrow, trace, name, *selection) for name in ("inside", "outside")] == expected


@pytest.mark.runtimes
def test_goroutines_that_move(furrow, run, tmp_path, tmp_path_factory):
    environment = {**os.environ, "GOCACHE": str(tmp_path_factory.getbasetemp() / "go"), "CGO_ENABLED": "0",
                   "GOFLAGS": "-buildvcs=false", "GOMAXPROCS": "3"}
    run(["go", "build", PROGRAMS / "moving_stacks.go"], cwd=tmp_path, env=environment, timeout=600)
    expected = 6 * 4 * (150 + 2)
    whole = furrow.record(tmp_path / "moving_stacks", env=environment).trace
    region = furrow.record(tmp_path / "moving_stacks", env=environment, flags=["--inside", "main.work"],
                           name="region.furrow").trace
    for trace, selection in [(whole, ["--function", "main.work"]), (region, [])]:
        assert writes(furrow, trace, "main.inside", *selection) == expected
        assert writes(furrow, trace, "main.outside", *selection) == 0


@pytest.mark.runtimes
def test_c_code_is_inside_the_go_function_that_calls_it(furrow, run, tmp_path, tmp_path_factory):
    environment = {**os.environ, "GOCACHE": str(tmp_path_factory.getbasetemp() / "go"), "CGO_ENABLED": "1",
                   "GOFLAGS": "-buildvcs=false"}
    run(["go", "build", PROGRAMS / "borrowed_stacks.go"], cwd=tmp_path, env=environment, timeout=600)
    whole = furrow.record(tmp_path / "borrowed_stacks").trace
    region = furrow.record(tmp_path / "borrowed_stacks", flags=["--inside", "main.work"],
                           name="region.furrow").trace
    window, late = (furrow.record(tmp_path / "borrowed_stacks", flags=["--start-at", start],
                                  name=f"{start}.furrow").trace for start in ("main.main", "main.finish"))
    furrow("pack", "--function", "main.work", "-o", "packed.furrow", whole)
    work = ["--function", "main.work"]
    for trace, selection in [(whole, work), (region, []), (window, work), ("packed.furrow", work)]:
        assert writes(furrow, trace, "main.inside", *selection) == 3 * 6
        assert writes(furrow, trace, "main.outside", *selection) == 0
    for trace in (whole, region, window, late):
        blocks = furrow("sql", "--json", trace, "SELECT object FROM allocations WHERE size = 7777").stdout
        assert json.loads(blocks)["rows"] == 3 * [{"object": "heap:main.work"}]

    # The runtime makes a goroutine in a callee of systemstack.
    region = furrow.record(tmp_path / "borrowed_stacks", flags=["--inside", "main.finish"],
                           name="region.furrow").trace
    for trace in (whole, window, region):
        table = furrow("cache", "--json", "--by=function", "--top=0", "--function", "main.finish", trace)
        assert "runtime.newproc1" in {row["name"] for row in json.loads(table.stdout)["by"]}
