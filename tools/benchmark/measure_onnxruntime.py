"""Measure ONNX Runtime on a case, and print what `backplane bench --json` prints."""

import argparse
import json
import re
import statistics
import sys
import time
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
from numpy.typing import NDArray

from harness import read_tensors

# The same as in `backplane bench`.
LEAST_RUNS = 3
WARM_UP_SHARE = 0.1


def open_session(model: Path, threads: int, optimised: bool = True) -> Any:
    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    if not optimised:
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    return onnxruntime.InferenceSession(str(model), options, providers=["CPUExecutionProvider"])


def peak_megabytes() -> float:
    # getrusage would count the parent's peak as well.
    kibibytes = re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0]
    return int(kibibytes) * 1024 / 1e6


def relative_error(actual: NDArray[Any], expected: NDArray[Any]) -> float:
    if actual.shape != expected.shape:
        return sys.float_info.max
    if np.array_equal(actual, expected):
        return 0
    error = np.abs(actual.astype(np.float64) - expected).max() / (np.abs(expected).max() or 1)
    return float(error) if np.isfinite(error) else sys.float_info.max


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("case", type=Path)
    parser.add_argument("--threads", type=int, required=True)
    parser.add_argument("--seconds", type=float, required=True)
    arguments = parser.parse_args()
    inputs = read_tensors(arguments.case / "test_data_set_0", "input")

    opened = time.perf_counter()
    session = open_session(arguments.case / "model.onnx", arguments.threads)
    names = [output.name for output in session.get_outputs()]
    session.run(names, inputs)
    first = time.perf_counter() - opened

    def time_runs(seconds: float, least: int) -> list[float]:
        times: list[float] = []
        end = time.perf_counter() + seconds
        while len(times) < least or time.perf_counter() < end:
            start = time.perf_counter()
            session.run(names, inputs)
            times.append(time.perf_counter() - start)
        return times

    time_runs(arguments.seconds * WARM_UP_SHARE, 0)
    median = statistics.median(time_runs(arguments.seconds, LEAST_RUNS))
    report = {"first_ms": first * 1e3, "median_ms": median * 1e3, "rss_mb": peak_megabytes()}
    expected = read_tensors(arguments.case / "test_data_set_0", "output")
    outputs = zip(names, session.run(names, inputs), strict=True)
    report["error"] = max(relative_error(actual, expected[name]) for name, actual in outputs)
    print(json.dumps(report))


if __name__ == "__main__":
    main()
