"""furrow builds without a warning on old and new systems, and CMake names what a system lacks."""
import os
import re
import shutil

import pytest

from programs import ROOT
from roots import HOUR, RELEASES, USER, debian_with_tools, inside

JOBS = str(len(os.sched_getaffinity(0)))
# The versions of RHEL 8, or older. RHEL 9 and Ubuntu 22.04 have later ones of all.
OLDEST = ["glib=2.56", "sqlite=3.26", "json-c=0.13.1", "elfutils=0.176", "zstd=1.4.4", "xxhash=0.8.1",
          "xz=5.2.4", "zlib=1.2.11", "libzlib=1.2.11", "bzip2", "pcre=8", "libiconv=1.15"]
OLDEST_TOOLS = ["gcc_impl_linux-64=10", "sysroot_linux-64=2.28"]


def copy_sources(run, folder):
    """Keeps the files' times and folder/build, so that the next build is short."""
    folder.mkdir(parents=True, exist_ok=True)
    for name in "bench cmake docs examples include packaging python scripts src tests".split():
        shutil.rmtree(folder / name, ignore_errors=True)
        shutil.copytree(ROOT / name, folder / name)
    for name in "CMakeLists.txt", "Makefile":
        shutil.copy2(ROOT / name, folder)
    run(["chown", "-R", f"{USER}:{USER}", folder])


def conda_folder(run, folder, *words):
    if not shutil.which("micromamba"):
        pytest.skip("this needs packages of conda-forge, through micromamba")
    if not folder.exists():
        run(["micromamba", "create", "-y", "-p", folder, "--override-channels", "-c", "conda-forge", *words],
            timeout=HOUR)
    return folder


@pytest.mark.long
@pytest.mark.parametrize("compiler", ["gcc", "clang"])
@pytest.mark.parametrize("release", RELEASES)
def test_debian(run, furrow, store, release, compiler):
    root, tree = debian_with_tools(run, store, release), store / "trees" / release
    copy_sources(run, tree)
    enter, build = inside(root, tree), f"build/{compiler}"
    if release == "debian-11":
        run([*enter, "make", "zydis"], timeout=HOUR)
    run([*enter, "cmake", "-B", build, f"-DCMAKE_C_COMPILER={compiler}", "-DFURROW_WERROR=ON",
         "-DFURROW_TESTS=ON", "-DCMAKE_BUILD_TYPE=Release"])  # Some warnings come from the optimiser.
    built = run([*enter, "cmake", "--build", build, "-j", JOBS, "--", "-k"], timeout=HOUR)
    assert [line for line in built.stderr.splitlines() if "warning" in line] == []
    assert run([*enter, f"{build}/furrow", "record", "--", "sh", "-c", "echo a | cat"]).stdout == "a\n"
    assert len(furrow.check_whole(tree / "trace.furrow")["processes"]) >= 3
    run([*enter, f"{build}/furrow", "report", "-o", "page.html", "trace.furrow"])


@pytest.mark.long
def test_the_oldest_versions(run, store):
    tools = conda_folder(run, store / "oldest" / "tools", *OLDEST_TOOLS)
    prefix = conda_folder(run, store / "oldest" / "libraries", "--no-deps", *OLDEST)
    build = store / "oldest" / "build"
    environment = {**os.environ, "CC": str(tools / "bin" / "x86_64-conda-linux-gnu-gcc"),
                   "PKG_CONFIG_LIBDIR": str(prefix / "lib" / "pkgconfig")}
    run([ROOT / "packaging/dist/build-libraries", prefix, "libiberty", "zycore", "zydis"], env=environment,
        timeout=HOUR)
    run(["cmake", "-S", ROOT, "-B", build, "-DFURROW_WERROR=ON", "-DCMAKE_BUILD_TYPE=None",
         f"-DCMAKE_PREFIX_PATH={prefix}", f"-DCMAKE_SYSROOT={tools}/x86_64-conda-linux-gnu/sysroot",
         f"-DCMAKE_BUILD_RPATH={prefix}/lib"], env=environment)
    run(["cmake", "--build", build, "-j", JOBS, "--", "-k"], timeout=HOUR)
    run(["/usr/bin/python3", "-m", "pytest", "-q", "-m", "not (long or runtimes or delivery)",
         "tests/verbs/sql/test_sql.py"], cwd=ROOT,
        env={**os.environ, "FURROW": str(build / "furrow")}, timeout=HOUR)


@pytest.mark.long
def test_the_conda_recipe(run, store, tmp_path):
    tools = conda_folder(run, store / "rattler-build", "rattler-build")
    run([tools / "bin" / "rattler-build", "build", "--recipe", ROOT / "packaging" / "conda", "--channel",
         "conda-forge", "--output-dir", tmp_path], timeout=HOUR,
        env={**os.environ, "PATH": f"{os.environ['PATH']}:{tools / 'bin'}"})
    assert list(tmp_path.glob("linux-64/furrow-*.conda"))


def test_the_conda_recipe_has_our_version(furrow):
    assert f"version: {furrow('--version').stdout.split()[1]} " in \
        (ROOT / "packaging" / "conda" / "recipe.yaml").read_text()


def test_cmake_names_all_that_is_missing_or_too_old(run, tmp_path):
    (tmp_path / "sqlite3.pc").write_text("Name: SQLite\nDescription: old\nVersion: 3.7.17\n")
    (tmp_path / "Zydis").mkdir()
    (tmp_path / "Zydis" / "Zydis.h").write_text("#define ZYDIS_VERSION (ZyanU64)0x0003000200010000\n")
    result = run(["cmake", "-S", ROOT, "-B", tmp_path / "build", f"-DZydis_HEADERS={tmp_path}"], status=1,
                 env={**os.environ, "PKG_CONFIG_LIBDIR": str(tmp_path), "PKG_CONFIG_PATH": ""})
    said = " ".join(result.stderr.split())
    assert "sqlite3 3.26 or later: found 3.7.17." in said
    assert "glib-2.0 2.56 or later: not found. Debian and Ubuntu call it libglib2.0-dev" in said
    assert "Zydis 4.0 or 4.1: found 3.2." in said and "make zydis" in said


def test_the_page_of_requirements_has_cmakes_versions():
    page = (ROOT / "docs/reference/requirements.md").read_text()
    checks = (ROOT / "cmake/requirements.cmake").read_text()
    needs = re.findall(r"^ *need_module\(\w+ \S+ (\S+) (\S+) (\S+)\)", checks, re.M)
    assert needs
    for version, debian, rhel in needs:
        assert f"| {version} | `{debian}` | `{rhel}` |" in page
