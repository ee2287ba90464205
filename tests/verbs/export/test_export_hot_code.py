"""Every export of code that has been translated a second time, held against a single-stepped run.

All rounds of exported.S do the same. So the stepper runs one, and the exports are of the last of many.
"""
import itertools
import re
import sqlite3
from collections import Counter
from contextlib import closing
from types import SimpleNamespace
from typing import NamedTuple

import pytest
import simulator_readers as readers
import reference_decoder as decoder
from programs import ORACLE

CACHES = ["--l1i", "1K,full,64", "--l1d", "1K,full,64", "--l2", "none", "--llc", "none"]
KINDS = {"jmp": "jump", "call": "call", "ret": "return"}


class Row(NamedTuple):
    instr: int
    kind: str
    address: int
    size: int
    pc: int
    warmup: bool = False


@pytest.fixture(scope="module")
def ends_hot():
    """ends_hot(trace) says whether one of its last records is of a block that follows a transfer."""
    def check(path):
        trace = decoder.read_trace(path.read_bytes())
        head, _, body = trace.threads[0][2][-1]
        records = decoder.read_flow(decoder.sections(body), head[7], trace.blocks)[-200:]
        return any(offset + length != following for record in records
                   for (offset, length), (following, _) in itertools.pairwise(record.block.instructions))

    return check


def step(run, stepper, program, folder):
    """The rows from the start of the only round to the end."""
    run([stepper, folder / "rows", program], input=(1).to_bytes(8, "little"), text=False)
    lines = [line.split() for line in (folder / "rows").read_text().splitlines()]
    start = int(re.search(r"(\w+) t round\n", run(["nm", program]).stdout)[1], 16)
    rows, instr = [], -1
    for kind, address, size, pc in itertools.dropwhile(lambda words: int(words[3], 16) != start, lines):
        instr += kind == "fetch"
        rows.append(Row(instr, kind, int(address, 16), int(size), int(pc, 16)))
    return rows


def branch_kinds(run, program):
    """By pc, as ChampSim names them."""
    kinds = {}
    listing = run(["objdump", "-d", "--no-show-raw-insn", program]).stdout
    for pc, name, star in re.findall(r"(?m)^ *(\w+):\t(j\w+|loop|call|ret)\b *(\*?)", listing):
        kinds[int(pc, 16)] = ("indirect " if star else "") + KINDS.get(name, "conditional")
    return kinds


def outcomes(fetches, kinds, idle_pc):
    """Whether each instruction jumps. Where both ways lead to the next, the program's numbers tell."""
    numbers = itertools.accumulate(itertools.repeat(1103515245), lambda x, a: (x * a + 12345) % 2**32,
                                   initial=1)
    next(numbers)
    return [bool(next(numbers) & 0x1000000) if row.pc == idle_pc
            else row.pc in kinds and following.pc != row.pc + row.size
            for row, following in itertools.pairwise(fetches)] + [False]


@pytest.fixture(scope="module")
def truth(run, build, require_processor, tmp_path_factory):
    require_processor("avx2")
    program = build("exported.S", "-nostdlib", "-static", "-no-pie")
    stepper = build(ORACLE / "stepper.c", ORACLE / "accesses.c", "-lZydis")
    rows = step(run, stepper, program, tmp_path_factory.mktemp("stepped"))
    fetches, kinds = [row for row in rows if row.kind == "fetch"], branch_kinds(run, program)
    idle_pc = int(re.search(r"(\w+) t idle_branch\n", run(["nm", program]).stdout)[1], 16)
    return SimpleNamespace(program=program, rows=rows, fetches=fetches, kinds=kinds,
                           taken=outcomes(fetches, kinds, idle_pc))


@pytest.fixture(scope="module", params=["recorded", "packed"])
def source(request, module_furrow, truth, ends_hot):
    """The arguments that select the last round. A busy recorder needs more rounds to reach hot code."""
    for rounds in 3000, 30000, 300000:
        trace = module_furrow.record(truth.program, input=rounds.to_bytes(8, "little"), text=False).trace
        if ends_hot(trace):
            break
    assert ends_hot(trace)
    last_round = ["--from", module_furrow.info(trace)["instructions"] - len(truth.fetches), trace]
    if request.param == "recorded":
        return last_round
    module_furrow("pack", "-o", "packed.furrow", *last_round)
    return [module_furrow.folder / "packed.furrow"]


