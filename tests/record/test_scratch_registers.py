"""The program keeps the registers that translated code borrows, in every mode."""
import pytest


@pytest.mark.parametrize("flags", [
    "--addresses both", "--detail flow", "--detail events", "--detail events --capture passage",
    "--capture passage", "--run 5k --rest 300k --repeat 0",
    "--run 5k --rest 300k --repeat 0 --unit accesses"])
def test_changes_survive_calls_returns_and_signals(furrow, build, flags):
    assert furrow.record_whole(build("scratch_registers.c", "-static"), flags=flags.split()).stdout == "ok\n"
