"""`furrow cache` from the outside. tests/unit/analysis/test_cache.c has the cases of each policy."""
import json
import re
from pathlib import Path

import pytest

from programs import PROGRAMS

SMALL = ["--l1i", "32K,8,64", "--l1d", "32K,8,64", "--l2", "none", "--llc", "1M,16,64"]
BIG_LINES, SMALL_LINES, PASSES = 4096, 64, 4
KEYS = ["accesses", "misses", "reads", "writes", "read_misses", "write_misses", "writebacks"]


def data(result, level="L1D"):
    return result["levels"][level]


@pytest.mark.parametrize("name, l1i, l1d, llc", [
    ("sweep", "32768,8,64", "32768,8,64", "131072,16,64"),
    ("multiply", "32768,8,64", "24576,6,64", "98304,12,64"),
    ("scatter", "32768,8,64", "8192,2,32", "65536,4,64"),
    ("scatter", "32768,8,64", "32768,8,64", "131072,16,64"),
    ("wander", "16384,4,64", "32768,8,64", "65536,8,64"),
])
def test_agrees_with_cachegrind(ask, run, kernel, trace_of, tmp_path, name, l1i, l1d, llc):
    counts = tmp_path / "cachegrind.out"
    run(["valgrind", "--tool=cachegrind", "--cache-sim=yes", "--vgdb=no", "--vex-iropt-level=0",
         f"--cachegrind-out-file={counts}", f"--I1={l1i}", f"--D1={l1d}", f"--LL={llc}", kernel(name)])
    events, summary = (re.search(f"^{key}: (.*)", counts.read_text(), re.M)[1].split()
                       for key in ("events", "summary"))
    theirs = dict(zip(events, map(int, summary)))
    ours = ask("cache", "--l1i", l1i, "--l1d", l1d, "--l2", "none", "--llc", llc, trace_of(name))["levels"]
    assert ours["L1I"]["accesses"] == theirs["Ir"]
    assert ours["L1I"]["misses"] == pytest.approx(theirs["I1mr"], rel=0.01)
    assert ours["L1D"]["misses"] == pytest.approx(theirs["D1mr"] + theirs["D1mw"], rel=0.01)
    assert ours["LLC"]["misses"] == pytest.approx(theirs["ILmr"] + theirs["DLmr"] + theirs["DLmw"], rel=0.05)
    assert ours["LLC"]["misses"] > 1000


def test_defaults_are_this_machines(ask, furrow, trace_of):
    result = ask("cache", trace_of("sweep"))
    for index in Path("/sys/devices/system/cpu/cpu0/cache").glob("index*"):
        if (index / "type").read_text() == "Data\n":
            assert f"{data(result)['size_bytes'] // 1024}K\n" == (index / "size").read_text()
            assert data(result)["geometry"] == "machine"
    assert list(result["tlbs"]) == ["ITLB", "DTLB", "STLB"]
    assert [data(result)[key] for key in ("replacement", "write_policy", "write_allocate", "prefetch")] == \
        ["lru", "back", True, "none"]
    info = furrow.info(trace_of("sweep"))
    assert (data(result, "L1I")["accesses"], data(result)["reads"], data(result)["writes"]) == \
        (info["instructions"], info["reads"], info["writes"])
    assert re.search(r"L1D +given +48 KiB, 12 ways, lines of 64 bytes, plru",
                     furrow("cache", "--l1d=48k,12,64", "--replacement=plru", trace_of("sweep")).stdout)


def test_by_object(ask, trace_of):
    rows = ask("cache", *SMALL, "--dtlb", "16,full", "--by", "object", "--classify", trace_of("sweep"))["by"]
    big, small = data(rows["big"]), data(rows["small"])
    assert list(rows)[0] == "big"
    assert (big["reads"], big["misses"], big["writebacks"]) == (PASSES * BIG_LINES, PASSES * BIG_LINES, 0)
    assert (big["cold_misses"], big["capacity_misses"]) == (BIG_LINES, (PASSES - 1) * BIG_LINES)
    assert data(rows["big"], "LLC")["misses"] == BIG_LINES
    assert rows["big"]["tlbs"]["DTLB"]["misses"] == PASSES * BIG_LINES // 64
    assert small["write_misses"] == small["writebacks"] == PASSES * SMALL_LINES


def test_by_line(ask, trace_of):
    source = PROGRAMS / "cache_kernels.c"
    line = 1 + next(i for i, text in enumerate(source.read_text().splitlines()) if "The load of big" in text)
    rows = ask("cache", *SMALL, "--by", "line", "--top", "1", trace_of("sweep"))["by"]
    assert list(rows) == [f"{source}:{line}"]
    assert data(rows[f"{source}:{line}"])["misses"] == PASSES * BIG_LINES


@pytest.mark.parametrize("by", ["function", "line", "object", "process"])
def test_rows_add_up_to_the_totals(ask, furrow, trace_of, by):
    totals = ask("cache", *SMALL, trace_of("company"))["levels"]
    rows = furrow("cache", *SMALL, "--by", by, "--json", trace_of("company")).stdout
    rows = json.loads(rows)["by"]
    for index, counts in enumerate(totals.values()):
        assert [sum(row["levels"][index][key] for row in rows) for key in KEYS] == \
            [counts[key] for key in KEYS]


