"""`furrow info`."""
import json
import re

ESCAPED = r'\x1b[2J\n"\xff\xc2\x9b'


def test_json(furrow, sample):
    trace = sample()
    info = furrow.info(trace)
    expected = {"format_version": 2, "complete": True, "detail": "full", "bytes": trace.stat().st_size,
                "instructions": 24009, "reads": 12004, "writes": 6002, "windows": [],
                "bits_per_instruction": 8 * trace.stat().st_size / 24009,
                "modules": [{"path": "/opt/shop/app", "build_id": "ab01"}]}
    assert {key: info[key] for key in expected} == expected
    keys = ["pid", "ppid", "exe", "instructions", "parent_image", "origin", "ending", "exit_status", "signal"]
    assert [[process.get(key) for key in keys] for process in info["processes"]] == [
        [100, 1, "/bin/sh", 5, None, "exec", "exit", 3, None],
        [101, 100, "/bin/sh", 4, 0, "fork", "exec", None, None],
        [103, 100, "/bin/sh", 0, 0, "fork", "native", None, None],
        [101, 100, "/opt/shop/app", 24000, 1, "exec", "signal", None, 11],
    ]
    assert info["processes"][3]["threads"] == [
        {"tid": tid, "instructions": 12000, "reads": 6000, "writes": 3000} for tid in (101, 102)]


def test_json_is_text_whatever_the_names(furrow, sample):
    trace = sample()
    assert furrow("info", "--json", trace, text=False).stdout.decode().replace("\n", "").isprintable()
    assert furrow.info(trace)["processes"][0]["argv"] == ["sh", "-c", "echo 'é'", '\x1b[2J\n"\ufffd\x9b']


def test_tree_puts_an_exec_under_its_fork(furrow, sample):
    tree = furrow("info", sample()).stdout.split("\n\n")[1]
    assert re.sub(": .*", "", tree).splitlines() == [
        "     pid  instructions         reads        writes  threads  ending    program",
        "     100             5             2             1        1  exit 3    exec /bin/sh",
        "     101             4             2             1        1  exec        fork /bin/sh",
        "     101        24,000        12,000         6,000        2  SIGSEGV     exec /opt/shop/app",
        "                12,000         6,000         3,000                         thread 101",
        "                12,000         6,000         3,000                         thread 102",
        "     103             0             0             0        1  native      fork /bin/sh",
    ]


def test_text_escapes_names(furrow, sample):
    text = furrow("info", sample()).stdout
    assert rf"/bin/sh: sh -c 'echo '\''é'\''' $'{ESCAPED}'" + "\n" in text
    assert f"pid 103: went on natively{ESCAPED}\n" in text


def test_flow_trace_shows_no_counts_of_accesses(furrow, sample):
    text = furrow("info", sample("flow")).stdout
    assert "detail flow" in text and "writes" not in text


def test_trace_without_instructions(furrow, sample):
    trace = sample("empty")
    info = furrow.info(trace)
    assert (info["instructions"], info["processes"], info["bits_per_instruction"]) == (0, [], None)
    assert "bits" not in furrow("info", trace).stdout


def test_selection_is_counted(furrow, sample):
    trace = sample()
    selection = ["--tid", 102, "--from", 5, "--count", 100]
    kinds = [row.kind for row in furrow.rows(trace, *selection)]
    assert json.loads(furrow("info", "--json", *selection, trace).stdout)["selected"] == {
        "instructions": 100, "reads": kinds.count("read"), "writes": kinds.count("write")}
    assert "selected" not in furrow.info(trace)


def test_trace_of_events_lists_its_sites(furrow, build):
    trace = furrow.record(build("seasons.c"), 1, flags=["--detail", "events", "--capture", "adopt"]).trace
    info = furrow.check_whole(trace)
    assert info["instructions"] == 0
    assert ("capture", "adopt", 1) in [(site["kind"], site["name"], site["period"]) for site in info["sites"]]
    assert "only events" in furrow("info", trace).stdout
    furrow("pack", "--pid", info["processes"][0]["pid"], trace, "-o", "packed.furrow")
    assert furrow("values", "packed.furrow").stdout == furrow("values", trace).stdout
