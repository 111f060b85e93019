"""Compare the answers of `cpu`, with no fallback, with ONNX Runtime's. Prints a Markdown table.

docs/models.md describes the models and the tolerances.
"""

import argparse
import logging
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import onnxruntime
from huggingface_hub.errors import EntryNotFoundError

import published_models as published
from harness import BACKPLANE, HERE, ONLY_CPU, TOLERANCE, CommandError, report_of, workload_cases
from oracle import answers, inputs_of, largest_error, write_answers, write_question

FLOAT16_OPERATOR_TOLERANCE = 2e-3
FLOAT16_TOLERANCE = 1e-2
SPEECH_TOLERANCE = 1e-3
DYNAMIC_QUANTISATION_TOLERANCE = 2e-1

BY_BOTH_EXPORTERS = [
    "whisper_encoder",
    "whisper_decoder",
    "lstm",
    "gru",
    "branches",
    "selections",
    "detections",
]
EXPORTS = [f"{model}_{exporter}" for model in BY_BOTH_EXPORTERS for exporter in ("torchscript", "dynamo")]
EXPORTS += [f"{model}_torchscript" for model in ("packed_lstm", "loops", "greedy_search")]


@dataclass
class Subject:
    write: Callable[[Path], None]  # Makes the folder a case, or a folder of cases. Outputs are not needed.
    tolerance: float = TOLERANCE


def write_export(name: str, case: Path) -> None:
    source = workload_cases([name], exports=True)[name]
    write_question(case, source / "model.onnx", inputs_of(source))


def write_operator_cases(kind: str, folder: Path) -> None:
    script = HERE.parents[1] / "tests/cases/make_microsoft_cases.py"
    with tempfile.TemporaryDirectory() as everything:
        subprocess.run([sys.executable, script, everything], check=True)
        shutil.move(Path(everything) / kind, folder)


def published_variant(suffix: str, tolerance: float) -> Subject:
    return Subject(partial(published.write_embeddings, variant=suffix), tolerance)


SUBJECTS = {
    "minilm": Subject(published.write_embeddings),
    "minilm_quantized": published_variant("_quantized", DYNAMIC_QUANTISATION_TOLERANCE),
    "minilm_quantized_pinned": Subject(published.write_embeddings_with_pinned_roundings),
    "minilm_int8": published_variant("_int8", DYNAMIC_QUANTISATION_TOLERANCE),
    "minilm_uint8": published_variant("_uint8", DYNAMIC_QUANTISATION_TOLERANCE),
    "minilm_fp16": published_variant("_fp16", FLOAT16_TOLERANCE),
    "minilm_q4": published_variant("_q4", TOLERANCE),
    "minilm_q4f16": published_variant("_q4f16", FLOAT16_TOLERANCE),
    "minilm_made_fp16": Subject(published.write_float16_embeddings, FLOAT16_TOLERANCE),
    "minilm_made_q4": Subject(published.write_four_bit_embeddings),
    "minilm_made_fused": Subject(published.write_fused_embeddings),
    "piper": Subject(published.write_speech, SPEECH_TOLERANCE),
    **{name: Subject(partial(write_export, name)) for name in EXPORTS},
    "microsoft_float": Subject(partial(write_operator_cases, "float")),
    "microsoft_float16": Subject(partial(write_operator_cases, "float16"), FLOAT16_OPERATOR_TOLERANCE),
}

COLUMNS = ["Model", "Inputs", "Compilations", "Error", "ONNX Runtime's own", "Tolerance", "Result"]


def print_row(*cells: object) -> None:
    print("|", " | ".join(map(str, [*cells, *[""] * (len(COLUMNS) - len(cells))])), "|", flush=True)


def error_text(error: float) -> str:
    return "unbounded" if error == sys.float_info.max else f"{error:.1e}"


def compare(name: str, folder: Path) -> bool:
    """Prints a row. A model that cannot be downloaded does not count as a failure."""
    subject = SUBJECTS[name]
    try:
        subject.write(folder)
    except EntryNotFoundError:
        print_row(f"`{name}`", *[""] * 5, "not downloaded")
        return True

    own_error = 0.0
    for model in folder.rglob("model.onnx"):
        # As written, since some of ONNX Runtime's optimisations approximate.
        expected = write_answers(model.parent, optimised=False)
        own_error = max(own_error, largest_error(answers(model, inputs_of(model.parent)), expected))

    # `check` is left to judge types, shapes, integers and what is not finite.
    cases = report_of(BACKPLANE, "check", folder, "--atol", "1e30", *ONLY_CPU)["cases"]
    faults = [f"{case['name']}: {case['message']}" for case in cases if case["result"] != "passed"]
    if faults:
        raise CommandError("; ".join(faults))
    error = max(case["error"] for case in cases)
    counts = (sum(case[key] for case in cases) for key in ("data_sets", "compilations"))
    figures = error_text(error), error_text(own_error), f"{subject.tolerance:.0e}"
    print_row(f"`{name}`", *counts, *figures, "passed" if error <= subject.tolerance else "FAILED")
    return bool(error <= subject.tolerance)


def main() -> int:
    parser = argparse.ArgumentParser(prog="tools/compare-models", description=__doc__)
    parser.add_argument(
        "names", nargs="*", metavar="NAME", help=f"the start of any of: {', '.join(SUBJECTS)}"
    )
    starts = parser.parse_args().names or [""]
    for start in starts:
        if not any(name.startswith(start) for name in SUBJECTS):
            parser.error(f"no model's name starts with '{start}'")

    logging.disable(logging.WARNING)  # The converters report on every node.
    onnxruntime.set_default_logger_severity(3)
    print(f"ONNX Runtime {onnxruntime.__version__}\n")
    print_row(*COLUMNS)
    print_row(*["---"] * len(COLUMNS))
    failed = 0
    for name in (name for name in SUBJECTS if name.startswith(tuple(starts))):
        with tempfile.TemporaryDirectory() as scratch:
            try:
                failed += not compare(name, Path(scratch) / name)
            except CommandError as error:
                print_row(f"`{name}`", *[""] * 5, f"FAILED: {error}")
                failed += 1
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
