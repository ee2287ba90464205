"""Traces and questions that the tests of several verbs share."""
import functools
import json

import pytest

FREESTANDING = ("-nostdlib", "-static", "-ffreestanding", "-fno-stack-protector")


@pytest.fixture(scope="session")
def kernel(build):
    """kernel(name) is that program of cache_kernels.c."""
    return lambda name: build("cache_kernels.c", f"-DKERNEL={name}", *FREESTANDING)


@pytest.fixture(scope="session")
def trace_of(furrow_path, run, kernel, build, tmp_path_factory):
    """trace_of(name, *record_options), of a kernel, of "company" or of "churn"."""
    @functools.cache
    def record(name, *flags):
        trace = tmp_path_factory.mktemp("trace") / f"{name}.furrow"
        program = build(f"cache_{name}.c") if name in ("company", "churn") else kernel(name)
        run([furrow_path, "record", "-o", trace, *flags, "--", program])
        return trace

    return record


@pytest.fixture
def ask(furrow):
    """ask(verb, *arguments) is its JSON. Lists of named entries become dictionaries."""
    def by_name(fields):
        return {key: {entry["name"]: entry for entry in value} if key in ("levels", "tlbs", "by", "parts")
                else value for key, value in fields.items()}

    return lambda verb, *arguments: json.loads(furrow(verb, "--json", *arguments).stdout, object_hook=by_name)


@pytest.fixture
def sample(support_tool, run, tmp_path):
    """sample(variant) writes that trace of tests/support/write_sample.c, and returns its path."""
    def write(variant="full"):
        path = tmp_path / f"{variant}.furrow"
        path.write_bytes(run([support_tool("write_sample"), variant], text=False).stdout)
        return path

    return write


@pytest.fixture
def refusal(furrow):
    """refusal(*arguments) runs furrow, expects an error and no result, and returns the error's one line."""
    def refuse(*arguments):
        result = furrow(*arguments, status=2)
        assert result.stdout == ""
        (line,) = result.stderr.splitlines()
        assert line.startswith("furrow: error: ")
        return line

    return refuse
