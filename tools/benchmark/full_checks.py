"""The long checks of `tools/test --full`: real models, against PyTorch and ONNX Runtime."""

import shutil
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from itertools import product
from pathlib import Path

import numpy as np

from harness import (
    BACKPLANE,
    DEFAULT_WORKLOADS,
    DENSE_WORKLOADS,
    ONLY_CPU,
    TOLERANCE,
    CommandError,
    read_tensors,
    report_of,
    workload_cases,
    write_tensors,
)
from measure_peer import open_session
from oracle import write_answers
from published_models import EMBEDDING_MODEL, SHAPES, write_embeddings

VENDORS = BACKPLANE.parents[1] / "vendors"
REAL_COMPILERS = (
    f"BACKPLANE_NVRTC={VENDORS}/nvrtc/lib/libnvrtc.so.12",
    f"BACKPLANE_HIPRTC={VENDORS}/hiprtc/lib/libhiprtc.so.6",
)
DECODING_STEPS, MOST_DECODING_COMPILATIONS = 256, 8
GPU_TARGETS = "cuda:sm_80", "cuda:sm_90", "hip:gfx90a", "hip:gfx1100"

# Whether a check passed, and what it saw.
Outcome = tuple[bool, str]


def check_workload(case: Path) -> Outcome:
    error = report_of(BACKPLANE, "bench", case, "--runs", "1", *ONLY_CPU)["error"]
    return error <= TOLERANCE, f"error {error:.1e}"


def check_on(device: str, case: Path, *options: str) -> Outcome:
    """A message of Vulkan's validation layer would spoil the report."""
    way = "--json", "--device", device, "--no-fallback", "--no-cache", *(f"--option={one}" for one in options)
    report = report_of(BACKPLANE, "bench", case, "--runs", "1", *way)
    error, (run,) = report["error"], report["per_run"]
    copied = f"{run['bytes_to_device']:,} bytes in and {run['bytes_from_device']:,} out"
    return error <= TOLERANCE, f"error {error:.1e}, {run.get('launches', 'unknown')} dispatches, {copied}"


def check_compiles(target: str, case: Path) -> Outcome:
    """With the vendor's real compiler."""
    with tempfile.TemporaryDirectory() as folder:
        words = "compile", case / "model.onnx", "--target", target, "-o", Path(folder, "model.bpc"), "--json"
        report = report_of("env", *REAL_COMPILERS, BACKPLANE, *words)
    steps = [step["resources"] for kernel in report["kernels"] for step in kernel["info"]["steps"]]
    most = {name: max(step.get(name, 0) for step in steps) for name in sorted(set().union(*steps))}
    return most.get("spilled_bytes", most.get("spilled_registers")) == 0, f"at most {most}"


def check_decoding() -> Outcome:
    """Each step's cache is the one that ONNX Runtime gave in the step before."""
    source = workload_cases(["llama_tiny"])["llama_tiny"]
    session = open_session(source / "model.onnx", 1)
    names = [output.name for output in session.get_outputs()]
    inputs = read_tensors(source / "test_data_set_0", "input")
    with tempfile.TemporaryDirectory() as case:
        shutil.copy(source / "model.onnx", case)
        for step in range(DECODING_STEPS):
            outputs = dict(zip(names, session.run(names, inputs), strict=True))
            write_tensors(Path(case, f"test_data_set_{step}"), "input", inputs)
            write_tensors(Path(case, f"test_data_set_{step}"), "output", outputs)
            inputs |= {name.replace("present", "past"): outputs[name] for name in names[1:]}
            inputs["input_ids"] = outputs["output"].argmax(-1)
            inputs["position_ids"] = inputs["position_ids"] + 1
            inputs["mask"] = np.pad(inputs["mask"], [(0, 0), (0, 0), (0, 0), (0, 1)])
        way = "--device", "tpu", "--no-fallback", "--no-cache", "--bucket", "past,mask,-inf", "--json"
        (result,) = report_of(BACKPLANE, "check", case, "--rtol", "0", "--atol", str(TOLERANCE), *way)[
            "cases"
        ]
    seen = f"{result['data_sets']} steps, {result['compilations']} compilations {result['message']}"
    return result["result"] == "passed" and result["compilations"] <= MOST_DECODING_COMPILATIONS, seen


def check_embeddings() -> Outcome:
    with tempfile.TemporaryDirectory() as case:
        write_embeddings(Path(case))
        write_answers(Path(case))
        report = report_of(BACKPLANE, "check", case, "--rtol", "0", "--atol", str(TOLERANCE), *ONLY_CPU)
    (result,) = report["cases"]
    if result["result"] != "passed":
        return False, result["message"]
    seen = f"shapes: {result['data_sets']}, compilations: {result['compilations']}"
    return result["data_sets"] == len(SHAPES) and result["compilations"] == 1, seen


def main() -> int:
    cases = workload_cases(DEFAULT_WORKLOADS)
    checks: dict[str, Callable[[], Outcome]] = {name: partial(check_workload, cases[name]) for name in cases}
    checks |= {f"{name} on vulkan": partial(check_on, "vulkan", cases[name]) for name in cases}
    for device, name in product(("cuda", "hip", "level_zero"), ("resnet18", "minilm_1x128")):
        checks[f"{name} on the {device} stand-in"] = partial(check_on, device, cases[name])
    checks |= {f"{name} on wasm": partial(check_on, "wasm", cases[name]) for name in cases}
    for target, name in product(GPU_TARGETS if VENDORS.exists() else (), cases):
        checks[f"{name} compiles for {target}"] = partial(check_compiles, target, cases[name])
    checks |= {f"{name} on tpu": partial(check_on, "tpu", cases[name]) for name in DENSE_WORKLOADS}
    for way in ["replicas=4"], ["partitions=4", "shard=onnx::MatMul*=1"]:
        checks[f"minilm_8x256 on tpu, {way[0]}"] = partial(check_on, "tpu", cases["minilm_8x256"], *way)
    checks["llama_tiny decodes on tpu"] = check_decoding
    checks[EMBEDDING_MODEL] = check_embeddings
    failed = 0
    for name, check in checks.items():
        try:
            passed, seen = check()
        except CommandError as error:
            passed, seen = False, str(error)
        failed += not passed
        print(f"{'passed' if passed else 'FAILED'}  {name}: {seen}", flush=True)
    print(f"{len(checks) - failed} passed, {failed} failed")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
