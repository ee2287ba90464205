"""`furrow phases` and `export --format simpoint`, on a program whose phases are known."""
import json
import shlex
from collections import Counter
from xml.etree import ElementTree

import pytest

SOURCE = r"""
#include <pthread.h>
static volatile unsigned long sink;
#define LOOP(name, step) __attribute__((noipa)) void name(long n) { while (n--) sink = step; }
LOOP(add, sink + 3)
LOOP(multiply, sink * 7 + 1)
LOOP(shift, sink >> 1 ^ 5)
static void *helper(void *unused) { shift(1000000); return unused; }
int main(int argc, char **argv) {
    pthread_t thread;
    if (argc > 1 && (pthread_create(&thread, 0, helper, 0) || pthread_join(thread, 0)))
        return 1;
    for (int i = 0; i < 2; i++) { add(1500000); multiply(500000); }
}
"""


@pytest.fixture(scope="module")
def program(build, tmp_path_factory):
    source = tmp_path_factory.mktemp("source") / "two loops.c"
    source.write_text(SOURCE)
    return build(source, "-w")


def phases_of(furrow, *arguments):
    return json.loads(furrow("phases", "--json", *arguments).stdout)


def main_weights(result):
    weights = Counter()
    for phase in result["phases"]:
        weights[phase["functions"][0]["name"]] += phase["weight"]
    return weights


def test_loops_are_phases_and_their_commands_cut_them_out(furrow, program):
    trace = furrow.record(program, "thread", flags=["--detail", "flow"], name="a trace.furrow").trace
    result, total = phases_of(furrow, "--interval", "200k", trace), furrow.info(trace)["instructions"]
    assert result == phases_of(furrow, "--interval", "200k", trace)
    assert sum(phase["instructions"] for phase in result["phases"]) == total
    assert sum(phase["weight"] for phase in result["phases"]) == pytest.approx(1)
    assert 3 <= len(result["phases"]) <= 8 and len(result["threads"]) == 2
    for name in ["add", "multiply", "shift"]:
        own = phases_of(furrow, "--function", name, "--max-phases", 1, trace)
        assert main_weights(result)[name] == pytest.approx(own["instructions"] / total, abs=0.02)

    for phase in result["phases"]:
        assert result["labels"][phase["representative"]] == phase["id"]
        assert result["labels"].count(phase["id"]) == phase["intervals"]
        if phase["weight"] > 0.1:
            furrow(*shlex.split(phase["command"])[1:])
            part = phases_of(furrow, "--max-phases", 1, f"phase{phase['id']}.furrow")
            assert part["instructions"] == 200_000
            assert part["phases"][0]["functions"][0]["name"] == phase["functions"][0]["name"]


def test_one_loop_is_one_phase(furrow, program):
    result = phases_of(furrow, "--function", "add", "--interval", 100_003, "--", program)
    assert set(result["labels"]) == {0} and result["command_status"] == 0


def test_shares_hold_in_a_flat_profile(furrow, build, tmp_path):
    """Forty functions take turns, each for a random while, so none is among the first of every interval."""
    source = tmp_path / "flat.c"
    source.write_text(
        "".join(f"__attribute__((noipa)) void f{n}(int n) {{ for (volatile int i = n; i--;); }}\n"
                for n in range(40))
        + "int main(void) { unsigned x = 1; for (int i = 0; i < 100; i++) {"
        + "".join(f"f{n}((x = x * 69069 + 1) >> 25);" for n in range(40)) + "} }")
    trace = furrow.record(build(source, "-w"), flags=["--detail", "flow"]).trace
    (phase,) = phases_of(furrow, "--max-phases", 1, "--interval", "20k", trace)["phases"]
    for function in [entry for entry in phase["functions"] if entry["name"].startswith("f")][:3]:
        own = json.loads(furrow("info", "--json", "--function", function["name"], trace).stdout)["selected"]
        assert function["share"] == pytest.approx(own["instructions"] / phase["instructions"], abs=0.0005)
    assert sum(entry["name"].startswith("f") for entry in phase["functions"]) >= 3


def test_warm_up_is_not_counted(furrow, program):
    result = phases_of(furrow, *"--interval 10k --skip 1M --warmup 50k --run 95k".split(), "--", program)
    assert (result["instructions"], len(result["labels"])) == (95_000, 10)
    assert result["phases"][0]["from"] >= 50_000


def test_plot_is_svg_that_names_functions_and_paths(furrow, program):
    furrow("phases", "--plot", "plot.svg", "--", program, "</svg>&\x1b")
    texts = [element.text or "" for element in ElementTree.parse(furrow.folder / "plot.svg").iter()]
    assert "multiply" in texts and any(text.startswith("path ") and "add+0x" in text for text in texts)
    assert any("</svg>&" in text for text in texts)


def test_simpoint_files_agree_with_the_phases(furrow, program):
    trace = furrow.record(program, flags=["--detail", "flow"]).trace
    result = phases_of(furrow, "--interval", "500k", trace)
    furrow("export", "--format", "simpoint", "--interval", "500k", "-o", "run", trace)
    text = (furrow.folder / "run.bb").read_text()
    assert text.endswith("\n") and all(line.startswith("T:") for line in text.splitlines())
    vectors = [dict(map(int, pair[1:].split(":")) for pair in line[1:].split(" "))
               for line in text.splitlines()]
    whole, rest = divmod(result["instructions"], 500_000)
    assert [sum(vector.values()) for vector in vectors] == [500_000] * whole + [rest]
    assert min(min(vector) for vector in vectors) == 1
    assert (furrow.folder / "run.simpoints").read_text() == "".join(
        f"{phase['representative']} {phase['id']}\n" for phase in result["phases"])
    weights = [float(line.split()[0]) for line in (furrow.folder / "run.weights").read_text().splitlines()]
    assert weights == pytest.approx([phase["weight"] for phase in result["phases"]])


def test_simpoint_files_are_of_one_thread(furrow, program):
    trace = furrow.record(program, "thread", flags=["--detail", "flow"]).trace
    assert "%t" in furrow("export", "--format", "simpoint", "-o", "run", trace, status=2).stderr
    assert not list(furrow.folder.glob("run*"))
    furrow("export", "--format", "simpoint", "-o", "run.%t", trace)
    assert len(list(furrow.folder.glob("run.*"))) == 6


@pytest.mark.parametrize("arguments, cause", [
    (["--interval", 0], "at least 1"), (["--max-phases", 101], "1 to 100"), (["--no-stack"], "--no-stack"),
    (["--detail", "events"], "--detail"), (["--interval", 1], "longer one")])
def test_refusals(furrow, program, arguments, cause):
    result = furrow("phases", *arguments, "--", program, status=2)
    assert cause in result.stderr and not result.stdout
