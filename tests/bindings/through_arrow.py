"""through_arrow.py TRACE: holds what each consumer of the Arrow stream sees against the NumPy batches."""
import collections
import os
import resource
import signal
import sys
from pathlib import Path

import duckdb
import numpy as np
import polars
import pyarrow
import pyarrow.parquet

import furrow


def raises(message, call, *arguments, **options):
    try:
        call(*arguments, **options)
    except Exception as error:
        return message in str(error)
    return False


trace = furrow.open(sys.argv[1])
whole = trace.read()
expected = {name: values.tolist() for name, values in whole.items()}
expected["kind"] = [furrow.KINDS[kind] for kind in expected["kind"]]

table = pyarrow.table(trace)
table.validate(full=True)
assert table["pc"].num_chunks > 1 and table.to_pydict() == expected
assert raises("never ran", pyarrow.table, trace.select(function="never_called"))
print("pyarrow")

for _ in range(2):
    counts = duckdb.sql("select kind, count(*) from trace group by kind").fetchall()
    assert dict(counts) == collections.Counter(expected["kind"])
writes = trace.select(kind="write", columns=["size", "address"])
assert duckdb.sql("select max(address) from writes where size = 8").fetchall() == \
    [(whole["address"][(whole["kind"] == furrow.Kind.WRITE) & (whole["size"] == 8)].max(),)]
assert len(duckdb.sql("select * from trace limit 3").fetchall()) == 3
print("duckdb")

assert polars.DataFrame(trace).to_dict(as_series=False) == expected
print("polars")

trace.to_parquet("out")
threads = set(zip(expected["pid"], expected["tid"]))
assert len(threads) == 3
for pid, tid in threads:
    part = pyarrow.parquet.read_table(f"out/pid={pid}/tid={tid}")
    assert part.to_pydict() == {name: [values[i] for i in np.flatnonzero(whole["tid"] == tid)]
                                for name, values in expected.items() if name not in ("pid", "tid")}
assert raises("not empty", trace.to_parquet, "out")
assert raises("never ran", trace.to_parquet, "none", function="never_called") and not os.path.exists("none")
trace.to_parquet("kinds", partition_by="kind", columns="pc")
assert dict(duckdb.sql("select kind, count(pc) from 'kinds/*/*.parquet' group by kind").fetchall()) == \
    dict(counts)
trace.to_parquet("flat", partition_by=())
assert pyarrow.parquet.read_table("flat").to_pydict() == expected
trace.to_parquet("many", partition_by="pc", columns="instr", count=3000)
assert len(os.listdir("many")) > 200
assert sorted(duckdb.sql("select pc, instr from 'many/*/*.parquet'").fetchall()) == \
    sorted(row for row in zip(expected["pc"], expected["instr"]) if row[1] < 3000)
assert {path.stat().st_mode & 0o777 for path in Path("out").rglob("*.parquet")} == {0o600}

os.mkdir("empty")
before = sorted(Path().rglob("*"))
signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
resource.setrlimit(resource.RLIMIT_FSIZE, (2000, resource.RLIM_INFINITY))
assert all(raises("too large", trace.to_parquet, folder) for folder in ("new/folder", "empty"))
assert sorted(Path().rglob("*")) == before
trace.to_parquet("empty", partition_by=(), columns="pc", count=1)
assert os.listdir("empty") == ["part-0.parquet"]
print("parquet")
