"""Beside ONNX Runtime: the quantised MiniLM, two callers at once, and ten times the batch."""

import argparse
import statistics
import tempfile
from pathlib import Path

import numpy as np

from contest import CONTESTANTS, milliseconds
from harness import Report, Tensors, exit_with, read_tensors, report_of, workload_cases
from oracle import write_answers, write_question
from published_models import embedding_model, padded_batches

PAIR = ["Backplane", "ONNX Runtime"]
ROUNDS = 5
BATCHED_WORKLOADS = ["resnet18", "mobilenet_v2", "minilm_1x128"]


def in_turns(cases: list[Path], *options: str) -> list[list[Report]]:
    """For each case, the medians of each contestant's figures."""
    turns = [(case, name) for case in cases for name in PAIR]
    reports: dict[tuple[Path, str], list[Report]] = {turn: [] for turn in turns}
    for number in range(ROUNDS):
        for case, name in turns[:: -1 if number % 2 else 1]:
            reports[case, name].append(report_of(*CONTESTANTS[name], case, *options))
    figures = ("median_ms", "p99_ms", "runs_per_second", "rss_mb")
    return [
        [
            {key: statistics.median(one[key] for one in reports[case, name]) for key in figures}
            for name in PAIR
        ]
        for case in cases
    ]


def print_row(label: str, *values: float) -> None:
    print(f"| {label} | {' | '.join(map(milliseconds, values))} |", flush=True)


def new_case(folder: Path, model: Path, inputs: Tensors) -> Path:
    write_question(folder, model, [inputs])
    write_answers(folder)
    return folder


def main() -> None:
    parser = argparse.ArgumentParser(prog="tools/bench --serving", description=__doc__)
    parser.add_argument("--threads", default="2", help="default: 2")
    threads = ["--threads", parser.parse_args().threads]
    cases = workload_cases(BATCHED_WORKLOADS)
    print(f"| Measure | {' | '.join(PAIR)} |\n|---|--:|--:|")

    (callers,) = in_turns([cases["minilm_1x128"]], *threads, "--seconds", "3", "--callers", "2")
    print_row("minilm_1x128 with two callers: runs a second", *(one["runs_per_second"] for one in callers))
    print_row("The same: 99th percentile, ms", *(one["p99_ms"] for one in callers))

    options = [*threads, "--seconds", "0.5"]
    with tempfile.TemporaryDirectory() as folder:
        (sentence,) = (inputs for inputs in padded_batches() if inputs["input_ids"].shape == (1, 128))
        quantised = new_case(Path(folder, "quantised"), embedding_model("_quantized"), sentence)
        (pair,) = in_turns([quantised], *options)
        print_row("Quantised MiniLM, 128 tokens: ms", *(one["median_ms"] for one in pair))

        for name, case in cases.items():
            single = read_tensors(case / "test_data_set_0", "input")
            inputs = {key: np.repeat(value, 10, axis=0) for key, value in single.items()}
            small, large = in_turns(
                [case, new_case(Path(folder, name), case / "model.onnx", inputs)], *options
            )
            pairs = list(zip(small, large, strict=True))
            print_row(
                f"{name}, batch 10 over 1: time", *(ten["median_ms"] / one["median_ms"] for one, ten in pairs)
            )
            print_row("The same: further memory, MB", *(ten["rss_mb"] - one["rss_mb"] for one, ten in pairs))


if __name__ == "__main__":
    exit_with(main)