@pytest.fixture
def export(furrow, source):
    """export(format, *more) gives the `path`, its `text` if it is any, and the `notes`."""
    def run(name, *more):
        path = furrow.folder / f"{name}.txt"
        result = furrow("export", "--format", name, "-o", path, *more, *source)
        return SimpleNamespace(path=path, text=path.read_text("latin-1"), notes=result.stderr)

    return run


def test_champsim(export, furrow, truth):
    records = readers.champsim(export("champsim").path)
    expected = [(pc, written, read, truth.kinds.get(pc), pc in truth.kinds, truth.taken[instr])
                for instr, group in itertools.groupby(truth.rows, lambda row: row.instr)
                for pc, written, read in readers.champsim_records(*group)]
    assert [(record.pc, record.written, record.read, readers.branch_kind(record), record.is_branch,
             record.taken) for record in records] == expected
    assert len(records) > len(truth.fetches)

    furrow("export", "--format", "champsim", "-o", "cold", "--", truth.program,
           input=(1).to_bytes(8, "little"), text=False)
    assert readers.champsim(furrow.folder / "cold")[-len(records):] == records


def test_champsim_of_every_cut(furrow, source, truth):
    """A selection may end behind any branch of a block."""
    for count in range(1, 40):
        furrow("export", "--format", "champsim", "-o", "cut", "--count", count, *source)
        assert [record.taken for record in readers.champsim(furrow.folder / "cut")] == truth.taken[:count]


def test_dinero(export, truth):
    letters = {"fetch": "i", "read": "r", "write": "w", "prefetch": "m", "flush": "cv"}
    assert export("dinero").text == "".join(f"{letter} {row.address:x} {row.size:x}\n"
                                            for row in truth.rows for letter in letters[row.kind])
    assert export("dinero-din").text == "".join(f"{'rwimcv'.index(letter)} {row.address:x}\n"
                                                for row in readers.by_lines(truth.rows)
                                                for letter in letters[row.kind])


def test_hybrid_cache(export, truth):
    assert readers.hybrid_cache(export("hybrid-cache").path) == \
        [(row.address, row.kind, row.size, 0, row.pc) for row in readers.by_lines(truth.rows)
         if row.kind not in ("prefetch", "flush")]


