"""Programs that stress a translator behave as they do natively, and their traces say what happened.

Every case of the self-checking programs runs natively and in both address modes. Where this module has a
function `check_CASE`, that then looks at the trace.
"""
import re
import signal
from types import SimpleNamespace

import pytest

from programs import (FIXED, PAGE, both_modes, case_names, names, near_fixed, needs_namespaces, needs_root,
                      stored_words, symbols)

SOURCES = ["control_flow.c", "changing_code.c", "faults.c", "signals.c", "processes.c", "unusual.c",
           "sandboxes.c"]
FEATURES = {"transaction": ["rtm"], "inside_gather": ["avx2"], "timer_against_a_tight_loop": ["avx"],
            "protection_keys": ["ospke"]}
MARKS = {"drops_privileges": needs_root, "changed_root": needs_root, "locked_memory": needs_root,
         "first_in_its_namespace": needs_namespaces}
NEEDS_A_DIALOGUE = {"filtered"}
CHILD_SAYS_OK = {"vfork_then_exec", "spawn"}
GOES_NATIVE = {"compatibility_mode": "control_flow.c", "single_steps_itself": "unusual.c",
               "alignment_checks_with_a_signal_pending": "unusual.c", "killed_for_remapping": "sandboxes.c",
               "killed_for_making_files_and_execs": "sandboxes.c", "tight_address_space": "sandboxes.c"}
CLOSED = FIXED + PAGE
HANDLER_MARK = ("write", FIXED + 100, 1)


def accesses(rows):
    return [(row.kind, row.address, row.size) for row in rows]


def runs_of(case, symbol):
    address = symbols(case.program)[symbol]
    return [row for row in case.rows("--kind", "fetch") if row.address == address]


def check_versions(case):
    first, second = [(FIXED, 5), (FIXED + 5, 1)], [(FIXED, 2), (FIXED + 2, 2), (FIXED + 4, 1)]
    fetches = near_fixed(case.rows("--kind", "fetch"))
    assert [(row.address, row.size) for row in fetches] == first + second + first


check_rewritten = check_through_second_mapping = check_through_the_file = check_versions
check_between_protections = check_mapped_over = check_moved_over = check_versions
check_written_by_the_kernel = check_changed_by_another_thread = check_different_after_fork = check_versions


def check_patches_its_next_instruction(case):
    assert [row.address - FIXED for row in near_fixed(case.rows("--kind", "fetch"))] == [0, 6, 11] * 49


def check_much_code(case):
    assert case.info["instructions"] > 2 * 20_000 * 26


def check_three_stores(case):
    assert accesses(near_fixed(case.rows("--kind", "write"))) == \
        [("write", FIXED, 8), HANDLER_MARK, ("write", CLOSED, 8), ("write", FIXED + 8, 1)]
    assert len(runs_of(case, "second_store")) == 1


def check_inside_rep(case):
    stores = [("write", CLOSED + offset, 8) for offset in (-16, -8, 0, 8)]
    assert accesses(near_fixed(case.rows("--kind", "write"))) == [*stores[:2], HANDLER_MARK, *stores[2:]]


def check_inside_gather(case):
    """Lanes below the one that faults are done before the handler. The processor may do the last one too."""
    rows = accesses(near_fixed(case.rows("--kind", "read,write")))[1:]
    assert rows[:2] == [("read", FIXED, 4), ("read", FIXED + 8, 4)]
    assert sorted(rows[2:]) == [("read", FIXED + 16, 4), ("read", CLOSED, 4), HANDLER_MARK]
    assert rows.index(HANDLER_MARK) < rows.index(("read", CLOSED, 4))


def check_in_stack_and_branch_instructions(case):
    table = symbols(case.program)
    rows = case.rows()
    assert [row for row in rows if table["by_call"] <= row.pc < table["by_divide"]] == []
    assert sum(row.address == table["recover"] for row in rows) == 20


def check_at_code_that_cannot_be_fetched(case):
    assert len(runs_of(case, "by_jump")) == 8
    assert near_fixed(case.rows("--kind", "fetch")) == []


