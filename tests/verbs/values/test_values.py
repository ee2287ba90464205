"""furrow values, on a program whose values are known."""
import json

import pytest

from programs import INCLUDE, PROGRAMS

OBJECTS = PROGRAMS / "objects"
SAMPLES = {"signed": list(range(-500, 500)), "power": [1 << i % 40 for i in range(1000)],
           "extreme": [-2**63, 2**63 - 1], "digit": [5 if i % 10 < 7 else i % 10 for i in range(1000)]}


@pytest.fixture
def sampled(build):
    return build(OBJECTS / "sampled.c", INCLUDE)


def profile(furrow, *arguments):
    return {site["name"]: site for site in json.loads(furrow("values", "--json", *arguments).stdout)["sites"]}


def top(site):
    return [(entry["value"], entry["count"]) for entry in site["top"]]


@pytest.mark.parametrize("detail", ["events", "full"])
def test_sites(furrow, sampled, detail):
    flags = ["--detail", detail, "--capture", "scale", "--probe", "scale:rdi:3"]
    sites = profile(furrow, furrow.record(sampled, flags=flags).trace)
    assert top(sites["digit"]) == [(5, 700), (7, 100), (8, 100), (9, 100)]
    assert top(sites["twice"]) == [(1, 1), (2, 1)]
    assert top(sites["threaded"]) == [(0, 100), (1, 100)]
    assert top(sites["scale:result"]) == [(-10, 20), (40, 10)]
    assert top(sites["scale:arg0"]) == [(2**32 - 1, 20), (4, 10)]
    assert sites["scale:arg1"]["top"][0]["symbol"] == "table+0x8"
    assert [sites[f"scale:arg{i}"]["samples"] for i in range(6)] == [30] * 6
    probes = [site for site in sites.values() if site["kind"] == "probe"]
    assert [(site["samples"], site["period"]) for site in probes] == [(10, 3)]
    for name, samples in SAMPLES.items():
        site = sites[name]
        assert (site["min"], site["max"], site["distinct"]) == (min(samples), max(samples), len(set(samples)))
        assert sum(bin["count"] for bin in site["histogram"]) == site["samples"] == len(samples)
        for bin in site["histogram"]:
            assert bin["count"] == sum(bin["min"] <= sample <= bin["max"] for sample in samples)
    assert len(sites["power"]["histogram"]) == 40
    assert len(sites["signed"]["histogram"]) == 16


def test_text(furrow, sampled):
    text = furrow("values", "--capture", "scale", "--sample-every", "10", "--top", "2", "--", sampled).stdout
    words = " ".join(text.split())
    assert "digit: 100 samples (1 in 10), always " in words
    assert "signed: 1,000 samples, 1,000 distinct, from -500 to 499" in words
    assert "4294967295 20 66.67% -1 as an int" in words
    assert "always 0x" in words and "table+0x8" in words
    assert "\x1b" not in text and "escape\\x1b" in text


def test_selections(furrow, sampled):
    trace = furrow.record(sampled, flags=["--capture", "scale"]).trace
    inside = profile(furrow, "--function", "scale", trace)
    assert {name: site["samples"] for name, site in inside.items()} == {
        name: 30 for name in ["inner", "scale:result", *(f"scale:arg{i}" for i in range(6))]}
    workers = furrow.info(trace)["processes"][0]["threads"][1:]
    assert sorted(top(profile(furrow, "--tid", worker["tid"], trace)["threaded"]) for worker in workers) == [
        [(0, 100)], [(1, 100)]]
    assert len(profile(furrow, "--top", "0", trace)["signed"]["top"]) == 1000
    assert len(profile(furrow, trace)["signed"]["top"]) == 10
    assert "no marker, probe or capture" in furrow("values", "--count", "10", trace, status=2).stderr
    assert "selects data accesses" in furrow("values", "--no-stack", trace, status=2).stderr
    assert "--top" in furrow("values", "--top", "some", trace, status=2).stderr


def test_warm_up_is_not_counted(furrow, sampled):
    def flood(*flags):
        return profile(furrow, "--skip", "500k", *flags, "--", sampled, 100_000)["flood"]

    whole, warmed = flood("--run", "200k"), flood("--warmup", "100k", "--run", "100k")
    assert warmed["max"] == pytest.approx(whole["max"], rel=0.001)
    assert warmed["samples"] == pytest.approx(whole["samples"] / 2, rel=0.01)


def test_no_values(furrow):
    result = furrow("values", furrow.record("true").trace, status=2)
    assert "--capture" in result.stderr and not result.stdout


def test_more_values_than_fit(furrow, sampled):
    count = 1_200_000
    trace = furrow.record(sampled, count, flags=["--detail", "events"]).trace
    sites = profile(furrow, trace)
    flood = sites["flood"]
    assert not flood["exact"] and "distinct" not in flood and 0 < flood["count_error"] <= 8
    assert top(flood)[:2] == [(7, count // 100), (8, count // 20_000)]
    assert flood["samples"] == sum(bin["count"] for bin in flood["histogram"]) == count + 12_000 + 60
    assert (flood["min"], flood["max"]) == (7, 1000 + 3 * (count - 1))
    assert sites["beside"]["exact"] and sites["beside"]["distinct"] == count // 1000
    assert "Too many distinct values" in furrow("values", trace).stdout


def test_sites_of_different_periods_are_not_merged(furrow, build, tmp_path):
    source = tmp_path / "periods.c"
    source.write_text('#include <furrow/markers.h>\nint main(void) { for (int i = 0; i < 100; i++) {\n'
                      'FURROW_VALUE("x", 1);\nFURROW_EVENT("x", 2); } }')
    program = build(source, INCLUDE)
    sites = json.loads(furrow("values", "--json", "--sample-every", 10, "--", program).stdout)["sites"]
    assert sorted((site["period"], top(site)) for site in sites) == [(1, [(2, 100)]), (10, [(1, 10)])]
