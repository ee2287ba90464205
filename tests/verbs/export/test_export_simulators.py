"""`furrow export` for simulators. Each file is read as its simulator reads it, and held against `dump`.
test_export_hot_code.py holds them against the processor.
"""
import csv
import json
import re
import resource
import shlex
from types import SimpleNamespace

import pytest
import simulator_readers as readers

NEAR, FAR = 0x200000000, 0x300000000
TINY_CACHES = ["--l1i", "1K,full,64", "--l1d", "1K,full,64", "--l2", "none", "--llc", "none"]
MEMORY_FORMATS = ["ramulator", "ramulator1", "dramsim3"]
FORMATS = ["champsim", "dinero", "dinero-din", "hybrid-cache", "ramulator-cpu", "ramulator1-cpu",
           "ramulator1-raw", *MEMORY_FORMATS]
recordings = {}


@pytest.fixture
def recorded(furrow, tmp_path_factory):
    """recorded(command, flags) gives a `trace` and its `rows`, made once."""
    def record(command, flags=()):
        key = (*command, *flags)
        if key not in recordings:
            trace = furrow.record(*command, flags=flags, name=tmp_path_factory.mktemp("trace") / "t").trace
            recordings[key] = SimpleNamespace(trace=trace, rows=furrow.rows(trace))
        return recordings[key]

    return record


@pytest.fixture
def program(build):
    return build("simulated.S", "-nostdlib", "-static", "-no-pie")


@pytest.fixture
def hard(recorded, program):
    return recorded([program])


@pytest.fixture
def export(furrow):
    """export(format, name, *more) is the CompletedProcess, with the `path` of that name."""
    def run(name, output, *more, **options):
        result = furrow("export", "--format", name, "-o", output, *more, **options)
        result.path = furrow.folder / output
        return result

    return run


def count_of(result, what):
    match = re.search(rf"^furrow: {what}.*: (\d+)$", result.stderr, re.MULTILINE)
    return int(match[1]) if match else 0


def tiny_requests(rows, **options):
    return [request[1:] for request in readers.renumbered(readers.misses(rows, 16, **options))]


def closing_command(result):
    last = result.stderr.splitlines()[-1]
    assert last.startswith("furrow: run: ")
    return shlex.split(last)[2:]


@pytest.mark.parametrize("name", ["a b.champsim", "a.champsim.gz", "a.champsim.xz", "a.tgz"])
def test_champsim_holds_each_instruction(export, hard, name):
    result = export("champsim", name, hard.trace)
    expected = readers.instructions(hard.rows)
    assert readers.champsim_instructions(result.path) == expected
    assert count_of(result, "further records") == len(expected) - hard.rows[-1].instr - 1 == 2 * 40 - 5
    assert count_of(result, "prefetches and flushes") == 2
    assert count_of(result, "taken branches with a false target") == 1
    assert closing_command(result) == ["champsim", "--warmup-instructions", "0", "--simulation-instructions",
                                       str(len(expected) - 1), name]


