"""Signals reach a recorded program as they do natively, and cost the trace neither a record nor a count."""
import re
import signal
import struct
from collections import Counter
from pathlib import Path

import pytest

from programs import FIXED, case_names, stored_words, symbols

UNSUPPORTED = 77  # As in waiting_masks.c.
NO_CORE = ["prlimit", "--core=0"]
FIXED_LAYOUT = ["setarch", "-R"]
ROUNDS = 60  # As in run_again.c.
FAULTS = [signal.SIGSEGV, signal.SIGBUS, signal.SIGFPE, signal.SIGILL, signal.SIGTRAP, signal.SIGSYS]
WINDOWS = "--run 20k --rest 30k --repeat 0 --capture [a-z]*"


def events(furrow, trace, kind):
    lines = (line.split(None, 3) for line in furrow("dump", trace).stdout.splitlines())
    return [words[3] for words in lines if len(words) == 4 and words[2] == kind]


def runs_of(furrow, trace, address):
    return furrow("dump", "--format", "csv", "--kind", "fetch", trace).stdout.count(f",fetch,{address:#x},")


@pytest.mark.parametrize("source, name", [
    pytest.param(source, name, id=f"{source[:-2]}.{name}")
    for source in ("fault_masks.c", "waiting_masks.c", "shared_handlers.c") for name in case_names(source)])
def test_as_natively(furrow, run, build, source, name):
    """The second recording has the first one's translations."""
    program = build(source, "-static")
    native = run([program, name], status=None)
    if native.returncode == UNSUPPORTED:
        pytest.skip("this kernel lacks the call, or forbids it")
    assert native.stdout == "ok\n", native.stderr
    for flags in ("", "", WINDOWS):
        result = furrow.record(program, name, flags=flags.split())
        assert result.stdout == "ok\n"
        furrow.check_whole(result.trace, but="native" if name == "kept_when_going_native" else None)


def test_a_child_that_shares_handlers_does_not_end_the_recording_without_children(furrow, build):
    program = build("shared_handlers.c", "-static")
    result = furrow.record_whole(program, "reset_by_the_child", flags=["--no-children"])
    assert result.stdout == "ok\n" and result.info["processes"][0]["ending"] == "exit"


@pytest.mark.parametrize("name, number", [
    *((name, number) for name in ("blocked", "ignored", "in_its_own_handler") for number in FAULTS),
    *((name, signal.SIGSEGV) for name in case_names("crashes.c")[3:])])
def test_a_fatal_fault_keeps_the_last_stores(furrow, run, build, name, number):
    command = [build("crashes.c", "-static"), name, int(number)]
    run([*NO_CORE, *command], status=-number)
    result = furrow.record_whole(*command, launcher=NO_CORE, status=-number)
    assert stored_words(furrow, result.trace) == [0, 1, 2, 3]
    assert result.info["processes"][0]["signal"] == number
    if name != "pending_for_any_thread":
        assert re.match(rf"{number.name}\b.*fatal", events(furrow, result.trace, "signal")[-1])


@pytest.mark.parametrize("name", case_names("bystander.c"))
def test_other_threads_keep_their_last_stores(furrow, build, tmp_path, name):
    result = furrow.record_whole(build("bystander.c", "-static"), name, "count", launcher=NO_CORE,
                                 status=-signal.SIGILL if name == "crashes" else 0)
    assert struct.unpack("I", (tmp_path / "count").read_bytes()) == (len(stored_words(furrow, result.trace)),)


@pytest.mark.parametrize("detail", ["events", "full"])
@pytest.mark.parametrize("name, function", [
    ("faulting_store", "store"), ("in_writable_code", "store"), ("also_run_by_the_handler", "store"),
    ("given_up", "store"), ("broken_off_rep", "fill"), ("restarted_read", "call_kernel"),
    ("wild_branches", "at_call")])
def test_hooks_run_once_for_an_instruction_that_runs_again(furrow, build, name, function, detail):
    flags = ["--detail", detail, "--probe", f"{function}:rsi", "--probe", f"{function}:rdi:3"]
    result = furrow.record_whole(build("run_again.c", "-static"), name, flags=flags)
    assert Counter(text.split()[0] for text in events(furrow, result.trace, "value")) == \
        {f"{function}:rsi": ROUNDS, f"{function}:rdi:3": ROUNDS // 3}


@pytest.mark.parametrize("flags", ["", "--addresses plain", "--detail flow --capture by_return"])
def test_a_branch_to_a_non_canonical_address_has_not_run(furrow, run, build, flags):
    program = build("run_again.c", "-static")
    run([program, "wild_branches"])
    trace = furrow.record_whole(program, "wild_branches", flags=flags.split()).trace
    table = symbols(program)
    branches = [table[f"at_{kind}"] for kind in ("call", "jump", "memory", "return")]
    assert [runs_of(furrow, trace, address) for address in branches] == [ROUNDS] * 4
    places = [int(re.search(r"0x\w+", text)[0], 16) for text in events(furrow, trace, "signal")]
    assert Counter(places) == dict.fromkeys(branches, ROUNDS // 2)


def test_a_branch_to_a_non_canonical_address_in_hot_code(furrow, build):
    def count(*flags):
        info = furrow.record_whole(build("run_again.c", "-static"), "wild_branches_in_hot_code", flags=flags,
                                   launcher=FIXED_LAYOUT).info
        return info["instructions"], info["reads"], info["writes"]

    assert count("--addresses", "both") == count() == count("--addresses", "plain")


@pytest.mark.parametrize("unit", ["instructions", "accesses"])
@pytest.mark.parametrize("name", ["broken_off_rep", "broken_off_gather", "wild_branches", "wild_direct_call"])
def test_windows_count_a_faulting_instruction_as_the_trace_does(furrow, build, require_processor, name, unit):
    """Both a gap and a window that end with the program's last store to FIXED have their edge right there."""
    require_processor(*(["avx2"] if name == "broken_off_gather" else []))
    if name == "wild_direct_call" and "la57" in Path("/proc/cpuinfo").read_text().split():
        pytest.skip("no direct call reaches beyond five levels of page tables")

    def rows(*flags):
        result = furrow.record(build("run_again.c", "-static"), name, flags=flags, launcher=FIXED_LAYOUT)
        assert result.stdout == "ok\n"
        return [row[4:8] for row in furrow.rows(result.trace)]

    whole = rows()
    end = max(i for i, row in enumerate(whole) if row[:2] == ("write", FIXED)) + 1
    kinds = ("fetch", "read", "write") if unit == "accesses" else ("fetch",)
    length = sum(row[0] in kinds for row in whole[:end])
    assert rows("--unit", unit, "--skip", length) == whole[end:]
    assert rows("--unit", unit, "--run", length) == whole[:end]


@pytest.mark.parametrize("name", case_names("relay.c"))
def test_signals_pass_through_furrow(furrow, run, build, name):
    program = build("relay.c")
    assert run([program, name, program, name]).stdout == "ok\n" * 2
    recorded = run([program, name, furrow.path, "record", "--", program, name], cwd=furrow.folder)
    assert recorded.stdout == "ok\n" * 2
