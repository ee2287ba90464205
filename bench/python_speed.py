"""python_speed.py TRACE RECORDS [COLUMNS]: reads NumPy batches, and prints million records a second."""
import sys
import time

import furrow


def main() -> None:
    start = time.perf_counter()
    records = 0
    for batch in furrow.open(sys.argv[1]).batches(columns=sys.argv[3:] or None):
        records += len(batch["address"])
        if records >= int(sys.argv[2]):
            break
    print(records / (time.perf_counter() - start) / 1e6)


if __name__ == "__main__":
    main()
