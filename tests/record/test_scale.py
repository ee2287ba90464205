"""Many threads, many processes and much code."""
import shutil

import pytest

from programs import names, stored_words

LONG = pytest.mark.long


@pytest.mark.parametrize("name, count", [("alive_at_once", 1000), ("one_after_another", 10_000)])
def test_threads(furrow, build, name, count):
    result = furrow.record_whole(build("many_threads.c", "-static"), name, count)
    (process,) = result.info["processes"]
    assert len(process["threads"]) == count + 1
    assert min(thread["instructions"] for thread in process["threads"]) > 0
    assert sorted(stored_words(furrow, result.trace)) == list(range(count))


@pytest.mark.parametrize("count", [100, pytest.param(1000, marks=LONG)])
def test_short_processes(furrow, count):
    script = f"i=0; while [ $i -lt {count} ]; do /bin/true; i=$((i + 1)); done; echo $i"
    result = furrow.record_whole("sh", "-c", script, timeout=600)
    assert result.stdout == f"{count}\n"
    assert names(result.info).count("true") == count
    assert min(process["instructions"] for process in result.info["processes"]) > 0


def test_code_kept_for_later_runs_leaves_room_under_a_limit_on_address_space(furrow, tmp_path):
    programs = [shutil.copy("/bin/true", tmp_path / f"true{number}") for number in range(16)]
    script = "; ".join(map(str, programs))
    result = furrow.record_whole("sh", "-c", script, launcher=["prlimit", f"--as={2500 << 20}"])
    assert {program.name for program in programs} <= set(names(result.info))


@LONG
@pytest.mark.parametrize("mode", ["plain", "derived"])
def test_more_code_than_a_cache_starts_with(furrow, build, mode):
    functions = 1_200_000  # 94 MB before translation.
    result = furrow.record_whole(build("changing_code.c", "-static"), "much_code", functions,
                                 flags=["--addresses", mode], timeout=1200)
    assert result.stdout == "ok\n"
    assert result.info["instructions"] > 2 * functions * 26
