"""What a user at a terminal gets: progress, and the nearest word for a mistyped one."""
import shlex

import pytest

from dialogue import Terminal, wait_until

ENDLESS_QUERY = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT max(i) FROM n"
ROWS = 8


@pytest.mark.parametrize("line, ending", [
    ("recrod", "did you mean 'record'?"),
    ("cov", "did you mean 'coverage'?"),
    ("version", "did you mean '--version'?"),
    ("xyzzy", "see 'furrow --help'"),
    ("baseline lern", "did you mean 'learn'?"),
    ("cache --clasify t", "did you mean '--classify'?"),
    ("cache --func=main t", "did you mean '--function'?"),
    ("cache -json t", "did you mean '--json'?"),
    ("cache --l1 32K t", "did you mean '--l1i' or '--l1d'?"),
    ("cache --plian t", "see 'furrow cache --help'"),
    (f"cache --{'x' * 99} t", "see 'furrow cache --help'"),
    ("cache --by Lines t", "did you mean 'line'?"),
    ("cache --replacement plur t", "did you mean 'plru'?"),
    ("dump --kind read,wirte t", "did you mean 'write'?"),
    ("dump --format xml t", "text, csv, lackey"),
])
def test_the_nearest_word(refusal, line, ending):
    assert refusal(*line.split()).endswith(ending)


class Screen:
    """A shell in tmux, which shows what a real terminal makes of the bytes."""

    def __init__(self, run, folder):
        self.tmux = lambda *words: run(["tmux", "-S", "tmux.socket", "-f", "/dev/null", *words], cwd=folder)

    def type(self, line):
        self.tmux("send-keys", line, "Enter")

    def lines(self):
        """Those that have scrolled away too."""
        return self.tmux("capture-pane", "-p", "-S", "-").stdout.splitlines()

    def wait_for(self, text):
        wait_until(lambda: any(text in line for line in self.lines()))

    def scrolls_whole(self):
        return self.tmux("display-message", "-p", "#{scroll_region_lower}").stdout == f"{ROWS - 1}\n"


@pytest.fixture
def screen(run, spawn, tmp_path, furrow_path):
    """screen(arguments) runs furrow with them, and prints "ended" afterwards."""
    spawn(["tmux", "-S", "tmux.socket", "-f", "/dev/null", "-D"], cwd=tmp_path)
    wait_until((tmp_path / "tmux.socket").exists)
    shown = Screen(run, tmp_path)

    def start(*arguments, pipe=""):
        command = shlex.join(map(str, [furrow_path, *arguments]))
        shown.tmux("new-session", "-d", "-x", "100", "-y", str(ROWS), "sh", "-c",
                   f"trap : INT; seq 20; {command} {pipe}; echo ended; read line")
        return shown

    yield start
    shown.tmux("kill-server")


def test_progress_leaves_a_commands_output_alone(screen):
    shown = screen("reuse", "-o", "result", "--", "sh", "-c", "printf 'Name: '; read a; seq 30; read a")
    shown.wait_for("furrow: recording")
    shown.wait_for("Name:")
    shown.type("x")
    wait_until(lambda: "30" in shown.lines())  # The line of progress has numbers too.
    assert shown.lines()[-1].startswith("furrow: recording") and not shown.scrolls_whole()
    shown.type("y")
    shown.wait_for("ended")
    expected = [*range(1, 21), "Name: x", *range(1, 31), "y", "ended"]
    assert [line for line in shown.lines() if line] == list(map(str, expected))
    assert shown.scrolls_whole()


def test_progress_is_erased_before_the_result(screen, sample):
    """The verb waits for its suppressions."""
    trace = sample()
    shown = screen("races", "--suppressions", "/dev/stdin", trace)
    shown.wait_for("furrow: working (0:0")
    shown.tmux("send-keys", "C-d")
    shown.wait_for("ended")
    assert shown.lines()[20].startswith("Race 1:") and "working" not in "".join(shown.lines())


@pytest.mark.parametrize("command", [False, True])
def test_progress_of_an_analysis(furrow, spawn, sample, command):
    source = [ENDLESS_QUERY, "--", "true"] if command else [sample(), ENDLESS_QUERY]
    with Terminal() as terminal:
        process = spawn([furrow.path, "sql", *source], stderr=terminal.slave)
        terminal.expect(r"furrow: working \(0:\d\d\)")
        process.kill()


@pytest.mark.parametrize("key", ["C-c", "Enter"])
def test_progress_goes_on_beside_a_pipe(screen, sample, key):
    """The reader prints a line and then waits, and so does furrow."""
    shown = screen("sql", "--format", "csv", sample(), ENDLESS_QUERY.replace("max(i)", "i"),
                   pipe="| (head -n 1; read line </dev/tty)")
    shown.wait_for("furrow: working")
    assert shown.lines()[-1].startswith("furrow: working") and "i" in shown.lines()
    shown.tmux("send-keys", key)
    shown.wait_for("ended")
    assert shown.scrolls_whole() and "working" not in "".join(shown.lines())
