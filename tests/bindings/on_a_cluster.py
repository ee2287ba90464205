"""on_a_cluster.py TRACE: holds to_dask, on two worker processes, against reading in this process."""
import os
import signal
import sys
import time

import numpy as np
from distributed import Client, LocalCluster, as_completed

import furrow

INSTRUCTIONS = 200_000


def by_thread(columns):
    order = np.lexsort((columns["tid"], columns["image"]))
    return {name: values[order] for name, values in columns.items()}


def check_equal(frame, expected):
    assert tuple(frame["kind"].cat.categories) == furrow.KINDS
    columns = {name: frame[name].to_numpy() for name in frame if name != "kind"}
    got, expected = by_thread({**columns, "kind": frame["kind"].cat.codes.to_numpy()}), by_thread(expected)
    for name, values in expected.items():
        assert np.array_equal(got[name], values), name


def mark_worker(partition):
    time.sleep(0.3)  # So that work is left when one is killed.
    return partition.assign(worker=os.getpid())


def main():
    trace = furrow.open(sys.argv[1])
    with LocalCluster(n_workers=2, threads_per_worker=1, processes=True, host="127.0.0.1", scheduler_port=0,
                      dashboard_address=None, memory_limit=0, local_directory=".",
                      scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"}) as cluster, \
            Client(cluster) as client:
        workers = set(client.run(os.getpid).values())
        assert len(workers) == 2 and os.getpid() not in workers
        check_equal(trace.to_dask(INSTRUCTIONS).compute(), trace.read())
        print("whole")
        options = dict(function="weave", watch="cloth", kind="write", from_="1M", count="2M")
        check_equal(trace.to_dask(INSTRUCTIONS, **options).compute(), trace.read(**options))
        print("selected")

        frame = trace.to_dask(INSTRUCTIONS, kind="write")
        assert frame.npartitions >= 6, frame.npartitions
        frame = frame.map_partitions(mark_worker, meta=frame._meta.assign(worker=0)).persist()
        futures = client.futures_of(frame)
        finished = as_completed(futures)
        for _ in range(len(futures) // 2):
            victim = int(next(finished).result()["worker"].iloc[0])
        assert victim in workers and not all(future.done() for future in futures)
        os.kill(victim, signal.SIGKILL)
        while victim in client.run(os.getpid, on_error="ignore").values():
            time.sleep(0.1)
        result = frame.compute()
        assert victim not in set(result["worker"].unique()), "what it had decoded is decoded again"
        check_equal(result, trace.read(kind="write"))
        print("survived")


if __name__ == "__main__":
    main()