def test_champsim_registers(export, hard, program, run):
    symbols = map(str.split, run(["nm", program]).stdout.splitlines())
    places = {name: int(address, 16) for address, _, name in symbols}
    result = export("champsim", "a", hard.trace)
    records = readers.champsim(result.path)
    by_pc = {record.pc: record for record in records}
    for label, kind, written, read in [
            ("near_store", None, [], [7, 10]), ("wide_store", None, [], [7, 35]),
            ("modify", None, [25], [5, 7, 9]), ("long_nop", None, [], []),
            ("push", None, [6], [6, 18]), ("pop", None, [6, 18], [6]),
            ("multiply", None, [8, 10], [10, 12]), ("exchange_add", None, [12, 13], [12, 13]),
            ("compare_exchange", None, [10, 25], [5, 7, 10, 12]), ("string", None, [3, 9], [3, 4, 9, 25]),
            ("loop", "conditional", [9, 26], [9, 26]),
            ("counter_branch", "conditional", [26], [9, 26]), ("taken", "conditional", [26], [25, 26]),
            ("jump", "jump", [26], []), ("register_jump", "indirect jump", [26], [8]),
            ("table_jump", "indirect jump", [26], [73]), ("stack_jump", "indirect jump", [26], [73]),
            ("call", "call", [6, 26], [6, 26]), ("register_call", "indirect call", [6, 26], [6, 8, 26]),
            ("table_call", "indirect call", [6, 26], [6, 26, 73]),
            ("stack_call", "indirect call", [6, 26], [6, 26, 73]), ("return", "return", [6, 26], [6])]:
        record = by_pc[places[label]]
        found = (readers.branch_kind(record), sorted(record.registers_written), sorted(record.registers_read))
        assert found == (kind, written, read), label
    assert readers.branch_kind(by_pc[places["system_call"]]) is None
    assert [record.taken for record in records if record.pc == places["loop"]] == [1, 1, 0]
    assert (by_pc[places["near_store"]].written, by_pc[places["far_store"]].written) == ([NEAR], [FAR])
    assert count_of(result, "registers left out") == 3 + 4  # mul, xadd and the string; four syscalls.
    *earlier, last = (record for record in records if record.pc == places["string"])
    assert earlier and all((record.registers_written, record.registers_read) == ([], last.registers_read)
                           for record in earlier)


def test_champsim_branches(export, furrow, hard):
    """Also in compiled code: that of the dynamic linker."""
    compiled = furrow.record("true", flags=["--run", "10k"]).trace
    for trace, rows in (hard.trace, hard.rows), (compiled, furrow.rows(compiled, "--kind", "fetch")):
        lengths = {row.pc: row.size for row in rows if row.kind == "fetch"}
        records = readers.champsim(export("champsim", "a", trace).path)
        for record, following in zip(records, records[1:]):
            if following.pc == record.pc and not record.registers_written:  # Its instruction goes on.
                assert not record.is_branch and not record.taken
                continue
            kind, has_jumped = readers.branch_kind(record), following.pc != record.pc + lengths[record.pc]
            assert kind != "other" and record.is_branch == bool(kind)
            assert record.taken == (has_jumped or kind not in (None, "conditional"))


def test_champsim_of_threads(export, furrow, recorded, program):
    run = recorded([program, "thread"])
    export("champsim", "%t.gz", run.trace)
    tids = {row.tid for row in run.rows}
    assert len(tids) > 1 and {path.name for path in furrow.folder.iterdir()} == {f"{tid}.gz" for tid in tids}
    for tid in tids:
        rows = [row for row in run.rows if row.tid == tid]
        records = readers.champsim(furrow.folder / f"{tid}.gz")
        assert [(record.pc, record.written, record.read) for record in records] == readers.instructions(rows)

    result = export("champsim", "all.champsim.gz", run.trace)
    assert "%t" in result.stderr and len(list(furrow.folder.glob("all*.champsim.gz"))) == len(tids)
    assert "one pipe" in export("champsim", "-", run.trace, status=2).stderr


def test_windows_and_warmup(export, furrow, recorded, program):
    run = recorded([program], "--skip 200 --warmup 300 --run 600 --rest 100 --repeat 3".split())
    result = export("champsim", "w%w", run.trace)
    for window in range(3):
        rows = [row for row in run.rows if row.window == window]
        assert readers.champsim_instructions(furrow.folder / f"w{window}") == readers.instructions(rows)
    assert closing_command(result)[1:] == "--warmup-instructions 300 --simulation-instructions 599 w2".split()
    assert "warm-up" in furrow("dump", "--format", "lackey", run.trace).stderr
    assert count_of(export("ramulator-cpu", "r%w", run.trace), "instructions of warm-up") == 900
    assert count_of(export("dinero", "d", run.trace), "instructions of warm-up") == 900
    result = export("ramulator", "r", *TINY_CACHES, run.trace)
    assert readers.memory_requests("ramulator", result.path.read_text()) == tiny_requests(run.rows)


