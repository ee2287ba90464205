"""What `furrow paths -- COMMAND` costs: time, and memory beside the number of distinct paths."""
import json
from statistics import geometric_mean, median

from . import process, workloads
from .context import Bench
from .table import Column


def profiling(bench: Bench, name: str) -> list[float]:
    workload = bench.workload(name)
    result = bench.folder / "paths.json"
    wrapper = [str(bench.build / "furrow"), "paths", "--pass-status", "--json", "-o", str(result), "--"]
    native_bytes = process.peak_bytes(workload, [])
    added_bytes = process.peak_bytes(workload, wrapper) - native_bytes
    slowdowns = []
    for _ in range(bench.repeats):
        native = process.run(workload, [])
        slowdowns.append(process.run(workload, wrapper) / native)
    profile = json.loads(result.read_text())
    return [median(slowdowns), profile["instructions"], profile["distinct"], added_bytes / 1e6]


def section(bench: Bench) -> str:
    columns = [Column("wall time over native", "{:.1f}x", geometric_mean), Column("instructions", "{:,.0f}"),
               Column("distinct paths", "{:,.0f}"), Column("MB added, with the recorder", "{:.0f}")]
    return bench.table("Path profile of a command", columns, bench.choose(workloads.TEN, workloads.TEN),
                       profiling, "geometric mean")
