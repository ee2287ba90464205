"""Scans, which every analysis reads through: their speed beside that of the bare decoder."""
from statistics import geometric_mean, median

from . import process, workloads
from .context import Bench
from .table import Column

# Fields of struct scan_request.
SCANS = {"flow": ["flow"], "accesses": ["accesses"], "with stacks": ["accesses", "stacks"],
         "with objects, in time order": ["accesses", "events", "stacks", "objects"]}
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
        scans = {title: speed(process.output_of(folder / "scan_speed", recorder.trace, *needs))
                 for title, needs in SCANS.items()}
        rounds.append([*scans.values(), scans["with stacks"] / bare])
    return [median(column) for column in zip(*rounds)]


def section(bench: Bench) -> str:
    columns = [Column(title, "{:.0f}", geometric_mean) for title in SCANS]
    columns.append(Column("with stacks, over one decoder", "{:.2f}x", geometric_mean))
    return bench.table("Scanning a whole trace: million instructions a second", columns,
                       bench.choose(workloads.TEN, workloads.TEN), scanning, "geometric mean")
