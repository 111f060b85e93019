"""Spread batch inference over a Dask cluster.

python dask_batches.py MODEL.onnx ROWS.npy RESULTS.npy [--scheduler ADDRESS]

The model has one input, whose first axis is the batch. Without a scheduler, two local workers are started.
"""

import argparse
import os
from typing import Any

import numpy as np
from distributed import Client
from numpy.typing import NDArray

import backplane


def infer(rows: NDArray[Any], session: backplane.Session) -> tuple[NDArray[Any], int]:
    [port] = session.get_inputs()
    return session.run(None, {port.name: rows})[0], os.getpid()


def connect(scheduler: str | None) -> Client:
    if scheduler:
        return Client(scheduler)
    return Client(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in "model", "rows", "results":
        parser.add_argument(name)
    parser.add_argument("--scheduler")
    parser.add_argument("--batch", type=int, default=64)
    arguments = parser.parse_args()
    rows = np.load(arguments.rows)
    batches = [rows[start : start + arguments.batch] for start in range(0, len(rows), arguments.batch)]

    with connect(arguments.scheduler) as client:
        # Each worker gets the pickled model once, and compiles it for its own hardware.
        session = client.scatter(backplane.Session(arguments.model, threads=1), broadcast=True, hash=False)
        answers = client.gather(client.map(infer, batches, session=session, pure=False))
    np.save(arguments.results, np.concatenate([result for result, _ in answers]))
    print(f"{len(batches)} batches ran in {len({process for _, process in answers})} processes")


if __name__ == "__main__":
    main()
