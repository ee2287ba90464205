"""`furrow report`: its data against the other verbs', and its page in a browser."""
import json
import re
import subprocess

import pytest
from chromium import Page

OBJECT = "</script><img src=x onerror=alert(1)>"
FUNCTION = "<!--<svg onload=alert(2)>&amp;"
ARGUMENT = "</script><script>alert(3)</script>@DATA@\"\\\x1b\u202e\udcff"
FLOW = {"functions", "paths", "phases", "timeline"}
MEMORY = {"heat", "reuse", "function_misses", "object_misses"}
THREADS = {"races", "sharing"}
CACHES = ["--l1d", "32K,8,64", "--l2", "256K,8,64", "--llc", "none"]


@pytest.fixture(scope="module")
def showcase(build, tmp_path_factory):
    """With names that no compiler would accept."""
    program = tmp_path_factory.mktemp("report") / "showcase"
    subprocess.run(["objcopy", "--redefine-sym", f"racy={OBJECT}", "--redefine-sym", f"scatter={FUNCTION}",
                    build("showcase.c"), program], check=True)
    return program


@pytest.fixture(scope="module")
def trace(furrow_path, run, showcase):
    path = showcase.with_suffix(".furrow")
    run([furrow_path, "record", "-o", path, "--", showcase, "3", ARGUMENT])
    return path


def report(furrow, *arguments):
    furrow("report", *arguments)
    page = (furrow.folder / "report.html").read_text()
    assert len(page.encode()) < 5_000_000
    return json.loads(re.search(r'id="data">([^<]*)</script>\n<script>', page)[1])


def absent(data):
    return {key: part["absent"] for key, part in data.items() if isinstance(part, dict) and "absent" in part}


def accesses_in(heat):
    return heat["period"] * sum(sum(row["cells"]) for row in heat["rows"])


def agreeing_report(furrow, trace):
    """The data of a page with default settings, which must be that of the verbs."""
    def verb(*arguments):
        return json.loads(furrow(*arguments, "--json", trace, status=None).stdout)

    data = report(furrow, *CACHES, trace)
    assert absent(data) == {}
    assert data["paths"] == verb("paths", "-d", "--top", "25")
    assert data["function_misses"]["levels"] == verb("cache", *CACHES)["levels"]
    assert data["heat"]["period"] == 1 and accesses_in(data["heat"]) == data["reuse"]["accesses"]
    assert data["info"] == verb("info")
    assert data["phases"]["phases"] == verb("phases")["phases"]
    assert data["races"]["races"] == verb("races")["races"]
    assert data["sharing"] == verb("sharing", "--top", "50")
    for by in ("function", "object"):
        assert data[f"{by}_misses"]["by"] == verb("cache", *CACHES, "--by", by, "--top", "200")["by"]
    curve = verb("reuse")["curve"]
    assert all(point in curve for point in data["reuse"]["curve"] if point["bytes"] <= curve[-1]["bytes"])
    return data


def test_sections_agree_with_the_verbs_after_a_warm_up(furrow, showcase):
    """The run is long enough for the heat map's rows to come from a sample."""
    data = agreeing_report(furrow, furrow.record(showcase, "10", flags=["--warmup", "150k"]).trace)
    assert data["reuse"]["accesses"] > 1 << 21
    assert data["paths"]["instructions"] == data["functions"]["instructions"] + 150000


def test_a_damaged_trace_says_so(furrow, trace, tmp_path):
    data = bytearray(trace.read_bytes())
    data[data.rindex(b"\xf5Fr\xa7\x0c") + 28] ^= 1  # The header of the last chunk.
    (tmp_path / "t.furrow").write_bytes(data)
    info = report(furrow, "t.furrow")["info"]
    assert not info["complete"] and [loss["kind"] for loss in info["losses"]] == ["damaged"]


