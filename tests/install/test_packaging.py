"""The manual and the completion know every verb, and an installed furrow works from any folder."""
import gzip
import os
import re

import pytest

from programs import ROOT


def test_every_help_has_an_example(helps):
    assert len(helps) > 15
    for name, text in helps.items():
        assert f"furrow {name} " in text.partition("\nExamples:\n")[2], name


def test_the_manual_has_every_option(helps, furrow_path, run, tmp_path):
    run([ROOT / "packaging" / "make-manual", furrow_path, tmp_path / "furrow.1.gz"])
    source = gzip.decompress((tmp_path / "furrow.1.gz").read_bytes()).decode()
    page = run(["groff", "-man", "-ww", "-Tascii", "-P-cbou", "-rHY=0", "-rLL=200n"], input=source)
    assert page.stderr == ""
    for name, text in helps.items():
        assert f"furrow {name} " in page.stdout
        options = re.findall(r"^  (?:-., )?(--[\w-]+)", text, re.M)
        assert set(options) <= set(re.findall(r"--[\w-]+", page.stdout))


@pytest.mark.parametrize("line, expected", [
    ("rec", ["record"]),
    ("baseline le", ["learn"]),
    ("baseline check --ki", ["--kill", "--kind"]),
    ("record --detail f", ["full", "flow"]),
    ("record --then = e", ["exit"]),
    ("cache --by l", ["line"]),
    ("cache --prefetch l2 = s", ["stride"]),
    ("cache --inclusion =", ["non-inclusive", "inclusive", "exclusive"]),
    ("races --format s", ["sarif", "suppressions"]),
    ("export --format ch", ["champsim"]),
    ("baseline check --level p", ["path"]),
    ("dump --kind read,w", ["read,write"]),
    ("cache --l1", ["--l1i", "--l1d"]),
    ("record --skip 1", []),
    ("dump -q -- sha1su", ["sha1sum"]),
    ("record -- ls --det", []),
])
def test_completion(furrow_path, run, line, expected):
    script = 'source "$0"; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1)); ' \
        '_furrow "$1" "${@: -1}" "${@: -2:1}"; echo "${COMPREPLY[@]}"'
    result = run(["bash", "-c", script, ROOT / "packaging" / "furrow.bash", furrow_path, *line.split()])
    assert set(result.stdout.split()) == set(expected)


@pytest.mark.parametrize("source", [pytest.param("this build", marks=pytest.mark.delivery),
                                    pytest.param("a fresh clone", marks=pytest.mark.long)])
def test_the_debian_package(run, furrow_path, tmp_path, source):
    work = tmp_path / "work"
    if source == "this build":
        run(["cpack", "-B", work / "build"], cwd=furrow_path.parent, timeout=1200)
    else:
        run(["git", "clone", ROOT.as_uri(), work])
        run(["make", "-C", work, "package"], timeout=1200)
    package, = (work / "build").glob("furrow_*.deb")
    assert "libzydis" in run(["dpkg-deb", "--field", package, "Depends"]).stdout
    (tmp_path / "root" / "var" / "lib" / "dpkg").mkdir(parents=True)
    dpkg = ["dpkg", f"--root={tmp_path / 'root'}", f"--log={tmp_path / 'log'}", "--force-not-root,bad-path"]
    # The package's script runs outside the new root, where it must not rebuild this machine's library cache.
    (tmp_path / "tools").mkdir()
    (tmp_path / "tools" / "ldconfig").symlink_to("/bin/true")
    run([*dpkg, "--force-depends,script-chrootless", "--install", package],
        env={**os.environ, "PATH": f"{tmp_path / 'tools'}:{os.environ['PATH']}"})
    assert "install ok installed" in run([*dpkg, "--status", "furrow"]).stdout
    run(["rm", "-rf", work])
    usr = tmp_path / "root" / "usr"
    for path in ("share/man/man1/furrow.1.gz", "share/bash-completion/completions/furrow",
                 "include/furrow/markers.h", "share/doc/furrow/examples/library/strides.c"):
        assert (usr / path).is_file()
    options = {"cwd": tmp_path, "env": {**os.environ, "PATH": f"{usr / 'bin'}:{os.environ['PATH']}"}}
    assert run(["furrow", "record", "--", "echo", "installed"], **options).stdout == "installed\n"
    run(["furrow", "report", "-o", "page.html", "trace.furrow"], **options)
    assert "echo" in (tmp_path / "page.html").read_text()
