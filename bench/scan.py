"""Scans, which every analysis reads through: their speed beside that of the bare decoder."""
from statistics import geometric_mean, median

from . import process, workloads
from .context import Bench
from .table import Column

# Sums of enum scan_want.
SCANS = {"flow": 1, "accesses": 2, "with stacks": 2 + 8, "with objects, in time order": 2 + 4 + 8 + 16}
DECODER_INSTRUCTIONS = 500_000_000


def speed(line: str) -> float:
    instructions, seconds, _ = line.split()
    return int(instructions) / float(seconds) / 1e6


def scanning(bench: Bench, name: str) -> list[float]:
    recorder = bench.recorder()
    recorder.run(bench.workload(name))
    folder = bench.build / "bench"
    rounds = []
    for _ in range(bench.repeats):
        bare = speed(process.output_of(folder / "read_speed", recorder.trace, "1", str(DECODER_INSTRUCTIONS)))
        scans = {title: speed(process.output_of(folder / "scan_speed", recorder.trace, str(wants)))
                 for title, wants in SCANS.items()}
        rounds.append([*scans.values(), scans["with stacks"] / bare])
    return [median(column) for column in zip(*rounds)]


def section(bench: Bench) -> str:
    columns = [Column(title, "{:.0f}", geometric_mean) for title in SCANS]
    columns.append(Column("with stacks, over one decoder", "{:.2f}x", geometric_mean))
    return bench.table("Scanning a whole trace: million instructions a second", columns,
                       bench.choose(workloads.TEN, workloads.TEN), scanning, "geometric mean")
