"""Code has the names and lines of the build that ran, wherever that came from and went."""
import http.server
import json
import os
import shutil
import subprocess
import threading
from pathlib import Path

import pytest
from dialogue import GUARD_SECONDS, wait_until

LIBRARY = ("moved_code.c", "-DLIBRARY", "-shared", "-fPIC", "-nostartfiles")
APP = "volatile int total;\nvoid NAME(void)\n{\n    total = 1;\n}\nint main(void) { NAME(); return 0; }\n"


def query(furrow, trace, text, *selection):
    answer = json.loads(furrow("sql", "--json", *selection, trace, text).stdout)
    return [tuple(row.values()) for row in answer["rows"]]


def writers(furrow, trace, watched):
    text = "SELECT symbol(pc, image), count(*) FROM accesses GROUP BY 1 ORDER BY min(time_ns)"
    return query(furrow, trace, text, "--watch", watched, "--kind", "write")


def covered_files(furrow, *source, **options):
    furrow("coverage", "--json", "-o", "answer.json", *source, **options)
    files = json.loads((furrow.folder / "answer.json").read_text())["files"]
    return {os.path.basename(file["path"]): file for file in files}


@pytest.fixture
def make(furrow, run):
    def make_app(name, *flags):
        (furrow.folder / f"{name}.c").write_text(APP.replace("NAME", name))
        run(["gcc", "-g", f"{name}.c", "-o", name, *flags], cwd=furrow.folder)
        os.utime(furrow.folder / name, (1e9, 1e9))
        return furrow.folder / name
    return make_app


@pytest.fixture
def host(unprivileged, build):
    return shutil.copy(build("moved_code.c"), unprivileged.folder)


@pytest.mark.parametrize("how", ["memfd", "unlinked", "two\nlines", "two\\012lines", "not (deleted)",
                                 "latin\udce9", "remapped", "remapped_after_running", "remapped_to_file"])
def test_library_keeps_its_names(unprivileged, host, build, how):
    library = shutil.copy(build(*LIBRARY), unprivileged.folder / "library.so")
    trace = unprivileged.record(host, how, library).trace
    runs = 2 if "after_running" in how else 1
    assert writers(unprivileged, trace, "cell") == [("write_once", 100 * runs)]
    if how.startswith(("two", "not")):
        paths = [module["path"] for module in unprivileged.info(trace)["modules"]]
        assert str(unprivileged.folder / how) in paths


def test_other_code_in_a_librarys_place_is_not_named_after_it(furrow, build):
    trace = furrow.record(build("moved_code.c"), "remapped_changed", build(*LIBRARY)).trace
    assert "never ran" in furrow("dump", "--function", "work", trace, status=2).stderr


def test_two_executable_segments_in_one_page_of_the_file(furrow, build, tmp_path):
    script = tmp_path / "two.ld"
    script.write_text("""
        PHDRS { a PT_LOAD FILEHDR PHDRS FLAGS(5); b PT_LOAD FLAGS(5); c PT_LOAD FLAGS(6); d PT_DYNAMIC; }
        SECTIONS {
            . = SIZEOF_HEADERS; .text : { *(.text*) } :a
            . += 0x10000; other_text : { *(other_text) } :b
            . += 0x10000; .dynamic : { *(.dynamic) } :c :d .got : { *(.got*) } :c .bss : { *(.bss) } :c
        }""")
    library = build(*LIBRARY, f"-Wl,-T,{script},-z,norelro,-z,noseparate-code,--build-id=none")
    trace = furrow.record(build("moved_code.c"), "plain", library).trace
    assert ("write_once", 100) in writers(furrow, trace, "cell")
    assert query(furrow, trace, "SELECT count(*) > 100 FROM accesses WHERE symbol(pc) = 'work'") == [(1,)]


