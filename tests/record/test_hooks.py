"""Captures, probes and markers record the right values, and a gap keeps what a window needs."""
import re
import shutil

import pytest

from programs import INCLUDE, PROGRAMS


@pytest.fixture
def events(furrow, build):
    """events(case, flags, kinds) records a case of hooked.c, and gives its events of those kinds as text."""
    def record(case, flags, *kinds, linking="-pie"):
        result = furrow.record_whole(build("hooked.c", "-O2", "-fno-builtin", INCLUDE, linking), case,
                                     flags=flags.split())
        assert result.stdout == "ok\n"
        lines = (line.split(None, 3) for line in furrow("dump", result.trace).stdout.splitlines())
        return [words[3] for words in lines if len(words) == 4 and words[2] in kinds]

    return record


@pytest.mark.parametrize("detail", ["events", "flow", "full"])
def test_calls_and_results(events, detail):
    captures = " ".join(f"--capture {name}" for name in "hand_on sum_six nest escapes count_down".split())
    found = events("calls", f"--detail {detail} {captures}", "call", "return", linking="-static")
    assert found[1] == "sum_six(1, 2, 3, 4, 5, -6)"
    assert [text.split(",")[0] for text in found] == [
        "hand_on(1", "sum_six(1", "sum_six = 9", "hand_on = 9",
        "nest(2", "nest(1", "nest(0", "nest = 11", "nest = 12", "nest = 13",
        "count_down(5", "count_down = 42", "escapes(1", "escapes(0", "escapes = 7"]


def test_no_result_is_lost_in_hot_code(furrow, build):
    result = furrow.record_whole(build("hooked.c", "-O2", "-fno-builtin", INCLUDE, "-pie"), "hot_calls",
                                 flags=["--capture", "hand_on"])
    tail = furrow("dump", "--from", result.info["instructions"] - 30000, result.trace).stdout
    results = [int(number, 0) for number in re.findall(r"hand_on = (\w+)", tail)]
    assert len(results) > 1000 and results == list(range(300008 - len(results), 300008))


def test_two_names_for_one_capture(furrow, build):
    result = furrow.record_whole(build("hooked.c", "-O2", "-fno-builtin", INCLUDE, "-pie"), "calls",
                                 flags="--detail events --capture sum_six --capture sum_si?".split())
    assert "not called" not in result.stderr
    assert furrow("dump", result.trace).stdout.count("sum_six") == 2, "a call and its result"


def test_probes(events):
    found = events("calls", "--detail events --probe count_down+0x3:edi:2 --probe sum_six:r9b", "value")
    assert found == ["sum_six:r9b = 250", "count_down+0x3:edi:2 = 3", "count_down+0x3:edi:2 = 1"]


@pytest.mark.parametrize("linking", ["-pie", "-static"])
def test_an_indirect_function(events, linking):
    assert "strlen = 1234" in events("indirect_function", "--detail events --capture strlen", "return",
                                     linking=linking)


def test_an_indirect_function_at_the_same_address_of_two_files(furrow, build, tmp_path):
    program = build("hooked.c", "-O2", "-fno-builtin", INCLUDE, "-static")
    copy = shutil.copy(program, tmp_path)
    result = furrow.record_whole("sh", "-c", f"{program} indirect_function; {copy} indirect_function",
                                 flags=["--detail", "events", "--capture", "strlen"])
    assert furrow("dump", result.trace).stdout.count("strlen = 1234") == 2


@pytest.mark.parametrize("flags, threads", [("--detail events", 2), ("", 2), ("--markers", 1),
                                            ("--markers --detail events", 1)])
def test_each_place_and_thread_is_sampled_by_itself(events, flags, threads):
    found = events("markers", f"--sample-every 5 {flags}", "value")
    assert found == ["first = 5", "second = -5", "first = 10", "second = -10", "done = 1"] * threads


def test_a_gap_keeps_live_blocks_and_the_stack(events):
    found = events("short_lives", "--inside window", "allocate", "stack")
    assert sum(", 777 bytes" in text for text in found) == 1
    assert len(found) < 1000, "400,000 blocks die young"
    assert re.findall(r"hooked!(\w+)", found[-1]) == ["_start", "main", "churn"]


def test_a_block_outlives_a_failed_realloc_in_a_gap(furrow, build):
    result = furrow.record_whole(build("hooked.c", "-O2", "-fno-builtin", INCLUDE, "-pie"), "failed_growth",
                                 flags=["--inside", "window"])
    assert [row.kind for row in furrow.rows(result.trace, "--watch", "heap:failed_growth")] == ["write"]


