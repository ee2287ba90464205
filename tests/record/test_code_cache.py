"""Translations that are kept on disk change no record, and nothing about their folder is ever an error."""
import os
import re
import shutil
import stat
import time

import pytest

import reference_decoder
from cache_files import age, flip_a_bit, inodes, served_by
from programs import needs_root

FIXED_LAYOUT = ["setarch", "-R"]
NOBODY = 65534
MIB = 1 << 20


@pytest.fixture
def program(build, tmp_path):
    return shutil.copy(build("rerun.c", "-nostdlib", "-static-pie"), tmp_path)


@pytest.fixture
def record(furrow, run, program):
    """record(**options) records the program, which must run as it does natively. furrow says nothing."""
    def record_quietly(flags=(), **options):
        result = furrow.record(program, flags=["-q", *flags], text=False, **options)
        assert (result.stdout, result.stderr) == (run([program], text=False).stdout, b"")
        return furrow.check_whole(result.trace)["instructions"]

    return record_quietly


def records(furrow, *command, flags=()):
    """Without processes and times."""
    result = furrow.record(*command, flags=flags, launcher=FIXED_LAYOUT, text=False)
    furrow.check_whole(result.trace)
    rows = furrow("dump", "--format", "csv", result.trace).stdout
    assert ",fetch," in rows
    return result.stdout, hash(re.sub(r"(?m)^\d+,\d+,(\d+),\d+,", r"\1,", rows))


@pytest.mark.parametrize("flags", ["", "--detail flow", "--addresses both", "--inside odd",
                                   "--skip 3000 --run 2000 --rest 4000 --repeat 3"])
def test_records_are_the_same_cold_and_warm(furrow, program, code_cache, flags):
    cold = records(furrow, program, flags=flags.split())
    for _ in range(2):  # Hot blocks may come.
        assert records(furrow, program, flags=flags.split()) == cold
    with served_by(code_cache):
        assert records(furrow, program, flags=flags.split()) == cold


def test_options_keep_apart_what_they_change(furrow, program):
    choices = ["", "--detail flow", "--addresses plain", "--inside odd", "--inside even", "--start-at even",
               "--run 900", "--run 900 --unit accesses", "--capture even", "--capture even"]
    for flags in map(str.split, choices):
        afresh = records(furrow, program, flags=[*flags, "--no-code-cache"])
        assert records(furrow, program, flags=flags) == afresh


def test_libraries_that_have_moved_and_have_other_numbers(furrow, code_cache):
    """The last recording meets the same files in another order. The allocator's hooks are in the code."""
    def allocations(*command):
        trace = furrow.record_whole(*command, flags=["--addresses", "both"]).trace
        lines = map(str.split, furrow("dump", "--exe", "echo", trace).stdout.splitlines())
        return [words[4] for words in lines if words[2:3] == ["allocate"] and words[6] == "malloc"]

    cold = allocations("/bin/echo", "a")
    with served_by(code_cache):
        assert allocations("/bin/echo", "a") == cold != []
    assert allocations("env", "/bin/echo", "a") == cold


def test_blocks_that_are_loaded_and_never_run_are_not_in_the_trace(furrow, build, code_cache, tmp_path):
    def block_pcs(*words, flags=()):
        trace = furrow.record(program, *words, flags=flags).trace
        return [block.pc for block in reference_decoder.read_trace(trace.read_bytes()).blocks]

    source = tmp_path / "optional.s"
    source.write_text("\n".join([".globl _start", "_start: cmpq $1, (%rsp)", "je 2f", *["jmp 1f; 1:"] * 200,
                                 "2: mov $60, %eax; xor %edi, %edi; syscall", ""]))
    program = build(source, "-nostdlib", "-static")
    block_pcs()
    assert len(block_pcs("more")) > 200
    cold = block_pcs(flags=["--no-code-cache"])
    with served_by(code_cache):
        assert block_pcs() == cold


