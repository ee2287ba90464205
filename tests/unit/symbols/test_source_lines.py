"""Source lines and inlined functions, from each form of DWARF, and never from another build."""
import platform
import random
import re
import shutil

import pytest

pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="recording needs x86-64")

SOURCE = """volatile int sink;
static inline __attribute__((always_inline)) void inner(void) {
    __asm__ volatile("marked: nop");
}
static inline __attribute__((always_inline)) void middle(void) {
    sink++;
    inner();
}
int main(void) {
    middle();
    return 0;
}
"""
WITHOUT_LINES = "inner ??:0;middle ??:0;main ??:0;"  # What the trace itself keeps.


@pytest.fixture
def scene(furrow, support_tool, run, tmp_path):
    class Scene:
        program = tmp_path / "program"
        expected = f"inner {tmp_path}/a.c:3;middle {tmp_path}/a.c:7;main {tmp_path}/a.c:10;"

        def build(self, *flags, compiler="gcc", source=SOURCE):
            (tmp_path / "a.c").write_text(source)
            run([compiler, "-O2", "-g", "./a.c", "-o", self.program, *flags], cwd=tmp_path)
            self.marked = re.search(r"(\w+) t marked", run(["nm", self.program]).stdout)[1]

        def record(self):
            self.trace = furrow.record(self.program, flags=["--detail", "flow"]).trace

        def look_up(self, *addresses):
            return run([support_tool("list_sources"), self.trace, self.program],
                       input="\n".join(addresses or [self.marked])).stdout.splitlines()

    return Scene()


@pytest.mark.parametrize("flags", [
    "-gdwarf-4", "-gdwarf-5 -no-pie", "-gdwarf64", "-gz=zlib", "-gz=zlib-gnu", "-gsplit-dwarf", "-flto",
    "-Wl,--build-id=none"])
def test_inlined_code_has_its_chain_of_callers(scene, flags):
    scene.build(*flags.split())
    scene.record()
    assert scene.look_up() == ["ok", scene.expected]


@pytest.mark.parametrize("compiler, version, packer", [
    ("gcc", 4, "dwp"),
    *(pytest.param(*row, marks=pytest.mark.long)
      for row in [("clang", 4, "dwp"), ("clang", 5, "llvm-dwp-19")])])
def test_a_package_stands_for_the_dwo_files(scene, run, tmp_path, compiler, version, packer):
    (tmp_path / "b.c").write_text("int before(int x) { return x + 1; }\n")
    scene.build("b.c", f"-gdwarf-{version}", "-gsplit-dwarf", "-ffunction-sections", compiler=compiler)
    scene.record()
    addresses = [f"{address:x}" for address in range(0x1000, 0x1200)]
    apart = scene.look_up(*addresses)
    assert scene.expected in apart and f"before {tmp_path}/b.c:1;" in apart
    parts = list(tmp_path.glob("*.dwo"))
    run([packer, *parts, "-o", "program.dwp"], cwd=tmp_path)
    for part in parts:
        part.unlink()
    assert scene.look_up(*addresses) == apart

    whole, dice = (tmp_path / "program.dwp").read_bytes(), random.Random(version)
    for _ in range(10):
        damaged = bytearray(whole)
        for _ in range(8):
            damaged[dice.randrange(len(whole))] = dice.randrange(256)
        (tmp_path / "program.dwp").write_bytes(damaged)
        assert f"{tmp_path}/a.c:3;" in scene.look_up()[1]


def test_units_are_found_without_aranges(scene, run):
    scene.build()
    run(["objcopy", "-R", ".debug_aranges", scene.program])
    scene.record()
    assert scene.look_up() == ["ok", scene.expected]


def test_discarded_code_lends_no_lines(scene, run):
    unused = "void unused(void) {\n" + "sink++;\n" * 600 + "}\n"
    scene.build("-ffunction-sections", "-Wl,--gc-sections", source=SOURCE + unused)
    scene.record()
    found = "".join(scene.look_up(*(f"{address:x}" for address in range(0x2000))))
    assert scene.expected in found
    assert max(map(int, re.findall(r":(\d+);", found))) <= SOURCE.count("\n")


@pytest.mark.parametrize("build_id", ["sha1", "none"])
def test_a_separate_debug_file_is_used(scene, run, tmp_path, build_id):
    scene.build(f"-Wl,--build-id={build_id}")
    run(["objcopy", "--only-keep-debug", scene.program, tmp_path / "program.debug"])
    run(["objcopy", "--strip-debug", f"--add-gnu-debuglink={tmp_path}/program.debug", scene.program])
    scene.record()
    assert scene.look_up() == ["ok", scene.expected]
    (tmp_path / "program.debug").unlink()
    assert scene.look_up() == ["its separate debug file is not installed, or is from another build",
                               WITHOUT_LINES]


def test_what_dwz_shares_is_used(scene, run, tmp_path):
    scene.build(source=SOURCE + "#include <stdio.h>\nFILE worth_sharing;\n")
    shutil.copy(scene.program, tmp_path / "twin")
    run(["dwz", "-m", "common.debug", "program", "twin"], cwd=tmp_path)
    scene.record()
    assert scene.look_up() == ["ok", scene.expected]
    shutil.copy(tmp_path / "twin", tmp_path / "common.debug")
    assert ".gnu_debugaltlink" in scene.look_up()[0]


@pytest.mark.parametrize("build_id", ["sha1", "none"])
def test_another_build_gives_no_lines(scene, build_id):
    scene.build(f"-Wl,--build-id={build_id}")
    scene.record()
    scene.build(f"-Wl,--build-id={build_id}", source="\n" + SOURCE)
    problem, found = scene.look_up()
    assert "changed since the recording" in problem and found == WITHOUT_LINES
    scene.program.unlink()
    assert scene.look_up() == ["its file is gone, or cannot be read", WITHOUT_LINES]


def test_no_debug_information_is_explained(scene):
    scene.build("-g0")
    scene.record()
    assert scene.look_up() == ["it was built without -g", ""]


def test_damaged_line_programs_are_survived(scene, run):
    scene.build()
    scene.record()
    sound = scene.program.read_bytes()
    size, start = (int(word, 16) for word in re.search(
        r"\.debug_line +(\w+) +\w+ +\w+ +(\w+)", run(["objdump", "-h", scene.program]).stdout).groups())
    generator = random.Random(1)
    for _ in range(30):
        damaged = bytearray(sound)
        for _ in range(3):
            damaged[start + generator.randrange(size)] = generator.choice([0, 255, generator.randrange(256)])
        scene.program.write_bytes(damaged)
        assert len(scene.look_up()) == 2
