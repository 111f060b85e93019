"""Measure ONNX Runtime, OpenVINO or PyTorch on a case, and print what `backplane bench --json` prints."""

import argparse
import importlib
import json
import os
import re
import resource
import statistics
import sys
import time
import warnings
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from harness import BACKPLANE, Tensors, read_tensors

# The same as in `backplane bench`.
LEAST_RUNS = 3
WARM_UP_SHARE = 0.1
MEMORY_SHARE = 0.85
ALIGNMENT = 64

# Runs a model once.
Runner = Callable[[Tensors], Tensors]
Opener = Callable[[Path, int], Runner]


def open_session(model: Path, threads: int, optimised: bool = True) -> Any:
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    if not optimised:
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    return onnxruntime.InferenceSession(str(model), options, providers=["CPUExecutionProvider"])


def load_onnxruntime() -> Opener:
    """Only the peer that is measured is imported, so that the other's memory does not count."""
    importlib.import_module("onnxruntime")
    return lambda model, threads: runner_of(open_session(model, threads))


def load_openvino() -> Opener:
    # Importing OpenVINO reports to its makers, unless this module is missing.
    sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]
    import openvino

    def open_model(model: Path, threads: int) -> Runner:
        settings = {
            "PERFORMANCE_HINT": "LATENCY",
            "INFERENCE_NUM_THREADS": threads,
            "ENABLE_HYPER_THREADING": True,
            # Where the processor has bf16, that would be the default.
            "INFERENCE_PRECISION_HINT": "f32",
        }
        compiled = openvino.Core().compile_model(model, "CPU", settings)
        request = compiled.create_infer_request()
        names = [output.any_name for output in compiled.outputs]

        def run(inputs: Tensors) -> Tensors:
            results = request.infer(inputs, share_inputs=True, share_outputs=True)
            return dict(zip(names, results.values(), strict=True))

        return run

    return open_model


def import_backplane() -> Any:
    """That of the build tree. The cache would spare the first result its wait."""
    sys.path.append(str(BACKPLANE.parents[1] / "python"))
    os.environ["BACKPLANE_CACHE_LIMIT_MB"] = "0"
    return importlib.import_module("backplane")


def runner_of(session: Any) -> Runner:
    names = [output.name for output in session.get_outputs()]
    return lambda inputs: dict(zip(names, session.run(names, inputs), strict=True))


def load_backplane() -> Opener:
    backplane = import_backplane()
    return lambda model, threads: runner_of(backplane.Session(model, "cpu", threads=threads, fallback=False))


def load_backplane_in_onnxruntime() -> Opener:
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    device = import_backplane().register_onnxruntime()["cpu:0"]

    def open_model(model: Path, threads: int) -> Runner:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        options.add_session_config_entry("session.disable_cpu_ep_fallback", "1")
        options.add_provider_for_devices([device], {"threads": str(threads), "no_fallback": "1"})
        return runner_of(onnxruntime.InferenceSession(str(model), options, enable_fallback=False))

    return open_model


def load_pytorch(compiled: bool = False) -> Opener:
    """It runs in the environment that wrote the workloads, and builds the model again from its seed."""
    import torch

    from make_workloads import build

    importlib.import_module("torch_geometric")

    def open_model(model: Path, threads: int) -> Runner:
        torch.set_num_threads(threads)
        module, examples, _ = build(model.parent.name)
        names = list(examples)
        if compiled:
            warnings.simplefilter("error", import_backplane().FallbackWarning)
            backend = importlib.import_module("backplane.dynamo").backend
            module = torch.compile(module, backend=backend, options={"device": "cpu", "fallback": False})

        def run(inputs: Tensors) -> Tensors:
            with torch.inference_mode():
                return {"output": module(*(torch.from_numpy(inputs[name]) for name in names)).numpy()}

        return run

    return open_model


