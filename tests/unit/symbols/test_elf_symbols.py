"""The names that the recorder finds in ELF files, held against binutils."""
import platform
import random
import re
import shutil
from typing import NamedTuple

import pytest

pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="gcc must make x86-64 programs")

SOURCE = """
#include <stdio.h>
#include <string.h>
long table[4];
static __attribute__((noipa)) int hidden(const char *text) { return puts(text) + (int)strlen(text); }
int __shop_count(const char *text) { return hidden(text) + 1; }
int count(const char *) __attribute__((weak, alias("__shop_count")));
__asm__(".pushsection .text; unsized: nop; ret; after: ret; .popsection");
int main(int argc, char **argv) { return count(argv[argc - 1]); }
"""


class Symbol(NamedTuple):
    address: int
    size: int
    kind: str
    name: str


class Listing(NamedTuple):
    build_id: str
    bias: str
    symbols: list

    def named(self, name):
        return [symbol for symbol in self.symbols if symbol.name == name]


@pytest.fixture
def listing(support_tool, run):
    def read(path, page=0):
        build_id, bias, *lines = run([support_tool("list_symbols"), path, page]).stdout.splitlines()
        return Listing(build_id, bias, [Symbol(int(address), int(size), kind, name)
                                        for address, size, kind, name in map(str.split, lines)])

    return read


@pytest.fixture
def program(run, tmp_path):
    def make(*flags, name="program"):
        run(["gcc", "-O1", "-xc", "-", "-o", tmp_path / name, *flags], input=SOURCE)
        return tmp_path / name

    return make


def test_symbols_agree_with_nm(listing, program, run):
    path = program("-rdynamic")
    found = listing(path)
    assert found.build_id == re.search(r"Build ID: (\w+)", run(["readelf", "-n", path]).stdout)[1]
    assert [symbol.address for symbol in found.symbols] == sorted(symbol.address for symbol in found.symbols)
    nm = run(["nm", "-S", path]).stdout
    for name, kind in [("main", "function"), ("hidden", "function"), ("table", "global")]:
        address, size = re.search(rf"(\w+) (\w+) . {name}\n", nm).groups()
        assert found.named(name) == [(int(address, 16), int(size, 16), kind, name)]
    assert found.named("unsized")[0][1:3] == (2, "function")
    assert found.named("_end") == []


def test_plainest_alias_comes_first(listing, program):
    found = listing(program())
    address = found.named("count")[0].address
    assert [symbol.name for symbol in found.symbols if symbol.address == address] == ["count", "__shop_count"]


@pytest.mark.parametrize("flags", [["-pie"], ["-no-pie"], ["-fcf-protection", "-Wl,-z,ibtplt,-z,now"]])
def test_plt_agrees_with_objdump(listing, program, run, flags):
    path = program(*flags)
    expected = re.findall(r"^(\w+) <(\w+@plt)>:", run(["objdump", "-d", path]).stdout, re.MULTILINE)
    found = [(f"{address:016x}", name) for address, _, _, name in listing(path).symbols if "@" in name]
    assert found == expected != []


def test_plt_of_a_static_program(listing, program):
    assert listing(program("-static")).named("strlen@plt")


@pytest.mark.parametrize("build_id", ["-Wl,--build-id", "-Wl,--build-id=none"])
def test_debug_link(listing, program, run, tmp_path, build_id):
    path = program(build_id)
    whole = listing(path)
    debug = tmp_path / "program.debug"
    run(["objcopy", "--only-keep-debug", path, debug])
    run(["objcopy", "--strip-all", f"--add-gnu-debuglink={debug}", path])
    assert listing(path) == whole

    (tmp_path / ".debug").mkdir()
    moved = shutil.move(debug, tmp_path / ".debug")
    assert listing(path) == whole

    run(["objcopy", "--only-keep-debug", program(build_id, "-O0", name="other"), moved])
    assert listing(path).named("hidden") == []


def test_bias_of_a_page_that_segments_share(listing, program):
    path = program("-no-pie", "-Wl,-z,noseparate-code,-z,norelro")
    assert listing(path, 0).bias == str(0x10000000 - 0x400000)
    assert listing(path, 1 << 20).bias == "none"


def test_damaged_files_do_no_harm(support_tool, program, run, tmp_path):
    whole = program().read_bytes()
    generator = random.Random(1)
    path = tmp_path / "damaged"
    statuses = set()
    for _ in range(150):
        damaged = bytearray(whole)
        for _ in range(30):  # The headers and tables lie at the two ends.
            damaged[generator.randrange(-4000, 2000)] = generator.choice([0, 1, 2, 4, 8, 11, 0x80, 0xff])
        path.write_bytes(damaged)
        statuses.add(run([support_tool("list_symbols"), path, 0], status=None).returncode)
    assert statuses == {0, 1}


def test_an_indirect_function_is_told_from_its_resolver(listing, run, tmp_path):
    source = 'static void *pick(void) { return 0; } void chosen(void) __attribute__((ifunc("pick")));'
    run(["gcc", "-shared", "-xc", "-", "-o", tmp_path / "library"], input=source)
    found = listing(tmp_path / "library")
    assert [found.named(name)[0].kind for name in ("chosen", "pick")] == ["ifunc", "function"]