@pytest.mark.parametrize("warmup", [10, 100])
def test_counts_are_the_simulators_own(export, recorded, program, warmup):
    """The string, which takes further records, lies after the short warm-up and within the long one."""
    run = recorded([program], ["--warmup", str(warmup), "--run", "4000"])
    warm, counted = ([row for row in run.rows if row.warmup == flag] for flag in (1, 0))
    command = closing_command(export("champsim", "a", run.trace))
    assert [int(command[2]), int(command[4]) + 1] == \
        [len(readers.instructions(warm)), len(readers.instructions(counted))]

    result = export("ramulator1-raw", "b", run.trace)
    accesses = list(readers.by_lines(row for row in warm if row.kind in ("read", "write")))
    true_warmup = warmup + len(accesses) - len({row.instr for row in accesses})
    skipped, limit = map(int, re.findall(r"_insts = (\d+)", result.stderr))
    assert skipped + limit == sum(line[0] + 1 for line in readers.raw_lines(result.path.read_text()))
    assert skipped == min(true_warmup, (skipped + limit - 5) // 2)
    assert count_of(result, "instructions of warm-up") == true_warmup - skipped


@pytest.mark.parametrize("name", ["champsim", "hybrid-cache"])
def test_more_windows_than_open_files(export, furrow, program, name):
    trace = furrow.record(program, flags=["--run", "10", "--rest", "10", "--repeat", "110"]).trace
    export(name, "w%w.gz", trace, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (90, 90)))
    assert len(list(furrow.folder.glob("w*.gz"))) == 110


def test_champsim_filters(export, furrow, recorded, program):
    trace = recorded([program]).trace
    rows = furrow.rows(trace, "--function", "sweep")
    result = export("champsim", "a", "--function", "sweep", trace)
    assert readers.champsim_instructions(result.path) == readers.instructions(rows)
    assert count_of(result, "taken branches with a false target") == 1
    export("champsim", "a", "--function", "sweep", "--kind", "write", trace)
    assert readers.champsim_instructions(result.path) == \
        [(pc, written, []) for pc, written, _ in readers.instructions(rows)]


@pytest.mark.parametrize("selection", [[], ["--kind", "write"], ["--from=25", "--count=40"], ["--no-stack"]])
def test_dinero(export, furrow, hard, selection):
    rows = furrow.rows(hard.trace, *selection) if selection else hard.rows
    letters = {"fetch": "i", "read": "r", "write": "w", "prefetch": "m", "flush": "cv"}
    expected = [(letter, f"{row.address:x}", f"{row.size:x}") for row in rows for letter in letters[row.kind]]
    result = export("dinero", "a.gz", *selection, hard.trace)
    assert readers.fields(readers.unpack(result.path).decode(), r"(\w) (\w+) (\w+)") == expected
    assert closing_command(result)[:7] == ["gzip", "-dc", "a.gz", "|", "dineroIV", "-informat", "D"]
    result = export("dinero-din", "-", *selection, hard.trace)
    assert readers.fields(result.stdout, r"(\d) (\w+)") == \
        [(str("rwimcv".index(letter)), f"{row.address:x}")
         for row in readers.by_lines(rows) for letter in letters[row.kind]]
    assert count_of(result, "records that reach past") == sum(row.address % 4 + row.size > 4 for row in rows)


def test_processes_get_files_of_their_own(export, furrow, recorded, program):
    run = recorded([program, "child", "process"])
    export("dinero-din", "a.din", "--kind", "write", run.trace)
    writes = [row for row in readers.by_lines(run.rows) if row.kind == "write"]
    expected = ["".join(f"1 {row.address:x}\n" for row in writes if row.image == image) for image in (0, 1)]
    assert [(furrow.folder / name).read_text() for name in ("a.din", "a-2.din")] == expected


@pytest.mark.parametrize("name", ["a.txt", "a.out", "a.txt.gz", "a.slots"])
def test_hybrid_cache(export, hard, name):
    result = export("hybrid-cache", name, hard.trace)
    assert (result.path.read_bytes()[:2] == b"\x1f\x8b") == name.endswith(("out", "gz"))
    assert readers.hybrid_cache(result.path) == [(row.address, row.kind, row.size, 0, row.pc)
                                                 for row in readers.by_lines(hard.rows)
                                                 if row.kind not in ("prefetch", "flush")]
    assert count_of(result, "prefetches and flushes") == 2
    assert closing_command(result) == ["roeval", "-n", "1", name]


