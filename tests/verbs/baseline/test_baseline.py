"""`furrow baseline`, on programs/guarded.c."""
import hashlib
import json
import random
import re
import shutil

import pytest

from programs import GOLDEN, PROGRAMS

SOURCE = PROGRAMS / "guarded.c"
STATIC = ("-static",)


@pytest.fixture
def learn(furrow, build):
    """learn(*inputs) makes the baseline `b`, and returns the program. By default it is static, which
    spares reading the C library's debug information."""
    def learn_inputs(*inputs, link=STATIC, options=()):
        program = build(SOURCE, *link)
        traces = [furrow.record(program, word, flags=["--detail", "flow"], name=f"{word}.furrow").trace
                  for word in inputs]
        furrow("baseline", "learn", "-o", "b", *options, *traces)
        return program

    return learn_inputs


def check(furrow, *arguments, **options):
    process = furrow("baseline", "check", "--json", "-o", "out", *arguments, status=None, **options)
    result = json.loads((furrow.folder / "out").read_text())
    assert process.returncode == bool(result["deviations"]), process.stderr
    return result


def summary(result):
    return [(deviation["kind"], deviation["function"]) for deviation in result["deviations"]]


def allow_list(furrow, path="b"):
    return json.loads(furrow("baseline", "list", "--json", path).stdout)


@pytest.mark.parametrize("link", [(), ("-static-pie",)])
def test_addresses_make_no_difference(furrow, build, link):
    program = build(SOURCE, *link)
    furrow("baseline", "learn", "-o", "b", "--", program, "0123s", env={"PAD": ""})
    for padding in range(0, 4096, 700):
        result = check(furrow, "--level", "path", "b", "--", program, "0123s", env={"PAD": "x" * padding})
        assert result["new"] == {"code": 0, "edge": 0, "path": 0}


@pytest.mark.parametrize("link", [(), STATIC])
def test_the_c_library_is_trusted_unless_strict(furrow, learn, link):
    program = learn("0", link=link)
    assert summary(check(furrow, "--level", "path", "b", "--", program, "e")) == []
    learn("0", link=link, options=["--strict"])
    assert summary(check(furrow, "b", "--", program, "e"))


def test_an_overwritten_pointer(furrow, learn):
    program = learn("0")
    trace = furrow.record(program, "N").trace
    (deviation,) = check(furrow, "b", trace)["deviations"]
    line = next(i for i, text in enumerate(SOURCE.read_text().splitlines(), 1) if "never learned" in text)
    assert (deviation["kind"], deviation["function"], deviation["line"]) == ("code", "never_learned", line)
    assert deviation["from"]["function"] == "obey"
    assert deviation["instr"] == furrow.rows(trace, "--function", "never_learned")[0].instr
    assert re.match(rf"new code  thread \d+, instruction {deviation['instr']}: guarded!never_learned\+0x0 "
                    rf"\(guarded.c:{line}\), from guarded!obey.*\n1 deviation at level edge",
                    furrow("baseline", "check", "b", trace, status=1).stdout)

    assert summary(check(furrow, "b", "--", program, "A")) == [("edge", "audit"), ("edge", "obey")]
    result = check(furrow, "--level", "code", "b", "--", program, "A")
    assert (summary(result), result["new"]["edge"]) == ([], 2)
    assert ("code", "(generated)") in summary(check(furrow, "b", "--", program, "G"))


def test_a_pointer_into_trusted_code(furrow, learn):
    program = learn("0", link=())
    assert summary(check(furrow, "--level", "code", "b", "--", program, "L")) == [("code", "getppid")]


def test_only_a_new_path(furrow, learn):
    program = learn("0", "1", "2")
    assert summary(check(furrow, "b", "--", program, "3")) == []
    found = summary(check(furrow, "--level", "path", "b", "--", program, "3"))
    assert {kind for kind, _ in found} == {"path"}
    assert found[0] == ("path", "second_half")
    assert summary(check(furrow, "--level", "path", "--count", "100", "b", "0.furrow")) == []


def test_signals_and_generated_code(furrow, learn):
    program = learn("0")
    deviations = check(furrow, "b", "--", program, "s")["deviations"]
    assert [each["function"] for each in deviations if each["by_signal"]] == ["on_signal"]
    learn("sG")
    assert summary(check(furrow, "--level", "path", "b", "--", program, "sG")) == []
    assert allow_list(furrow)["generated_code"]


def test_kill(furrow, learn):
    program = learn("00")
    result = check(furrow, "--kill", "b", "--", program, "0Nww")
    assert summary(result) == [("code", "never_learned")]
    assert (result["killed"], result["command_status"]) == (True, 137)
    assert result["delay_instructions"] > 0
    unharmed = furrow("baseline", "check", "--kill", "b", "--", program, "00")
    assert unharmed.stdout.startswith("finished\nNo deviations")


