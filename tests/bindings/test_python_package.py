"""The Python package, with NumPy alone."""
import ctypes
import os
import sys
from pathlib import Path

import numpy as np
import pytest

HERE = Path(__file__).resolve().parent


def rows_of(package, batch):
    columns = {name: values.tolist() for name, values in batch.items()}
    columns["kind"] = [package.KINDS[kind] for kind in columns["kind"]]
    return list(zip(*columns.values()))


def test_info(package, furrow, recording):
    path = recording(40, "--skip", "9000", "--run", "2000", "--repeat", "2")
    with package.open(path) as trace:
        assert trace.info == furrow.info(path) and len(trace.info["windows"]) == 2
    with pytest.raises(ValueError, match="closed"):
        trace.read()
    assert package.__version__ in furrow("--version").stdout


@pytest.mark.parametrize("options, words", [
    ({}, ""),
    (dict(from_=1e3, count="2k", kind=["read", 2]), "--from 1000 --count 2000 --kind read,write"),
    (dict(exe="interl*", function="weave", no_stack=True, window=np.uint32(0)),
     "--function weave --no-stack"),
    (dict(watch=["tally", "cloth"], shared=True, heap_wrapper="main"),
     "--watch tally --watch cloth --shared --heap-wrapper main")])
def test_batches_are_the_rows_of_dump(package, furrow, recording, options, words):
    expected = furrow.rows(recording(40), *words.split())
    trace = package.open(recording(40))
    batches = list(trace.batches(1000, **options))
    assert tuple(batches[0]) == expected[0]._fields
    assert [row for batch in batches for row in rows_of(package, batch)] == expected
    assert rows_of(package, trace.read(**options)) == expected


def test_each_column_alone(package, recording):
    trace = package.open(recording(40))
    for options in ({}, {"tid": trace.info["processes"][0]["pid"]}):
        whole = trace.read(**options)
        for name, dtype in package.COLUMNS.items():
            alone = trace.read(columns=name, **options)
            assert list(alone) == [name] and alone[name].dtype == dtype
            assert np.array_equal(alone[name], whole[name])


def test_symbols(package, recording):
    trace = package.open(recording(40))
    last = {name: values[-1] for name, values in trace.read(watch="cloth").items()}
    assert trace.symbol(last["address"], last["image"], last["time_ns"]) == ("cloth", 63 * 8)
    assert trace.symbol(last["pc"]).name == trace.function(last["pc"]) == "weave"
    assert trace.function(last["address"]) is trace.function(8) is None
    assert trace.module(last["pc"]) == (trace.info["processes"][0]["exe"], last["pc"])
    file, line = trace.source(last["pc"])
    assert "cloth[side][i] += i" in Path(file).read_text().splitlines()[line - 1]
    assert trace.symbol(8) is trace.module(8) is trace.source(8) is None


def test_mistakes(package, recording, tmp_path):
    with pytest.raises(FileNotFoundError):
        package.open(tmp_path / "absent")
    with pytest.raises(package.Error, match="print_rows.c"):
        package.open(HERE / "print_rows.c")
    trace = package.open(recording(40))
    for options, message in [(dict(function="waeve"), "weave"), (dict(function="never_called"), "never ran"),
                             (dict(pid=[]), "empty"), (dict(from_=-1), "not a count"),
                             (dict(count=1.5), "count"), (dict(columns="adress"), "no column"),
                             (dict(columns=[]), "at least one"), (dict(rows=0), "rows")]:
        with pytest.raises(ValueError, match=message):
            list(trace.batches(**options))
    with pytest.warns(UserWarning, match="nothing matches"):
        assert len(trace.read(kind="flush")["pc"]) == 0


def test_a_harmed_trace_warns(package, recording, tmp_path):
    data = recording(40).read_bytes()
    (tmp_path / "cut").write_bytes(data[:-20])
    with pytest.warns(UserWarning, match="incomplete"):
        cut = package.open(tmp_path / "cut")
    assert not cut.complete and "end is missing" in cut.losses[0] and not cut.damage
    (tmp_path / "hit").write_bytes(data[:len(data) // 50] + bytes(len(data) * 3 // 4)
                                   + data[len(data) // 50 + len(data) * 3 // 4:])
    trace = package.open(tmp_path / "hit")
    assert trace.complete
    with pytest.warns(UserWarning, match="damaged"):
        trace.read()
    assert trace.losses == trace.damage != [] and not trace.complete


def test_arrow_children_outlive_their_parents(package, recording):
    """Reads the stream as words of 8 bytes, by the offsets in Arrow's specification."""
    def call(address, *arguments):
        return ctypes.CFUNCTYPE(ctypes.c_int, *[ctypes.c_void_p] * len(arguments))(address)(*arguments)

    def words(address, count):
        return (ctypes.c_uint64 * count).from_address(address)

    selection = package.open(recording(40)).select(columns="kind,address", count=1000)
    capsule = selection.__arrow_c_stream__()
    unwrap = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)
    stream = words(unwrap(("PyCapsule_GetPointer", ctypes.pythonapi))(capsule, b"arrow_array_stream"), 5)
    schema, batch, end = ((ctypes.c_uint64 * 10)() for _ in range(3))
    assert call(stream[0], stream, schema) == call(stream[1], stream, batch) == 0
    assert call(stream[1], stream, end) == 0 and not end[8]
    del capsule
    assert [[ctypes.string_at(text) for text in words(child, 2)] for child in words(schema[5], 2)] == \
        [[b"c", b"kind"], [b"L", b"address"]]
    call(schema[7], schema)
    child = words(words(batch[6], 2)[1], 10)
    moved = (ctypes.c_uint64 * 10)(*child)
    child[8] = 0
    call(batch[8], batch)
    assert list(words(words(moved[5], 2)[1], moved[0])) == selection.read()["address"].tolist()
    call(moved[8], moved)
    assert not moved[8] and not batch[8] and not schema[7]


def test_missing_extras_are_named(package, recording, monkeypatch, tmp_path):
    for module in ("pyarrow.parquet", "dask.dataframe"):
        monkeypatch.setitem(sys.modules, module, None)
    trace = package.open(recording(40))
    with pytest.raises(ImportError, match="to_parquet needs pyarrow"):
        trace.to_parquet(tmp_path / "out")
    with pytest.raises(ImportError, match="to_dask needs Dask"):
        trace.to_dask()


def test_under_the_sanitizers(run, is_sanitized, tmp_path):
    if not is_sanitized:
        pytest.skip("this build has no sanitizers")
    names = ("libasan.so", "libstdc++.so")
    runtimes = [run(["gcc", f"-print-file-name={name}"]).stdout.strip() for name in names]
    environment = {**os.environ, "LD_PRELOAD": " ".join(runtimes), "ASAN_OPTIONS": "detect_leaks=0"}
    result = run([sys.executable, "-m", "pytest", "-q", "--basetemp", tmp_path / "inner", __file__,
                  "-k", "not sanitizers"], env=environment, status=None)
    assert result.returncode == 0 and "skipped" not in result.stdout, result.stdout + result.stderr
