"""Writes batches into Hive's layout. pyarrow's write_dataset would read far ahead, without a bound."""
import collections
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow
import pyarrow.parquet

from ._columns import KINDS, Batch

MAX_OPEN_FILES = 128
# These rise in small steps, which neither a dictionary nor zstd makes use of.
RISING = ("instr", "time_ns")


def split(batch: Batch, keys: tuple[str, ...]) -> Iterator[Batch]:
    """A batch for each value of the keys, with its rows in their order."""
    varying = [batch[key] for key in keys if (batch[key] != batch[key][0]).any()]
    if not varying:
        yield batch
        return
    order = np.lexsort(varying)
    changes = np.any([np.diff(values[order]) != 0 for values in varying], axis=0)
    for rows in np.split(order, np.flatnonzero(changes) + 1):
        yield {name: values[rows] for name, values in batch.items()}


def folder_name(key: str, value: int) -> str:
    return f"{key}={KINDS[value] if key == 'kind' else value}"


def to_table(batch: Batch) -> Any:
    columns: dict[str, Any] = dict(batch)
    if "kind" in batch:
        columns["kind"] = pyarrow.DictionaryArray.from_arrays(batch["kind"].view(np.int8), KINDS)
    return pyarrow.table(columns)


def new_writer(path: Path, schema: Any, compression: str) -> Any:
    path.parent.mkdir(parents=True, exist_ok=True)
    return pyarrow.parquet.ParquetWriter(
        path, schema, compression=compression,
        column_encoding={name: "DELTA_BINARY_PACKED" for name in schema.names if name in RISING},
        use_dictionary=[name for name in schema.names if name not in RISING])


def write(batches: Iterable[Batch], root: Path, keys: tuple[str, ...], compression: str) -> None:
    writers: dict[Path, Any] = {}  # The one that was used last comes last.
    files: collections.Counter[Path] = collections.Counter()
    try:
        for part in (part for batch in batches for part in split(batch, keys)):
            folder = root.joinpath(*(folder_name(key, int(part[key][0])) for key in keys))
            table = to_table({name: values for name, values in part.items() if name not in keys})
            if folder not in writers:
                if len(writers) == MAX_OPEN_FILES:
                    writers.pop(next(iter(writers))).close()
                path = folder / f"part-{files[folder]}.parquet"
                writers[folder] = new_writer(path, table.schema, compression)
                files[folder] += 1
            writers[folder] = writers.pop(folder)
            writers[folder].write_table(table)
    finally:
        for writer in writers.values():
            writer.close()