def test_stored_symbols_are_those_of_the_file(furrow, run, code_cache, tmp_path):
    """A file that has changed in the last few seconds has none stored."""
    def names():
        trace = furrow.record_whole(program).trace
        return set(re.findall(r"!(\w+)_299\b", furrow("dump", "--kind", "fetch", trace).stdout))

    program, source = tmp_path / "many", tmp_path / "many.s"
    source.write_text("".join([".globl _start\n_start:\n", *(f"old_{n}: nop\n" for n in range(300)),
                               "mov $60, %eax; xor %edi, %edi; syscall\n"]))
    run(["gcc", "-nostdlib", "-static", source, "-o", program])
    time.sleep(max(0, int(program.stat().st_ctime) + 3.1 - time.time()))
    assert names() == {"old"} and len(list(code_cache.iterdir())) == 2
    with served_by(code_cache):
        assert names() == {"old"}
    flip_a_bit(code_cache, 0.5)
    assert names() == {"old"}
    before = program.stat()
    program.write_bytes(program.read_bytes().replace(b"old_299", b"new_299"))
    os.utime(program, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert names() == {"new"}


def test_a_program_that_changes_and_looks_the_same(record, program, code_cache):
    record()
    before = os.stat(program)
    with open(program, "r+b") as file:
        code = file.read()
        file.seek(code.index(b"\x01\x00\xed\x5e"))
        file.write(b"\x02")
    os.utime(program, ns=(before.st_atime_ns, before.st_mtime_ns))
    record()
    record()


def test_damage_anywhere_is_noticed_and_mended(record, code_cache):
    instructions = record()
    path, = code_cache.iterdir()
    for step in range(13):
        flip_a_bit(code_cache, step / 12)
        damaged = path.read_bytes()
        assert record() == instructions
        assert path.read_bytes() != damaged
    for size in (path.stat().st_size - 1, 5000, 3, 0):
        os.truncate(path, size)
        assert record() == instructions
        assert path.stat().st_size > 5000


def test_a_file_under_another_key_is_not_used(furrow, record, code_cache):
    record(["--detail", "flow"])
    flow, = code_cache.iterdir()
    record()
    full, = set(code_cache.iterdir()) - {flow}
    shutil.copy(flow, full)
    record()
    assert furrow.info(furrow.folder / "trace.furrow")["reads"] > 0


def test_the_folder_and_its_files_are_private(record, code_cache):
    record(umask=0)
    path, = code_cache.iterdir()
    assert [stat.S_IMODE(each.stat().st_mode) for each in (code_cache, path)] == [0o700, 0o600]


@pytest.mark.parametrize("mode", [0o020, 0o002, pytest.param(None, marks=needs_root)])
@pytest.mark.parametrize("of_folder", [False, True])
def test_what_another_could_have_written_is_not_read(record, code_cache, of_folder, mode):
    record()
    age(code_cache)
    path, = code_cache.iterdir()
    opened = code_cache if of_folder else path
    if mode:
        opened.chmod(opened.stat().st_mode | mode)
    else:
        os.chown(opened, NOBODY, NOBODY)
    with open(path, "rb") as file:
        record()
        assert os.fstat(file.fileno()).st_mtime == 1  # A file that is read gets the time of day.
        assert os.fstat(file.fileno()).st_nlink == of_folder


@pytest.mark.parametrize("make", [os.mkfifo, os.mkdir, lambda path: os.symlink("/dev/zero", path)])
def test_something_else_in_place_of_a_file(record, code_cache, make):
    record()
    path, = code_cache.iterdir()
    path.unlink()
    make(path)
    record()
    assert list(code_cache.iterdir()) == [path]


def test_a_file_in_place_of_the_folder(record, code_cache):
    code_cache.write_text("mine")
    record()
    assert code_cache.read_text() == "mine"


def test_no_room_for_the_file(furrow, code_cache):
    furrow.record_whole("/bin/true", launcher=["prlimit", f"--fsize={MIB // 2}"])
    assert all(len(path.name) == 32 and path.stat().st_size < MIB // 2 for path in code_cache.iterdir())


def test_a_folder_that_cannot_be_written(unprivileged, build):
    program = shutil.copy(build("rerun.c", "-nostdlib", "-static"), unprivileged.folder)
    environment = {**os.environ, "XDG_CACHE_HOME": str(unprivileged.folder / "cache")}
    unprivileged.record_whole(program, env=environment, text=False)
    folder = unprivileged.folder / "cache/furrow"
    folder.chmod(0o500)
    before = inodes(folder)
    for flags in (["-q"], ["-q", "--detail", "flow"]):
        assert unprivileged.record_whole(program, flags=flags, env=environment, text=False).stderr == b""
    assert inodes(folder) == before and len(before) == 1
    folder.chmod(0o700)


@pytest.mark.parametrize("base", [None, "", "relative"])
def test_the_folder_is_under_home_unless_another_is_named(record, tmp_path, base):
    (tmp_path / "home").mkdir()
    named = {} if base is None else {"XDG_CACHE_HOME": base}
    record(env={"HOME": str(tmp_path / "home"), **named})
    assert len(list((tmp_path / "home/.cache/furrow").iterdir())) == 1
    record(env={"HOME": str(tmp_path / "missing"), **named})
    assert not (tmp_path / "missing").exists() and not (tmp_path / "relative").exists()


@needs_root
def test_root_makes_no_folder_in_another_users_home(record, tmp_path):
    (tmp_path / "home").mkdir()
    os.chown(tmp_path / "home", NOBODY, NOBODY)
    record(env={"HOME": str(tmp_path / "home")})
    assert list((tmp_path / "home").iterdir()) == []


def test_no_code_cache_neither_reads_nor_writes(furrow, record, program, code_cache):
    record(["--no-code-cache"])
    furrow("paths", "--no-code-cache", "--", program, text=False)
    assert not code_cache.exists()
    furrow("paths", "--", program, text=False)
    age(code_cache)
    furrow("paths", "--no-code-cache", "--", program, text=False)
    assert {path.stat().st_mtime for path in code_cache.iterdir()} == {1}


def test_the_files_unused_for_longest_make_room(record, code_cache):
    code_cache.mkdir(0o700)
    old = [code_cache / name for name in ("notes", "0" * 32 + ".draft", "1" * 32, "2" * 32, "3" * 32)]
    for number, path in enumerate(old):
        path.touch()
        os.truncate(path, 200 * MIB)
        os.utime(path, (number, number))
    record()
    assert [path.exists() for path in old] == [True, False, False, True, True]
    assert len(list(code_cache.iterdir())) == 4


def test_many_recordings_at_once(furrow, spawn, program, code_cache):
    for _ in range(2):
        jobs = [spawn([furrow.path, "record", "-q", "-o", f"{n}.furrow", "--", program]) for n in range(6)]
        assert [job.wait(60) for job in jobs] == [0] * 6
        assert len({furrow.check_whole(furrow.folder / f"{n}.furrow")["instructions"] for n in range(6)}) == 1
    assert len(list(code_cache.iterdir())) == 1


@pytest.mark.parametrize("protection", ["rwx", "x"])
def test_generated_code_is_not_kept(furrow, build, code_cache, protection):
    program = build("generated_secret.c")
    secret = 0x5ec2e7c0de5ec2e7
    furrow.record_whole(program, protection, f"{secret:x}")
    assert not any(secret.to_bytes(8, "little") in path.read_bytes() for path in code_cache.iterdir())
    with served_by(code_cache):
        furrow.record_whole(program, protection, "1234")
