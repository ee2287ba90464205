"""`furrow dump`: its formats, and the selection."""
import pytest

ESCAPED = r'\x1b[2J\n"\xff\xc2\x9b'
STACK = 0x7ffc00000000


def squeezed(result):
    return [" ".join(line.split()) for line in result.stdout.splitlines()]


def test_text(furrow, sample):
    assert squeezed(furrow("dump", "--pid", 100, sample())) == [
        "# tid instr kind address size place",
        "# thread 100 of process 100, /bin/sh",
        "100 0 fetch 0x555500001000 2 app!shop::count(int) add [rbx], eax",
        "100 0 read 0x555500004004 4 app!total+0x4",
        "100 0 write 0x555500004004 4 app!total+0x4",
        "100 1 fetch 0x555500001002 3 app!shop::count(int)+0x2 mov rax, [rsi]",
        f"100 1 read 0x555500004008 8 app!bad{ESCAPED}",
        "100 2 fetch 0x555500001005 3 app!shop::count(int)+0x5 prefetcht0 [rsi]",
        f"100 2 prefetch 0x555500004008 1 app!bad{ESCAPED}",
        "100 3 fetch 0x555500001008 2 app!shop::count(int)+0x8 syscall",
        "100 4 syscall close(77)",
        "100 4 result -9 (EBADF)",
        "100 4 signal SIGUSR1 (code 0) at 0x55550000100a <app!shop::count(int)+0xa>, handler 0x7000",
        "100 4 fetch 0x7000 1 [generated] nop",
        "100 5 resume at 0x55550000100a <app!shop::count(int)+0xa>",
    ]


def test_text_without_fetches_names_the_instruction(furrow, sample):
    assert squeezed(furrow("dump", "--exe", "sh", "--kind", "write", sample()))[1:] == [
        "# thread 100 of process 100, /bin/sh",
        "100 0 write 0x555500004004 4 app!total+0x4 by app!shop::count(int) add [rbx], eax",
        "# thread 101 of process 101, /bin/sh",
        "101 0 write 0x555500004004 4 by app!shop::count(int) add [rbx], eax",
    ]


def test_csv(furrow, sample):
    lines = furrow("dump", "--format=csv", "--tid=102", "--from=9", "--count=1", sample()).stdout.splitlines()
    time_ns = int(lines[1].split(",")[3])
    assert 2000 <= time_ns <= 3000
    assert lines == ["pid,tid,instr,time_ns,kind,address,size,pc,image,window,warmup",
                     f"101,102,9,{time_ns},fetch,0x555500001002,3,0x555500001002,3,0,0",
                     f"101,102,9,{time_ns},read,0x7ffe00000000,8,0x555500001002,3,0,0"]


def test_threads_merge_in_time_order(furrow, sample):
    rows = furrow.rows(sample(), "--exe", "app")
    assert len(rows) == 2 * 3000 * 8
    assert [row.time_ns for row in rows] == sorted(row.time_ns for row in rows)
    for tid in (101, 102):
        addresses = [row.address for row in rows if row.tid == tid and row.kind == "prefetch"]
        assert addresses == [STACK + (number << 32) for number in range(3000)]


def test_lackey(furrow, sample):
    trace = sample()
    result = furrow("dump", "--format", "lackey", "--pid", 100, trace)
    assert result.stderr == ""
    assert result.stdout.splitlines() == [
        "I  555500001000,2", " M 555500004004,4", "I  555500001002,3", " L 555500004008,8",
        "I  555500001005,3", "I  555500001008,2", "I  00007000,1"]
    assert furrow("dump", "--format", "lackey", "--pid", 100, "--kind", "read", trace).stdout == \
        " L 555500004004,4\n L 555500004008,8\n"
    assert "several programs" in furrow("dump", "--format", "lackey", trace).stderr


@pytest.mark.parametrize("options, keeps", [
    ("--pid 101", lambda row: row.pid == 101),
    ("--pid=100 --pid 103", lambda row: row.pid == 100),
    ("--tid 102 --tid 100", lambda row: row.tid in (100, 102)),
    ("--exe sh", lambda row: row.image < 3),
    ("--exe /opt/*", lambda row: row.image == 3),
    ("--exe s? --pid 101", lambda row: row.image == 1),
    ("--kind read,prefetch --kind write", lambda row: row.kind != "fetch"),
    ("--from 3_999 --count 2", lambda row: row.instr in (3999, 4000)),
    ("--from 1.1e4", lambda row: row.instr >= 11000),
    ("--from 4 --count 18446744073709551615", lambda row: row.instr >= 4),
    ("--count 5k --kind fetch", lambda row: row.instr < 5000 and row.kind == "fetch"),
])
def test_selection(furrow, sample, options, keeps):
    trace = sample()
    assert furrow.rows(trace, *options.split()) == list(filter(keeps, furrow.rows(trace))) != []


@pytest.mark.parametrize("options, cause", [
    ("--pid 7", "--pid 7 matches no process; the recorded processes are: 100, 101, 103"),
    ("--pid 100 --tid 102", "--tid 102 matches no thread; the selected threads are: 100"),
    ("--exe sh --exe ap", "--exe ap matches no program; the recorded programs are: /bin/sh, /opt/shop/app"),
    ("--pid 103", "no instruction of the selected threads was recorded"),
    ("--from 12k", "--from 12000 is past the end: the longest selected thread has 12000 instructions"),
    ("--count 0", "--count 0 selects nothing"),
    ("--count 1.5", "not a whole number"),
    ("--from -1", "--from: '-1' is not a count"),
    ("--pid one", "--pid: 'one' is not a number"),
    ("--kind read,wrote", "'wrote' is not one of fetch, read, write, prefetch, flush"),
    ("--kind=", "the list is empty"),
    ("--format xml", "'xml' is not one of text, csv, lackey"),
    ("--format lackey --kind prefetch", "the lackey format has no such line"),
])
def test_bad_selection_names_the_cause(refusal, sample, tmp_path, options, cause):
    (tmp_path / "old").write_text("No data races\n")
    assert cause in refusal("dump", *options.split(), "-o", "old", sample())
    assert (tmp_path / "old").read_text() == "No data races\n"


def test_empty_result_warns(furrow, sample):
    assert "no access of the kinds" in furrow("dump", "--kind", "flush", sample()).stderr
    assert "no instructions" in furrow("dump", sample("empty")).stderr


def test_flow_trace(furrow, refusal, sample):
    trace = sample("flow")
    assert furrow.rows(trace) == furrow.rows(sample(), "--kind", "fetch")
    assert "--detail flow" in furrow("dump", trace).stderr
    assert furrow("dump", "--kind", "fetch", trace).stderr == ""
    assert "--kind write: this trace was recorded with --detail flow" in \
        refusal("dump", "--kind", "fetch,write", trace)
