"""A program that runs again inherits the translations of an earlier run. Its records must not show that."""
import itertools
import shutil

import pytest

import reference_decoder
from programs import needs_namespaces, needs_root

RUNS = 8
PAUSE = "sleep 0.05"  # A run hands its code on once its records are written.


def script(*commands):
    return "sh", "-c", f"; {PAUSE}; ".join(map(str, commands))


def runs_of(furrow, trace, *selection):
    runs = {}
    for row in furrow.rows(trace, "--exe", "rerun", *selection):
        runs.setdefault(row.image, []).append(row)
    return list(runs.values())


def without_layout(rows):
    """Addresses count from the first instruction or from the first use of the stack, whichever is nearer."""
    bases = rows[0].pc, next(row.address for row in rows if abs(row.address - row.pc) > 1 << 20)
    return [(row.kind, row.size, row.pc - bases[0], min((row.address - base for base in bases), key=abs))
            for row in rows]


def ran_a_hot_block(trace, runs):
    """A short block ends at a jump, so only a hot block has instructions that are not adjacent. One run of
    rerun.c is too short to turn hot, so its hot blocks come from the profile that earlier runs have left."""
    pcs = {row.pc for rows in runs for row in rows}
    return any(offset + length != following
               for block in reference_decoder.read_trace(trace.read_bytes()).blocks if block.pc in pcs
               for (offset, length), (following, _) in itertools.pairwise(block.instructions))


@pytest.mark.parametrize("linking", ["-static", "-static-pie"])
def test_every_run_has_the_records_of_the_first(furrow, build, run, linking):
    program = build("rerun.c", "-nostdlib", linking)
    result = furrow.record_whole(*script(*[program] * RUNS), text=False)
    assert result.stdout == run([program], text=False).stdout * RUNS
    runs = runs_of(furrow, result.trace)
    assert ran_a_hot_block(result.trace, runs), "no run inherited code"
    first, *later = map(without_layout, runs)
    assert later == [first] * (RUNS - 1)


def test_a_copy_of_the_program_inherits_nothing(furrow, build, tmp_path):
    folders = [tmp_path / str(number) for number in range(RUNS)]
    for folder in folders:
        folder.mkdir()
        shutil.copy(build("rerun.c", "-nostdlib", "-static"), folder)
    trace = furrow.record_whole(*script(*(folder / "rerun" for folder in folders)), text=False).trace
    runs = runs_of(furrow, trace)
    assert len(runs) == RUNS and not ran_a_hot_block(trace, runs)


def test_call_stacks_after_a_gap(furrow, build):
    program = build("rerun.c", "-nostdlib", "-static-pie")
    flags = ["--exe", "rerun", "--skip", "10000", "--run", "500", "--repeat", "2", "--rest", "5000"]
    trace = furrow.record(*script(*[program] * RUNS), flags=flags, text=False).trace
    whole = runs_of(furrow, trace)
    assert runs_of(furrow, trace, "--function", "run") == whole
    first, *later = map(without_layout, whole)
    assert later == [first] * (RUNS - 1)


def test_the_c_library_turns_hot_over_many_runs(furrow):
    result = furrow.record_whole("sh", "-c", "for i in $(seq 60); do /bin/echo $i; done",
                                 flags=["--addresses", "both"])
    assert result.stdout.split() == [str(number + 1) for number in range(60)]


def test_a_file_that_is_changed_in_place(furrow, build, run, tmp_path):
    program = shutil.copy(build("rerun.c", "-nostdlib", "-static-pie"), tmp_path)
    code = (tmp_path / "rerun").read_bytes()
    (tmp_path / "changed").write_bytes(code.replace(b"\x01\x00\xed\x5e", b"\x02\x00\xed\x5e"))
    (tmp_path / "changed").chmod(0o755)
    before, after = (run([tmp_path / name], text=False).stdout for name in ("rerun", "changed"))
    assert before != after
    change = "touch -r rerun changed; cat changed > rerun; touch -r changed rerun"  # It looks the same file.
    result = furrow.record_whole(*script(program, program, change, program, program), text=False)
    assert result.stdout == 2 * before + 2 * after


def test_a_library_that_has_moved_out_of_reach(furrow, build, run):
    program = build("far_library.c")
    result = furrow.record_whole(*script(*(f"{program} {gap}" for gap in (0, 0, 5, 5, 0, 5))),
                                 flags=["--addresses", "both"])
    assert result.stdout == run([program]).stdout * 6


@pytest.mark.parametrize("command, is_handed_on", [
    ("{}", True), ("{} native", False), pytest.param("{} setuid", False, marks=needs_root),
    pytest.param("unshare --pid --fork --mount-proc {}", False, marks=[needs_root, needs_namespaces])])
def test_a_code_file_is_handed_on_unless_another_may_have_it(furrow, build, command, is_handed_on):
    """A program with another /proc cannot reach the file, and gets a copy."""
    result = furrow.record(*script(*[command.format(build("code_file.c", "-static"))] * 4))
    inodes = result.stdout.split()
    assert len(inodes) == 4 and (len(set(inodes)) < 4) == is_handed_on
    furrow.check_whole(result.trace, but="native" if "native" in command else None)
