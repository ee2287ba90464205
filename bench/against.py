"""This build over another, in paired runs: wall time, the size of traces, and the speed of reading."""
import sys
from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from statistics import geometric_mean, median

from . import process, tools, workloads
from .context import Bench
from .table import Column

TOOLS = ["full", "flow", "skip", "events", "small"]
WARM_RUNS = 2  # Recordings before a warm one.
WARM_PAIRS = 7  # For each round, since these runs are short.
SMALL_SHARE = 0.25  # Of the usual length.


def recorders(bench: Bench, tool: str) -> list[tools.Furrow]:
    assert bench.against
    return [tools.Furrow(program, tool, bench.folder / "traces")
            for program in (bench.build / "furrow", bench.against)]


def in_pairs(rounds: int) -> Iterable[tuple[int, int]]:
    """The order of the two builds in each round. They take turns to go first."""
    return ((0, 1) if number % 2 else (1, 0) for number in range(rounds))


def ratio(ours: Iterable[float], theirs: Iterable[float]) -> float:
    return median(one / other for one, other in zip(ours, theirs, strict=True))


def recording(tool: str, is_warm: bool, bench: Bench, name: str) -> list[float]:
    workload = bench.workload(name, SMALL_SHARE if tool == "small" else 1)
    builds = recorders(bench, tool)
    process.run(workload, [])  # Brings the program and its inputs into the page cache.
    for _ in range(WARM_RUNS if is_warm else 0):
        builds[0].run(workload, is_warm)
    native: list[float] = []
    results: list[list[tools.Result]] = [[], []]
    for order in in_pairs(bench.repeats * (WARM_PAIRS if is_warm else 1)):
        native.append(process.run(workload, [], is_warm=is_warm))
        for index in order:
            results[index].append(builds[index].run(workload, is_warm))
            builds[index].clear()  # Or the kernel would write it out during the next run.
    seconds = [[result.seconds for result in runs] for runs in results]
    sizes = [[result.size_bytes for result in runs] for runs in results]
    return [ratio(seconds[0], native), ratio(seconds[1], native), ratio(*seconds), ratio(*sizes)]


def reading(bench: Bench, name: str) -> list[float]:
    """Each build verifies its own trace, which decodes every address."""
    seconds: list[list[float]] = [[], []]
    builds = recorders(bench, "full")
    once = replace(bench, repeats=1)
    for order in in_pairs(bench.repeats):
        for index in order:
            builds[index].run(bench.workload(name))
            seconds[index].append(once.timed(builds[index].program, "verify", builds[index].trace)[0])
    return [median(seconds[0]), median(seconds[1]), ratio(*seconds)]


def section(bench: Bench) -> str:
    if not bench.against:
        print("against: no other build was given with --against", file=sys.stderr)
        return ""
    columns = [Column("this build over native", "{:.1f}x", geometric_mean),
               Column("the other over native", "{:.1f}x", geometric_mean),
               Column("time, this over the other", "{:.2f}", geometric_mean),
               Column("size, this over the other", "{:.3f}", geometric_mean)]
    rows = [(tool, "the ten workloads", workloads.TEN) for tool in TOOLS]
    rows += [("full", "held-out programs", workloads.HELD_OUT), ("full", "JITs", workloads.JITS),
             ("full", "locks, short processes and builds", workloads.OTHERS),
             ("full", "short commands", workloads.SHORT)]
    tables = []
    for tool, title, group in rows:
        if tool in bench.tool_names:
            is_warm = group is workloads.SHORT
            heading = f"Against another build: {tool}, {title}, {'warm' if is_warm else 'cold'}"
            tables.append(bench.table(heading, columns, bench.choose(group, group),
                                      partial(recording, tool, is_warm),
                                      None if group is workloads.OTHERS else "geometric mean"))
    if "full" in bench.tool_names:
        columns = [Column("this build, s", "{:.2f}"), Column("the other, s", "{:.2f}"),
                   Column("this over the other", "{:.2f}", geometric_mean)]
        tables.append(bench.table("Against another build: `verify`", columns,
                                  bench.choose(workloads.TEN, workloads.TEN), reading, "geometric mean"))
    return "\n".join(filter(None, tables))
