"""What the tests know about the programs in tests/programs."""
import os
import re
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
PROGRAMS, GOLDEN, ORACLE = (ROOT / "tests" / name for name in ("programs", "golden", "oracle"))
INCLUDE = f"-I{ROOT}/include"
FIXED = 0x7000_0000  # As in check.h.
PAGE = 4096

both_modes = pytest.mark.parametrize("mode", ["plain", "derived"])
needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="only root can set this up")
needs_namespaces = pytest.mark.skipif(
    subprocess.call(["unshare", "--pid", "--ipc", "true"], stderr=subprocess.DEVNULL) != 0,
    reason="this user cannot make namespaces")


def case_names(source):
    return re.findall(r"\bCASE\((\w+)\)", (PROGRAMS / source).read_text())


def symbols(program):
    lines = subprocess.check_output(["nm", "--defined-only", program], text=True)
    return {name: int(address, 16) for address, _, name in map(str.split, lines.splitlines())}


def near_fixed(rows, span=16 * PAGE):
    return [row for row in rows if FIXED <= row.address < FIXED + span]


def stored_words(furrow, trace):
    """The numbers of the 32-bit words at FIXED that were written, in the order of the trace."""
    dump = furrow("dump", "--format", "csv", "--kind", "write", trace).stdout
    return [int(offset, 16) // 4 for offset in re.findall(rf",write,{FIXED >> 16:#x}(\w{{4}}),", dump)]


def names(info):
    return [Path(process["exe"]).name for process in info["processes"]]
