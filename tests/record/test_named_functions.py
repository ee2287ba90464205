"""A name means the same to --inside, --capture, triggers and probes as it does to --function."""
import functools
import json

import pytest

from programs import PROGRAMS

COMPILERS = ["gcc", pytest.param("clang", marks=pytest.mark.runtimes)]
PUTS = 2 * 51


@pytest.fixture(scope="module")
def built(tmp_path_factory, run):
    @functools.cache
    def build(compiler, *flags):
        program = tmp_path_factory.mktemp("build") / "inlined_calls"
        run([compiler, "-g", "-fno-builtin", "-U_FORTIFY_SOURCE", PROGRAMS / "inlined_calls.c",
             "-o", program, *flags])
        return program

    return build


def pcs(furrow, trace, *selection):
    """The instructions, as offsets in their pages."""
    return [row.pc % 4096 for row in furrow.rows(trace, "--kind", "fetch", *selection)]


def values(furrow, *arguments):
    result = furrow("values", "--json", "--top", "100", *arguments)
    sites = json.loads(result.stdout)["sites"]
    counts = {site["name"]: {top["value"]: top["count"] for top in site["top"]} for site in sites}
    return counts, result.stderr


@pytest.mark.parametrize("compiler", COMPILERS)
@pytest.mark.parametrize("level", ["-O0", "-O2"])
def test_inside_takes_inlined_copies(furrow, built, compiler, level):
    program = built(compiler, level)
    whole = furrow.record(program).trace
    region = furrow.record(program, flags=["--inside", "put"], name="region.furrow").trace
    assert len(furrow.rows(region, "--kind", "write", "--watch", "inside")) == 2 * PUTS
    selected = pcs(furrow, whole, "--function", "put")
    assert pcs(furrow, region) == selected
    flags = ["--inside", "put", "--skip", "100", "--run", "200"]
    assert pcs(furrow, furrow.record(program, flags=flags, name="counted.furrow").trace) == selected[100:300]


def test_a_trigger_takes_inlined_copies(furrow, built):
    trace = furrow.record(built("gcc", "-O2"), flags=["--start-at", "put", "--stop-at", "spread"]).trace
    assert len(furrow.rows(trace, "--kind", "write", "--watch", "inside")) == 2 * PUTS


def test_inside_takes_the_pieces_that_other_threads_run(furrow, built):
    program = built("gcc", "-O2", "-fopenmp")
    trace = furrow.record(program, flags=["--inside", "spread", "--capture", "spread"]).trace
    rows = furrow.rows(trace, "--kind", "write", "--watch", "inside")
    assert len(rows) == 900 and len({row.tid for row in rows}) == 3
    sites, _ = values(furrow, trace)
    assert [sum(counts.values()) for name, counts in sites.items() if name.endswith(":arg0")] == [1]


@pytest.mark.parametrize("compiler", COMPILERS)
def test_arguments_of_inlined_copies_are_where_the_dwarf_says(furrow, built, compiler):
    sites, warnings = values(furrow, "--capture", "put", "--probe", "put:rsi", "--", built(compiler, "-O2"))
    assert sites == {"put:arg0": {**dict.fromkeys(range(50), 2), 100: 2}, "put:arg1": {42: 100, 7: 2},
                     "put:rsi": {42: 100, 7: 2}}
    assert "the function is inlined" in warnings and "has no value" not in warnings


def test_an_argument_that_cannot_be_known_has_no_figure(furrow, built):
    result = furrow.record(built("gcc", "-O0"), flags=["--capture", "put"])
    assert "arg1 has no value in some inlined copies" in result.stderr
    assert furrow("dump", result.trace).stdout.count("put(?, ?, ?, ?, ?, ?)") == PUTS
    assert "gave a value" in furrow("values", result.trace, status=2).stderr


@pytest.mark.parametrize("flags", [[], ["-no-pie", "-fno-pie"], ["-Wl,-z,now"]])
def test_an_ifunc_is_told_from_one_that_shares_its_code(furrow, built, flags):
    program = built("gcc", "-O2", *flags)
    sites, _ = values(furrow, "--inside", "copy", "--capture", "memcpy", "--", program)
    assert sites["memcpy:arg2"] == {41: 1, 43: 1}


def test_an_ifunc_is_found_without_a_plt(furrow, built):
    program = built("gcc", "-O2", "-fno-plt")
    sites, _ = values(furrow, "--inside", "copy", "--capture", "memcpy", "--", program)
    assert {41, 43} <= sites["memcpy:arg2"].keys()


@pytest.mark.parametrize("compiler", COMPILERS)
@pytest.mark.parametrize("flags", ["-Os", "-O2", "-O3 -funroll-loops"])
def test_inlined_calls_are_counted_right_or_not_at_all(furrow, run, tmp_path, compiler, flags):
    run([compiler, "-g", *flags.split(), PROGRAMS / "unrolled_calls.c", "-o", tmp_path / "program"])
    calls = {"store": 1000, "square": 1000, "choose": 1000, "few": 4}
    result = furrow.record(tmp_path / "program", flags=[f"--capture={name}" for name in calls])
    text = furrow("dump", result.trace).stdout
    for name, count in calls.items():
        is_left_out = f"--capture {name}: inlined copies are left out" in result.stderr
        assert text.count(f" {name}(") == (0 if is_left_out else count)
        assert not is_left_out or (name, flags) != ("store", "-Os")


@pytest.mark.runtimes
def test_captures_and_baselines_have_fortran_names(furrow, run, tmp_path):
    (tmp_path / "a.f90").write_text(
        "subroutine solve(n)\n n = n + 1\nend\nprogram driver\n k = 1\n call solve(k)\n call inner\n"
        "contains\n subroutine inner\n  k = 0\n end subroutine\nend program\n")
    run(["gfortran", "-g", "a.f90", "-o", "program"], cwd=tmp_path)
    names = {"solve", "driver", "inner"}
    trace = furrow.record(tmp_path / "program", flags=[f"--capture={name}" for name in names]).trace
    assert {name.split(":")[0] for name in values(furrow, trace)[0]} == names
    assert len(furrow.rows(trace, "--kind", "write", "--watch", "args:solve:arg0+4")) == 2
    furrow("baseline", "learn", "-o", "known", trace)
    listed = {line.split()[-1] for line in furrow("baseline", "list", "known").stdout.splitlines() if line}
    assert {"solve", "driver"} <= listed
