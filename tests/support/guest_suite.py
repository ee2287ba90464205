"""Runs the tests as an ordinary user under Yama scope 1, in a guest: `make test-guest`.

Each outcome is added to RESULTS/outcomes at once, and a later run goes on with the tests that have none. To
save emulated time, the host collects the tests and compiles their programs. In the guest this module is a
plugin of pytest's.
"""
import argparse
import collections
import json
import os
import shlex
import shutil
import subprocess
import sys
import threading
import time
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
RESULTS = Path(os.environ["FURROW_GUEST_RESULTS"]) if "FURROW_GUEST_RESULTS" in os.environ else None
SLOWDOWN = 10 if RESULTS else 1  # For the timeouts that guard against hangs.
NAP_SECONDS = 0.05
QUICK_PROCESSOR = "max,-la57,-erms,-fsrm"  # qemu emulates `rep movsb` a byte at a time.
WILD_BRANCH = "qemu takes a branch to a non-canonical address, and faults there"
# Where qemu 7.2 differs from a processor, by a part of the test's name.
EMULATION_FAULTS = {
    "[vmaskmovps load]": "qemu faults on a lane that the mask leaves out",
    "test_values_give_the_memory_that_the_program_prints[general]": "AF after bt varies in qemu",
    "[whole-{'fault_period': 101}]": WILD_BRANCH,
    "test_a_branch_to_a_non_canonical_address": WILD_BRANCH,
    "unusual.alignment_checks": "qemu does not check alignment",
}


def compile_on_host(command, program):
    """In the guest, has the host run a compiler's `command`. False if it must be run here."""
    if not RESULTS or "--coverage" in command or any(os.environ["TMPDIR"] in str(word) for word in command):
        return False
    request = RESULTS / "compiling" / "request"
    request.with_name("draft").write_text(json.dumps([str(word) for word in command]))
    request.with_name("draft").rename(request)
    while request.exists():
        time.sleep(NAP_SECONDS)
    return request.with_name("program").exists() and shutil.copy(request.with_name("program"), program)


def pytest_collection_modifyitems(items):
    wanted = set((RESULTS / "wanted").read_text().splitlines())
    items[:] = [item for item in items if item.nodeid in wanted]
    for item in items:
        for part, reason in EMULATION_FAULTS.items():
            if part in item.nodeid:
                item.add_marker(pytest.mark.skip(reason=reason))


def pytest_runtest_logreport(report):
    if report.failed:
        with open(RESULTS / "failures", "a") as file:
            file.write(f"==== {report.nodeid}\n{report.longreprtext}\n")
    if report.when == "call" or not report.passed:
        with open(RESULTS / "outcomes", "a") as file:
            file.write(f"{report.outcome} {report.nodeid}\n")


def serve_compiler(folder):
    request, program = folder / "request", folder / "program"
    while True:
        time.sleep(NAP_SECONDS)
        if request.exists():
            program.unlink(missing_ok=True)
            subprocess.run([*json.loads(request.read_text()), "-o", program], cwd=ROOT)
            request.unlink()


def read_outcomes(results):
    """The latest of each test."""
    lines = (results / "outcomes").read_text().splitlines() if (results / "outcomes").exists() else []
    return {test: outcome for outcome, _, test in (line.partition(" ") for line in lines)}


def collect(pytest_arguments):
    """The recorder's tests come first."""
    listing = subprocess.check_output([sys.executable, "-m", "pytest", "--collect-only", "-q", "-m",
                                       "not (long or runtimes or delivery)", *pytest_arguments],
                                      cwd=ROOT, text=True)
    return sorted((line for line in listing.splitlines() if "::" in line),
                  key=lambda test: not test.startswith(("tests/machines/", "tests/record/")))


def run_tests(guest, furrow, tests):
    results = guest.writable
    shutil.rmtree(results / "compiling", ignore_errors=True)
    (results / "compiling").mkdir()
    for folder in results, results / "compiling":
        folder.chmod(0o777)
    for name in "outcomes", "failures":
        (results / name).touch()
        (results / name).chmod(0o666)
    (results / "wanted").write_text("".join(f"{test}\n" for test in tests))
    threading.Thread(target=serve_compiler, args=[results / "compiling"], daemon=True).start()
    files = dict.fromkeys(test.partition("::")[0] for test in tests)
    command = ["env", f"FURROW={furrow}", f"FURROW_GUEST_RESULTS={results}", "TMPDIR=/var/tmp",
               f"PYTHONPATH={Path(__file__).parent}", "PYTEST_DISABLE_PLUGIN_AUTOLOAD=1", sys.executable,
               "-m", "pytest", "-q", "--tb=short", "-p", "guest_suite", "-p", "no:cacheprovider", *files]
    guest.run(f"cd {shlex.quote(str(ROOT))} && {shlex.join(command)}", stdout=None)


def parse_arguments():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0],
                                     epilog="Other arguments choose tests, as they do for pytest.")
    parser.add_argument("--build", type=Path, default=ROOT / "build", help="the build folder")
    parser.add_argument("--results", type=Path, help="by default guest/results in the build folder")
    parser.add_argument("--kernel", type=Path, help="an unpacked kernel package; by default Debian's")
    parser.add_argument("--processor", default=QUICK_PROCESSOR, help="as for qemu's -cpu")
    parser.add_argument("--cores", type=int, default=1)
    parser.add_argument("--retry", action="store_true", help="also run the tests that have failed")
    return parser.parse_known_args()


def main():
    from guest import Guest, debian_kernel
    options, pytest_arguments = parse_arguments()
    build = options.build.resolve()
    results = (options.results or build / "guest" / "results").resolve()
    results.mkdir(parents=True, exist_ok=True)
    tests, outcomes = collect(pytest_arguments), read_outcomes(results)
    due_outcomes = (None, "failed") if options.retry else (None,)
    if due := [test for test in tests if outcomes.get(test) in due_outcomes]:
        kernel = options.kernel or debian_kernel(build / "guest" / "kernel")
        manifest = build / "install_manifest.txt"  # `cmake --install` writes it.
        manifest.touch()
        guest = Guest(kernel, (ROOT, build), results, options.processor, cores=options.cores,
                      discarded=(manifest,))
        run_tests(guest, build / "furrow", due)
    outcomes = read_outcomes(results)
    counts = collections.Counter(outcomes.get(test, "not run") for test in tests)
    print(", ".join(f"{count} {outcome}" for outcome, count in counts.items()), f"(see {results})")
    return int(bool(counts["failed"] or counts["not run"]))


if __name__ == "__main__":
    sys.exit(main())
