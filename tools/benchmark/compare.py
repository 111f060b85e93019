"""Time Backplane and its peers in turns, and print Markdown tables."""

import argparse
import importlib.util
import statistics
import subprocess
import tempfile
from importlib.metadata import version
from pathlib import Path

from contest import CONTESTANTS, Commands, Contest, each, median_cells, parse_contest, speed_up
from harness import (
    BACKPLANE,
    DEFAULT_WORKLOADS,
    DENSE_WORKLOADS,
    FROM_CPP,
    GRAPH_WORKLOADS,
    HERE,
    ONLY_CPU_WITH_CACHE,
    ROOF,
    CommandError,
    Report,
    exit_with,
    report_of,
    workload_cases,
)
from plot import bar_chart

ON_GRAPHS: Commands = CONTESTANTS | {
    "PyTorch Geometric": [HERE / "workloads", "--python", HERE / "measure_peer.py", "pytorch"],
    "Backplane with fixed edges": [*CONTESTANTS["Backplane"], "--constant", "edge_index"],
}


def print_heading(contestants: Commands, *others: str) -> None:
    columns = [*(f"{name}, ms" for name in contestants), "Speed-up", *others, "Peak memory, MB", "Error"]
    print(f"\n| Workload | {' | '.join(columns)} |\n|---|{'--:|' * len(columns)}", flush=True)


def print_row(workload: str, contestants: Commands, summaries: dict[str, Report], *others: str) -> None:
    cells = median_cells(summaries, contestants)
    ratio = speed_up(summaries)
    cells += ["unknown" if ratio is None else f"{ratio:.2f}", *others]
    cells += [each(summaries, contestants, "rss_mb", ",.0f"), each(summaries, contestants, "error", ".0e")]
    print(f"| {workload} | {' | '.join(cells)} |", flush=True)


def compare_with_starts(contest: Contest, case: Path) -> float | None:
    cached_ms: list[float] = []
    with tempfile.TemporaryDirectory() as cache:
        options = [
            "--threads",
            str(contest.threads),
            *ONLY_CPU_WITH_CACHE,
            "--cache-dir",
            cache,
            "--runs",
            "1",
        ]

        def start_with_cache() -> None:
            cached_ms.append(report_of(BACKPLANE, "bench", case, *options)["first_ms"])

        start_with_cache()
        summaries = contest.measure(case, CONTESTANTS, start_with_cache)
    first = each(summaries, CONTESTANTS, "first_ms", ",.0f")
    print_row(case.name, CONTESTANTS, summaries, first, f"{statistics.median(cached_ms[1:]):,.0f}")
    return speed_up(summaries)


def compare_from_cpp(contest: Contest, case: Path) -> None:
    package = importlib.util.find_spec("onnxruntime")
    if package is None or package.origin is None:
        raise CommandError("onnxruntime is not installed")
    (library,) = Path(package.origin).parent.glob("capi/libonnxruntime.so*")
    reports = report_of(FROM_CPP, library, case, str(contest.threads))
    contest.check_errors(case, reports)
    times = " and ".join(
        f"{report['median_us']:.2f} microseconds in {name}" for name, report in reports.items()
    )
    print(f"\nCalled from C++, {case.name} takes {times}.")


def describe_contest(contest: Contest) -> str:
    ours = subprocess.run([BACKPLANE, "--version"], check=True, capture_output=True, text=True).stdout
    devices = report_of(BACKPLANE, "devices", "--json", "--require", "cpu")["devices"]
    cpu = next(device for device in devices if device["id"] == "cpu:0")
    roof = report_of(ROOF, str(contest.threads))
    return (
        f"Backplane {ours.split()[-1]}, ONNX Runtime {version('onnxruntime')} and "
        f"OpenVINO {version('openvino')} on {cpu['name']} ({cpu['capability']['architecture']}).\n"
        f"{contest.threads} threads reach {roof['gflops']:.0f} GFLOP/s "
        f"and read {roof['gigabytes_per_second']:.0f} GB/s. "
        f"Medians of {contest.rounds} rounds; the peers are called from Python."
    )


def main() -> int:
    parser = argparse.ArgumentParser(prog="tools/bench", description=__doc__)
    parser.add_argument("--plot", type=Path, metavar="FILE", help="also draw the dense workloads as SVG")
    contest, arguments = parse_contest(parser)
    cases = workload_cases(arguments.names or DEFAULT_WORKLOADS)

    print(describe_contest(contest))
    graphs = [case for name, case in cases.items() if name.removesuffix("_x10") in GRAPH_WORKLOADS]
    if len(graphs) < len(cases):
        print_heading(CONTESTANTS, "First result, ms", "Cached, ms")
    ratios = {name: compare_with_starts(contest, case) for name, case in cases.items() if case not in graphs}
    speed_ups = {name: ratio for name, ratio in ratios.items() if ratio is not None}
    if speed_ups.keys() >= set(DENSE_WORKLOADS):
        mean = statistics.geometric_mean(speed_ups[name] for name in DENSE_WORKLOADS)
        print(f"\nThe geometric mean of the dense workloads' speed-ups is {mean:.2f}.")
    if arguments.plot:
        arguments.plot.write_text(
            bar_chart({name: speed_ups[name] for name in DENSE_WORKLOADS if name in speed_ups})
        )
    if "tiny_mlp" in cases:
        compare_from_cpp(contest, cases["tiny_mlp"])
    if graphs:
        print_heading(ON_GRAPHS)
    for case in graphs:
        print_row(case.name, ON_GRAPHS, contest.measure(case, ON_GRAPHS))
    return contest.conclude()


if __name__ == "__main__":
    exit_with(main)
