"""furrow and a decoder that was written from docs/format.md read the same rows."""
import pytest

import reference_decoder


def reference_rows(trace):
    return list(reference_decoder.csv_lines(trace.read_bytes()))


def furrow_rows(furrow, trace):
    return furrow("dump", "--format", "csv", trace).stdout.splitlines(keepends=True)


def assert_same_rows(rows, expected):
    """Names the first difference: pytest would take minutes over a diff of them all."""
    for number, (row, expected_row) in enumerate(zip(rows, expected)):
        assert row == expected_row, f"line {number + 1}"
    assert len(rows) == len(expected) > 1000


@pytest.mark.parametrize("seed", range(6))
def test_random_recipes(furrow, run, seed):
    trace = furrow.folder / "random.furrow"
    run([furrow.path.parent / "tests" / "unit" / "write_random_trace", seed, trace])
    assert_same_rows(furrow_rows(furrow, trace), reference_rows(trace))
