"""scripts/check_layers.py finds each way of breaking the layers."""
import sys

import pytest

from programs import ROOT

LAYERS = "| 1 | `low` | |\n| 1 | `other` | |\n| 2 | `middle/NAME` | |\n| 3 | `high` | |\n"


@pytest.fixture
def check(run, tmp_path):
    """check(text) is what the script says of a tree in which middle/one/file.c holds that."""
    def check_with(text):
        (tmp_path / "README.md").write_text(LAYERS)
        for folder in ("low", "other", "middle/one", "middle/two", "high"):
            (tmp_path / folder).mkdir(parents=True)
            (tmp_path / folder / "README.md").write_text("Something.\n\nMay use: `low`, `middle`, `high`.\n")
            (tmp_path / folder / "part.h").write_text("/* part.h: a part. */\n")
        (tmp_path / "middle/one/file.c").write_text(text)
        result = run([sys.executable, ROOT / "scripts" / "check_layers.py", tmp_path], status=None)
        assert result.returncode == bool(result.stdout), result.stderr
        return result.stdout

    return check_with


@pytest.mark.parametrize("header", ["low/part.h", "middle/one/part.h", "middle/one/part_private.h"])
def test_includes_that_are_allowed(check, header):
    assert check(f'/* file.c: a file. */\n#include "{header}"\n') == ""


@pytest.mark.parametrize("header, words", [
    ("high/part.h", "points up"), ("middle/two/part.h", "points sideways"),
    ("low/part_private.h", "is private to low"), ("other/part.h", "is not among"),
    ("../two/part.h", "is not in a folder")])
def test_includes_that_are_not(check, header, words):
    assert f"file.c:2: {header} {words}" in check(f'/* file.c: a file. */\n#include "{header}"\n')


def test_a_file_must_say_what_it_is_for(check):
    assert "must open with a comment" in check("int silent;\n")
