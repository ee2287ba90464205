"""Generated code is linked and turns hot, stays exact when it changes, and is freed when it has gone."""
import pytest

from programs import case_names

SOURCE = "hot_generated.c"


@pytest.mark.parametrize("name", case_names(SOURCE))
def test_case(furrow, build, name):
    assert furrow.record_whole(build(SOURCE, "-static"), name, flags=["--addresses", "both"]).stdout == "ok\n"


@pytest.mark.long
@pytest.mark.parametrize("name", case_names(SOURCE))
@pytest.mark.parametrize("flags", ["--detail flow", "--detail events", "--run 200k --rest 300k --repeat 0"])
def test_case_in_other_modes(furrow, build, name, flags):
    assert furrow.record_whole(build(SOURCE), name, flags=flags.split()).stdout == "ok\n"
