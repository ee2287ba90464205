"""`furrow pack` and `record --keep-last`: what is left of a trace reads as that part of the whole did."""
import json
import os
import random
import resource
import signal

import pytest

CAPTURE = ["--capture", "adopt"]
QUESTIONS = [["--function", "farm"], ["--function", "take"], ["--watch", "heap:make_grid"], ["--no-stack"],
             ["--watch", "heap:grow"], ["--watch", "mark:marked"], ["--watch", "args:adopt:arg0+arg1"]]


@pytest.fixture
def record(furrow, build):
    def make(*arguments, flags=(), **options):
        return furrow.record(build("seasons.c"), *arguments, flags=[*CAPTURE, *flags], **options).trace
    return make


def pack(furrow, trace, *selection):
    packed = furrow.folder / "packed.furrow"
    furrow("pack", *selection, trace, "-o", packed)
    furrow.check_whole(packed)
    return packed


def lines(furrow, trace, *selection, fields=(0, 1, 4, 5, 6, 7, 9, 10)):
    """Each thread's rows, by default without the numbers that a cut changes. None if nothing matches."""
    dump = furrow("dump", "--format", "csv", *selection, trace, status=None)
    threads = {}
    for line in dump.stdout.splitlines()[1:]:
        cells = line.split(",")
        threads.setdefault(cells[1], []).append([cells[field] for field in fields])
    return threads or None


def same(left, right):
    """A diff of the two would take minutes."""
    return left == right


def check_questions(furrow, part, trace, *selection):
    answered = 0
    for question in QUESTIONS:
        expected = lines(furrow, trace, *selection, *question)
        assert same(lines(furrow, part, *question), expected), question
        answered += expected is not None
    return answered


def test_recompressing_changes_no_row(furrow, record):
    trace = record(1, "threads")
    packed = pack(furrow, trace)
    window = ["--from", "100k", "--count", "20k"]
    assert same(furrow("dump", *window, packed).stdout, furrow("dump", *window, trace).stdout)
    assert furrow.info(packed)["processes"] == furrow.info(trace)["processes"]
    assert packed.stat().st_size < trace.stat().st_size and packed.stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize("seed", range(4))
def test_random_recipes_are_cut_anywhere(furrow, run, seed):
    trace = furrow.folder / "random.furrow"
    run([furrow.path.parent / "tests" / "support" / "write_random_trace", seed, trace])
    choices = random.Random(seed)
    longest = max(thread["instructions"] for thread in furrow.info(trace)["processes"][0]["threads"])
    for _ in range(5):
        stretch = ["--from", choices.randrange(longest), "--count", choices.choice([1, 3, 50, 2000])]
        assert same(lines(furrow, pack(furrow, trace, *stretch)), lines(furrow, trace, *stretch)), stretch


def test_stretch_is_numbered_from_0_and_keeps_its_times(furrow, record):
    trace = record(2)
    stretch = ["--from", 123_457, "--count", 1001]
    whole, part = furrow.rows(trace, *stretch), furrow.rows(pack(furrow, trace, *stretch))
    assert [row.instr for row in part] == [row.instr - 123_457 for row in whole]
    step_ns = max(later.time_ns - row.time_ns for row, later in zip(whole, whole[1:]))
    assert max(abs(row.time_ns - old.time_ns) for row, old in zip(part, whole)) <= step_ns + 2


def last_round(furrow, trace, tid=None):
    """A stretch from the middle of the last sow(), over grow(), into reap()."""
    selection = ["--tid", tid] if tid else []
    rows = furrow.rows(trace, *selection, "--watch", "mark:marked")[-480:]
    return [*selection, "--from", rows[0].instr - 333, "--count", rows[-1].instr - rows[0].instr + 2000]


@pytest.mark.parametrize("mode", ["threads", "fork", pytest.param("alone", marks=pytest.mark.long)])
def test_stacks_and_objects_outlive_the_cut(furrow, record, mode):
    trace = record(2, mode)
    stretch = last_round(furrow, trace, furrow.info(trace)["processes"][-1]["threads"][-1]["tid"])
    packed = pack(furrow, trace, *stretch)
    assert check_questions(furrow, packed, trace, *stretch) == len(QUESTIONS)
    assert lines(furrow, packed, "--watch", "mark:brief") is None
    assert "adopt" not in furrow("values", packed, status=None).stdout
    assert packed.stat().st_size < trace.stat().st_size
    assert furrow("dump", "--count", 1, packed).stdout.count("\n") < 100, "dead blocks were restated"


