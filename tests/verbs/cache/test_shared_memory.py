"""Memory that processes share, in every verb that models memory. The program says whether it was shared."""
import json
import time
from subprocess import PIPE

import pytest

TURNS, BYTES = 100, 256 << 10
SHARED = ["anonymous", "file", "memfd", "segment", "zero", "moved", "clone", "nobody"]
PRIVATE = ["private", "private-file", "other-file", "unmapped", "replaced", "detached", "withheld"]
CACHES = ["--cores", "2", "--l1i", "32K,8,64", "--l1d", "32K,8,64", "--l2", "none", "--llc", "16M,16,64"]
SWEPT = ["--function", "sweep", "--no-stack"]
COUNTED = ["--function", "count", "--kind", "write"]


def ask(furrow, *words):
    return json.loads(furrow(words[0], "--json", *words[1:]).stdout)


def level(result, name):
    return next(level for level in result["levels"] if level["name"] == name)


def transfers(furrow, *source):
    return ask(furrow, "sharing", "--function", "count", *source)["transfers"]


def check(furrow, trace, shared):
    assert transfers(furrow, trace) == (2 * TURNS if shared else 0)

    misses = level(ask(furrow, "cache", *CACHES, "--classify", "--function", "count", trace), "L1D")
    assert misses["coherence_misses"] == (2 * TURNS - 2 if shared else 0)  # The sweeps evicted the line.
    assert ask(furrow, "cache", *CACHES, trace) == ask(furrow, "cache", *CACHES, "--plain", trace)

    swept = [*SWEPT, trace]
    copies = 1 if shared else 2
    assert ask(furrow, "reuse", *swept)["footprint_bytes"] == copies * BYTES
    result = ask(furrow, "cache", *CACHES, "--dtlb", "64,4", "--stlb", "none", *swept)
    assert level(result, "LLC")["misses"] == copies * BYTES // 64

    writes = furrow.rows(trace, "--shared", *COUNTED)
    assert len(writes) == (2 * TURNS if shared else 0)


@pytest.mark.parametrize("mode", SHARED + PRIVATE)
def test_every_way_to_share_and_to_stop(furrow, build, mode):
    run = furrow.record_whole(build("shared_memory.c"), mode)
    assert int(run.stdout) == (2 if mode in SHARED else 1) * TURNS
    check(furrow, run.trace, mode in SHARED)


@pytest.mark.parametrize("verb", ["cache", "reuse"])
def test_copies_on_write_are_announced(furrow, build, verb):
    for mode in ("private", "file"):
        said = furrow(verb, furrow.record(build("shared_memory.c"), mode).trace).stdout
        assert ("Forked processes" in said) == (mode == "private")


def test_non_temporal_stores_move_no_line(furrow, build):
    trace = furrow.record(build("shared_memory.c"), "streamed").trace
    result = ask(furrow, "cache", *CACHES, *COUNTED, trace)
    assert (transfers(furrow, trace), level(result, "L1D")["fills"]) == (0, 0)
    assert result["non_temporal_writes"] == 2 * TURNS


def test_dram_exports_have_one_page_for_all(furrow, build):
    def lines(mode):
        trace = furrow.record(build("shared_memory.c"), mode).trace
        furrow("export", "--format", "ramulator", "-o", mode, *CACHES, *SWEPT, trace)
        return len((furrow.folder / mode).read_text().splitlines())
    assert (lines("memfd"), lines("private")) == (BYTES // 64, 2 * BYTES // 64)


def test_each_process_has_its_own_address(furrow, build):
    trace = furrow.record(build("shared_memory.c"), "moved").trace
    [line] = ask(furrow, "sharing", "--function", "count", trace)["lines"]
    rows = furrow.rows(trace, *COUNTED)
    uses = {(use["tid"], int(use["address"], 16)) for use in line["uses"]}
    assert uses == {(row.tid, row.address) for row in rows}
    assert line["kind"] == "true-sharing" and len({row.address for row in rows}) == 2
    assert len(furrow.rows(trace, "--shared", "--pid", rows[0].pid, *COUNTED)) == TURNS


@pytest.mark.parametrize("mode", ["anonymous", "file", "clone", "private"])
def test_races_says_what_it_does_not_judge(furrow, build, mode):
    result = furrow("races", "--json", furrow.record(build("shared_memory.c"), mode).trace)
    assert json.loads(result.stdout)["shared_memory"] == ("judged alone" in result.stderr) == (mode in SHARED)


def test_a_running_program(furrow, build):
    command = f"{build('shared_memory.c')} file >/dev/null"
    assert transfers(furrow, "--", "sh", "-c", command) == 2 * TURNS


def test_mappings_from_before_the_recorded_part(furrow, build):
    program = build("shared_memory.c")
    regions = furrow.record(program, "file", flags=["--inside", "count"], name="regions.furrow").trace
    furrow("pack", "--function", "count", "-o", "cut.furrow", furrow.record(program, "file").trace)
    assert transfers(furrow, regions) == transfers(furrow, "cut.furrow") == 2 * TURNS - 1
    assert transfers(furrow, furrow.record(program, "file", flags=["--keep-last", "1G"]).trace) == 2 * TURNS


@pytest.mark.parametrize("mode", ["anonymous", "file", "memfd", "segment"])
def test_mappings_from_before_an_attach(furrow, build, spawn, mode):
    program = spawn([build("shared_memory.c"), mode, "wait"], stdin=PIPE, stdout=PIPE, text=True)
    assert program.stdout.readline() == "ready\n"
    recorder = spawn([furrow.path, "record", "-o", "trace.furrow", "--attach", program.pid])
    while not (furrow.folder / "trace.furrow").exists() or '"attach"' not in furrow(
            "info", "--json", "trace.furrow", status=None).stdout:
        assert recorder.poll() is None
        time.sleep(0.02)
    assert int(program.communicate("x")[0]) == 2 * TURNS
    recorder.communicate()
    assert transfers(furrow, "trace.furrow") == 2 * TURNS


@pytest.mark.parametrize("mode", ["anonymous", "segment", "moved", "clone", "unmapped", "file"])
def test_version_1_has_only_system_calls(furrow, build, mode):
    trace = furrow.record(build("shared_memory.c"), mode).trace
    with trace.open("r+b") as file:
        file.seek(8)
        file.write(b"\1")
    furrow("pack", "-o", "packed.furrow", trace)
    for version_1 in (trace, "packed.furrow"):
        assert ("which files processes map" in furrow("sharing", version_1).stderr) == (mode == "file")
        check(furrow, version_1, mode in SHARED and mode != "file")


def test_processes_fetch_the_same_code(furrow, build):
    program = build("shared_memory.c")

    def costs(runs):
        trace = furrow.record("sh", "-c", "; ".join([f"{program} private"] * runs + [":"])).trace
        chosen = ["--exe", program.name, trace]
        return (level(ask(furrow, "cache", *CACHES, *chosen), "LLC")["fetch_misses"],
                ask(furrow, "reuse", "--stream", "instructions", *chosen)["footprint_bytes"] // 64)
    once, thrice = costs(1), costs(3)
    assert all(0 < one <= three < 1.05 * one for one, three in zip(once, thrice))
