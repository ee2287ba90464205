"""Threads and processes are merged in an order that agrees with how they waited for each other."""
import json

import pytest

from programs import FIXED, both_modes, case_names, near_fixed


@both_modes
@pytest.mark.parametrize("name", case_names("ordering.c"))
def test_stores_come_in_their_true_order(furrow, build, name, mode):
    result = furrow.record_whole(build("ordering.c", "-static"), name, flags=["--addresses", mode])
    rows = near_fixed(furrow.rows(result.trace, "--kind", "write"))
    assert len(rows) == 3000 and len({row.tid for row in rows}) > 1
    for number, row in enumerate(rows):
        assert row.address == FIXED + 4 * number, rows[max(0, number - 1):number + 3]
    times = [row.time_ns for row in rows]
    assert times == sorted(times)


@pytest.mark.parametrize("mode, flags", [("plain", []), ("atomics", []), ("calls", []),
                                         ("plain", ["--skip", "1000", "--run", "100G"])])
def test_threads_on_one_processor_take_turns_in_the_trace(furrow, build, mode, flags):
    result = furrow.record_whole(build("one_processor.c"), mode, flags=flags)
    turns = int(result.stdout)
    furrow("pack", "--from", "100", "-o", "packed.furrow", result.trace)
    for trace in (result.trace, "packed.furrow"):
        transfers = json.loads(furrow("sharing", "--json", "--watch", "line", trace).stdout)["transfers"]
        # The threads may miss a turn, as when one is preempted between its test and its store.
        assert turns // 2 <= transfers <= 4 * turns
