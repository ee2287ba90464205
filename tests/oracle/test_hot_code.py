"""Hot code is translated a second time, except in plain mode. Both must give the same records."""
import hashlib
import random

import pytest

import random_program

TAIL_INSTRUCTIONS = 2_500_000  # The start of a run comes before any hot block.


def digest(furrow, trace, *selection):
    path = trace.with_suffix(".txt")
    furrow("dump", "--format", "lackey", *selection, "-o", path, trace)
    with open(path, "rb") as rows:
        result = hashlib.file_digest(rows, "sha1").hexdigest()
    path.unlink()
    return result


def assert_modes_agree(furrow, program, data=b""):
    def record(*flags):
        (furrow.folder / "input").write_bytes(data)
        with open(furrow.folder / "input", "rb") as stdin:
            return furrow.record_whole(program, flags=flags, launcher=["setarch", "-R"], stdin=stdin,
                                       text=False)

    plain = record("--addresses", "plain")
    tail = ("--from", plain.info["instructions"] - TAIL_INSTRUCTIONS)
    cases = [("full", tail), ("flow", (*tail, "--kind", "fetch"))]
    expected = {detail: digest(furrow, plain.trace, *selection) for detail, selection in cases}
    for detail, selection in cases:
        hot = record("--detail", detail)
        assert (hot.stdout, hot.info["instructions"]) == (plain.stdout, plain.info["instructions"])
        assert digest(furrow, hot.trace, *selection) == expected[detail]


@pytest.mark.parametrize("linking", ["-static", "-static-pie"])
def test_leaving_the_path(furrow, build, linking):
    assert_modes_agree(furrow, build("hot_code.c", "-nostdlib", linking))


@pytest.mark.parametrize("seed", [40, 41, *(pytest.param(n, marks=pytest.mark.long) for n in range(42, 80))])
def test_random_loop(furrow, build, require_processor, tmp_path, seed):
    require_processor(*random_program.PROCESSOR_FEATURES)
    source = tmp_path / "random.s"
    source.write_text(random_program.generate(seed, 60, 100000))
    program = build(source, "-nostdlib", "-static-pie" if seed % 2 else "-static")
    assert_modes_agree(furrow, program, random.Random(seed).randbytes(random_program.INPUT_BYTES))