@pytest.mark.parametrize("name", ["ramulator", "ramulator1", "dramsim3"])
def test_memory_requests(export, truth, name):
    expected = readers.renumbered(readers.misses(truth.rows, 16))
    text = export(name, *CACHES).text
    assert readers.memory_requests(name, text) == [request[1:] for request in expected]
    if name == "dramsim3":
        cycles = itertools.accumulate(((instr + 1) // 2 for instr, _, _ in expected),
                                      lambda before, cycle: max(before + 1, cycle))
        assert [int(line.split()[2]) for line in text.splitlines()] == list(cycles)


@pytest.mark.parametrize("name", ["ramulator-cpu", "ramulator1-cpu"])
def test_processor_misses(export, truth, name):
    expected = readers.renumbered(readers.misses(truth.rows, 16))
    reads = [(instr, address) for instr, address, writes in expected if not writes]
    if name == "ramulator1-cpu":
        reads.append((len(truth.fetches) - 1, reads[-1][1]))
    result = export(name, *CACHES)
    lines = readers.processor_lines(result.text)
    requests, instructions = readers.processor_requests(lines)
    further = len(reads) - len({instr for instr, _ in reads})
    assert instructions == len(truth.fetches) + further
    assert [(instr, address) for instr, address, writes in requests if not writes] == list(zip(
        itertools.accumulate(readers.bubbles_before([instr for instr, _ in reads]), lambda a, b: a + b + 1),
        (address for _, address in reads)))
    assert [address for _, address, writes in requests if writes] == \
        [address for _, address, writes in expected if writes]
    assert (f"num_expected_insts={instructions}\n" if name == "ramulator-cpu"
            else "grep -v expected_limit_insts") in result.notes


def test_raw_accesses(export, truth):
    expected = readers.renumbered((row.instr, row.address, row.kind == "write")
                                  for row in readers.by_lines(truth.rows) if row.kind in ("read", "write"))
    expected.append((len(truth.fetches) - 1, expected[-1][1], False))
    bubbles = readers.bubbles_before([instr for instr, _, _ in expected])
    result = export("ramulator1-raw")
    assert readers.raw_lines(result.text) == \
        [(count, *request[1:]) for count, request in zip(bubbles, expected)]
    assert f"'expected_limit_insts = {sum(bubbles) + len(bubbles)}'" in result.notes


def straight_runs(truth):
    """(first, last, target or None) of each stretch of instructions that lie end to end."""
    first = truth.fetches[0]
    for row, following in itertools.zip_longest(truth.fetches, truth.fetches[1:]):
        if not following or following.pc != row.pc + row.size:
            yield first.pc, row.pc, following and following.pc
            first = following


def test_compilers_profiles(export, truth):
    runs, expected, letter = list(straight_runs(truth)), Counter(), "F"
    for first, last, target in runs:
        expected[f"{letter} {first:x} {last:x} {{}}"] += 1
        if target:
            expected[f"B {last:x} {target:x} {{}} 0"] += 1
        letter = "f" if truth.kinds.get(last) == "return" else "F"
    assert sorted(export("bolt").text.splitlines()) == \
        sorted(line.format(count) for line, count in expected.items())

    found = Counter()
    for key, count in re.findall(r"(.+):(\d+)\n", export("llvm-profgen").text):
        found[key] += int(count)
    assert found == Counter([*(f"{first:x}-{last:x}" for first, last, _ in runs),
                             *(f"{last:x}->{target:x}" for _, last, target in runs if target)])


def test_simpoint(furrow, source, truth):
    """Blocks are numbered as furrow likes, so each is known by its counts in all the intervals."""
    furrow("export", "--format", "simpoint", "--interval", "500", "-o", "out", *source)
    found, expected, start = {}, {}, None
    for interval, line in enumerate((furrow.folder / "out.bb").read_text().splitlines()):
        for block, count in re.findall(r":(\d+):(\d+)", line):
            found.setdefault(block, Counter())[interval] = int(count)
    for row in truth.fetches:
        start = start or row.pc
        expected.setdefault(start, Counter())[row.instr // 500] += 1
        start = None if row.pc in truth.kinds else start
    assert sorted(sorted(counts.items()) for counts in found.values()) == \
        sorted(sorted(counts.items()) for counts in expected.values())


def test_rows(export, furrow, source, truth):
    expected = [row[:5] for row in truth.rows]
    rows = furrow.rows(source[-1], *source[:-1])
    assert [(row.instr - rows[0].instr, row.kind, row.address, row.size, row.pc) for row in rows] == expected
    with closing(sqlite3.connect(export("sqlite").path)) as database:
        query = "SELECT instr - ?, kind, address, size, pc FROM accesses ORDER BY rowid"
        assert database.execute(query, [rows[0].instr]).fetchall() == expected


def test_lackey(furrow, source, truth):
    prefixes = {"fetch": "I  ", "read": " L ", "write": " S "}
    plain = "".join(f"{prefixes[row.kind]}{row.address:08x},{row.size}\n"
                    for row in truth.rows if row.kind in prefixes)
    assert furrow("dump", "--format", "lackey", *source).stdout == re.sub(r" L (.*\n) S \1", r" M \1", plain)


def branches_of(furrow, *source):
    """How often each branch fell through and jumped, in the order of the source file."""
    lcov = furrow("coverage", "--format", "lcov", *source).stdout
    counts = [int(count) for count in re.findall(r"(?m)^BRDA:.*,(\d+)$", lcov)]
    return list(zip(counts[::2], counts[1::2]))


def test_coverage(furrow, source, truth):
    counts = Counter(zip((row.pc for row in truth.fetches), truth.taken))
    assert branches_of(furrow, *source) == [(counts[pc, False], counts[pc, True])
                                            for pc, kind in truth.kinds.items() if kind == "conditional"]


def test_a_fault_behind_a_taken_branch(furrow, build, ends_hot):
    for rounds in 2000, 20000, 200000:
        program = build("fault_after_branch.S", "-nostdlib", "-static", f"-DROUNDS={rounds}")
        trace = furrow.record(program, flags=["--detail", "flow"]).trace
        if ends_hot(trace):
            break
    assert ends_hot(trace)
    assert branches_of(furrow, trace)[0] == (rounds * 64, rounds * 960)
