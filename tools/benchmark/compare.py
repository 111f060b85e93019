"""Time Backplane, ONNX Runtime and OpenVINO in turns, and print a Markdown table.

Each measurement is a process of its own, so one contestant's waiting threads never slow the other.
"""

import argparse
import statistics
import subprocess
import sys
import tempfile
from importlib.metadata import version
from pathlib import Path

from harness import (
    BACKPLANE,
    DEFAULT_WORKLOADS,
    DENSE_WORKLOADS,
    HERE,
    ONLY_CPU,
    ONLY_CPU_WITH_CACHE,
    ROOF,
    TOLERANCE,
    CommandError,
    Report,
    report_of,
    workload_cases,
)
from plot import bar_chart

CONTESTANTS: dict[str, list[str | Path]] = {
    "Backplane": [BACKPLANE, "bench", *ONLY_CPU],
    "ONNX Runtime": [sys.executable, HERE / "measure_peer.py", "onnxruntime"],
    "OpenVINO": [sys.executable, HERE / "measure_peer.py", "openvino"],
}
COLUMNS = [
    *(f"{name}, ms" for name in CONTESTANTS),
    "Speed-up",
    "First result, ms",
    "Cached, ms",
    "Peak memory, MB",
    "Error",
]


def summarise(reports: list[Report]) -> Report:
    figures = ("median_ms", "first_ms", "rss_mb")
    medians = {figure: statistics.median(report[figure] for report in reports) for figure in figures}
    return medians | {"error": max(report["error"] for report in reports)}


def measure(case: Path, rounds: int, threads: int, seconds: float) -> list[Report]:
    """One summary for each contestant. Who goes first changes, so that drift favours none."""
    subject: list[str | Path] = [case, "--threads", str(threads)]
    reports: dict[str, list[Report]] = {name: [] for name in CONTESTANTS}
    names = list(CONTESTANTS)
    with tempfile.TemporaryDirectory() as cache:

        def first_ms_with_cache() -> float:
            report = report_of(
                BACKPLANE, "bench", *subject, *ONLY_CPU_WITH_CACHE, "--cache-dir", cache, "--runs", "1"
            )
            return float(report["first_ms"])

        first_ms_with_cache()
        cached_ms = []
        for turn in range(rounds):
            cached_ms.append(first_ms_with_cache())
            first = turn % len(names)
            for name in names[first:] + names[:first]:
                reports[name].append(report_of(*CONTESTANTS[name], *subject, "--seconds", str(seconds)))
    ours, *peers = (summarise(each) for each in reports.values())
    return [ours | {"cached_ms": statistics.median(cached_ms)}, *peers]


def milliseconds(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:#.3g}"


def speed_up(summaries: list[Report]) -> float:
    ours, *peers = (float(summary["median_ms"]) for summary in summaries)
    return min(peers) / ours


def cells(summaries: list[Report]) -> list[str]:
    def each(figure: str, style: str) -> str:
        return " / ".join(format(summary[figure], style) for summary in summaries)

    times = [milliseconds(summary["median_ms"]) for summary in summaries]
    others = [
        each("first_ms", ",.0f"),
        f"{summaries[0]['cached_ms']:,.0f}",
        each("rss_mb", ",.0f"),
        each("error", ".0e"),
    ]
    return [*times, f"{speed_up(summaries):.2f}", *others]


def describe_contest(threads: int, rounds: int) -> str:
    ours = subprocess.run([BACKPLANE, "--version"], check=True, capture_output=True, text=True).stdout
    devices = report_of(BACKPLANE, "devices", "--json", "--require", "cpu")["devices"]
    cpu = next(device for device in devices if device["id"] == "cpu:0")
    roof = report_of(ROOF, str(threads))
    return (
        f"Backplane {ours.split()[-1]}, ONNX Runtime {version('onnxruntime')} and "
        f"OpenVINO {version('openvino')} on {cpu['name']} ({cpu['capability']['architecture']}).\n"
        f"{threads} threads reach {roof['gflops']:.0f} GFLOP/s "
        f"and read {roof['gigabytes_per_second']:.0f} GB/s. "
        f"Medians of {rounds} rounds; the peers are called from Python.\n"
    )


def main() -> int:
    parser = argparse.ArgumentParser(prog="tools/bench", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"default: {' '.join(DEFAULT_WORKLOADS)}")
    parser.add_argument("--threads", type=int, default=2, help="for each contestant (default: 2)")
    parser.add_argument("--rounds", type=int, default=5, help="turns of each contestant (default: 5)")
    parser.add_argument("--seconds", type=float, default=1.0, help="of timed runs in a turn (default: 1)")
    parser.add_argument("--plot", type=Path, metavar="FILE", help="also draw the dense workloads as SVG")
    arguments = parser.parse_args()
    if min(arguments.threads, arguments.rounds, arguments.seconds) <= 0:
        parser.error("--threads, --rounds and --seconds must be positive")
    cases = workload_cases(arguments.names or DEFAULT_WORKLOADS)

    print(describe_contest(arguments.threads, arguments.rounds))
    print(f"| Workload | {' | '.join(COLUMNS)} |\n|---|{'--:|' * len(COLUMNS)}", flush=True)
    failures = []
    speed_ups = {}
    for name, case in cases.items():
        try:
            summaries = measure(case, arguments.rounds, arguments.threads, arguments.seconds)
        except CommandError as error:
            failures.append(f"{name}: {error}")
            continue
        print(f"| {name} | {' | '.join(cells(summaries))} |", flush=True)
        speed_ups[name] = speed_up(summaries)
        for contestant, summary in zip(CONTESTANTS, summaries, strict=True):
            if summary["error"] > TOLERANCE:
                failures.append(f"{name}: {contestant} differs from PyTorch by {summary['error']:.1e}")
    if speed_ups.keys() >= set(DENSE_WORKLOADS):
        mean = statistics.geometric_mean(speed_ups[name] for name in DENSE_WORKLOADS)
        print(f"\nThe geometric mean of the dense workloads' speed-ups is {mean:.2f}.")
    if arguments.plot:
        arguments.plot.write_text(
            bar_chart({name: speed_ups[name] for name in DENSE_WORKLOADS if name in speed_ups})
        )
    for failure in failures:
        print(failure, file=sys.stderr)
    return 1 if failures else 0


if __name__ == "__main__":
    try:
        sys.exit(main())
    except CommandError as error:
        sys.exit(str(error))
