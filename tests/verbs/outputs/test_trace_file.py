"""The file of `record`: what it displaces, and what the program may do to it."""
import os

import pytest

NAME = "out/t.furrow"


def record_script(furrow, script, status, **options):
    (furrow.folder / "out").mkdir()
    return furrow("record", "-o", NAME, "--", "sh", "-c", script, status=status, **options).stderr


def argument_of(furrow, name):
    return furrow.check_whole(name)["processes"][0]["argv"][-1]


@pytest.mark.parametrize("make", [lambda old: old.write_text("backup"), lambda old: old.symlink_to("absent"),
                                  lambda old: old.mkdir()], ids=["file", "link", "folder"])
def test_an_old_file_that_is_no_trace_stays(furrow, tmp_path, contents, make):
    make(tmp_path / "t.old")
    furrow("record", "-o", "t", "--", "true")
    before = contents()
    assert "t.old is not a result" in furrow("record", "-o", "t", "--", "touch", "ran", status=125).stderr
    assert contents() == before


def test_earlier_traces_survive_what_does_not_start(furrow, tmp_path, contents):
    for word in ("first", "second"):
        furrow("record", "-o", "t", "--", "true", word)
    (tmp_path / "broken").write_text("#!/absent\n")
    (tmp_path / "broken").chmod(0o755)
    (tmp_path / "empty").touch()
    before = contents()
    for name in ("t", "empty", "new"):
        furrow("record", "-o", name, "--", "./broken", status=127)
    for name in ("t", "t.old"):
        assert "arguments" in furrow("record", "-o", "t", "--", "cat", name, status=125).stderr
    assert contents() == before


def test_an_empty_file_does_not_displace_the_old_trace(furrow, tmp_path):
    furrow("record", "-o", "t.old", "--", "true", "first")
    (tmp_path / "t").touch()
    furrow("record", "-o", "t", "--", "true", "second")
    assert (argument_of(furrow, "t.old"), argument_of(furrow, "t")) == ("first", "second")


def test_a_descriptor_of_the_shell(furrow, tmp_path):
    with (tmp_path / "t").open("w") as file:
        furrow("record", "-o", f"/dev/fd/{file.fileno()}", "--", "true", "word", pass_fds=[file.fileno()])
    assert argument_of(furrow, "t") == "word"
    assert os.listdir(tmp_path) == ["t"] and (tmp_path / "t").stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize("script", ["rm out/*", "rm -r out", "mv out moved", "mv out/* .",
                                    "rm -r out; mkdir out"])
def test_a_trace_that_is_taken_away_is_put_back(furrow, tmp_path, script):
    assert "removed or moved" in record_script(furrow, script, 0)
    assert argument_of(furrow, NAME) == script
    assert (tmp_path / NAME).stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize("script, kept, place", [
    (f"rm {NAME}; echo mine >{NAME}", NAME, f"{NAME}.1"),
    (f"mv {NAME} moved; echo mine >{NAME}", NAME, "moved"),
    ("rm -r out; echo mine >out", "out", "trace.furrow.1"),
])
def test_a_trace_that_is_replaced_gets_another_name(furrow, tmp_path, script, kept, place):
    message = record_script(furrow, script, 125, env={**os.environ, "TMPDIR": str(tmp_path)})
    assert f"the trace is in {tmp_path / place}\n" in message and "wrote" not in message
    assert (tmp_path / kept).read_text() == "mine\n"
    assert argument_of(furrow, place) == script


@pytest.mark.parametrize("script", [f": >{NAME}", f"echo more >>{NAME}", f"truncate -s -5 {NAME}",
                                    f"echo over 1<>{NAME}"])
def test_a_trace_that_is_written_to_is_an_error(furrow, script):
    message = record_script(furrow, script, 125)
    assert "ruined" in message and "wrote" not in message


def test_a_trace_that_is_removed_after_the_recording_has_ended(furrow, tmp_path):
    (tmp_path / "out").mkdir()
    is_finished = f"'{furrow.path}' verify --json out/* 2>&1 | grep -q 'complete.: true'"
    result = furrow("record", "-o", NAME, "--duration", "0.01", "--", "sh", "-c",
                    f"until {is_finished}; do :; done; rm out/*")
    assert f"warning: {NAME} " in result.stderr
    assert ("no longer there" in result.stderr) != (tmp_path / NAME).exists()
