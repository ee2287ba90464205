"""Instructions that steer the caches, from the recorder to the model."""
import json

import pytest

LINES = 256
CACHES = ["--l1i", "32K,8,64", "--l1d", "32K,8,64", "--l2", "1M,16,64", "--llc", "8M,16,64"]


@pytest.mark.parametrize("steps, misses, reads, writes", [
    ("store load", "111", 1, 0),
    ("movnti load", "111", 1, 1),
    ("movntdq", "000", 0, 1),
    ("load maskmovdqu load", "222", 2, 1),
    ("store movntdq", "111", 1, 2),
    ("prefetcht0 load", "000", 1, 0),
    ("prefetcht1 load", "100", 1, 0),
    ("prefetcht2 load", "110", 1, 0),
    ("prefetchnta load", "000", 1, 0),
    ("store clflush load", "222", 2, 1),
])
def test_misses_and_traffic(furrow, build, steps, misses, reads, writes):
    trace = furrow.record(build("cache_hints.c"), *steps.split()).trace

    def ask(verb, *words):
        return json.loads(furrow(verb, "--json", *words, trace).stdout)
    result = ask("cache", *CACHES, "--watch", "steered")
    assert [level["misses"] for level in result["levels"][1:]] == [int(digit) * LINES for digit in misses]
    assert (result["memory_reads"], result["memory_writes"]) == (reads * LINES, writes * LINES)
    assert ask("cache", *CACHES) == ask("cache", *CACHES, "--plain")

    one = ask("cache", "--cores", "1", "--l1d", "8K,full,64", "--software-prefetch", "no")["levels"][1]
    assert [point["misses"] for point in ask("reuse", "--sizes", "8K")["curve"]] == [one["misses"]]
