"""The long checks of `tools/test --full`: real models, against PyTorch and ONNX Runtime."""

import sys
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

from harness import BACKPLANE, DEFAULT_WORKLOADS, ONLY_CPU, TOLERANCE, CommandError, report_of, workload_cases
from oracle import write_answers
from published_models import EMBEDDING_MODEL, SHAPES, write_embeddings

# Whether a check passed, and what it saw.
Outcome = tuple[bool, str]


def check_workload(case: Path) -> Outcome:
    error = report_of(BACKPLANE, "bench", case, "--runs", "1", *ONLY_CPU)["error"]
    return error <= TOLERANCE, f"error {error:.1e}"


def check_on_vulkan(case: Path) -> Outcome:
    """A message of the validation layer would spoil the report."""
    way = "--json", "--device", "vulkan", "--no-fallback", "--no-cache"
    report = report_of(BACKPLANE, "bench", case, "--runs", "1", *way)
    (run,) = report["per_run"]
    copied = f"{run['bytes_to_device']:,} bytes in and {run['bytes_from_device']:,} out"
    return report[
        "error"
    ] <= TOLERANCE, f"error {report['error']:.1e}, {run['launches']} dispatches, {copied}"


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
    checks |= {f"{name} on vulkan": partial(check_on_vulkan, cases[name]) for name in cases}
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
