"""How long `furrow report` takes, how large its page is, and what a budget costs in accuracy."""
import json

from . import process, workloads
from .context import Bench
from .table import Column

WORKLOADS = ["perl", "pigz-2threads"]
BUDGET = "600M"
LEVELS = ["L1D", "L2", "LLC"]


def report(bench: Bench, name: str) -> list[float]:
    recorder = bench.recorder()
    recorder.run(bench.workload(name))
    seconds, page = bench.timed(recorder.program, "report", "-o", "-", recorder.trace)
    quick_seconds, quick = bench.timed(recorder.program, "report", "--budget", BUDGET, "-o", "-",
                                       recorder.trace)
    data = json.loads(quick.partition('id="data">')[2].partition("</script>")[0])
    sample = data["function_misses"]
    whole = json.loads(process.output_of(recorder.program, "cache", "--json", recorder.trace))
    estimates, misses = ({level["name"]: level["misses"] for level in result["levels"]}
                         for result in (sample, whole))
    scale = sample["whole_instructions"] / sample["instructions"]
    return [data["instructions"] / 1e9, seconds, len(page.encode()) / 1e6, quick_seconds,
            *(scale * estimates[level] / misses[level] for level in LEVELS)]


def section(bench: Bench) -> str:
    columns = [Column("billion instructions", "{:.1f}"), Column("seconds", "{:.1f}"), Column("MB", "{:.2f}"),
               Column(f"seconds with --budget {BUDGET}", "{:.1f}"),
               *(Column(f"its {level} misses, over exact", "{:.2f}") for level in LEVELS)]
    return bench.table("Report: time, size, and what a budget costs in accuracy", columns,
                       bench.choose(WORKLOADS, workloads.TEN), report)
