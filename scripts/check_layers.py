#!/usr/bin/python3
"""Checks that the folders of src/ keep to the layers that src/README.md lists.

A file may include the headers of its own folder, and the public ones of the folders that its folder's
README.md names after "May use:". Those folders must lie in lower layers. A name also stands for the folders
below it that are in lower layers.
"""
import re
import sys
from collections.abc import Iterator
from pathlib import Path

SOURCE_SUFFIXES = {".c", ".h", ".S"}
MAX_FILES = 24


def read_layers(root: Path) -> dict[str, int]:
    """The layer of each folder, counted from the bottom. `NAME` in a row stands for any folder."""
    rows = re.findall(r"^\| (\d+) \| (.*?) \|", (root / "README.md").read_text(), re.MULTILINE)
    layers: dict[str, int] = {}
    for number, cell in rows:
        for name in re.findall(r"`(.*?)`", cell):
            if name.endswith("/NAME"):
                for folder in (root / name).parent.glob("*/"):
                    layers.setdefault(folder.relative_to(root).as_posix(), int(number))
            else:
                layers[name] = int(number)
    return layers


def read_uses(readme: Path) -> list[str] | None:
    found = re.search(r"^May use:(.*?)(\n\n|\Z)", readme.read_text(), re.MULTILINE | re.DOTALL)
    return re.findall(r"`(.*?)`", found[1]) if found else None


def judge_include(folder: str, header: str, uses: list[str], layers: dict[str, int]) -> str | None:
    """What is wrong with an include, if anything."""
    target = header.rpartition("/")[0]
    if target == folder:
        return None
    if target not in layers:
        return "is not in a folder that src/README.md lists"
    if header.endswith("_private.h"):
        return f"is private to {target}"
    if layers[target] >= layers[folder]:
        return "points up" if layers[target] > layers[folder] else "points sideways"
    if not any(f"{target}/".startswith(f"{name}/") for name in uses):
        return f"is not among what {folder}/README.md says that it may use"
    return None


def says_its_purpose(file: Path) -> bool:
    """A header's comment serves its twin too."""
    return any(twin.exists() and twin.read_text().startswith(f"/* {twin.name}:")
               for twin in (file, file.with_suffix(".h")))


def check_folder(root: Path, folder: str, files: list[Path], layers: dict[str, int]) -> Iterator[str]:
    readme = root / folder / "README.md"
    uses = read_uses(readme) if readme.exists() else None
    if folder not in layers:
        yield f"{root / folder}: src/README.md gives it no layer"
        return
    if uses is None:
        yield f"{readme}: it must say what the folder is for, and what it may use"
    if len(files) > MAX_FILES:
        yield f"{root / folder}: {len(files)} files are more than {MAX_FILES}; split it"
    for file in files:
        if not says_its_purpose(file):
            yield f"{file}:1: it must open with a comment `{file.name}: what it is for`"
        for number, line in enumerate(file.read_text().splitlines(), 1):
            header = re.match(r'\s*#\s*include "(.*)"', line)
            fault = header and judge_include(folder, header[1], uses or [], layers)
            if header and fault:
                yield f"{file}:{number}: {header[1]} {fault}"


def check(root: Path) -> Iterator[str]:
    layers = read_layers(root)
    folders: dict[str, list[Path]] = {}
    for file in sorted(root.rglob("*")):
        if file.suffix in SOURCE_SUFFIXES:
            folders.setdefault(file.parent.relative_to(root).as_posix(), []).append(file)
    for folder, files in folders.items():
        yield from check_folder(root, folder, files, layers)
    for folder in layers:
        if folder not in folders and not (root / folder).is_dir():
            yield f"{root / 'README.md'}: there is no folder {folder}"


def main() -> int:
    faults = list(check(Path(sys.argv[1] if len(sys.argv) > 1 else "src")))
    for fault in faults:
        print(fault)
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main())
