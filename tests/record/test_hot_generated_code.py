"""Generated code is linked and turns hot, stays exact when it changes, and is freed when it has gone."""
import json
from pathlib import Path

import pytest

from programs import case_names

SOURCE = "hot_generated.c"
CASES = [name for name in case_names(SOURCE) if name != "named_late"]


@pytest.mark.parametrize("name", CASES)
def test_case(furrow, build, name):
    assert furrow.record_whole(build(SOURCE, "-static"), name, flags=["--addresses", "both"]).stdout == "ok\n"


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
