"""What following objects adds to a scan, and the time and memory of `furrow sharing` and `furrow values`."""
import time
from statistics import geometric_mean, median

from . import process, workloads
from .context import Bench
from .table import Column

ALLOCATING = ["perl", "cc1", "python", "sqlite"]
THREADED = ["xz-2threads", "pigz-2threads"]
DISTINCT_VALUES = 20_000_000


def watching(bench: Bench, name: str) -> list[float]:
    """The program makes no flushes, so dump selects without printing."""
    recorder = bench.recorder()
    recorder.run(bench.workload(name))

    def seconds(*selection: str) -> float:
        start = time.perf_counter()
        process.output_of(recorder.program, "dump", "--kind", "flush", *selection, recorder.trace)
        return time.perf_counter() - start

    rounds = [(seconds(), seconds("--no-stack"), seconds("--watch", "heap:malloc"))
              for _ in range(bench.repeats)]
    return [median(times[column] / times[0] for times in rounds) for column in (1, 2)]


def sharing(bench: Bench, name: str) -> list[float]:
    wrapper = [str(bench.build / "furrow"), "sharing", "--"]
    usual = bench.workload(name)
    figures = [median(process.run(usual, wrapper) / process.run(usual, []) for _ in range(bench.repeats))]
    for workload in (usual, bench.workload(name, 10)):
        figures.append((process.peak_bytes(workload, wrapper) - process.peak_bytes(workload, [])) / 1e6)
    return figures


def profiling(bench: Bench, name: str) -> list[float]:
    inputs = workloads.Inputs(bench.folder, bench.percent / 100)
    headers = workloads.BENCH.parent / "include"
    program = inputs.program(str(workloads.BENCH / f"{name}.c"), "-O2", f"-I{headers}")
    wrapper = [str(bench.build / "furrow"), "values", "--"]
    count = inputs.scaled(DISTINCT_VALUES)
    usual, longer = (workloads.Workload(name, bench.folder, [program, str(count * times)])
                     for times in (1, 10))
    usual.stdin.touch()
    speed = median(count / process.run(usual, wrapper) / 1e6 for _ in range(bench.repeats))
    return [count, speed, process.peak_bytes(usual, wrapper) / 1e6, process.peak_bytes(longer, wrapper) / 1e6]


def section(bench: Bench) -> str:
    ratios = [Column(title, "{:.2f}x", geometric_mean) for title in ("--no-stack", "--watch heap:malloc")]
    memory = [Column("1x: furrow adds, MB", "{:.0f}"), Column("10x: furrow adds, MB", "{:.0f}")]
    tables = [
        bench.table("Selecting by object: wall time over a scan of every access", ratios,
                    bench.choose(ALLOCATING, workloads.TEN), watching, "geometric mean"),
        bench.table("Sharing, while the program runs", [Column("wall time over native", "{:.1f}x"), *memory],
                    bench.choose(THREADED, THREADED), sharing),
        bench.table("Values, while the program runs",
                    [Column("distinct values", "{:,.0f}"), Column("million a second", "{:.1f}"), *memory],
                    bench.choose(["distinct"], []), profiling),
    ]
    return "\n".join(filter(None, tables))
