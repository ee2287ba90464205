"""What all verbs that read have in common: options, exit statuses, and where their output goes."""
import json
import os
import re

import pytest

VERBS = ["info", "dump", "verify"]


def test_version_and_help(furrow):
    assert re.fullmatch(r"furrow \d+\.\d+\.\d+\n", furrow("--version").stdout)
    listing = furrow("--help").stdout
    assert all(f"\n  {verb} " in listing for verb in VERBS)
    assert furrow(status=2).stderr == listing


def test_unknown_verb(refusal):
    assert "'dmup\\x1b' is not a verb" in refusal("dmup\x1b")


@pytest.mark.parametrize("verb", VERBS)
def test_help_has_an_example(furrow, verb):
    text = furrow(verb, "--help").stdout
    assert f"Examples:\n  furrow {verb} " in text
    assert furrow("help", verb).stdout == text


@pytest.mark.parametrize("verb", VERBS)
def test_bad_command_lines(refusal, sample, tmp_path, verb):
    trace = sample()
    (tmp_path / "text").write_text("not a trace, though long enough for a header\n" * 9)
    assert "name a trace" in refusal(verb)
    assert "one trace" in refusal(verb, trace, trace)
    assert "--bogus" in refusal(verb, "--bogus", trace)
    assert "missing argument for -o" in refusal(verb, trace, "-o")
    assert "absent" in refusal(verb, "absent")
    assert "not a furrow trace" in refusal(verb, "text")


@pytest.mark.parametrize("verb", VERBS)
def test_output_file(furrow, refusal, sample, tmp_path, verb):
    trace = sample()
    expected = furrow(verb, trace).stdout
    for number, spelling in enumerate(["-o {}", "-o={}", "--output {}", "--output={}"]):
        assert furrow(verb, trace, *spelling.format(number).split()).stdout == ""
        assert (tmp_path / str(number)).read_text() == expected
    assert "No such file" in refusal(verb, "-o", "absent/out", trace)
    assert "No space left" in refusal(verb, "-o", "/dev/full", trace)
    assert "is the trace being read" in refusal(verb, "-o", trace.name, trace)
    assert furrow(verb, trace).stdout == expected


@pytest.mark.parametrize("verb", VERBS)
def test_reader_that_has_gone(furrow, sample, verb):
    read_end, write_end = os.pipe()
    os.close(read_end)
    with os.fdopen(write_end) as pipe:
        assert furrow(verb, sample(), stdout=pipe).stderr == ""


@pytest.mark.parametrize("verb", ["info", "verify"])
def test_command_in_place_of_a_trace(furrow, verb):
    report = json.loads(furrow(verb, "--json", "--", "/bin/false").stdout)
    assert report["complete"] and report["instructions"] > 1000 and report["command_status"] == 1


@pytest.mark.parametrize("verb", ["info", "dump"])
def test_incomplete_trace_warns(furrow, sample, verb):
    trace = sample("incomplete")
    result = furrow(verb, trace)
    assert "warning" in result.stderr and "incomplete" in result.stderr
    quiet = furrow(verb, "-q", trace)
    assert (quiet.stdout, quiet.stderr) == (result.stdout, "")


def test_verify_sound_trace(furrow, sample):
    report = json.loads(furrow("verify", "--json", sample()).stdout)
    assert (report["ok"], report["problems"], report["instructions"]) == (True, [], 24009)


def test_verify_incomplete_trace(furrow, sample):
    result = furrow("verify", "--json", sample("incomplete"))
    report = json.loads(result.stdout)
    assert report["ok"] and not report["complete"] and "incomplete" in result.stderr


def test_verify_cut_trace(furrow, sample):
    trace = furrow.folder / "cut.furrow"
    trace.write_bytes(sample().read_bytes()[:-100])
    report = json.loads(furrow("verify", "--json", trace, status=1).stdout)
    assert not report["ok"] and report["problems"]
    assert report["problems"][0] in furrow("verify", trace, status=1).stdout


def test_damage_is_named_and_sound_chunks_are_used(furrow, sample):
    trace = sample()
    whole = furrow("dump", "--format=csv", trace).stdout.splitlines()
    damaged = bytearray(trace.read_bytes())
    damaged[len(damaged) * 2 // 3] ^= 1  # Among the chunks of the two workers.
    trace.write_bytes(damaged)
    assert not json.loads(furrow("verify", "--json", trace, status=1).stdout)["ok"]
    result = furrow("dump", "--format=csv", trace)
    assert "damaged" in result.stderr
    rest = result.stdout.splitlines()
    assert set(rest) < set(whole) and len(rest) == len(whole) - 8000
