"""The installed manual: its links lead somewhere, its commands run as shown, and it knows every option."""
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

DOCS = Path(__file__).resolve().parents[2] / "docs"
WALKTHROUGHS = ["tutorial.md", *sorted(f"guides/{page.name}" for page in (DOCS / "guides").glob("*.md"))]
FENCED = re.compile(r"^```(\w*)\n(.*?)^```$", re.M | re.S)
OPTION = re.compile(r"--[a-z][\w-]*")


def prose(page):
    return FENCED.sub("", page.read_text())


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def links(page):
    """Each relative link of a page, as the file that it leads to and the anchor or ""."""
    for path, anchor in re.findall(r"\]\(([^)#:]*)(?:#([^)]*))?\)", prose(page)):
        yield (page.parent / path).resolve() if path else page, anchor


def test_links_lead_to_installed_files_and_headings(installed_docs):
    broken = [f"{page.relative_to(installed_docs)}: {target.name}#{anchor}"
              for page in installed_docs.rglob("*.md") for target, anchor in links(page)
              if not target.exists() or (anchor and anchor not in anchors(target))]
    assert broken == []


def test_the_contents_list_every_page(installed_docs):
    contents = installed_docs / "docs" / "README.md"
    assert set(contents.parent.rglob("*.md")) - {target for target, _ in links(contents)} == {contents}


def test_the_reference_has_every_option(helps):
    def options_of(*pages):
        return set(OPTION.findall("".join((DOCS / "reference" / f"{page}.md").read_text() for page in pages)))

    shared = options_of("conventions", "selection", "record")
    borrowed = {"export": ["simulator-formats", "cache"], "report": ["cache"], "profile": ["cache"],
                "diff": ["cache"]}
    for name, text in helps.items():
        verb = name.split()[0]
        offered = set(re.findall(r"^  (?:-., )?(--[\w-]+)", text, re.M))
        assert offered <= shared | options_of(verb, *borrowed.get(verb, [])), name


def steps(page):
    """Each command of a page, with the output that is shown for it or None.

    In a block of `sh` every line is a command. In one of `console` a command follows "$ ", and then comes its
    output. Other blocks are not run.
    """
    for language, text in FENCED.findall(page.read_text()):
        if language == "sh":
            yield from ((line, None) for line in text.splitlines())
        elif language == "console":
            for step in re.split(r"^\$ ", text, flags=re.M)[1:]:
                yield step.split("\n", 1)


def outline(text):
    """The text without what differs from run to run: numbers, and so the widths of columns."""
    return " ".join(re.sub(r"0x[0-9a-f]+|\d+([,.]\d+)*", "0", text).split())


@pytest.mark.parametrize("page", WALKTHROUGHS)
def test_commands_run_as_shown(page, run, furrow_path, installed_docs, tmp_path):
    for folder in ["examples", "include"]:
        shutil.copytree(installed_docs / folder, tmp_path / folder)
    environment = {**os.environ, "PATH": f"{furrow_path.parent}:{os.environ['PATH']}"}
    commands = list(steps(installed_docs / "docs" / page))
    assert commands
    own_words = {}  # For those that end a shown output. A reader takes a position from their own run.
    for command, shown in commands:
        command = re.sub(r"(?<=--at )\d+", lambda at: own_words.get(at[0], at[0]), command)
        has_findings = re.search(r"^\d+ (data race|deviation)", shown or "", re.M)
        output = run(["bash", "-o", "pipefail", "-c", command], status=1 if has_findings else 0, cwd=tmp_path,
                     env=environment, stderr=subprocess.STDOUT).stdout
        assert "warning" not in output, command
        if shown is not None:
            pattern = ".*".join(re.escape(outline(part)) for part in shown.split("..."))
            assert re.fullmatch(pattern, outline(output)), f"{command} printed:\n{output}"
            own_words.update(zip(reversed(shown.split("...")[-1].split()), reversed(output.split())))