def test_sections_agree_with_the_verbs(furrow, trace):
    data = agreeing_report(furrow, trace)
    fetches = {row["name"]: row["levels"][0]["fetches"] for row in data["function_misses"]["by"]}
    hottest = {row["name"]: row["instructions"] for row in data["functions"]["rows"][:2]}
    assert hottest == {name: fetches[name] for name in (FUNCTION, "sweep")}
    assert [race["object"] for race in data["races"]["races"]][:1] == [OBJECT]
    assert ("counters", "false-sharing") in [(row["object"], row["kind"]) for row in data["sharing"]["lines"]]


def test_heat_map_places_objects_in_time(furrow, trace):
    data = report(furrow, trace)
    heat = data["heat"]
    assert accesses_in(heat) == data["info"]["reads"] + data["info"]["writes"]

    def columns(name):
        rows = [row for row in heat["rows"] if [entry["name"] for entry in row["objects"]] == [name]]
        assert len(rows) > 20
        return [column for row in rows for column, count in enumerate(row["cells"]) if count]

    assert max(columns("heap:make_grid")) <= min(columns("table"))


def test_selection(furrow, trace):
    data = report(furrow, "--watch", "table", trace)
    assert accesses_in(data["heat"]) == data["reuse"]["accesses"] == 3 * 2 * 65536
    assert [row["name"] for row in data["object_misses"]["by"]] == ["table"]
    assert data["functions"]["instructions"] == data["info"]["instructions"]
    data = report(furrow, "--from", "1M", "--count", "50k", trace)
    assert data["instructions"] == data["functions"]["instructions"] == data["reuse"]["instructions"] == 50000
    (row,) = furrow.rows(trace, "--from", 1_025_000, "--count", 1, "--kind", "fetch")
    assert data["heat"]["column_ns"][150] == row.time_ns


def test_long_run_is_sampled(furrow, showcase):
    trace = furrow.record(showcase, "10").trace
    whole, part = (report(furrow, *CACHES, "--budget", budget, trace) for budget in ("0", "6M"))
    assert whole["function_misses"]["stretches"] == whole["thread_limit"] == 0
    assert whole["reuse"]["sample"] == 1
    misses = part["function_misses"]
    assert misses["stretches"] == 30 and part["reuse"]["sample"] > 1 and 0 < part["thread_limit"] < 6e6
    assert misses["instructions"] + misses["warmup_instructions"] == pytest.approx(3e6, rel=0.05)
    estimate = misses["levels"][1]["misses"] * misses["whole_instructions"] / misses["instructions"]
    assert estimate == pytest.approx(whole["function_misses"]["levels"][1]["misses"], rel=0.1)
    assert part["heat"]["period"] > 1
    assert accesses_in(part["heat"]) == pytest.approx(part["reuse"]["accesses"], rel=0.01)
    assert part["functions"] == whole["functions"]


@pytest.mark.parametrize("detail, missing", [("flow", MEMORY | THREADS), ("events", FLOW | MEMORY | THREADS)])
def test_less_detail(furrow, showcase, detail, missing):
    reasons = absent(report(furrow, furrow.record(showcase, flags=["--detail", detail]).trace))
    assert set(reasons) == missing
    assert all(f"--detail {detail}" in reason for reason in reasons.values())


def test_windows(furrow, showcase):
    data = report(furrow, "--skip", "200k", "--warmup", "50k", "--run", "100k", "--", showcase)
    run = sum(window["run_instructions"] for window in data["info"]["windows"])
    assert run == data["instructions"] == data["functions"]["instructions"] == data["reuse"]["instructions"]
    assert data["function_misses"]["warmup_instructions"] > 0
    assert absent(data) == dict.fromkeys(THREADS, "no selected process ran a second thread")


def test_huge_command_lines_are_clipped(furrow):
    words = ["<" * 1000] * 500
    data = report(furrow, "--detail", "events", "--", "sh", "-c", '/bin/true "$@"; /bin/true "$@"', *words)
    first = data["info"]["processes"][0]
    assert len(first["argv"]) + first["argv_omitted"] == 503


