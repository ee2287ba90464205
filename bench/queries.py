"""How long `furrow sql` takes over a long trace."""
import time
from statistics import median

from . import process, workloads
from .context import Bench
from .table import Column


def querying(bench: Bench, name: str) -> list[float]:
    recorder = bench.recorder()
    recorder.run(bench.workload(name))
    tid, length = max(recorder.thread_lengths().items(), key=lambda item: item[1])

    def ask(query: str) -> tuple[float, str]:
        start = time.perf_counter()
        text = process.output_of(recorder.program, "sql", "--format", "csv", recorder.trace, query)
        return time.perf_counter() - start, text.split()[1]

    narrow = [ask(f"SELECT max(address) FROM accesses WHERE tid = {tid} AND kind = 'read' AND "
                  f"instr BETWEEN {length * tenth // 10} AND {length * tenth // 10 + 1000}")
              for tenth in range(1, 10)]
    block = ask("SELECT address FROM allocations LIMIT 1 OFFSET 100")[1]
    by_address = f"SELECT count(*) FROM accesses WHERE address = {block}"
    seconds = median(ask(by_address)[0] for _ in range(bench.repeats))
    return [length, max(took for took, _ in narrow), length / seconds / 1e6]


def section(bench: Bench) -> str:
    columns = [Column("instructions", "{:,.0f}"),
               Column("by thread and instruction: slowest of 9, s", "{:.3f}"),
               Column("by address: million instructions a second", "{:.0f}")]
    return bench.table("Narrow SQL queries", columns, bench.choose(["perl"], workloads.TEN), querying)