def test_hybrid_cache_numbers_threads(export, recorded, program):
    run = recorded([program, "thread"])
    records = readers.hybrid_cache(export("hybrid-cache", "a.txt", "--kind", "write", run.trace).path)
    tids = {row.tid for row in run.rows}
    found = [[record[0] for record in records if record[3] == number] for number in range(len(tids))]
    writes = [row for row in readers.by_lines(run.rows) if row.kind == "write"]
    expected = [[row.address for row in writes if row.tid == tid] for tid in tids]
    assert sorted(found) == sorted(expected)


@pytest.mark.parametrize("name", MEMORY_FORMATS)
@pytest.mark.parametrize("kinds", ["fetch,read,write,prefetch", "write"])
def test_memory_requests(export, hard, name, kinds):
    selection = ["--kind", kinds] if kinds == "write" else []
    expected = tiny_requests(hard.rows, kept=lambda row: row.kind in kinds)
    result = export(name, "a", *TINY_CACHES, *selection, hard.trace)
    assert readers.memory_requests(name, result.path.read_text()) == expected


def test_requests_are_those_that_cache_counts(export, furrow, recorded, program):
    options = ["--l1d", "1K,2,64", "--l2", "2K,2,64", "--llc", "8K,4,64", "--prefetch", "next-line",
               "--warm-first", "300", recorded([program, "thread"]).trace]
    counts = json.loads(furrow("cache", "--json", *options).stdout)
    requests = readers.memory_requests("ramulator", export("ramulator", "-", *options).stdout)
    writes = [is_write for _, is_write in requests]
    assert (writes.count(False), writes.count(True)) == (counts["memory_reads"], counts["memory_writes"])


