"""--inside, --start-at, --stop-at and --markers record just their regions; --exe and --no-children just their
programs.
"""
import shutil

import pytest

from programs import FIXED, INCLUDE, names, symbols

INSIDE = ["--inside", "region"]
SWITCHES = ["--start-at", "start", "--stop-at", "stop"]


def marks_by_window(furrow, trace):
    windows = {}
    for row in furrow.rows(trace, "--kind", "write"):
        if FIXED <= row.address < FIXED + 64:
            windows.setdefault(row.window, []).append((row.address - FIXED) // 4)
    return [windows.get(number, []) for number in range(max(windows, default=-1) + 1)]


@pytest.mark.parametrize("linking", ["-pie", "-static"])
@pytest.mark.parametrize("case, flags, expected", [
    ("tail_call", INSIDE, [[1, 2], [1, 2]]),
    ("recursion", INSIDE, [[1, 1, 2, 3]]),
    ("jump_out", INSIDE, [[1, 2], [1, 2]]),
    ("jump_within", INSIDE, [[1, 1, 2, 3]]),
    ("handlers", INSIDE, [[1, 4, 2, 4]]),
    ("other_thread", INSIDE, [[1, 2]]),
    ("forked", INSIDE, [[1, 6, 2]]),
    ("tail_call", ["--inside", "mark_tw?"], [[2], [2]]),
    ("switches", SWITCHES, [[1, 1, 5, 2], [1, 6]]),
    ("switches", ["--start-at", "start"], [[1, 1, 5, 2, 3, 4, 1, 6, 3, 7]]),
    ("switches", ["--stop-at", "stop"], [[0, 1, 1, 5, 2]]),
    ("switches", ["--start-at", "stop", "--stop-at", "stop"], [[3, 4, 1, 6]]),
    ("markers", ["--markers"], [[1, 5, 2, 3], [0, 1, 2, 9]]),
    ("markers", ["--markers", *INSIDE], [[1, 2]]),
    ("markers", [], [[0, 1, 5, 2, 3, 4, 0, 1, 2, 9, 7]]),
])
def test_region(furrow, build, linking, case, flags, expected):
    result = furrow.record_whole(build("regions.c", "-O2", INCLUDE, linking), case, flags=flags)
    assert result.stdout == "ok\n"
    assert marks_by_window(furrow, result.trace) == expected


@pytest.mark.parametrize("name", ["work::region", "work::region(bool)", "_ZN4work6regionEb"])
def test_exceptions_leave_a_region(furrow, build, name):
    result = furrow.record_whole(build("throwing_region.cc", "-O2", INCLUDE), flags=["--inside", name])
    assert marks_by_window(furrow, result.trace) == [[1, 2], [1, 2, 3]]


def test_inside_is_exactly_the_call(furrow, build):
    program = build("freestanding.c", "-nostdlib", "-static", "-fno-inline")
    table = symbols(program)
    whole = furrow.rows(furrow.record_whole(program).trace)
    first = next(i for i, row in enumerate(whole) if row.pc == table["sort"])
    back = whole[first - 2].pc + whole[first - 2].size  # Behind the call, whose last row is its write.
    last = next(i for i in range(first, len(whole)) if whole[i].pc == back)
    inside = furrow.rows(furrow.record_whole(program, flags=["--inside", "sort"]).trace)
    assert [row[4:8] for row in inside] == [row[4:8] for row in whole[first:last]]

    counted = furrow.record(program, flags=["--inside", "sort", "--skip", "500", "--run", "1000"])
    assert [row[4:8] for row in furrow.rows(counted.trace)] == \
        [row[4:8] for row in inside if 500 <= row.instr < 1500]


def test_a_library_that_is_loaded_later(furrow, build):
    plugin = build("plugin.c", "-shared", "-fPIC", "-DNAME=first_plugin", "-DVALUE=1")
    result = furrow.record_whole(build("plugin_host.c"), plugin, "first_plugin",
                                 flags=["--inside", "first_plugin"])
    assert furrow.rows(result.trace)[0].pc == int(result.stdout.split()[1], 16)


def test_symbols_from_a_debug_file_and_without(furrow, build, run, tmp_path):
    program = shutil.copy(build("regions.c", "-O2", INCLUDE, "-pie"), tmp_path / "app")
    run(["objcopy", "--only-keep-debug", program, "app.debug"], cwd=tmp_path)
    run(["objcopy", "--strip-all", "--add-gnu-debuglink=app.debug", program], cwd=tmp_path)
    trace = furrow.record_whole(program, "recursion", flags=INSIDE).trace
    assert marks_by_window(furrow, trace) == [[1, 1, 2, 3]]
    (tmp_path / "app.debug").unlink()
    result = furrow.record(program, "recursion", flags=INSIDE, status=125)
    assert result.stdout == "ok\n"
    assert "app is stripped" in result.stderr


@pytest.mark.parametrize("flags, status, words", [
    (["--inside", "regoin"], 125, "nearest names are region"),
    (["--start-at", "escape"], 125, "it is a variable"),
    (["--capture", "nothing_like_it"], 125, "--capture nothing_like_it: no function"),
    (["--probe", "region+5000:rax"], 125, "beyond the function"),
    (["--exe", "other"], 125, "there were regions"),
    (["--inside", "start"], 0, "never entered"),
    (["--markers"], 0, "no FURROW_BEGIN() ran"),
    (["--capture", "start"], 0, "not called"),
    (["--probe", "region+1:rax"], 0, "no recorded instruction starts there"),
    (["--skip", "1G"], 0, "beyond the end"),
    (["--warmup", "1G", "--run", "10"], 0, "only warm-up was recorded"),
    (["--run", "10", "--rest", "1G", "--repeat", "3"], 0, "only 1 of 3 windows"),
])
def test_a_trigger_that_never_fires_is_explained(furrow, build, flags, status, words):
    program = build("regions.c", "-O2", INCLUDE, "-pie")
    result = furrow.record(program, "tail_call", flags=flags, status=status)
    assert result.stdout == "ok\n"
    assert words in result.stderr


def test_a_call_that_is_branched_round_is_not_reached(furrow, build, tmp_path):
    source = tmp_path / "round.s"
    source.write_text(".globl _start\n_start: xor %edi, %edi; jz 1f; call never\n1: mov $60, %eax; syscall\n"
                      ".type never, @function\nnever: ret\n.size never, 1\n")
    result = furrow.record(build(source, "-nostdlib", "-static"), flags=["--capture", "never"])
    assert "--capture never: it was not called" in result.stderr


@pytest.mark.parametrize("glob", ["regions", "*/regi*"])
def test_only_the_benchmark_under_a_harness(furrow, build, glob):
    program = build("regions.c", "-O2", INCLUDE, "-pie")
    harness = 'system("sh", "-c", "$ARGV[0] recursion; /bin/true") == 0 or die for 1..2'
    result = furrow.record_whole("perl", "-e", harness, program, flags=["--exe", glob])
    assert result.stdout == "ok\nok\n"
    counts = list(zip(names(result.info), (process["instructions"] for process in result.info["processes"])))
    assert [name for name, count in counts if count] == ["regions", "regions"]
    assert {"perl", "true"} < {name for name, _ in counts}
    assert marks_by_window(furrow, result.trace) == [[0, 1, 1, 2, 3, 9] * 2]


def test_a_program_is_selected_by_the_link_that_started_it(furrow, build, tmp_path):
    link = tmp_path / "alias"
    link.symlink_to(build("regions.c", "-O2", INCLUDE, "-pie"))
    trace = furrow.record_whole("env", link, "recursion").trace
    assert {row.image for row in furrow.rows(trace, "--exe", "alias", "--count", "5")} == {1}
    assert "alias" not in furrow("dump", "--exe", "alias", "--count", "5", "--", link, "recursion").stderr


def test_no_children(furrow, build):
    result = furrow.record_whole("env", build("counting.c"), "children", flags=["--no-children"])
    assert result.stdout == "ok\n"
    assert names(result.info) == ["env", "counting"]
    assert [thread["instructions"] > 1000 for thread in result.info["processes"][1]["threads"]] == [True] * 2
