"""`dump --format lackey` is what Valgrind's lackey prints for the same program."""
import pytest

from programs import both_modes


@both_modes
@pytest.mark.parametrize("optimisation", ["-O0", "-O2", "-O3"])
def test_freestanding_program(furrow, run, build, optimisation, mode):
    program = build("freestanding.c", "-nostdlib", "-static", "-ffreestanding", "-fno-stack-protector",
                    optimisation)
    log = run(["valgrind", "--tool=lackey", "--trace-mem=yes", "--vex-iropt-level=0", "--vex-guest-chase=no",
               "--vgdb=no", program]).stderr
    expected = [line for line in log.splitlines() if line[:3] in ("I  ", " L ", " S ", " M ")]
    trace = furrow.record_whole(program, flags=["--addresses", mode]).trace
    actual = furrow("dump", "--format", "lackey", trace).stdout.splitlines()
    for number, (ours, theirs) in enumerate(zip(actual, expected)):
        assert ours == theirs, f"line {number}, after {expected[max(0, number - 3):number]}"
    assert len(actual) == len(expected) > 10_000
