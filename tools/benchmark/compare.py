"""Time Backplane and ONNX Runtime in turns, and print a Markdown table.

Each measurement is a process of its own, so one contestant's waiting threads never slow the other.
"""

import argparse
import statistics
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

from harness import (
    BACKPLANE,
    DEFAULT_WORKLOADS,
    HERE,
    TOLERANCE,
    CommandError,
    Report,
    report_of,
    workload_cases,
)

CONTESTANTS: dict[str, list[str | Path]] = {
    "Backplane": [BACKPLANE, "bench", "--json", "--device", "cpu", "--no-fallback", "--no-cache"],
    "ONNX Runtime": [sys.executable, HERE / "measure_onnxruntime.py"],
}
COLUMNS = ["Backplane, ms", "ONNX Runtime, ms", "Ratio", "First result, ms", "Peak memory, MB", "Error"]


def summarise(reports: list[Report]) -> Report:
    figures = ("median_ms", "first_ms", "rss_mb")
    medians = {figure: statistics.median(report[figure] for report in reports) for figure in figures}
    return medians | {"error": max(report["error"] for report in reports)}


def measure(case: Path, rounds: int, options: list[str]) -> list[Report]:
    """One summary for each contestant. Who goes first alternates, so that drift favours neither."""
    reports: dict[str, list[Report]] = {name: [] for name in CONTESTANTS}
    for turn in range(rounds):
        for name in sorted(CONTESTANTS, reverse=turn % 2 == 1):
            reports[name].append(report_of(*CONTESTANTS[name], case, *options))
    return [summarise(each) for each in reports.values()]


def milliseconds(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:#.3g}"


def cells(ours: Report, theirs: Report) -> list[str]:
    return [
        milliseconds(ours["median_ms"]),
        milliseconds(theirs["median_ms"]),
        f"{ours['median_ms'] / theirs['median_ms']:.2f}",
        *(f"{ours[figure]:,.0f} / {theirs[figure]:,.0f}" for figure in ("first_ms", "rss_mb")),
        f"{ours['error']:.0e} / {theirs['error']:.0e}",
    ]


def describe_contest(threads: int, rounds: int) -> str:
    ours = subprocess.run([BACKPLANE, "--version"], check=True, capture_output=True, text=True).stdout
    devices = report_of(BACKPLANE, "devices", "--json", "--require", "cpu")["devices"]
    cpu = next(device for device in devices if device["id"] == "cpu:0")
    return (
        f"Backplane {ours.split()[-1]} and ONNX Runtime {version('onnxruntime')} on {cpu['name']} "
        f"({cpu['capability']['architecture']}), {threads} threads, medians of {rounds} alternating rounds.\n"
        "Pairs are Backplane / ONNX Runtime. ONNX Runtime's figures include calling it from Python.\n"
    )


def main() -> int:
    parser = argparse.ArgumentParser(prog="tools/bench", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"default: {' '.join(DEFAULT_WORKLOADS)}")
    parser.add_argument("--threads", type=int, default=2, help="for both contestants (default: 2)")
    parser.add_argument("--rounds", type=int, default=5, help="turns of each contestant (default: 5)")
    parser.add_argument("--seconds", type=float, default=1.0, help="of timed runs in a turn (default: 1)")
    arguments = parser.parse_args()
    if min(arguments.threads, arguments.rounds, arguments.seconds) <= 0:
        parser.error("--threads, --rounds and --seconds must be positive")
    options = ["--threads", str(arguments.threads), "--seconds", str(arguments.seconds)]
    cases = workload_cases(arguments.names or DEFAULT_WORKLOADS)

    print(describe_contest(arguments.threads, arguments.rounds))
    print(f"| Workload | {' | '.join(COLUMNS)} |\n|---|{'--:|' * len(COLUMNS)}", flush=True)
    failures = []
    for name, case in cases.items():
        try:
            summaries = measure(case, arguments.rounds, options)
        except CommandError as error:
            failures.append(f"{name}: {error}")
            continue
        print(f"| {name} | {' | '.join(cells(*summaries))} |", flush=True)
        for contestant, summary in zip(CONTESTANTS, summaries, strict=True):
            if summary["error"] > TOLERANCE:
                failures.append(f"{name}: {contestant} differs from PyTorch by {summary['error']:.1e}")
    for failure in failures:
        print(failure, file=sys.stderr)
    return 1 if failures else 0


if __name__ == "__main__":
    try:
        sys.exit(main())
    except CommandError as error:
        sys.exit(str(error))