@pytest.mark.parametrize("options", [
    [], [*SMALL, "--by=process", "--from=1001", "--warm-first=5003"],
    ["--l1i=2K,2,32", "--l1d=3K,3,64", "--l2=16K,4,64", "--itlb=4,2", "--replacement=srrip"],
    ["--llc", "64K,8,64", "--inclusion", "inclusive", "--prefetch", "l1i=next-line,l2=stride"],
    ["--by=function", "--from=1001", "--warm-first=5003"], ["--by=line", "--kind=fetch,write"],
    ["--by=object", "--function=main"], ["--by=process", "--no-stack"],
])
def test_short_cuts_change_nothing(ask, trace_of, options):
    assert ask("cache", *options, trace_of("company")) == \
        ask("cache", "--plain", *options, trace_of("company"))


@pytest.mark.parametrize("options", [
    ["--by=object"], ["--by=line"], ["--by=object", "--warm-first=50003", "--function=read_words"],
    ["--by=function", "--function=make_small"], ["--by=object", "--watch=third", "--watch=heap:make_large"],
    ["--by=object", "--replacement=fifo"], ["--by=object", "--prefetch=l1i=next-line"],
])
def test_short_cuts_give_the_same_rows_while_objects_change(furrow, trace_of, options):
    def rows(*more):
        return json.loads(furrow("cache", *SMALL, *options, *more, "--json", trace_of("churn")).stdout)
    ours = rows()
    assert len(ours["by"]) > 1
    assert ours == rows("--plain")


def test_a_line_moves_between_cores(ask, trace_of):
    def baton(cores):
        options = [f"--cores={cores}", "--classify", "--watch=baton"]
        return data(ask("cache", *SMALL, *options, trace_of("company")))

    assert [baton(2)[key] for key in ("writes", "misses", "cold_misses", "coherence_misses")] == \
        [200, 200, 2, 198]
    assert baton(1)["misses"] == 1


def test_processes_are_apart(ask, trace_of):
    result = ask("cache", *SMALL, "--cores=1", "--by=process", "--watch=heap:make_block",
                 "--function=read_block", trace_of("company"))
    assert [data(row, "LLC")["misses"] for row in result["by"].values()] == [254, 254]
    assert len({row["pid"] for row in result["by"].values()}) == 2
    assert "heap:make_block" in ask("cache", *SMALL, "--by", "object", trace_of("company"))["by"]


def test_filters_limit_only_the_report(ask, trace_of):
    options = [*SMALL, trace_of("sweep")]
    row = ask("cache", "--by", "function", *options)["by"]["write_small"]
    assert data(row)["write_misses"] == PASSES * SMALL_LINES
    assert data(ask("cache", "--function", "write_small", *options))["write_misses"] == PASSES * SMALL_LINES
    assert data(ask("cache", "--watch", "small", *options))["misses"] == PASSES * SMALL_LINES


def test_warm_up_is_not_counted(ask, trace_of):
    whole = ask("cache", *SMALL, trace_of("sweep"))
    half = whole["instructions"] // 2
    first = ask("cache", *SMALL, "--count", half, trace_of("sweep"))
    warmed = ask("cache", *SMALL, "--warm-first", half, trace_of("sweep"))
    assert (warmed["warmup_instructions"], warmed["instructions"]) == (half, whole["instructions"] - half)
    for level in whole["levels"]:
        assert [data(first, level)[key] + data(warmed, level)[key] for key in KEYS] == \
            [data(whole, level)[key] for key in KEYS]
    assert data(warmed, "LLC")["misses"] < 5
    assert data(ask("cache", *SMALL, "--from", half, trace_of("sweep")), "LLC")["misses"] > BIG_LINES
    window = trace_of("sweep", "--warmup", str(half), "--run", "1G")
    assert ask("cache", *SMALL, window)["levels"] == warmed["levels"]


def test_a_command_gives_what_its_trace_does(ask, kernel, trace_of):
    live = ask("cache", "--by", "function", "--", kernel("scatter"))
    assert live.pop("command_status") == 0
    assert live == ask("cache", "--by", "function", trace_of("scatter"))


def test_hybrid_placements(ask, furrow, trace_of):
    def options(placement):
        return ["--l1d", "8K,2,64", "--l2", "none", "--llc", "64K,8,64", "--nvm-ways", "6", "--placement",
                placement, trace_of("sweep")]

    lru, aware, predicted = (data(ask("cache", *options(name)), "LLC")["parts"]
                             for name in ("lru", "write-aware", "predicted"))
    written = PASSES * SMALL_LINES
    assert lru["NVM"]["writes"] > lru["NVM"]["fills"]
    assert aware["NVM"]["writes"] == aware["NVM"]["fills"] > PASSES * BIG_LINES
    assert SMALL_LINES <= predicted["SRAM"]["fills"] < written + 20
    assert "migrations" in furrow("cache", *options("predicted")).stdout


