"""Runs one command in a session of its own, and measures its time or the memory of that whole session."""
import contextlib
import os
import select
import shlex
import shutil
import signal
import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from .workloads import Workload

TIMEOUT_SECONDS = 3600
SAMPLE_SECONDS = 0.02


class Failure(Exception):
    """A run whose figure would mean nothing."""


def session_members(session: int) -> list[int]:
    members = []
    for pid in map(int, filter(str.isdigit, os.listdir("/proc"))):
        with contextlib.suppress(OSError):
            if os.getsid(pid) == session:
                members.append(pid)
    return members


def wait(pid: int, sample: Callable[[int], None] | None) -> bool:
    """Returns whether the process ended in time. A pidfd wakes us at once; Popen.wait(timeout) polls."""
    deadline = time.monotonic() + TIMEOUT_SECONDS
    descriptor = os.pidfd_open(pid)
    try:
        while time.monotonic() < deadline:
            if select.select([descriptor], [], [], SAMPLE_SECONDS if sample else TIMEOUT_SECONDS)[0]:
                return True
            if sample:
                sample(pid)
        return False
    finally:
        os.close(descriptor)


def run(workload: Workload, wrapper: list[str], sample: Callable[[int], None] | None = None,
        is_warm: bool = False) -> float:
    """Returns the wall time in seconds. Meanwhile `sample` is called with the session's id. Only a warm run
    finds the translations that earlier runs have kept."""
    command = wrapper + workload.command
    shutil.rmtree(workload.scratch, ignore_errors=True)
    if not is_warm:
        shutil.rmtree(workload.cache, ignore_errors=True)
    environment = {**os.environ, "XDG_CACHE_HOME": str(workload.cache)}
    with workload.stdin.open() as stdin, tempfile.TemporaryFile() as errors:
        start = time.perf_counter()
        with subprocess.Popen(command, cwd=workload.folder, stdin=stdin, stdout=subprocess.DEVNULL,
                              stderr=errors, env=environment, start_new_session=True) as process:
            try:
                ended = wait(process.pid, sample)
                seconds = time.perf_counter() - start
            finally:
                # The leader is not reaped yet, so nobody else can have this session's id.
                for pid in session_members(process.pid):
                    with contextlib.suppress(ProcessLookupError):
                        os.kill(pid, signal.SIGKILL)
        if not ended or process.returncode != 0:
            errors.seek(0)
            ending = f"ended with status {process.returncode}" if ended else "ran out of time"
            raise Failure(f"{shlex.join(command)} {ending}\n{errors.read()[-1000:].decode(errors='replace')}")
    return seconds


def output_of(*command: str | Path) -> str:
    words = [str(word) for word in command]
    result = subprocess.run(words, capture_output=True, text=True, errors="replace", timeout=TIMEOUT_SECONDS)
    if result.returncode != 0:
        raise Failure(f"{shlex.join(words)} ended with status {result.returncode}\n{result.stderr[-1000:]}")
    return result.stdout


def session_bytes(session: int) -> int:
    """The PSS of a session's processes. A memfd counts whole, since pages that nobody maps are in no PSS."""
    private = mapped_shared = 0
    memfds = {}
    for pid in session_members(session):
        with contextlib.suppress(OSError, KeyError):  # The process may end at any moment.
            lines = Path(f"/proc/{pid}/smaps_rollup").read_text().splitlines()[1:]
            sizes = {name: int(kib) * 1024 for name, kib, _ in map(str.split, lines)}
            private += sizes["Pss:"] - sizes["Pss_Shmem:"]
            mapped_shared += sizes["Pss_Shmem:"]
            for link in Path(f"/proc/{pid}/fd").iterdir():
                if os.readlink(link).startswith("/memfd:"):
                    status = link.stat()
                    memfds[status.st_ino] = status.st_blocks * 512
    return private + max(mapped_shared, sum(memfds.values()))


def peak_bytes(workload: Workload, wrapper: list[str]) -> int:
    samples: list[int] = []
    run(workload, wrapper, lambda session: samples.append(session_bytes(session)))
    if not samples:
        raise Failure(f"{workload.name} ended before its memory was sampled; raise --percent")
    return max(samples)
