"""`furrow paths` against flow_oracle.py."""
import itertools
import json
import os
import re
from collections import Counter, defaultdict

import pytest
from flow_oracle import Instruction, cut, path_sequences, read_threads
from programs import PROGRAMS

SOURCE = PROGRAMS / "hot_paths.c"


def paths_json(furrow, *arguments):
    return json.loads(furrow("paths", "--json", *arguments).stdout)


def blocks(path):
    return tuple((int(block["pc"], 16), block["instructions"]) for block in path["blocks"])


def counts(result):
    return {blocks(path): path["count"] for path in result["paths"]}


def expected_counts(threads):
    return Counter(itertools.chain(*path_sequences(threads)))


def expand(result):
    """Each thread's pcs by instruction number, as docs/reference/paths.md says."""
    pcs = {path["id"]: [pc for block in path["blocks"]
                        for pc in itertools.accumulate(block["sizes"][:-1], initial=int(block["pc"], 16))]
           for path in result["paths"]}
    threads = defaultdict(dict)
    for entry in result["sequence"]:
        stream, instr = threads[entry["image"], entry["tid"]], entry["instr"]
        for pc in pcs[entry["path"]] * entry["repeats"]:
            while instr in stream:
                instr += 1
            stream[instr] = pc
    return threads


@pytest.fixture
def record(furrow, build):
    """A static program starts in a tenth of the instructions."""
    def record_part(part, *flags, link=("-static",), detail="flow"):
        return furrow.record(build(SOURCE, *link), part, flags=["--detail", detail, *flags]).trace

    return record_part


@pytest.mark.parametrize("part, link", [("3000", ()), ("signals", ("-static",)), ("family", ("-static",))])
def test_profile_and_sequence_are_exact(furrow, record, part, link):
    trace = record(part, link=link)
    threads = read_threads(furrow, trace)
    profile = paths_json(furrow, "--top", "0", trace)
    assert counts(profile) == expected_counts(threads)
    totals = [path["instructions"] for path in profile["paths"]]
    assert sum(totals) == profile["instructions"] == furrow.info(trace)["instructions"]
    assert totals == sorted(totals, reverse=True)
    assert profile["distinct"] == len(totals)
    assert profile["paths"][-1]["cumulative"] == 1

    sequence = paths_json(furrow, "--sequence", trace)
    assert sequence["paths"] == profile["paths"]
    assert {tid: stream for (_, tid), stream in expand(sequence).items()} == \
        {tid: {item.instr: item.pc for item in thread if isinstance(item, Instruction)}
         for tid, thread in threads.items()}


@pytest.mark.parametrize("selection", ["--from 30001 --count 997", "--from 30002 --count 1001", "--count 1",
                                       "--function inner_loop"])
def test_selections(furrow, record, selection):
    trace = record("600")
    threads = read_threads(furrow, trace, *selection.split())
    assert counts(paths_json(furrow, "--top", "0", *selection.split(), trace)) == expected_counts(threads)
    (stream,) = expand(paths_json(furrow, "--sequence", *selection.split(), trace)).values()
    assert [stream] == [{item.instr: item.pc for item in thread} for thread in threads.values()]


def test_windows_end_paths(furrow, record):
    trace = record("3000", "--skip", "30000", "--run", "1000", "--rest", "777", "--repeat", "3")
    expected = sum((expected_counts(read_threads(furrow, trace, "--window", window)) for window in range(3)),
                   Counter())
    profile = paths_json(furrow, "--top", "0", trace)
    assert counts(profile) == expected
    assert profile["instructions"] == 3000


def test_superblocks_do_not_matter(furrow, build):
    def profile(*flags):
        trace = furrow.record(build(SOURCE, "-static"), "200000", flags=flags).trace
        return counts(paths_json(furrow, "--top", "0", "--function", "outer_loop", trace))

    assert profile("--detail", "flow") == profile() == profile("--addresses", "plain")


def test_handlers_have_paths_of_their_own(furrow, record):
    paths = paths_json(furrow, "--top", "0", record("signals"))["paths"]
    in_handlers = [path for path in paths if {"count_signal", "open_page"} & set(path["functions"])]
    assert len(in_handlers) >= 2
    for path in in_handlers:
        assert not {"main", "faulting_loop", "outer_loop", "inner_loop"} & set(path["functions"])
    # Half of the passes fault in the middle of a block, and all are alike.
    assert max(path["count"] for path in paths if "faulting_loop" in path["functions"]) >= 18


def test_processes_at_other_addresses(furrow, build):
    trace = furrow.record("sh", "-c", '"$0" 30; "$0" 30; :', build(SOURCE), flags=["--detail", "flow"]).trace
    selection = ["--function", "outer_loop", trace]
    assert all(path["count"] % 2 == 0 for path in paths_json(furrow, "--top", "0", *selection)["paths"])
    expected = defaultdict(dict)
    for row in furrow.rows(trace, *selection[:-1]):
        expected[row.image, row.tid][row.instr] = row.pc
    assert len(expected) == 2
    assert expand(paths_json(furrow, "--sequence", *selection)) == expected


