"""Under a limit on memory a verb gives its whole answer, or an error with advice."""
import re

import pytest

LIMITS_MIB = {"as": [14, 20, 32, 56, 100], "data": [1, 4, 10, 20, 40]}
ADVICE = re.compile(r"furrow: error: .*memory.*raise `ulimit -[vd]`")


@pytest.fixture(autouse=True)
def needs_a_plain_build(furrow_path):
    if b"__asan_init" in furrow_path.read_bytes():
        pytest.skip("a sanitizer cannot start under such limits")


@pytest.mark.parametrize("resource", LIMITS_MIB)
@pytest.mark.parametrize("verb", ["cache --by line --json", "coverage --all", "races", "sharing", "reuse",
                                  "pack", "paths", "report", "export --format sqlite --count 500",
                                  "export --format dramsim3"])
def test_whole_answer_or_advice(furrow, contents, trace, verb, resource):
    command = [*verb.split(), "-q", "-o", "out", trace]
    status = furrow(*command, status=None).returncode
    whole = contents()
    failures = 0
    for limit in LIMITS_MIB[resource]:
        result = furrow(*command, launcher=["prlimit", f"--{resource}={limit << 20}"], status=None)
        assert contents() == whole
        if result.returncode == status:
            break
        assert result.returncode == 2 and ADVICE.fullmatch(result.stderr.partition(", which")[0])
        failures += 1
    assert failures or resource == "as"


@pytest.mark.parametrize("verb, status", [("record", 125), ("paths", 2)])
def test_the_program_outlives_the_recorder(furrow, racer, verb, status):
    """The recorder needs more for each process that lives."""
    script = f"for i in $(seq 40); do sleep 0.2 & done; wait; {racer} && echo done"
    result = furrow(verb, "-o", "out", "--", "sh", "-c", script, launcher=["prlimit", f"--data={150 << 20}"],
                    status=status)
    assert result.stdout == "done\n" and ADVICE.search(result.stderr)
