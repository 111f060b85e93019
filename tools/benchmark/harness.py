"""What the benchmark, the long checks and the comparison of models share."""

import json
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, NoReturn

import onnx
from numpy.typing import NDArray

HERE = Path(__file__).resolve().parent
BACKPLANE = HERE.parents[1] / "build" / "bin" / "backplane"
ROOF = HERE.parents[1] / "build" / "tools" / "benchmark" / "roof"
FROM_CPP = ROOF.with_name("from_cpp")
ONLY_CPU_WITH_CACHE = ["--json", "--device", "cpu", "--no-fallback"]
# The cache would hide compilations, and spare the first result its wait.
ONLY_CPU = [*ONLY_CPU_WITH_CACHE, "--no-cache"]

DENSE_WORKLOADS = [
    "resnet18",
    "resnet50",
    "mobilenet_v2",
    "minilm_1x128",
    "minilm_8x256",
    "distilgpt2_128",
    "vit_small",
    "llama_decode",
]
GRAPH_WORKLOADS = ["gcn", "graphsage", "gat"]
DEFAULT_WORKLOADS = [*DENSE_WORKLOADS, "gated_norm", "tiny_mlp", *GRAPH_WORKLOADS]

# The largest difference from PyTorch's answer, over that answer's largest magnitude.
TOLERANCE = 1e-4

Report = dict[str, Any]
Tensors = dict[str, NDArray[Any]]


class CommandError(Exception):
    """A command gave no report."""


def read_tensors(data_set: Path, kind: str) -> Tensors:
    tensors = (onnx.load_tensor(file) for file in sorted(data_set.glob(f"{kind}_*.pb")))
    return {tensor.name: onnx.numpy_helper.to_array(tensor) for tensor in tensors}


def write_tensors(data_set: Path, kind: str, tensors: Tensors) -> None:
    data_set.mkdir(parents=True, exist_ok=True)
    for position, (name, value) in enumerate(tensors.items()):
        onnx.save_tensor(onnx.numpy_helper.from_array(value, name), data_set / f"{kind}_{position}.pb")


def workload_cases(names: list[str], exports: bool = False) -> dict[str, Path]:
    """The folder of each workload, written first if it is missing."""
    flags = ["--exports"] if exports else []
    result = subprocess.run([HERE / "workloads", *flags, *names], stdout=subprocess.PIPE, text=True)
    if result.returncode != 0:
        sys.exit("error: the workloads could not be written")
    return {name: Path(result.stdout.removesuffix("\n")) / name for name in names}


def report_of(*command: str | Path) -> Report:
    """The JSON that a command prints. A mismatch is in the report, so the exit status is not consulted."""
    result = subprocess.run(command, capture_output=True, text=True)
    if not result.stdout:
        raise CommandError(result.stderr.strip() or f"{command[0]} ended with status {result.returncode}")
    report: Report = json.loads(result.stdout)
    return report


def exit_with(main: Callable[[], int | None]) -> NoReturn:
    """A command's failure is its message, without a traceback."""
    try:
        sys.exit(main())
    except CommandError as error:
        sys.exit(str(error))