def test_a_call_in_a_gap_names_a_range_and_is_no_sample(furrow, build):
    result = furrow.record_whole(build("hooked.c", "-O2", "-fno-builtin", INCLUDE, "-pie"), "named_early",
                                 flags=["--inside", "window", "--capture", "hand_on", "--capture", "window"])
    assert [row.window for row in furrow.rows(result.trace, "--watch", "args:hand_on:arg0+8")] == [1]
    samples = furrow("values", result.trace).stdout
    assert "window:arg0: 2 samples" in samples and "hand_on:" not in samples


@pytest.mark.parametrize("watch", ["mark:local", "args:hand_on:arg0+8"])
def test_a_range_ends_with_a_frame_that_is_left_in_a_gap(furrow, build, watch):
    result = furrow.record_whole(build("hooked.c", "-O2", "-fno-builtin", INCLUDE, "-pie"), "named_locals",
                                 flags=["--inside", "window", "--capture", "hand_on"])
    assert [row.window for row in furrow.rows(result.trace, "--watch", watch)] == [0, 2]


def test_a_thread_that_ends_in_a_window_leaves_the_gaps_small(events):
    assert len(events("after_a_thread", "--markers", "allocate")) < 1000, "400,000 blocks die young"


@pytest.mark.parametrize("compiler", [
    "gcc -std=c89 -pedantic", "gcc -masm=intel -O2 -flto", "gcc -O2 -fPIC -DFURROW_DISABLE",
    "g++ -x c++ -std=c++98 -pedantic -Wold-style-cast -Wuseless-cast -O0"])
def test_the_header_suits_any_build(furrow, run, tmp_path, compiler):
    run([*compiler.split(), "-Wall", "-Wextra", "-Wconversion", "-Werror", "-s", INCLUDE,
         PROGRAMS / "every_marker.c", "-o", tmp_path / "marked"])
    run([tmp_path / "marked"])
    trace = furrow.record_whole(tmp_path / "marked", flags=["--detail", "events"]).trace
    dump = furrow("dump", trace, status=None)
    found = re.findall(r"(\w+) = (-?\d+)\n", dump.stdout)
    assert found == ([] if "DISABLE" in compiler else [("count", "1"), ("negative", "-2")])


@pytest.mark.parametrize("flags", ["", "--capture take_turns", "--detail data", "--run 1G"])
def test_each_call_on_a_mutex_has_its_events(furrow, build, flags):
    """Translated code logs these by itself, unless another call is awaited or the thread stops meanwhile."""
    result = furrow.record_whole(build("mutex_calls.c"), flags=flags.split())
    mutex, held, signal_count = map(int, result.stdout.split())

    def calls(address):
        query = (f"SELECT tid, kind, name, value FROM events WHERE kind LIKE 'sync%' AND arg0 = {address} "
                 "ORDER BY tid, instr")
        rows = furrow("sql", "--format", "csv", result.trace, query).stdout.splitlines()[1:]
        return [row.partition(",")[2].replace("pthread_mutex_", "") for row in rows]

    turn = ["sync,lock,", "synced,lock,0", "sync,lock,", "synced,lock,16", "sync,unlock,"]
    assert calls(mutex) == turn * 40000
    assert calls(held) == ["sync,lock,", "synced,lock,16"] * signal_count


def heap_events(furrow, build, flags, *arguments):
    """What heap_calls.c expects, and what the trace has for its blocks."""
    program = build("heap_calls.c", "-O2", "-D_GNU_SOURCE")
    result = furrow.record_whole(program, *arguments, flags=flags.split())
    bounds, *expected = result.stdout.splitlines()
    query = ("SELECT kind, value, arg0, arg1 FROM events WHERE kind IN ('allocate', 'release') "
             "AND value BETWEEN {} AND {}").format(*bounds.split())
    return expected, furrow("sql", "--format", "csv", result.trace, query).stdout.splitlines()[1:]


@pytest.mark.parametrize("flags, arguments", [("", []), ("", ["threads"]), ("--capture call_allocators", []),
                                              ("--detail data", []), ("--run 1G", [])])
def test_each_call_of_an_allocator_has_its_events(furrow, build, flags, arguments):
    """Translated code logs some by itself, the runtime has a short way for others, and a long one for all."""
    expected, found = heap_events(furrow, build, flags, *arguments)
    assert found == expected


def test_a_gap_keeps_the_allocations_that_are_not_released(furrow, build):
    def live(events):
        blocks = {}
        for kind, address, *rest in (event.split(",") for event in events):
            assert (blocks.pop(address, None) is None) == (kind == "allocate")
            if kind == "allocate":
                blocks[address] = rest
        return blocks

    expected, found = heap_events(furrow, build, "--inside window")
    assert live(found) == live(expected) and len(found) < len(expected) / 2
