"""On the benchmark's real programs, every derived address equals the one that the processor computed."""
import re
import shlex
import sys

import pytest

from programs import ROOT

MAKE_WORKLOADS = ROOT / "bench" / "workloads.py"
NAMES = ["perl", "bzip2", "stockfish", "gnugo", "cc1", "python", "sqlite", "stencil", "xz-2threads",
         "pigz-2threads"]
TIMINGS = re.compile(rb"(?m) (nps|time) \d+|^.*(seconds|moves/sec|nodes/sec).*$")


@pytest.fixture(scope="module", params=[1, pytest.param(100, marks=pytest.mark.long)], ids="{}%".format)
def workloads(request, run, tmp_path_factory):
    folder = tmp_path_factory.mktemp("workloads")
    run([sys.executable, MAKE_WORKLOADS, folder, request.param])
    commands = dict(line.split("\t") for line in (folder / "list.tsv").read_text().splitlines())
    assert list(commands) == NAMES
    return folder, commands


@pytest.mark.parametrize("name", NAMES)
def test_derived_addresses_are_the_logged_ones(furrow, run, workloads, name):
    folder, commands = workloads
    command = shlex.split(commands[name])
    options = {"cwd": folder, "input": (folder / f"{name}.stdin").read_bytes(), "text": False,
               "timeout": 1200}
    native = run(command, **options).stdout
    result = furrow.record_whole(*command, flags=["--addresses", "both"], **options)
    assert TIMINGS.sub(b"", result.stdout) == TIMINGS.sub(b"", native)
    assert result.info["instructions"] > 1_000_000
