"""How fast `furrow phases` reads, and how well its representatives stand for the whole run."""
import json
from pathlib import Path
from typing import Any

from . import process, workloads
from .context import Bench
from .table import Column

WORKLOADS = ["bzip2", "cc1", "gnugo"]


def l1d_misses(furrow: Path, trace: Path, *selection: str) -> int:
    report = process.output_of(furrow, "cache", "--json", "--l1i", "none", "--l2", "none", "--llc", "none",
                               *selection, trace)
    return next(int(level["misses"]) for level in json.loads(report)["levels"] if level["name"] == "L1D")


def estimated_misses(furrow: Path, trace: Path, phases: list[dict[str, Any]]) -> float:
    """Each representative starts with a cold cache, as it would once it is cut out."""
    total = 0.0
    for phase in phases:
        stretch = [word for key in ("tid", "from", "count") for word in (f"--{key}", str(phase[key]))]
        total += l1d_misses(furrow, trace, *stretch) * phase["instructions"] / phase["count"]
    return total


def phases(bench: Bench, name: str) -> list[float]:
    recorder = bench.recorder()
    recorder.run(bench.workload(name))
    seconds, text = bench.timed(recorder.program, "phases", "--json", recorder.trace)
    result = json.loads(text)
    whole = l1d_misses(recorder.program, recorder.trace)
    estimate = estimated_misses(recorder.program, recorder.trace, result["phases"])
    return [result["instructions"] / seconds / 1e6, len(result["labels"]), len(result["phases"]),
            whole, estimate, 100 * (estimate / whole - 1)]


def section(bench: Bench) -> str:
    columns = [Column("million instructions a second", "{:.0f}"), Column("intervals", "{:.0f}"),
               Column("phases", "{:.0f}"), Column("L1D misses", "{:,.0f}"), Column("estimated", "{:,.0f}"),
               Column("error", "{:+.2f}%")]
    return bench.table("Phases: reading speed, and L1D misses estimated from the representatives", columns,
                       bench.choose(WORKLOADS, workloads.TEN), phases)