def test_dramsim3_cycles(export, hard):
    result = export("dramsim3", "a.gz", "--ipc", "3", *TINY_CACHES, hard.trace)
    cycles = [-1]
    for instr, _, _ in readers.misses(hard.rows, 16):
        cycles.append(max(cycles[-1] + 1, (instr + 1) // 3))
    assert [int(line.split()[2]) for line in readers.unpack(result.path).splitlines()] == cycles[1:]
    command = closing_command(result)
    assert command[:3] == ["gzip", "-dk", "a.gz"] and command[-2:] == ["-t", "a"]
    assert int(command[-3]) > cycles[-1] and "unified_queue = True" in command[5]


def test_dramsim3_has_time_for_conflicts(export, furrow, build):
    """Rows of one bank take turns, so that each request needs the 74 cycles of tRC."""
    source = furrow.folder / "rows.s"
    source.write_text(""".globl _start
        _start: mov $1024, %ecx; mov $table, %esi
        1: mov (%rsi), %eax; add $4096, %esi; loop 1b
        mov $1600, %ecx
        2: imul $64 * 4096, %ecx, %eax; and $1024 * 4096 - 1, %eax; mov table(%rax), %eax; loop 2b
        mov $60, %eax; xor %edi, %edi; syscall
        .lcomm table, 1024 * 4096\n""")
    trace = furrow.record(build(source, "-nostdlib", "-static")).trace
    result = export("dramsim3", "a", "--l1d", "1K,2,64", "--l2", "none", "--llc", "none", trace)
    assert int(closing_command(result)[-3]) > 1600 * 74


def test_stores_that_bypass_the_caches(export, furrow, build, require_processor):
    require_processor("clwb")
    source = furrow.folder / "streaming.s"
    source.write_text(""".globl _start
        _start: mov $300 * 8, %ecx; mov $table, %esi
        1: movnti %rax, (%rsi); add $8, %esi; loop 1b
        sfence; clwb (%rsi); mov $60, %eax; xor %edi, %edi; syscall
        .bss; .balign 64; table: .skip 301 * 64\n""")
    trace = furrow.record(build(source, "-nostdlib", "-static")).trace
    for name in "champsim", "dinero", "hybrid-cache", "ramulator1-raw":
        assert count_of(export(name, name, trace), "non-temporal stores") == 300 * 8
    assert re.findall(r"(?m)^[cv]", (furrow.folder / "dinero").read_text()) == ["c"]
    for name in MEMORY_FORMATS:
        requests = readers.memory_requests(name, export(name, "-", "--kind", "write", trace).stdout)
        assert requests == [(64 * line, True) for line in range(300)]
    result = export("ramulator-cpu", "-", "--kind", "write", trace)
    assert count_of(result, "writes without a read") == 300
    requests, instructions = readers.processor_requests(readers.processor_lines(result.stdout))
    assert [request[1:] for request in requests] == [(64 * line, True) for line in range(300)]
    assert instructions == furrow.info(trace)["instructions"]
    assert count_of(export("ramulator1-cpu", "-", "--kind", "write", trace), "writes left out") == 300 - 1


def test_what_the_caches_keep_is_reported(export, hard):
    large = ["--l1d", "1K,2,64", "--l2", "4K,4,64", "--llc", "1M,16,64"]
    result = export("ramulator", "-", *large, hard.trace)
    written = {row.address >> 6 for row in readers.by_lines(hard.rows) if row.kind == "write"}
    assert "ST" not in result.stdout and count_of(result, "dirty lines") == len(written)
    assert count_of(result, "stretches that start") == 0
    assert count_of(export("ramulator", "-", *large, "--from", "50", hard.trace), "stretches that start") == 1


@pytest.mark.parametrize("name", ["ramulator-cpu", "ramulator1-cpu"])
def test_instructions_without_a_request(export, hard, name):
    """The loop between the sweeps misses nowhere once it is warm."""
    start = max(row.instr for row in hard.rows if row.instr < 1500 and row.kind == "write") + 20
    result = export(name, "a", "--from", start, "--count", "500", "--warm-first", "100", hard.trace)
    assert result.path.read_text() == ("400 -1\n" if name == "ramulator-cpu" else "399 0\n")


def test_writes_without_a_read(export, hard):
    options = [*TINY_CACHES, "--write-policy", "through", hard.trace]
    total = export("ramulator", "-", *options).stdout.count("ST")
    result = export("ramulator-cpu", "-", *options)
    lines = readers.processor_lines(result.stdout)
    instructions = hard.rows[-1].instr + 1 + count_of(result, "further lines")
    assert readers.processor_requests(lines)[1] == instructions
    assert closing_command(result)[-1] == f"Frontend.num_expected_insts={instructions}"
    assert sum(line[2] is not None for line in lines) == total and any(line[1] == -1 for line in lines)
    result = export("ramulator1-cpu", "-", *options)
    lines = readers.processor_lines(result.stdout)
    assert all(line[1] >= 0 for line in lines)
    assert 0 < count_of(result, "writes left out") == total - sum(line[2] is not None for line in lines)


@pytest.mark.parametrize("name", FORMATS)
def test_four_gibibytes_apart(export, hard, name):
    """Each of the two first stores alone, so that a format without a pc shows them too."""
    near = next(row for row in hard.rows if row.address == NEAR)
    result = export(name, "a.txt", "--from", near.instr, "--count", "2", "--kind", "write", hard.trace)
    if name == "champsim":
        assert [record.written for record in readers.champsim(result.path)] == [[NEAR], [FAR]]
        return
    column = 0 if name in ("hybrid-cache", "ramulator1", "dramsim3") else 1
    near, far = (line.split()[column] for line in result.path.read_text().splitlines())
    assert near != far


@pytest.mark.parametrize("warmup", [None, 0, 700])
def test_simpoints(export, furrow, recorded, program, warmup):
    run = recorded([program])
    options = ["--interval", "200", "--max-phases", "4", run.trace]
    phases = json.loads(furrow("phases", "--json", *options).stdout)["phases"]
    export("champsim", "app.champsim.gz", "--simpoints", *options,
           *([] if warmup is None else ["--simpoint-warmup", warmup]))
    table = list(csv.DictReader((furrow.folder / "app.simpoints.csv").read_text().splitlines()))
    weights = (furrow.folder / "app.weights").read_text().splitlines()
    assert len(phases) == len(table) > 1
    assert weights == [f"{entry['weight']} {entry['phase']}" for entry in table]
    for phase, entry in zip(phases, table):
        start = max(0, phase["from"] - (200 if warmup is None else warmup))
        rows = [row for row in run.rows if start <= row.instr < phase["from"] + phase["count"]]
        assert entry["file"] == f"app-{phase['id']}.champsim.gz"
        assert readers.champsim_instructions(furrow.folder / entry["file"]) == readers.instructions(rows)
        assert float(entry["weight"]) == pytest.approx(phase["weight"])
        warm = readers.instructions(row for row in rows if row.instr < phase["from"])
        assert int(entry["warmup_instructions"]) == len(warm)
        assert int(entry["instructions"]) == len(readers.instructions(rows)) - len(warm)


def test_simpoints_warm_the_caches(export, furrow, hard):
    export("ramulator", ".", "--simpoints", "--interval", "250", *TINY_CACHES, hard.trace)
    for entry in csv.DictReader((furrow.folder / "simulated.simpoints.csv").read_text().splitlines()):
        first, count, warm = (int(entry[key]) for key in ("from", "instructions", "warmup_instructions"))
        rows = [row._replace(warmup=row.instr < first) for row in hard.rows
                if -warm <= row.instr - first < count]
        text = entry["file"] and (furrow.folder / entry["file"]).read_text()
        assert (readers.memory_requests("ramulator", text) if text else []) == tiny_requests(rows)


def test_commands(export, furrow, hard, program):
    result = export("champsim", "live", "--", program)
    assert [record.pc for record in readers.champsim(result.path)] == \
        [pc for pc, _, _ in readers.instructions(hard.rows)]
    export("champsim", "p%w.xz", "--simpoints", "--", program)
    weights = (furrow.folder / "p.weights").read_text().split()[::2]
    assert sum(map(float, weights)) == pytest.approx(1)
    assert len(list(furrow.folder.glob("p*.xz"))) == len(weights)


@pytest.mark.parametrize("name", FORMATS)
def test_an_export_replaces_an_earlier_one(export, hard, name):
    first = export(name, "a", hard.trace).path.read_bytes()
    assert export(name, "a", "--from=50", "--count=1450", hard.trace).path.read_bytes() != first
    assert export(name, "a", hard.trace).path.read_bytes() == first


def test_zstd(export, hard):
    packed = export("dinero", "a.zst", hard.trace).path.read_bytes()
    assert packed[:4] == b"\x28\xb5\x2f\xfd"
    assert len(packed) < len(export("dinero", "-", hard.trace).stdout) / 2


@pytest.mark.parametrize("name, output, options, cause", [
    ("champsim", "a.zst", [], "cannot read zstd"),
    ("champsim", "a.bz2", [], "does not write bzip2"),
    ("hybrid-cache", "a.xz", [], "cannot read xz"),
    ("champsim", "-", ["--simpoints"], "give -o a name"),
    ("champsim", "a", ["--interval", "10"], "without --simpoints"),
    ("champsim", "a", ["--simpoint-warmup", "10"], "needs --simpoints"),
    ("champsim", "a", ["--llc", "none"], "--llc does not apply"),
    ("bolt", "a", ["--simpoints"], "--simpoints does not apply"),
    ("dramsim3", "a", ["--ipc", "0"], "at least 1"),
    ("dramsim3", "a", ["--l2", "big"], "--l2 big"),
    ("dramsim3", "a", ["--warm-first", "1M"], "nothing to export"),
    ("hybrid-cache", "a", ["--kind", "flush"], "nothing to export"),
    ("dinero", "missing/a", [], "cannot write"),
    ("dinero", "/dev/full", [], "No space"),
])
def test_refusals(export, furrow, hard, name, output, options, cause):
    result = export(name, output, *options, hard.trace, status=2)
    assert cause in result.stderr and "run:" not in result.stderr and not list(furrow.folder.iterdir())
