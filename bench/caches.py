"""`cache` against Cachegrind, the memory of `cache` and `reuse` at two lengths, and the error of a sample."""
import json
from pathlib import Path
from statistics import geometric_mean, mean, median
from typing import Any

from . import process, workloads
from .context import Bench
from .table import Column

FIRST, LAST = "32768,8,64", "8388608,16,64"
# Cachegrind has no second level and no TLBs. It has no coherence either, but furrow keeps its own.
WITH_TLBS = ["cache", "--l1i", FIRST, "--l1d", FIRST, "--l2", "none", "--llc", LAST]
CACHE = [*WITH_TLBS, "--itlb", "none", "--dtlb", "none", "--stlb", "none"]
QUESTIONS = {"totals": CACHE, "with TLBs": WITH_TLBS, "`--by line`": [*CACHE, "--by", "line"],
             "`--by object`, with TLBs": [*WITH_TLBS, "--by", "object"]}
CACHEGRIND = ["valgrind", "-q", "--tool=cachegrind", "--cache-sim=yes", "--cachegrind-out-file=/dev/null",
              f"--I1={FIRST}", f"--D1={FIRST}", f"--LL={LAST}"]
SHORT = 0.05  # Of the usual length.
MEMORY_WORKLOADS = ["perl", "stencil", "pigz-2threads"]
SAMPLE = 100


def result_path(bench: Bench) -> Path:
    return bench.folder / "caches.json"


def asking(bench: Bench, question: list[str]) -> list[str]:
    return [str(bench.build / "furrow"), *question, "-q", "--json", "--pass-status", "-o",
            str(result_path(bench)), "--"]


def answer(bench: Bench) -> Any:
    return json.loads(result_path(bench).read_text())


def against_cachegrind(bench: Bench, name: str) -> list[float]:
    workload = bench.workload(name)
    process.run(workload, [])  # Brings the program and its inputs into the page cache.
    commands = [CACHEGRIND, *(asking(bench, question) for question in QUESTIONS.values())]
    theirs, *ours = zip(*([process.run(workload, command) for command in commands]
                          for _ in range(bench.repeats)))
    ratios = [median(time / peer for time, peer in zip(times, theirs)) for times in ours]
    return [answer(bench)["instructions"] / 1e9, median(theirs), *ratios]


def model_memory(bench: Bench, name: str) -> list[float]:
    figures: list[float] = []
    for times in (1, 10):
        workload = bench.workload(name, SHORT * times)
        peaks = [process.peak_bytes(workload, asking(bench, verb)) / 1e6 for verb in (CACHE, ["reuse"])]
        figures += [answer(bench)["instructions"] / 1e9, answer(bench)["footprint_bytes"] / 1e6, *peaks]
    return figures


def sample_error(bench: Bench, name: str) -> list[float]:
    question = ["reuse", "--sample", str(SAMPLE), "--measure-error"]
    process.run(bench.workload(name, SHORT * 2), asking(bench, question))
    return [100 * answer(bench)["mean_error"], 100 * answer(bench)["max_error"]]


def section(bench: Bench) -> str:
    names = bench.choose(workloads.TEN, workloads.TEN)
    columns = [Column("billion instructions", "{:.2f}"), Column("Cachegrind, s", "{:.2f}"),
               *(Column(title, "{:.2f}", geometric_mean) for title in QUESTIONS)]
    times = bench.table("`cache -- COMMAND`: wall time over Cachegrind's",
                        columns, names, against_cachegrind, "geometric mean")
    columns = [Column(f"{length}: {title}", style) for length in ("1x", "10x") for title, style in (
        ("billion instructions", "{:.2f}"), ("footprint", "{:.1f}"), ("`cache`", "{:.0f}"),
        ("`reuse`", "{:.0f}"))]
    memory = bench.table("`cache` and `reuse` of a command: peak memory in MB, the command's included",
                         columns, bench.choose(MEMORY_WORKLOADS, workloads.TEN), model_memory)
    columns = [Column("mean", "{:.3f}", mean), Column("largest", "{:.3f}", mean)]
    errors = bench.table(f"`reuse --sample {SAMPLE}`: error of the miss ratio, in percentage points", columns,
                         names, sample_error, "mean")
    return "\n".join(filter(None, [times, memory, errors]))