def test_callgrind_annotate_reads_the_output(ask, furrow, run, trace_of, tmp_path):
    furrow("cache", *SMALL, "--format", "callgrind", "-o", "out", trace_of("sweep"))
    report = run(["callgrind_annotate", "--show=D1mr", "--sort=D1mr", "--auto=yes", tmp_path / "out"])
    assert report.stderr == ""
    total = data(ask("cache", *SMALL, trace_of("sweep")))["read_misses"]
    assert re.search(f"^{total:,} .*PROGRAM TOTALS", report.stdout, re.M)
    assert re.search(r"^16,38\d .*cache_kernels.c:read_big", report.stdout, re.M)
    assert re.search(r"^16,384 .*The load of big", report.stdout, re.M)


KEY_FILE = """\
cores = 4
[L1D]
size = 24K
ways = 6
line = 64
replacement = fifo
write-policy = through
write-allocate = no
[L2]
size = none
[LLC]
size = 96K
ways = full
line = 64
inclusion = inclusive
prefetch = stride
prefetch-degree = 2
[DTLB]
entries = 32
ways = 4
page = 2M
"""


@pytest.mark.parametrize("text", [
    KEY_FILE, "\ufeff" + KEY_FILE.replace("\n", "\r\n"), KEY_FILE.replace(" ", "").rstrip().lower(),
    "# Mine\n\n" + KEY_FILE.replace("\n", " \t# why\n\n; more\n  ").replace("[", "[ ").replace("]", " ]"),
    KEY_FILE.replace(" ", "\xa0"),
], ids=["clean", "windows", "terse", "commented", "pasted"])
def test_key_file_is_like_the_options(ask, trace_of, tmp_path, text):
    (tmp_path / "machine.ini").write_bytes(text.encode())
    options = ["--cores=4", "--l1d=24K,6,64", "--replacement=l1d=fifo", "--write-policy=through", "--l2=none",
               "--write-allocate=no", "--llc=96K,full,64", "--inclusion=inclusive", "--prefetch=llc=stride",
               "--prefetch-degree=llc=2", "--dtlb=32,4,2M"]
    assert ask("cache", "--config", "machine.ini", trace_of("sweep")) == \
        ask("cache", *options, trace_of("sweep"))
    assert ask("cache", "--cores=3", "--config", "machine.ini", trace_of("sweep"))["cores"] == 3


@pytest.mark.parametrize("text, message", [
    ("[L1D]\n\ncolour = red\n", "bad.ini:3: unknown key 'colour' for L1D"),
    ("[L4]\nsize = 1M\n", "bad.ini:1: 'L4' is not a level"),
    ("size = 1M\n", "bad.ini:1: unknown key 'size'"),
    ("[L1D]\nsize 1M\n", "bad.ini:2: 'size 1M' is neither"),
    ("[L1D]\nways = 2\nways = 4\n", "bad.ini:3: 'ways' is set twice"),
    ("[L1D]\nreplacement = mru\n", "bad.ini:2: 'mru' is not one of lru"),
    ("c\0o\0r\0e\0s\0", "UTF-8"),
])
def test_bad_key_file(furrow, trace_of, tmp_path, text, message):
    (tmp_path / "bad.ini").write_text(text)
    assert message in furrow("cache", "--config", "bad.ini", trace_of("sweep"), status=2).stderr


@pytest.mark.parametrize("options, message", [
    ("--l1d 32K,7,64", "L1D: 512 lines do not make whole sets of 7 ways"),
    ("--l1d 1000,1,64", "L1D: 1000 bytes do not make whole lines"),
    ("--l2 48K,8,48", "L2: a line of 48 bytes is not a power of two"),
    ("--llc 1M,0,64", "--llc 1M,0,64: ways cannot be 0"),
    ("--llc 1T,16,64", "limit"),
    ("--l1i 32K", "--l1i 32K: write SIZE,WAYS,LINE"),
    ("--dtlb 64,4,100", "DTLB: a page of 100 bytes"),
    ("--cores 0", "cores cannot be 0"),
    ("--llc 1M,full,64 --replacement plru", "LLC: plru takes at most 256 ways"),
    ("--llc 1M,16,64 --nvm-ways 17", "only 16 ways"),
    ("--placement predicted", "nvm-ways"),
    ("--llc none --inclusion inclusive", "there is no LLC"),
    ("--l2 1M,8,64 --llc 2M,8,128 --inclusion exclusive", "cannot be exclusive of L2"),
    ("--config absent.ini", "absent.ini"),
    ("--by colour", "'colour' is not one of function"),
    ("--warm-first 1G", "instructions are warm-up"),
    ("--kind flush", "nothing"),
])
def test_refusals_name_the_cause(furrow, trace_of, tmp_path, options, message):
    (tmp_path / "old").write_text("No data races\n")
    assert message in furrow("cache", "-o", "old", *options.split(), trace_of("sweep"), status=2).stderr
    assert (tmp_path / "old").read_text() == "No data races\n"


@pytest.mark.parametrize("verb", ["cache", "reuse"])
def test_a_trace_without_addresses_is_refused(furrow, trace_of, verb):
    assert "--detail flow" in furrow(verb, trace_of("sweep", "--detail", "flow"), status=2).stderr
