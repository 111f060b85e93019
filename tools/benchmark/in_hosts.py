"""Time Backplane in ONNX Runtime, in Python and under torch.compile, beside itself and those hosts alone."""

import argparse
import sys
from pathlib import Path

from compare import describe_contest
from contest import CONTESTANTS, Commands, Contest, each, median_cells, parse_contest, speed_up
from harness import DEFAULT_WORKLOADS, HERE, exit_with, report_of, workload_cases

PEER: list[str | Path] = [sys.executable, HERE / "measure_peer.py"]
TORCH: list[str | Path] = [HERE / "workloads", "--python", HERE / "measure_peer.py"]
IN_ONNXRUNTIME: Commands = {
    "Alone": CONTESTANTS["Backplane"],
    "In ONNX Runtime": [*PEER, "backplane_in_onnxruntime"],
    "In Python": [*PEER, "backplane_in_python"],
    "ONNX Runtime's own": CONTESTANTS["ONNX Runtime"],
}
IN_PYTORCH: Commands = {"Backplane": [*TORCH, "backplane_in_pytorch"], "Eager PyTorch": [*TORCH, "pytorch"]}


def inside_over_alone(contest: Contest, case: Path) -> float:
    return float(
        report_of(sys.executable, HERE / "measure_pair.py", case, "--threads", str(contest.threads))["ratio"]
    )


def print_table(contest: Contest, is_torch: bool, cases: dict[str, Path]) -> None:
    contestants = IN_PYTORCH if is_torch else IN_ONNXRUNTIME
    columns = [*(f"{name}, ms" for name in contestants), "Speed-up" if is_torch else "Inside over alone"]
    columns += ["First result, ms", "Peak memory, MB", "Error"]
    print(f"\n| Workload | {' | '.join(columns)} |\n|---|{'--:|' * len(columns)}", flush=True)
    for name, case in cases.items():
        summaries = contest.measure(case, contestants)
        ratio = speed_up(summaries) if is_torch else inside_over_alone(contest, case)
        cells = median_cells(summaries, contestants)
        cells.append("unknown" if ratio is None else f"{ratio:.2f}")
        figures = ("first_ms", ",.0f"), ("rss_mb", ",.0f"), ("error", ".0e")
        cells += [each(summaries, contestants, *figure) for figure in figures]
        print(f"| {name} | {' | '.join(cells)} |", flush=True)


def main() -> int:
    parser = argparse.ArgumentParser(prog="tools/bench --hosts", description=__doc__)
    parser.add_argument("--torch", action="store_true", help="under torch.compile instead")
    contest, arguments = parse_contest(parser)
    cases = workload_cases(
        arguments.names or (["resnet18", "minilm_1x128"] if arguments.torch else DEFAULT_WORKLOADS)
    )

    print(describe_contest(contest))
    print_table(contest, arguments.torch, cases)
    return contest.conclude()


if __name__ == "__main__":
    exit_with(main)