def test_attaching_finds_the_exports_of_a_library_that_is_gone(unprivileged, host, build, spawn):
    library = shutil.copy(build(*LIBRARY), unprivileged.folder / "library.so")
    process = spawn([*unprivileged.launcher, host, "waiting", library], cwd=unprivileged.folder,
                    stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    assert process.stdout.readline()
    os.unlink(unprivileged.folder / "waiting")
    recorder = spawn([*unprivileged.launcher, unprivileged.path, "record", "-o", "t.furrow",
                      "--attach", process.pid], cwd=unprivileged.folder)
    wait_until(lambda: "memfd:" in Path(f"/proc/{process.pid}/maps").read_text() or recorder.poll())
    process.stdin.close()
    assert recorder.wait(GUARD_SECONDS) == 0
    rows = unprivileged.rows("t.furrow", "--function", "work", "--watch", "cell", "--kind", "write")
    assert len(rows) == 100


@pytest.mark.parametrize("build_id", ["none", "sha1"])
def test_program_replaced_with_the_same_time(furrow, make, build_id):
    make("alpha", f"-Wl,--build-id={build_id}"), make("omega", f"-Wl,--build-id={build_id}")
    command = ["sh", "-c", "cp -p alpha app && ./app && cp -p omega app && ./app"]
    trace = furrow.record(*command).trace
    assert writers(furrow, trace, "total") == [("alpha", 1), ("omega", 1)]
    assert list(covered_files(furrow, trace)) == ["omega.c"]
    command[-1] += " && rm app"
    assert sorted(covered_files(furrow, "--", *command)) == ["alpha.c", "omega.c"]


def test_file_without_a_build_id_may_be_touched_and_copied(furrow, make):
    program = make("alpha", "-Wl,--build-id=none")
    trace = furrow.record(program).trace
    os.replace(shutil.copy(program, furrow.folder / "copy"), program)
    assert list(covered_files(furrow, trace)) == ["alpha.c"]


def test_dwz_file_beside_a_program_that_the_command_wrote(furrow, make):
    make("alpha"), make("omega")
    script = "dwz -m common.debug alpha omega && ./alpha"
    assert list(covered_files(furrow, "--", "sh", "-c", script)) == ["alpha.c"]


def test_baseline_tells_builds_without_a_build_id_apart(furrow, make):
    for name in "alpha", "omega":
        make(name, "-Wl,--build-id=none").rename(furrow.folder / "app")
        furrow.record("./app", name=f"{name}.furrow")
    furrow("baseline", "learn", "-o", "app.baseline", "alpha.furrow")
    furrow("baseline", "check", "app.baseline", "alpha.furrow")
    assert "another build" in furrow("baseline", "check", "app.baseline", "omega.furrow", status=1).stderr


def test_coverage_of_a_stripped_program_that_is_gone_is_not_silently_empty(furrow, make):
    program = make("alpha", "-s")
    trace = furrow.record(program).trace
    program.unlink()
    assert "gone" in furrow("coverage", trace, status=None).stderr


def test_mini_debug_info(furrow, make, run):
    run(["sh", "-ec", "objcopy --only-keep-debug alpha mini; strip -g mini; xz mini; strip alpha;"
         "objcopy --add-section .gnu_debugdata=mini.xz alpha"], cwd=make("alpha").parent)
    assert writers(furrow, furrow.record("./alpha").trace, "total") == [("alpha", 1)]


class Served(dict):
    request_count = 0


@pytest.fixture
def debuginfod(tmp_path):
    """The environment for a server on the loopback, and its files by path."""
    files = Served()

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            files.request_count += 1
            self.send_response(200 if self.path in files else 404)
            self.send_header("Content-Length", str(len(files.get(self.path, b""))))
            self.end_headers()
            self.wfile.write(files.get(self.path, b""))

    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield {"PATH": os.environ["PATH"], "XDG_CACHE_HOME": str(tmp_path / "cache"),
               "DEBUGINFOD_URLS": f"http://127.0.0.1:{server.server_port}"}, files
        server.shutdown()


@pytest.mark.parametrize("served", ["alpha", "omega"])
def test_debuginfod(furrow, make, run, debuginfod, served):
    environment, files = debuginfod
    make("alpha", "-Wl,--build-id=0xabcd0123"), make("omega")
    files["/buildid/abcd0123/debuginfo"] = (furrow.folder / served).read_bytes()
    run(["strip", furrow.folder / "alpha"])
    trace = furrow.record("./alpha", env=environment).trace
    assert files.request_count == 0
    is_right_build = served == "alpha"
    assert list(covered_files(furrow, trace, env=environment)) == ["alpha.c"] * is_right_build
    assert not covered_files(furrow, trace, env={**environment, "DEBUGINFOD_URLS": ""})
    answer = furrow("cache", "--json", "--by", "function", "--function", "alpha", trace, env=environment,
                    status=0 if is_right_build else 2).stdout
    assert not is_right_build or [row["name"] for row in json.loads(answer)["by"]] == ["alpha"]

    # Now the client's cache has the file, and so a trace gets its symbols.
    request_count = files.request_count
    trace = furrow.record("./alpha", env=environment).trace
    text = "SELECT count(*) > 0 FROM accesses WHERE symbol(pc) IN ('alpha', 'omega')"
    assert query(furrow, trace, text) == [(is_right_build,)]
    assert files.request_count == request_count


@pytest.mark.parametrize("words", ["record --inside alpha", "dump --watch total"])
def test_recording_downloads_the_names_that_are_asked_for(furrow, make, run, debuginfod, words):
    environment, files = debuginfod
    files["/buildid/abcd0123/debuginfo"] = make("alpha", "-Wl,--build-id=0xabcd0123").read_bytes()
    run(["strip", furrow.folder / "alpha"])
    assert "warning" not in furrow(*words.split(), "--", "./alpha", env=environment).stderr


@pytest.mark.runtimes
@pytest.mark.parametrize("flags", [
    [], ["-ldflags=-s -w"], pytest.param(["-ldflags=-s -w", "-buildmode=pie"], marks=pytest.mark.long)])
def test_go(furrow, run, tmp_path_factory, flags):
    (furrow.folder / "main.go").write_text(
        "package main\n\n//go:noinline\nfunc sign(x int) int {\n\tif x < 0 {\n"
        "\t\treturn -1\n\t}\n\treturn 1\n}\n\nfunc main() { sign(1) }\n")
    environment = {**os.environ, "GOCACHE": str(tmp_path_factory.getbasetemp() / "go"), "CGO_ENABLED": "0",
                   "GOPROXY": "off"}
    run(["go", "build", *flags, "main.go"], cwd=furrow.folder, env=environment, timeout=600)
    trace = furrow.record("./main").trace
    assert covered_files(furrow, trace)["main.go"]["missed_lines"] == [6]
    assert furrow.rows(trace, "--function", "main.sign")
    for option in "--function", "--watch":
        hint = furrow("dump", option, "main.sing", trace, status=2).stderr
        assert ("stripped" in hint) == (bool(flags) and option == "--watch")


@pytest.mark.runtimes
def test_rust_is_not_told_to_use_g(furrow, run):
    (furrow.folder / "main.rs").write_text("fn main() {}\n")
    run(["rustc", "-C", "link-arg=-Wl,--strip-debug", "main.rs"], cwd=furrow.folder)
    trace = furrow.record("./main").trace
    for verb in ["coverage"], ["cache", "--by", "line", "--function", "main::main"]:
        hint = furrow(*verb, trace, status=None).stderr
        assert "debug = true" in hint and " -g" not in hint
