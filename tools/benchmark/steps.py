"""Profile workloads on `cpu`, and hold each kind of step against the machine's peak and bandwidth."""

import argparse
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

from harness import BACKPLANE, ONLY_CPU, ROOF, Report, exit_with, report_of, workload_cases

COLUMNS = ["Count", "Time, ms", "Share", "GFLOP/s", "GB/s", "Of the roof"]
LEAST_SHARE_SHOWN = 0.004


@dataclass
class Totals:
    """Of one run."""

    count: float = 0
    milliseconds: float = 0
    operations: float = 0
    bytes: float = 0
    floor_milliseconds: float = 0

    def add(self, step: Report, runs: int, roof: Report) -> None:
        operations = step.get("flops", 0) / runs
        moved = step["moved_bytes"] / runs
        self.count += step["calls"] / runs
        self.milliseconds += step["total_ms"] / runs
        self.operations += operations
        self.bytes += moved
        self.floor_milliseconds += (
            max(operations / roof["gflops"], moved / roof["gigabytes_per_second"]) / 1e6
        )

    def row(self, label: str, whole_milliseconds: float) -> str:
        rates = (f"{amount / self.milliseconds / 1e6:.0f}" for amount in (self.operations, self.bytes))
        cells = [
            f"{self.count:.0f}",
            f"{self.milliseconds:.3f}",
            f"{self.milliseconds / whole_milliseconds:.1%}",
        ]
        cells += [*rates, f"{self.floor_milliseconds / self.milliseconds:.0%}"]
        return f"| {label} | {' | '.join(cells)} |"


def print_steps(name: str, case: Path, roof: Report, threads: int) -> None:
    report = report_of(BACKPLANE, "profile", case, "--no-measure", "--threads", str(threads), *ONLY_CPU)
    whole, kinds = Totals(), defaultdict[str, Totals](Totals)
    for step in report["operations"]:
        for totals in whole, kinds[step["description"]]:
            totals.add(step, report["runs"], roof)

    print(f"\n| {name} | {' | '.join(COLUMNS)} |\n|---|{'--:|' * len(COLUMNS)}")
    for label, totals in sorted(kinds.items(), key=lambda kind: -kind[1].milliseconds):
        if totals.milliseconds >= LEAST_SHARE_SHOWN * whole.milliseconds:
            print(totals.row(label, whole.milliseconds))
    print(whole.row("All steps", whole.milliseconds), flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(prog="tools/bench --steps", description=__doc__)
    parser.add_argument("names", nargs="+", metavar="NAME")
    parser.add_argument("--threads", type=int, default=2, help="default: 2")
    arguments = parser.parse_args()
    if arguments.threads <= 0:
        parser.error("--threads must be positive")
    cases = workload_cases(arguments.names)
    roof = report_of(ROOF, str(arguments.threads))
    print(f"The roof is {roof['gflops']:.0f} GFLOP/s and {roof['gigabytes_per_second']:.0f} GB/s.")
    print("That is from main memory, so a step whose tensors are in a cache can be above it.")
    for name, case in cases.items():
        print_steps(name, case, roof, arguments.threads)


if __name__ == "__main__":
    exit_with(main)