PEERS: dict[str, Callable[[], Opener]] = {
    "onnxruntime": load_onnxruntime,
    "openvino": load_openvino,
    "pytorch": load_pytorch,
    "backplane_in_python": load_backplane,
    "backplane_in_onnxruntime": load_backplane_in_onnxruntime,
    "backplane_in_pytorch": lambda: load_pytorch(compiled=True),
}


def shareable(array: NDArray[Any]) -> NDArray[Any]:
    """Aligned as Backplane's tensors are, and writable: OpenVINO copies a read-only input in every run."""
    memory = np.empty(array.nbytes + ALIGNMENT, np.uint8)
    start = -memory.ctypes.data % ALIGNMENT
    copy = memory[start : start + array.nbytes].view(array.dtype).reshape(array.shape)
    copy[...] = array
    return copy


def peak_megabytes() -> float:
    # getrusage would count the parent's peak as well.
    kibibytes = re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0]
    return int(kibibytes) * 1024 / 1e6


def limit_memory() -> None:
    """A peer that needs more than the machine has must fail, not bring other processes down."""
    kibibytes = re.findall(r"MemAvailable:\s*(\d+)", Path("/proc/meminfo").read_text())[0]
    limit = int(int(kibibytes) * 1024 * MEMORY_SHARE)
    resource.setrlimit(resource.RLIMIT_DATA, (limit, limit))


def relative_error(actual: NDArray[Any], expected: NDArray[Any]) -> float:
    if actual.shape != expected.shape:
        return sys.float_info.max
    if np.array_equal(actual, expected):
        return 0
    error = np.abs(actual.astype(np.float64) - expected).max() / (np.abs(expected).max() or 1)
    return float(error) if np.isfinite(error) else sys.float_info.max


def largest_error(case: Path, outputs: Tensors) -> float:
    expected = read_tensors(case / "test_data_set_0", "output")
    return max(relative_error(outputs[name], wanted) for name, wanted in expected.items())


def time_callers(run: Callable[[], object], seconds: float, count: int = 1) -> dict[str, float]:
    def time_runs(duration: float, least: int) -> list[float]:
        times: list[float] = []
        end = time.perf_counter() + duration
        while len(times) < least or time.perf_counter() < end:
            start = time.perf_counter()
            run()
            times.append(time.perf_counter() - start)
        return times

    def call() -> list[float]:
        time_runs(seconds * WARM_UP_SHARE, 0)
        return time_runs(seconds, LEAST_RUNS)

    with ThreadPoolExecutor(count) as pool:
        others = [pool.submit(call) for _ in range(count - 1)]
        callers = [call(), *(other.result() for other in others)]
    times = sorted(duration for caller in callers for duration in caller)
    return {
        "median_ms": statistics.median(times) * 1e3,
        "p99_ms": times[(len(times) * 99 - 1) // 100] * 1e3,
        "runs_per_second": sum(len(caller) / sum(caller) for caller in callers),
        "rss_mb": peak_megabytes(),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("peer", choices=PEERS)
    parser.add_argument("case", type=Path)
    parser.add_argument("--threads", type=int, required=True)
    parser.add_argument("--seconds", type=float, required=True)
    parser.add_argument("--callers", type=int, default=1, help="for ONNX Runtime only")
    arguments = parser.parse_args()
    inputs = read_tensors(arguments.case / "test_data_set_0", "input")
    for name, array in inputs.items():
        inputs[name] = shareable(array)

    limit_memory()
    open_model = PEERS[arguments.peer]()
    opened = time.perf_counter()
    run = open_model(arguments.case / "model.onnx", arguments.threads)
    run(inputs)
    first = time.perf_counter() - opened
    report = {"first_ms": first * 1e3} | time_callers(
        lambda: run(inputs), arguments.seconds, arguments.callers
    )
    print(json.dumps(report | {"error": largest_error(arguments.case, run(inputs))}))


if __name__ == "__main__":
    main()