def check_handler_changes_registers(case):
    stores = near_fixed(case.rows("--kind", "write"))
    assert [row.address for row in stores] == [FIXED, CLOSED + 64, FIXED + 72]


def check_read_is_interrupted(case):
    assert len(runs_of(case, "read_instruction")) == 1


def check_read_is_restarted(case):
    assert len(runs_of(case, "read_instruction")) == 2


def check_parent_and_child(case):
    """Each one's store is in its own stream."""
    table, rows = symbols(case.program), case.rows("--kind", "write")
    parent, child = case.info["processes"][:2]
    assert child["ppid"] == parent["pid"] != child["pid"]
    assert [row.pid for row in rows if row.address == table["by_parent"]] == [parent["pid"]]
    assert [row.pid for row in rows if row.address == table["by_child"]] == [child["pid"]]


check_vfork_then_exit = check_fork_from_thread = check_main_thread_exits_first = check_parent_and_child
check_clone_sharing_memory = check_has_no_descriptor_to_spare = check_not_dumpable = check_parent_and_child


def check_ran_nothing(case):
    last = case.info["processes"][-1]
    assert last["argv"] == [str(case.program), "nothing"]
    assert last["instructions"] > 10_000 and (last["ending"], last["exit_status"]) == ("exit", 0)


check_spawn = check_exec_by_descriptor = check_exec_from_thread = check_ran_nothing


def check_vfork_then_exec(case):
    check_parent_and_child(case)
    check_ran_nothing(case)


check_closes_every_descriptor = check_vfork_then_exec


def check_failed_exec(case):
    assert names(case.info) == ["processes"]
    assert symbols(case.program)["by_parent"] in {row.address for row in case.rows("--kind", "write")}


def check_drops_privileges(case):
    check_parent_and_child(case)
    assert names(case.info) == ["processes", "processes", "true"]


def check_alignment_checks(case):
    assert accesses(near_fixed(case.rows("--kind", "write")))[-2:] == \
        [("write", FIXED + 64, 8), ("write", FIXED + 72, 8)]


def check_reads_the_clock(case):
    vdso = int(re.search(r"vdso (\w+)", case.stderr)[1], 16)
    assert any(vdso <= row.address < vdso + 2 * PAGE for row in case.rows("--kind", "fetch"))


CASES = [pytest.param(source, name, id=f"{source[:-2]}.{name}", marks=MARKS.get(name, ()))
         for source in SOURCES for name in case_names(source)
         if name not in {*GOES_NATIVE, *NEEDS_A_DIALOGUE}]


def test_every_check_has_its_case():
    checked = {name.removeprefix("check_") for name in globals() if name.startswith("check_")}
    assert checked - {case.values[1] for case in CASES} == {"versions", "parent_and_child", "ran_nothing"}


@pytest.mark.parametrize("mode", ["native", "plain", "derived"])
@pytest.mark.parametrize("source, name", CASES)
def test_case(furrow, run, build, require_processor, source, name, mode):
    require_processor(*FEATURES.get(name, []))
    program = build(source, "-no-pie")
    output = "ok\n" * (2 if name in CHILD_SAYS_OK else 1)
    if mode == "native":
        assert run([program, name]).stdout == output
        return
    result = furrow.record_whole(program, name, flags=["--addresses", mode])
    assert result.stdout == output
    if check := globals().get(f"check_{name}"):
        check(SimpleNamespace(program=program, info=result.info, stderr=result.stderr,
                              rows=lambda *selection: furrow.rows(result.trace, *selection)))


@pytest.mark.parametrize("flags", [
    pytest.param("--run 20k --rest 30k --repeat 0 --capture [a-z]*", id="windows"),
    pytest.param("--run 700 --rest 900 --repeat 0 --unit accesses", id="steps", marks=pytest.mark.long),
    pytest.param("--detail events --capture *", id="events", marks=pytest.mark.long),
    pytest.param("--inside [a-l]*", id="inside", marks=pytest.mark.long)])
