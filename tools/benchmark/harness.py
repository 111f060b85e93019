"""What the benchmark and the long checks share."""

import json
import subprocess
import sys
from pathlib import Path
from typing import Any

HERE = Path(__file__).resolve().parent
BACKPLANE = HERE.parents[1] / "build" / "bin" / "backplane"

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
DEFAULT_WORKLOADS = [*DENSE_WORKLOADS, "gated_norm", "tiny_mlp"]

# The largest difference from PyTorch's answer, over that answer's largest magnitude.
TOLERANCE = 1e-4

Report = dict[str, Any]


class CommandError(Exception):
    """A command gave no report."""


def workload_cases(names: list[str]) -> dict[str, Path]:
    """The folder of each workload, written first if it is missing."""
    result = subprocess.run([HERE / "workloads", *names], stdout=subprocess.PIPE, text=True)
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
