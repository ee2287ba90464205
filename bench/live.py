"""Analysing a program while it runs: memory at two lengths, and time against recording first."""
import json
import time
from statistics import geometric_mean, median

from . import process, workloads
from .context import Bench
from .table import Column

WORKLOADS = ["bzip2", "sqlite", "pigz-2threads"]
SHORT = 0.1  # Of the usual length, since simulating takes far longer than recording.
QUESTION = ["cache", "-q", "--json"]  # It merges threads in time order, and is slower than the recorder.


def wrapper(bench: Bench) -> list[str]:
    result = bench.folder / "live.json"
    return [str(bench.build / "furrow"), *QUESTION, "--pass-status", "-o", str(result), "--"]


def live_memory(bench: Bench, name: str) -> list[float]:
    figures: list[float] = []
    for times in (1, 10):
        workload = bench.workload(name, SHORT * times)
        native = process.peak_bytes(workload, [])
        analysed = process.peak_bytes(workload, wrapper(bench))
        fetches = json.loads((bench.folder / "live.json").read_text())["levels"][0]["accesses"]
        figures += [fetches / 1e9, (analysed - native) / 1e6]
    return [*figures, figures[3] / figures[1]]


def live_time(bench: Bench, name: str) -> list[float]:
    workload = bench.workload(name, SHORT)
    recorder = bench.recorder()
    pairs = []
    for _ in range(bench.repeats):
        live = process.run(workload, wrapper(bench))
        recording = recorder.run(workload).seconds
        start = time.perf_counter()
        process.output_of(recorder.program, *QUESTION, recorder.trace)
        pairs.append((live, recording + time.perf_counter() - start))
        recorder.clear()
    return [median(live for live, _ in pairs), median(live / in_turn for live, in_turn in pairs)]


def section(bench: Bench) -> str:
    names = bench.choose(WORKLOADS, workloads.TEN)
    if not names:
        return ""
    columns = [column for times in ("1x", "10x") for column in (
        Column(f"{times}: billion fetches", "{:.1f}"), Column(f"{times}: furrow adds, MB", "{:.0f}"))]
    memory = bench.table("`cache -- COMMAND`: peak memory, at one length and ten times that",
                         [*columns, Column("growth", "{:.2f}x")], names, live_memory)
    columns = [Column("live, s", "{:.2f}"), Column("over `record`, then `cache`", "{:.2f}x", geometric_mean)]
    times = bench.table("`cache -- COMMAND`: wall time", columns, names, live_time, "geometric mean")
    return f"{memory}\n{times}"