def test_refusals_leave_the_page_alone(furrow, trace, tmp_path):
    furrow("report", "--count", "2", trace)
    earlier = (tmp_path / "report.html").read_text()
    assert "at least 1M" in furrow("report", "--budget", "5", trace, status=2).stderr
    assert "nowhere" in furrow("report", "--function", "nowhere", trace, status=2).stderr
    assert "is the trace being read" in furrow("report", "-o", trace, trace, status=2).stderr
    assert furrow("report", "-o", "-", "--count", "1", trace).stdout.startswith("<!DOCTYPE html>")
    assert (tmp_path / "report.html").read_text() == earlier


@pytest.fixture
def page(spawn, tmp_path):
    return Page(spawn, tmp_path / "profile")


@pytest.mark.delivery
def test_page_in_a_browser(furrow, trace, page, tmp_path):
    report(furrow, trace)
    page.open(tmp_path / "report.html")
    assert len(page.texts("section h2")) == 9

    page.click("button.more")
    page.click("tr.opens")
    for selector in ("#functions", "#paths pre", "#phases svg", "#function_misses"):
        assert FUNCTION in "".join(page.texts(selector))
    for selector in ("#races", "#sharing", "#function_misses"):
        assert OBJECT in page.texts(selector)[0]
    assert page.texts("h1")[0].endswith("<script>alert(3)</script>@DATA@\"\\\\u001b\\u202e\ufffd'")
    assert len(page.texts("script")) == 2 and page.texts("img, [onload], [onerror]") == []

    def counts():
        return [int(text.replace(",", "")) for text in page.texts("#functions td:nth-child(3)")]

    ranked = counts()
    page.click("#functions th:nth-child(1)")
    assert counts() != ranked
    page.click("#functions th:nth-child(3)")
    assert counts() == ranked == sorted(ranked, reverse=True)
    page.click("#functions th:nth-child(3)")
    assert counts() == sorted(ranked)

    assert {"table", "heap:make_grid"} <= set(page.texts("#heat text"))
    assert re.search(r"access(es)?\n0x\w+ to 0x\w+, process", page.tooltip("#heat image"))
    assert "of accesses miss" in page.tooltip("#reuse svg")
    assert page.tooltip("#phases svg g rect").startswith("Phase 0")
    assert page.tooltip("#races td.name") == OBJECT + "+0"
    assert page.complaints() == []
    assert page.requests() == [(tmp_path / "report.html").as_uri()]


@pytest.mark.long
def test_partial_pages_explain_themselves(furrow, showcase, page, tmp_path):
    for flags, words in [(["--detail", "flow"], "keeps no data addresses"),
                         (["--detail", "events"], "keeps no instructions"),
                         (["--skip", "200k", "--run", "100k"], "Only 1 window"),
                         (["--count", "1"], "keeps no read or write"),
                         (["--budget", "1M"], "evenly spread stretches")]:
        report(furrow, *flags, "--", showcase, "3")
        page.open(tmp_path / "report.html")
        text = page.texts("main")[0]
        assert words in text and not re.search("NaN|undefined|Infinity", text)
        assert len(page.texts("section h2")) == 9 and page.complaints() == []


@pytest.mark.long
@pytest.mark.parametrize("budget, is_cold", [("1M", True), ("0", False)])
def test_a_cold_last_level_is_a_bound(furrow, showcase, page, tmp_path, budget, is_cold):
    report(furrow, "--llc", "32M,16,64", "--budget", budget, "--", showcase, "3")
    page.open(tmp_path / "report.html")
    (level,) = [row for row in page.texts("#function_misses tr.row") if row.startswith("LLC")]
    assert level.count("\u2264") == 3 * is_cold
    assert any("LLC" in title for title in page.texts("#function_misses th")) != is_cold
