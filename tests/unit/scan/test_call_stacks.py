"""Call stacks and the order of threads, as analyses get them from a scan."""
import pytest

from programs import INCLUDE


@pytest.fixture
def stacks(run, support_tool):
    """stacks(trace, start) checks each marker's stack against its name, and returns the names."""
    def check(trace, start=0):
        lines = run([support_tool("print_scan"), "stacks", trace, start]).stdout.splitlines()
        names = [line.partition("|")[0] for line in lines]
        assert lines == [f"{name}| {name}".rstrip() for name in names]
        return names

    return check


@pytest.mark.parametrize("flags", [[], ["--detail", "flow"],
                                   ["--inside", "main", "--inside", "worker", "--inside", "coroutine"]])
def test_every_way_to_leave_a_function(furrow, build, stacks, flags):
    result = furrow.record(build("call_stacks.cc", "-O2", INCLUDE), flags=flags)
    names = stacks(result.trace)
    assert names.count("parent main") == 2
    assert len(names) == int(result.stdout) + 2


def test_stacks_after_a_seek(furrow, build, stacks):
    trace = furrow.record(build("call_stacks.cc", "-O2", INCLUDE)).trace
    lines = [line.split() for line in furrow("dump", "--function", "handler", trace).stdout.splitlines()]
    start = next(line[1] for line in lines if line[2:3] == ["value"])
    assert stacks(trace, start)[0] == "interrupted signals main"


@pytest.mark.parametrize("inside, callers", [("compare", "sort main"), ("interrupted", "signals main")])
def test_stacks_are_restated_after_gaps(furrow, build, stacks, inside, callers):
    trace = furrow.record(build("call_stacks.cc", "-O2", INCLUDE), flags=["--inside", inside]).trace
    assert callers in stacks(trace)


@pytest.mark.parametrize("way", ["add", "mutex", "spin"])
def test_contended_writes_come_in_their_true_order(furrow, build, run, support_tool, way):
    trace = furrow.record(build("contended.c"), way).trace

    def writes(name):
        lines = run([support_tool("print_scan"), "writes", trace, name]).stdout.splitlines()
        return [tuple(map(int, line.split())) for line in lines]

    true_order = [thread for thread, _ in sorted(writes("taken"), key=lambda write: write[1])]
    assert len(true_order) == 60000
    assert [thread for thread, _ in writes("counter")] == true_order
