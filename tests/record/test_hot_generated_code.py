"""Generated code is linked and turns hot, stays exact when it changes, and is freed when it has gone."""
import json
from pathlib import Path

import pytest

import reference_decoder
from programs import FIXED, case_names

SOURCE = "hot_generated.c"
CASES = [name for name in case_names(SOURCE) if not name.endswith(("named_late", "tight_loop"))]


@pytest.mark.parametrize("name", CASES)
def test_case(furrow, build, name):
    assert furrow.record_whole(build(SOURCE, "-static"), name, flags=["--addresses", "both"]).stdout == "ok\n"


@pytest.mark.parametrize("name", ["tight_loop", "protected_tight_loop"])
def test_a_loop_is_unrolled(furrow, build, name):
    trace = furrow.record_whole(build(SOURCE, "-static"), name).trace
    blocks = reference_decoder.read_trace(trace.read_bytes()).blocks
    assert max(block.instructions.count((0, 2)) for block in blocks if block.pc == FIXED) > 1


def test_hot_blocks_get_late_names(furrow, build):
    result = furrow.record_whole(build(SOURCE, "-static"), "named_late")
    Path(result.stdout.split()[0]).unlink()
    furrow("cache", "--by", "function", "--top", "2000", "--json", "-o", "rows.json", result.trace)
    reads = {row["name"]: next(level["reads"] for level in row["levels"] if level["name"] == "L1D")
             for row in json.loads((furrow.folder / "rows.json").read_text())["by"]}
    rounds = 6 * 60000
    assert (reads["loop"], reads["routine"]) == (2 * rounds + 6, rounds)


@pytest.mark.long
@pytest.mark.parametrize("name", CASES)
@pytest.mark.parametrize("flags", ["--detail flow", "--detail events", "--run 200k --rest 300k --repeat 0"])
def test_case_in_other_modes(furrow, build, name, flags):
    assert furrow.record_whole(build(SOURCE), name, flags=flags.split()).stdout == "ok\n"
