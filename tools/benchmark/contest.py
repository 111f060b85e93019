"""The contestants, and how they take turns.

Each measurement is a process of its own, so one contestant's waiting threads never slow the other.
"""

import argparse
import statistics
import sys
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from pathlib import Path

from harness import BACKPLANE, DEFAULT_WORKLOADS, HERE, ONLY_CPU, TOLERANCE, CommandError, Report, report_of

Commands = dict[str, list[str | Path]]

CONTESTANTS: Commands = {
    "Backplane": [BACKPLANE, "bench", *ONLY_CPU],
    "ONNX Runtime": [sys.executable, HERE / "measure_peer.py", "onnxruntime"],
    "OpenVINO": [sys.executable, HERE / "measure_peer.py", "openvino"],
}


@dataclass
class Contest:
    threads: int
    rounds: int
    seconds: float
    failures: list[str] = field(default_factory=list)
    tolerance: float = TOLERANCE

    def measure(
        self, case: Path, contestants: Commands, before_round: Callable[[], None] = lambda: None
    ) -> dict[str, Report]:
        """A summary for each contestant that can run the case. They take turns to go first."""
        options: list[str | Path] = [case, "--threads", str(self.threads), "--seconds", str(self.seconds)]
        reports: dict[str, list[Report]] = {name: [] for name in contestants}
        for turn in range(self.rounds):
            before_round()
            names = list(reports)
            first = turn % max(len(names), 1)
            for name in names[first:] + names[:first]:
                try:
                    reports[name].append(report_of(*contestants[name], *options))
                except CommandError as error:
                    self.failures.append(f"{case.name}: {name}: {str(error).splitlines()[-1]}")
                    del reports[name]
        summaries = {name: summarise(each) for name, each in reports.items()}
        self.check_errors(case, summaries)
        return summaries

    def check_errors(self, case: Path, summaries: dict[str, Report]) -> None:
        for name, summary in summaries.items():
            if summary["error"] > self.tolerance:
                self.failures.append(f"{case.name}: {name} differs from PyTorch by {summary['error']:.1e}")

    def conclude(self) -> int:
        """Prints the failures, and gives the exit status."""
        for failure in self.failures:
            print(failure, file=sys.stderr)
        return 1 if self.failures else 0


def parse_contest(parser: argparse.ArgumentParser) -> tuple[Contest, argparse.Namespace]:
    """Adds the workloads' names and the options of a contest, and reads the command line."""
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"default: {' '.join(DEFAULT_WORKLOADS)}")
    parser.add_argument("--threads", type=int, default=2, help="for each contestant (default: 2)")
    parser.add_argument("--rounds", type=int, default=5, help="turns of each contestant (default: 5)")
    parser.add_argument("--seconds", type=float, default=1.0, help="of timed runs in a turn (default: 1)")
    arguments = parser.parse_args()
    if min(arguments.threads, arguments.rounds, arguments.seconds) <= 0:
        parser.error("--threads, --rounds and --seconds must be positive")
    return Contest(arguments.threads, arguments.rounds, arguments.seconds), arguments


def summarise(reports: list[Report]) -> Report:
    figures = ("median_ms", "first_ms", "rss_mb")
    medians = {figure: statistics.median(report[figure] for report in reports) for figure in figures}
    return medians | {"error": max(report["error"] for report in reports)}


def speed_up(summaries: dict[str, Report]) -> float | None:
    peers = [float(summary["median_ms"]) for name, summary in summaries.items() if "Backplane" not in name]
    return min(peers) / summaries["Backplane"]["median_ms"] if peers and "Backplane" in summaries else None


def milliseconds(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:#.3g}"


def median_cells(summaries: dict[str, Report], names: Iterable[str]) -> list[str]:
    return [milliseconds(summaries[name]["median_ms"]) if name in summaries else "failed" for name in names]


def each(summaries: dict[str, Report], names: Iterable[str], figure: str, style: str) -> str:
    return " / ".join(format(summaries[name][figure], style) if name in summaries else "-" for name in names)