def test_windows_keep_their_numbers(furrow, record):
    trace = record(3, flags="--skip 200k --warmup 500 --run 3k --rest 30k --repeat 4".split())
    windows = [{"window": n, "warmup_instructions": 500, "run_instructions": 3000} for n in range(4)]
    assert furrow.info(trace)["windows"] == windows
    selection = ["--window", 1, "--window", 3]
    packed = pack(furrow, trace, *selection)
    assert furrow.info(packed)["windows"] == windows[1::2]
    assert same(lines(furrow, packed), lines(furrow, trace, *selection))
    assert check_questions(furrow, packed, trace, *selection) >= 3


def test_each_call_of_a_function_is_a_region(furrow, record):
    trace = record(1)
    packed = pack(furrow, trace, "--function", "take")
    assert len(furrow.info(packed)["windows"]) == 4 + 480
    assert "474 more" in furrow("info", packed).stdout
    fields = (4, 5, 6, 7)
    for inner in [[], ["--watch", "heap:make_grid"], ["--watch", "heap:grow"]]:
        expected = lines(furrow, trace, "--function", "take", *inner, fields=fields)
        assert expected and same(lines(furrow, packed, *inner, fields=fields), expected)


def test_other_processes_and_their_code_are_left_out(furrow):
    trace = furrow.record("sh", "-c", "/bin/true; /bin/echo").trace
    packed = pack(furrow, trace, "--exe", "true")
    info = furrow.info(packed)
    assert [os.path.basename(process["exe"]) for process in info["processes"]] == ["true"]
    assert not [module for module in info["modules"] if module["path"].endswith("echo")]
    assert same(lines(furrow, packed, "--kind", "write"),
                lines(furrow, trace, "--kind", "write", "--exe", "true"))


def test_failure_leaves_input_and_old_output_alone(furrow):
    trace = furrow.record("/bin/true").trace
    old = furrow.folder / "old.furrow"
    furrow("pack", "--count", "5", "-o", old, trace)
    (furrow.folder / "link.furrow").symlink_to(trace)
    before = {path: path.read_bytes() for path in furrow.folder.iterdir()}

    def limit_files():
        resource.setrlimit(resource.RLIMIT_FSIZE, (9000, 9000))

    for arguments, cause, options in [
        (["-o", "link.furrow"], "is the trace being read", {}),
        ([], "-o", {}),
        (["-o", old, "--kind", "read"], "--kind", {}),
        (["-o", old, "--no-stack"], "--no-stack", {}),
        (["-o", old, "--from", "1G"], "--from", {}),
        (["-o", old, "--compress", "tiny"], "tiny", {}),
        (["-o", old], "File too large", {"preexec_fn": limit_files}),
    ]:
        assert cause in furrow("pack", trace, *arguments, status=2, **options).stderr
        assert same({path: path.read_bytes() for path in furrow.folder.iterdir()}, before)


@pytest.mark.parametrize("mode", ["crash", "threads", pytest.param("fork", marks=pytest.mark.long)])
def test_flight_recorder_keeps_the_end_and_its_objects(furrow, record, mode):
    status = -signal.SIGABRT if mode == "crash" else 0
    trace = record(600, mode, flags=["--keep-last", "32K"], status=status)
    info = furrow.check_whole(trace)
    dropped = int(info["notes"][0]["text"].split()[3])
    assert 100_000 < info["instructions"] < dropped / 2
    thread = max((thread for process in info["processes"] for thread in process["threads"]),
                 key=lambda thread: thread["instructions"])
    end = ["--tid", thread["tid"], "--from", thread["instructions"] - 150_000]
    for question in [["--watch", "heap:make_grid"], ["--watch", "mark:marked"],
                     ["--watch", "args:adopt:arg0+arg1"], ["--function", "sow", "--kind", "write"]]:
        assert len(furrow.rows(trace, *end, *question)) >= 480, question
    assert lines(furrow, trace, "--watch", "mark:brief") is None
    assert furrow.rows(trace, "--tid", thread["tid"], "--count", 1, "--function", "farm")
    if mode == "crash":
        assert "SIGABRT" in furrow("dump", "--from", thread["instructions"] - 1, trace).stdout


def test_flight_recorder_drops_nothing_that_fits(furrow, record):
    trace = record(1, flags=["--keep-last", "100M"])
    assert furrow.check_whole(trace)["notes"] == []
    assert json.loads(furrow("verify", "--json", trace).stdout)["instructions"] > 100_000
