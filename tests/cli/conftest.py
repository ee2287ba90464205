"""Fixtures for the verbs that read. Their traces come from write_sample.c, which describes them."""
import pytest


@pytest.fixture(scope="session")
def cli_tool(furrow_path):
    """cli_tool(name) is the path of a program that CMakeLists.txt in this folder builds."""
    def find(name):
        path = furrow_path.parent / "tests" / "cli" / name
        assert path.is_file(), f"{path} is missing: run make test, or configure with -DFURROW_TESTS=ON"
        return path

    return find


@pytest.fixture
def sample(cli_tool, run, tmp_path):
    """sample(variant) writes that trace, and returns its path."""
    def write(variant="full"):
        path = tmp_path / f"{variant}.furrow"
        path.write_bytes(run([cli_tool("write_sample"), variant], text=False).stdout)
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
