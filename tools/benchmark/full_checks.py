"""The long checks of `tools/test --full`: real models on `cpu`, against PyTorch and ONNX Runtime."""

import sys
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import onnx
from huggingface_hub import hf_hub_download

from harness import BACKPLANE, DEFAULT_WORKLOADS, TOLERANCE, CommandError, report_of, workload_cases
from measure_onnxruntime import open_session

ONLY_CPU = ["--json", "--device", "cpu", "--no-fallback"]

EMBEDDING_MODEL = "Xenova/all-MiniLM-L6-v2"
# Batch sizes and lengths on both sides of vector and tile widths, up to the model's longest.
SHAPES = [(1, 2), (1, 7), (2, 16), (3, 33), (1, 128), (8, 61), (5, 200), (1, 512)]
START, SEPARATOR, FIRST_WORD, VOCABULARY = 101, 102, 1000, 30522

# Whether a check passed, and what it saw.
Outcome = tuple[bool, str]


def check_workload(case: Path) -> Outcome:
    error = report_of(BACKPLANE, "bench", case, "--runs", "1", *ONLY_CPU)["error"]
    return error <= TOLERANCE, f"error {error:.1e}"


def write_embedding_case(case: Path) -> None:
    """Padded batches of token sequences, with ONNX Runtime's embeddings of them."""
    (case / "model.onnx").symlink_to(hf_hub_download(EMBEDDING_MODEL, "onnx/model.onnx"))
    session = open_session(case / "model.onnx", threads=2)
    random = np.random.default_rng(0)
    for index, (batch, length) in enumerate(SHAPES):
        lengths = np.append(length, random.integers(2, length + 1, batch - 1))
        mask = (np.arange(length) < lengths[:, None]).astype(np.int64)
        ids = random.integers(FIRST_WORD, VOCABULARY, (batch, length)) * mask
        ids[:, 0], ids[np.arange(batch), lengths - 1] = START, SEPARATOR
        inputs = {"input_ids": ids, "attention_mask": mask, "token_type_ids": np.zeros_like(ids)}
        names = [output.name for output in session.get_outputs()]
        outputs = dict(zip(names, session.run(names, inputs), strict=True))
        data = case / f"test_data_set_{index}"
        data.mkdir()
        for kind, tensors in ("input", inputs), ("output", outputs):
            for position, (name, value) in enumerate(tensors.items()):
                onnx.save_tensor(onnx.numpy_helper.from_array(value, name), data / f"{kind}_{position}.pb")


def check_embeddings() -> Outcome:
    with tempfile.TemporaryDirectory() as case:
        write_embedding_case(Path(case))
        report = report_of(BACKPLANE, "check", case, "--rtol", "0", "--atol", str(TOLERANCE), *ONLY_CPU)
    (result,) = report["cases"]
    if result["result"] != "passed":
        return False, result["message"]
    seen = f"shapes: {result['data_sets']}, compilations: {result['compilations']}"
    return result["data_sets"] == len(SHAPES) and result["compilations"] == 1, seen


def main() -> int:
    cases = workload_cases(DEFAULT_WORKLOADS)
    checks: dict[str, Callable[[], Outcome]] = {name: partial(check_workload, cases[name]) for name in cases}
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
