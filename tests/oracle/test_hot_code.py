"""Hot code is translated a second time, except in plain mode. Both must give the same records."""
import hashlib
import random
import struct

import pytest

import random_program
import reference_decoder
import steady_values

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


@pytest.mark.parametrize("linking", ["-static-pie", pytest.param("-static", marks=pytest.mark.long)])
def test_faults_and_failing_guards(furrow, build, linking):
    """The handler puts registers and flags in the output."""
    settings = steady_values.settings(1_500_000, miss_period=211, fault_period=499, change=1_495_000)
    assert_modes_agree(furrow, build("steady_values.c", "-nostdlib", linking), settings)


@pytest.mark.parametrize("settings", [{"threads": 3}, {"timer_us": 300}, {"fault_period": 101}], ids=str)
@pytest.mark.parametrize("flags", [(), pytest.param(("--skip", "1000"), marks=pytest.mark.long)],
                         ids=["whole", "counted"])
def test_guards_beside_threads_and_signals(furrow, run, build, settings, flags):
    program = build("steady_values.c", "-nostdlib", "-static")
    rounds = 400_000 if "threads" in settings else 700_000
    options = {"input": steady_values.settings(rounds, miss_period=307, **settings), "text": False}
    result = furrow.record_whole(program, flags=("--addresses", "both", *flags), **options)
    assert result.stdout == run([program], **options).stdout
    assert steady_values.features(result.trace) & {"constant", "distance"}


@pytest.mark.parametrize("kind", [b"w!", b"f!"], ids=["writable", "flipped"])
def test_faults_in_generated_code_that_changes(furrow, build, kind):
    assert_modes_agree(furrow, build("stepped_generated.c", "-nostdlib", "-static"), kind)


def test_a_guard_that_keeps_failing_is_given_up(furrow, build):
    """Records are then as long again as if the pointers had never changed."""
    program = build("steady_values.c", "-nostdlib", "-static")

    def instructions_a_record(change):
        result = furrow.record(program, flags=["--no-code-cache"], text=False,
                               input=steady_values.settings(4_000_000, change=change))
        (_, _, chunks), = reference_decoder.read_trace(result.trace.read_bytes()).threads
        _codec, _before, instructions, *_, records = chunks[-2][0]
        return instructions / records

    assert instructions_a_record(1_800_000) > 0.45 * instructions_a_record(steady_values.NEVER) > 50


@pytest.mark.parametrize("linking", ["-static", "-static-pie"])
def test_no_value_of_the_program_stays_in_the_code_cache(furrow, build, code_cache, linking):
    """The next run starts in what replaced the guarded blocks, at another address."""
    program = build("steady_values.c", "-nostdlib", linking)
    first = furrow.record(program, input=steady_values.settings(2_000_000), text=False)
    assert "constant" in steady_values.features(first.trace)
    kept = b"".join(path.read_bytes() for path in code_cache.iterdir())
    pointer = steady_values.FAR_ADDRESS + 64  # It is in no instruction of the program's.
    assert kept and struct.pack("<q", pointer) not in kept and struct.pack("<q", -pointer) not in kept
    rows = []
    for flags in (), ("--addresses", "plain"):
        again = furrow.record_whole(program, flags=flags, launcher=["setarch", "-R"], text=False,
                                    input=steady_values.settings(2000, miss_period=7))
        rows.append((again.stdout, digest(furrow, again.trace)))
    assert rows[0] == rows[1]


@pytest.mark.parametrize("seed", [40, 41, *(pytest.param(n, marks=pytest.mark.long) for n in range(42, 80))])
def test_random_loop(furrow, build, require_processor, tmp_path, seed):
    require_processor(*random_program.PROCESSOR_FEATURES)
    source = tmp_path / "random.s"
    source.write_text(random_program.generate(seed, 60, 100000))
    program = build(source, "-nostdlib", "-static-pie" if seed % 2 else "-static")
    assert_modes_agree(furrow, program, random.Random(seed).randbytes(random_program.INPUT_BYTES))
