"""How fast `furrow coverage` is, from its start to its summary."""
import time
from statistics import geometric_mean, median

from . import process, tools, workloads
from .context import Bench
from .table import Column


def covering(bench: Bench, name: str) -> list[float]:
    workload = bench.workload(name)
    recorder = tools.Furrow(bench.build / "furrow", "flow", bench.folder / "traces")
    recorder.run(workload)
    instructions = recorder.instructions()
    speeds, slowdowns = [], []
    for _ in range(bench.repeats):
        start = time.perf_counter()
        process.output_of(recorder.program, "coverage", recorder.trace)
        speeds.append(instructions / (time.perf_counter() - start) / 1e6)
        native = process.run(workload, [])
        slowdowns.append(process.run(workload, [str(recorder.program), "coverage", "--"]) / native)
    return [median(speeds), median(slowdowns)]


def section(bench: Bench) -> str:
    columns = [Column("a flow trace, million instructions a second", "{:.0f}", geometric_mean),
               Column("a command, wall time over native", "{:.1f}x", geometric_mean)]
    return bench.table("Coverage", columns, bench.choose(workloads.TEN, workloads.TEN), covering,
                       "geometric mean")