def test_convergence(furrow, learn):
    program = learn("0", "3")
    runs = json.loads(furrow("baseline", "learn", "--add", "--json", "-o", "b", "3.furrow").stdout)["runs"]
    for level in "code", "edge", "path":
        first, second, third = (run[level] for run in runs)
        assert first["new"] > second["new"] > third["new"] == 0
        assert third["known"] == first["new"] + second["new"]
        assert 0 < second["last_new_at"] <= runs[1]["instructions"]
    text = furrow("baseline", "learn", "--add", "-o", "b", "--", program, "0").stdout
    assert re.search(r"\n +4 +[\d,]+ +0 +0 +0  .*guarded 0\n", text)
    assert re.search(r"\nedge +[\d,]+  edges +2 ", text)


def test_trust(furrow, learn):
    program = learn("0", options=["--trust", "*_half"])
    assert summary(check(furrow, "--level", "path", "b", "--", program, "3")) == []
    error = furrow("baseline", "learn", "-o", "c", "--trust", "frist_half", "0.furrow", status=2).stderr
    assert "first_half" in error


def test_list(furrow, learn, run):
    program = learn("0")
    (module,) = [each for each in allow_list(furrow)["modules"] if each["path"] == str(program)]
    ran = {byte for row in furrow.rows("0.furrow") if row.pc < 1 << 32
           for byte in range(row.pc, row.pc + row.size)}
    assert {byte for each in module["ranges"]
            for byte in range(int(each["start"], 16), int(each["end"], 16))} == ran
    sections = re.findall(r" (\w+) \w\w +AX", run(["readelf", "-SW", program]).stdout)
    assert module["share"] == len(ran) / sum(int(size, 16) for size in sections)
    assert module["build_id"] in run(["readelf", "-n", program]).stdout
    functions = {function["name"]: function for function in module["functions"]}
    assert "never_learned" not in functions
    assert functions["greet"]["known_bytes"] == functions["greet"]["bytes"]
    assert 0 < functions["first_half"]["known_bytes"] < functions["first_half"]["bytes"]
    (lines,) = [file["lines"] for file in module["files"] if file["path"] == str(SOURCE)]
    source = SOURCE.read_text().splitlines()
    assert [source[line - 1].strip() for line in lines if "total += " in source[line - 1]] == \
        ["total += 1;", "total += 2;", "total += (int)strlen(text);"]
    table = run(["objdump", "-dl", program]).stdout
    assert module["lines_found"] == len(set(re.findall(r"^(/\S+:\d+)", table, re.M))) > len(lines)
    share = 100 * len(lines) / module["lines_found"]
    assert re.search(rf" {len(lines)} +{share:.2f}% +no ", furrow("baseline", "list", "b").stdout)


def test_modules_go_by_build_id(furrow, learn, build, tmp_path):
    moved = shutil.copy(learn("0"), tmp_path / "renamed")
    assert summary(check(furrow, "b", "--", moved, "0")) == []
    rebuilt = build(SOURCE, "-static", "-Wl,--build-id=0x1234")
    assert "another build" in furrow("baseline", "check", "b", "--", rebuilt, "0", status=1).stderr


def test_damaged_files(furrow, tmp_path):
    golden = (GOLDEN / "family.baseline").read_bytes()

    def list_bytes(data, status=2):
        (tmp_path / "bad").write_bytes(data)
        return furrow("baseline", "list", "bad", status=status)

    assert "not a baseline" in list_bytes(b"").stderr
    assert "version 2" in list_bytes(golden[:8] + b"\2" + golden[9:]).stderr
    for data in golden[:20], golden[:-1], golden[:-1] + b"\xff":
        assert "damaged" in list_bytes(data).stderr
    rng = random.Random(1)
    for _ in range(60):  # With a right checksum.
        body = bytearray(golden[44:])
        body[rng.randrange(len(body))] ^= 1 << rng.randrange(8)
        assert list_bytes(golden[:12] + hashlib.sha256(body).digest() + body, None).returncode in (0, 2)


def test_refusals(furrow, learn, tmp_path):
    learn("0")
    before = (tmp_path / "b").read_bytes()
    for words, cause in [
            ("", "learn, check or list"), ("learn 0.furrow", "needs -o"), ("learn -o b", "name a trace"),
            ("learn -o b 0.furrow absent", "absent"), ("learn -o 0.furrow", "is a trace"),
            ("learn --add --strict -o b 0.furrow", "keeps the trust"),
            ("learn -o absent/b 0.furrow", "cannot write"), ("check", "needs a baseline"),
            ("check 0.furrow b", "not a baseline"), ("check --kill b 0.furrow", "running program"),
            ("check --level all b 0.furrow", "code, edge, path"), ("list absent", "No such file"),
            ("check -o b b 0.furrow", "being read"), ("list -o b b", "being read")]:
        result = furrow("baseline", *words.split(), status=2)
        assert cause in result.stderr and not result.stdout
    assert (tmp_path / "b").read_bytes() == before
