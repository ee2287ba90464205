"""furrow as the wrapper command of a harness that runs several benchmarks at once."""
import re

from programs import names

HARNESS = """
my ($wrapper, @jobs) = @ARGV;
my %job_of;
for my $job (@jobs) {
    my $pid = fork() || exec "$wrapper $job";
    $job_of{$pid} = $job;
}
while ((my $pid = wait) > 0) { print $? >> 8, " $job_of{$pid}\\n" }
"""


def test_several_recordings_at_once(furrow, run, tmp_path):
    (tmp_path / "words").write_text("b\na\n")
    jobs = [*(f"sort <words >sorted{n}" for n in range(4)), "grep -q c words"]
    wrapper = f"{furrow.path} record -q -o %e.%p.furrow --"
    result = run(["perl", "-e", HARNESS, wrapper, *jobs], cwd=tmp_path)
    assert result.stderr == ""
    assert sorted(result.stdout.splitlines()) == [f"{int('grep' in job)} {job}" for job in jobs]
    assert [(tmp_path / f"sorted{n}").read_text() for n in range(4)] == ["a\nb\n"] * 4

    programs = []
    for trace in sorted(tmp_path.glob("*.furrow*")):
        program, pid = re.fullmatch(r"(\w+)\.(\d+)\.furrow", trace.name).groups()
        info = furrow.check_whole(trace)
        assert names(info) == [program] and info["processes"][0]["pid"] == int(pid)
        programs.append(program)
    assert programs == ["grep"] + ["sort"] * 4