def test_isometric_and_strata(furrow, record):
    trace = record("family")
    threads = read_threads(furrow, trace)

    def cycle(path):
        return min(path[i:] + path[:i] for i in range(len(path)))

    cycles = Counter()
    for path, count in expected_counts(threads).items():
        cycles[cycle(path)] += count
    result = paths_json(furrow, "--isometric", "--top", "0", trace)
    assert {cycle(path): count for path, count in counts(result).items()} == cycles
    assert result["distinct"] == len(cycles)
    for path in result["paths"]:
        assert sum(member["count"] for member in path["rotations"]) == path["count"]

    expected = defaultdict(list)
    for paths in path_sequences(threads):
        steps = [(path, len(list(repeats))) for path, repeats in itertools.groupby(paths)]
        for stratum in cut(steps, key=lambda step: step[0]):
            members, repeats = zip(*stratum)
            expected[members].append(repeats)
    result = paths_json(furrow, "--strata", "--top", "0", trace)
    by_id = {path["id"]: blocks(path) for path in result["paths"]}
    assert {tuple(by_id[path["id"]] for path in stratum["paths"]):
            (stratum["count"], [path["repeats"] for path in stratum["paths"]])
            for stratum in result["strata"]} == \
        {members: (len(passes), [*map(sum, zip(*passes))]) for members, passes in expected.items()}
    assert sum(stratum["instructions"] for stratum in result["strata"]) == result["instructions"]


def test_rotations_of_one_loop_are_one(furrow, run, tmp_path):
    (tmp_path / "cycle.s").write_text("""
        .globl _start
        _start: mov $10, %ecx; lea second(%rip), %rdx; jmp a
        a:      jmp b
        b:      dec %ecx; jnz a
                jmp *%rdx
        second: mov $20, %ecx; lea done(%rip), %rdx; jmp b
        done:   mov $60, %eax; xor %edi, %edi; syscall
    """)
    run(["gcc", "-nostdlib", "-static", "cycle.s", "-o", "cycle"], cwd=tmp_path)
    assert [path["count"] for path in paths_json(furrow, "--", "./cycle")["paths"][:2]] == [19, 8]
    (group,) = paths_json(furrow, "--isometric", "--top", "1", "--", "./cycle")["paths"]
    assert (group["count"], len(group["rotations"])) == (27, 2)


def test_text(furrow, record):
    trace = record("3000")
    line = next(i for i, text in enumerate(SOURCE.read_text().splitlines(), 1) if "hottest line" in text)
    hottest = paths_json(furrow, "--top", "1", "--disassemble", trace)["paths"][0]
    assert {"file": str(SOURCE), "line": line} in hottest["lines"]
    assert all(len(block["disassembly"]) == block["instructions"] for block in hottest["blocks"])

    text = furrow("paths", "--top", "1", "--disassemble", trace).stdout
    assert re.search(r"\n *{id} +{instructions:,} +[\d.]+% +[\d.]+% +{count:,} ".format(**hottest), text)
    assert "functions  inner_loop, outer_loop\n  modules    hot_paths\n  lines      hot_paths.c:" in text
    assert f"hot_paths.c:{line}\n" in text
    assert len(re.findall(r"\n    0x\w+ +hot_paths!\w+_loop", text)) == hottest["length"]
    assert furrow("paths", trace).stdout.count("\nPath ") == 10
    assert "mean repeats" in furrow("paths", "--strata", trace).stdout
    assert "rotations  path " in furrow("paths", "--isometric", trace).stdout

    lines = furrow("paths", "--sequence", trace).stdout.split("\n\n")[0].splitlines()[1:]
    assert [[*map(int, line.split())] for line in lines] == \
        [[entry[key] for key in ("tid", "instr", "path", "repeats")]
         for entry in paths_json(furrow, "--sequence", trace)["sequence"]]


def test_a_command_needs_no_disk(furrow, build, record, tmp_path):
    selection = ["--top", "0", "--function", "outer_loop"]
    result = furrow("paths", "--json", "-o", "out", *selection, "--", build(SOURCE, "-static"), "50000",
                    env={**os.environ, "TMPDIR": "/absent"})
    assert result.stdout == "done\n"
    assert os.listdir(tmp_path) == ["out"]
    live = json.loads((tmp_path / "out").read_text())
    assert live.pop("command_status") == 0
    assert live == paths_json(furrow, *selection, record("50000"))


def test_a_reader_that_has_gone(furrow, record):
    read_end, write_end = os.pipe()
    os.close(read_end)
    with os.fdopen(write_end) as pipe:
        assert furrow("paths", "--sequence", record("50000"), stdout=pipe).stderr == ""


def test_refusals(furrow, record, tmp_path):
    trace = record("1")
    (tmp_path / "old").write_text("No data races\n")
    for options, cause in [("--sequence --strata", "one of them"), ("--top many", "--top"),
                           ("--watch total", "data accesses"), ("--from 1G", "--from"),
                           ("--sequence --function absent", "absent"), ("--function leave", "never ran")]:
        result = furrow("paths", "-o", "old", *options.split(), trace, status=2)
        assert cause in result.stderr
    assert (tmp_path / "old").read_text() == "No data races\n"
    assert "--detail events" in furrow("paths", record("1", detail="events"), status=2).stderr