@pytest.mark.parametrize("source, name", CASES)
def test_case_with_triggers(furrow, build, require_processor, source, name, flags):
    require_processor(*FEATURES.get(name, []))
    result = furrow.record_whole(build(source, "-no-pie"), name, flags=flags.split())
    assert result.stdout == "ok\n" * (2 if name in CHILD_SAYS_OK else 1)


@pytest.mark.parametrize("flags", [("--detail", "flow"), ("--addresses", "both")], ids=["flow", "both"])
@pytest.mark.parametrize("source, name", [
    ("control_flow.c", "long_jumps"), ("changing_code.c", "rewritten"), ("faults.c", "three_stores"),
    ("faults.c", "inside_rep"), ("faults.c", "in_stack_and_branch_instructions"),
    ("signals.c", "timer_against_busy_code"), ("processes.c", "thread_local_storage"),
    ("processes.c", "vfork_then_exit")])
def test_static_program_in_other_modes(furrow, build, source, name, flags):
    assert furrow.record_whole(build(source, "-static"), name, flags=flags).stdout == "ok\n"


@both_modes
@pytest.mark.parametrize("name", GOES_NATIVE)
def test_what_cannot_be_followed_runs_natively(furrow, run, build, name, mode):
    command = [build(GOES_NATIVE[name], "-no-pie"), name]
    result = furrow.record(*command, flags=["--addresses", mode])
    assert result.stdout == run(command).stdout == "ok\n"
    assert "natively" in result.stderr
    info = furrow.check_whole(result.trace, but="native")
    assert info["notes"] and info["processes"][-1]["ending"] == "native"


@both_modes
def test_exceptions(furrow, run, build, mode):
    program = build("exceptions.cc")
    recorded = furrow.record_whole(program, flags=["--addresses", mode]).stdout
    assert recorded == run([program]).stdout == "20 caught, 210 unwound\n" * 2


@both_modes
def test_both_versions_of_rewritten_code_are_in_the_trace(furrow, build, mode):
    program = build("changing_code.c", "-static")
    result = furrow.record_whole(program, "rewritten", flags=["--addresses", mode])
    text = furrow("dump", "--kind", "fetch", result.trace).stdout
    assert re.findall(rf"{FIXED:x}\b.*\b(mov|xor)", text) == ["mov", "xor", "mov"]


@both_modes
def test_another_library_at_the_same_address(furrow, build, mode):
    first, second = (build("plugin.c", "-shared", "-fPIC", f"-DNAME={name}_plugin", f"-DVALUE={value}")
                     for name, value in (("first", 1), ("other", 2)))
    result = furrow.record_whole(build("plugin_host.c"), first, "first_plugin", second, "other_plugin",
                                 flags=["--addresses", mode])
    address = result.stdout.split()[1]
    assert result.stdout == f"1 {address}\n2 {address}\n"
    text = furrow("dump", "--kind", "fetch", result.trace).stdout
    assert re.findall(rf"{address[2:]}\b.*\b(\w+_plugin)", text) == ["first_plugin", "other_plugin"]


ENDINGS = {
    "segmentation_fault": -signal.SIGSEGV, "fault_with_all_signals_blocked": -signal.SIGSEGV,
    "fault_without_a_stack": -signal.SIGSEGV, "illegal_instruction": -signal.SIGILL,
    "aborted": -signal.SIGABRT, "killed": -signal.SIGKILL, "terminated": -signal.SIGTERM, "replaced": 1,
    "exit_from_another_thread": 3, "exec_from_another_thread": 1}


@both_modes
@pytest.mark.parametrize("name", case_names("endings.c"))
def test_nothing_is_lost_at_an_abrupt_end(furrow, run, build, tmp_path, name, mode):
    program, status = build("endings.c", "-static"), ENDINGS[name]
    no_core = ["prlimit", "--core=0"]
    run([*no_core, program, name], status=status, cwd=tmp_path)
    result = furrow.record_whole(program, name, flags=["--addresses", mode], launcher=no_core, status=status)
    assert stored_words(furrow, result.trace) == list(range(1000))
    last = result.info["processes"][-1]
    assert (last["ending"], last.get("signal", last.get("exit_status"))) == \
        ("signal" if status < 0 else "exit", abs(status))
