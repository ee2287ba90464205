"""`furrow races --format`: SARIF, and the suppressions for what was found."""
import json
import os
import subprocess
from urllib.parse import unquote_to_bytes

import pytest

SOURCE = """\
#include <pthread.h>
#include <stdlib.h>
int count, *block;
static void *work(void *unused)
{
    count++;
    block[2] = 1;
    return unused;
}
int main(void)
{
    pthread_t thread;
    block = calloc(4, sizeof *block);
    pthread_create(&thread, NULL, work, NULL);
    int sum = count;
    sum += block[2];
    pthread_join(thread, NULL);
    return sum < 0;
}
"""
ODD_NAME = os.fsdecode(b"a #b\n\xe9{0}](x).c")


def record(furrow, name, *flags):
    (furrow.folder / name).write_text(SOURCE)
    subprocess.run(["gcc", "-pthread", *flags, name, "-o", "racy"], cwd=furrow.folder, check=True)
    furrow.record(furrow.folder / "racy")
    return furrow.folder / "trace.furrow"


def line_of(location):
    return location["physicalLocation"]["region"]["startLine"]


@pytest.mark.parametrize("name", ["racy.c", ODD_NAME], ids=["plain", "odd"])
def test_sarif_gives_both_places_and_the_allocation(furrow, name):
    trace = record(furrow, name, "-g")
    run, = json.loads(furrow("races", "--format", "sarif", trace, status=1).stdout)["runs"]
    assert run["invocations"][0]["executionSuccessful"]
    assert run["originalUriBaseIds"]["SRCROOT"]["uri"] == furrow.folder.as_uri() + "/"
    lines = [sorted(map(line_of, result["relatedLocations"])) for result in run["results"]]
    assert sorted(lines) == [[6, 15], [7, 13, 16]]
    for result in run["results"]:
        location, = result["locations"]
        assert line_of(location) == line_of(result["stacks"][1]["frames"][0]["location"])
        file = location["physicalLocation"]["artifactLocation"]
        assert (unquote_to_bytes(file["uri"]), file["uriBaseId"]) == (os.fsencode(name), "SRCROOT")
        assert result["ruleId"] == run["tool"]["driver"]["rules"][0]["id"]


def test_sarif_of_a_cut_trace_is_no_clean_run(furrow):
    furrow.record("/bin/true")
    trace = furrow.folder / "trace.furrow"
    trace.write_bytes(trace.read_bytes()[:-40])
    run, = json.loads(furrow("races", "--format", "sarif", trace, status=2).stdout)["runs"]
    invocation, = run["invocations"]
    assert not invocation["executionSuccessful"] and invocation["toolExecutionNotifications"]


@pytest.mark.parametrize("name, flag, rules", [
    ("racy.c", "-g", ["file:racy.c:6", "file:racy.c:7"]),
    (ODD_NAME, "-g", ["file:a*#b**{0}](x).c:6", "file:a*#b**{0}](x).c:7"]),
    ("racy.c", "-g0", ["function:work"]),
    ("racy.c", "-s", ["module:racy"]),
], ids=["lines", "odd", "symbols", "stripped"])
def test_printed_suppressions_leave_out_what_was_found(furrow, name, flag, rules):
    trace = record(furrow, name, flag)
    furrow("races", "--format", "suppressions", "-o", "known", trace, status=1)
    lines = (furrow.folder / "known").read_text().splitlines()
    assert sorted(line for line in lines if line and not line.startswith("#")) == rules
    report = json.loads(furrow("races", "--json", "--suppressions", "known", trace).stdout)
    assert report["races"] == [] and report["suppressed"] >= 2


def test_suppressions_are_the_users_once_written(furrow):
    """Users edit that file, so a second run must not replace it."""
    trace = record(furrow, "racy.c", "-g")
    (furrow.folder / "known").write_text(furrow("races", "--format", "suppressions", trace, status=1).stdout)
    before = (furrow.folder / "known").read_text()
    furrow("races", "-o", "known", trace, status=2)
    assert (furrow.folder / "known").read_text() == before
