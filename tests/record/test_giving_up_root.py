"""A process that gives up root is moved to a new runtime, and keeps its place in windows and hooks."""
import re

import pytest

from programs import FIXED, needs_root, stored_words

pytestmark = needs_root


@pytest.fixture
def record(furrow, build):
    program = build("giving_up_root.c", "-static")
    return lambda *flags: furrow.record_whole(program, flags=flags, launcher=["setarch", "-R"])


@pytest.mark.parametrize("flags", ["--start-at begin", "--inside work"])
def test_a_region_stays_open(furrow, record, flags):
    result = record(*flags.split())
    assert stored_words(furrow, result.trace) == list(range(20))
    assert {window["window"] for window in result.info["windows"]} == {0}


def test_instructions_are_counted_on(furrow, record):
    whole = furrow.rows(record().trace, "--kind", "write")
    first, last = (next(row.instr for row in whole if row.address == FIXED + 4 * word) for word in (5, 15))
    result = record("--skip", first, "--run", last - first, "--rest", "1G", "--repeat", 0)
    assert stored_words(furrow, result.trace) == list(range(5, 15))


def test_hooks_go_on(furrow, record):
    trace = record("--detail", "events", "--capture", "work", "--probe", "store:edi:7").trace
    dump = furrow("dump", trace).stdout
    assert re.findall(r"(?:work|store:edi:7) = (\d+)", dump) == ["6", "13", "65534"]
