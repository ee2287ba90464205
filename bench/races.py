"""`furrow races`: time against Helgrind, memory at two lengths, and scores on the labelled set."""
import json
import subprocess
import sys
from pathlib import Path
from statistics import median

from . import process, workloads
from .context import Bench
from .table import Column, Row, render

TIME_WORKLOADS = ["xz-2threads", "pigz-2threads"]
MEMORY_WORKLOADS = ["pigz-2threads", "locks", "short-threads"]
LABELLED = workloads.BENCH.parent / "tests" / "programs" / "races"
LABELLED_SOURCES = ["locks.c", "memory.c", "atomics.c", "cpp.cc", "omp.c"]
HELGRIND = ["valgrind", "-q", "--tool=helgrind"]
PEER_SECONDS = 120


def wrapper(bench: Bench) -> list[str]:
    """A report makes it exit with 1, and so fails the run: these workloads have no races."""
    return [str(bench.build / "furrow"), "races", "-q", "--pass-status", "-o", "/dev/null", "--"]


def races_time(bench: Bench, name: str) -> list[float]:
    """At half the usual length: Helgrind takes over a minute for the whole."""
    workload = bench.workload(name, 0.5)
    pairs = [(process.run(workload, wrapper(bench)), process.run(workload, HELGRIND))
             for _ in range(bench.repeats)]
    return [process.run(workload, []), median(ours for ours, _ in pairs), median(peer for _, peer in pairs),
            median(ours / peer for ours, peer in pairs)]


def races_memory(bench: Bench, name: str) -> list[float]:
    short, long = (process.peak_bytes(bench.workload(name, times), wrapper(bench)) for times in (0.1, 1))
    return [short / 1e6, long / 1e6, long / short]


def section(bench: Bench) -> str:
    columns = [Column("native, s", "{:.2f}"), Column("furrow, s", "{:.1f}"), Column("Helgrind, s", "{:.1f}"),
               Column("furrow over Helgrind", "{:.2f}x")]
    times = bench.table("`races -- COMMAND`: wall time", columns, bench.choose(TIME_WORKLOADS, workloads.TEN),
                        races_time)
    columns = [Column("1x, MB", "{:.0f}"), Column("10x, MB", "{:.0f}"), Column("growth", "{:.2f}x")]
    memory = bench.table("`races -- COMMAND`: peak memory, at one length and ten times that", columns,
                         bench.choose(MEMORY_WORKLOADS, MEMORY_WORKLOADS), races_memory)
    return "\n".join(filter(None, [times, memory]))


def labelled_cases(folder: Path) -> list[tuple[Path, str, bool]]:
    """Each case's program, name, and whether it is racy."""
    cases = []
    for source in LABELLED_SOURCES:
        program = folder / Path(source).stem
        process.output_of("g++" if source.endswith(".cc") else "gcc", "-O1", "-g", "-D_GNU_SOURCE",
                          "-pthread", *["-fopenmp"] * (source == "omp.c"), LABELLED / source, "-o", program)
        for name, label in map(str.split, process.output_of(program).splitlines()):
            cases.append((program, name, label == "racy"))
    return cases


def reports_a_race(bench: Bench, tool: str, program: Path, name: str) -> bool | None:
    """None if the run failed. Valgrind's other complaints, such as of lock order, do not count."""
    if tool == "furrow":
        command = [str(bench.build / "furrow"), "races", "--json", "--"]
    else:
        command = ["valgrind", "-q", f"--tool={tool}", "--fair-sched=yes"]
    try:
        result = subprocess.run([*command, str(program), name], capture_output=True, text=True,
                                errors="replace", timeout=PEER_SECONDS)
    except subprocess.TimeoutExpired:
        return None
    if tool == "furrow":
        return bool(json.loads(result.stdout)["races"]) if result.returncode in (0, 1) else None
    found = "Possible data race" in result.stderr or "Conflicting " in result.stderr
    return found if found or result.returncode == 0 else None


def scores_section(bench: Bench) -> str:
    if bench.workload_names is not None:
        return ""
    cases = labelled_cases(bench.folder)
    racy_count = sum(is_racy for _, _, is_racy in cases)
    rows: list[Row] = []
    for tool in "furrow", "helgrind", "drd":
        verdicts = [(name, is_racy, reports_a_race(bench, tool, program, name))
                    for program, name, is_racy in cases]
        wrong = [f"{name} ({verdict})" for name, is_racy, verdict in verdicts if verdict is not is_racy]
        print(f"{tool} is wrong on: {', '.join(wrong) or 'nothing'}", file=sys.stderr)
        rows.append((tool, [sum(is_racy and verdict is True for _, is_racy, verdict in verdicts),
                            sum(not is_racy and verdict is True for _, is_racy, verdict in verdicts),
                            sum(verdict is None for _, _, verdict in verdicts)]))
    columns = [Column(f"racy cases found, of {racy_count}", "{:.0f}"),
               Column(f"clean cases reported, of {len(cases) - racy_count}", "{:.0f}"),
               Column("runs that failed", "{:.0f}")]
    return render("Data races: scores on the labelled set", columns, rows)
