"""What a profile costs on `cpu`, and how much of a run its operations account for."""

import argparse
import statistics
import time
from pathlib import Path

from harness import DENSE_WORKLOADS, read_tensors, workload_cases
from measure_peer import import_backplane, shareable

TURN_SECONDS = 0.05
COLUMNS = ["Run, ms", "Operations over run", "On over off", "Off over off"]


def print_row(name: str, case: Path, threads: int, rounds: int) -> None:
    backplane = import_backplane()
    session = backplane.Session(case / "model.onnx", "cpu", threads=threads, fallback=False)
    inputs = {key: shareable(array) for key, array in read_tensors(case / "test_data_set_0", "input").items()}
    profile = session.profile()

    def mean_ms() -> float:
        runs, start = 0, time.perf_counter()
        while (elapsed := time.perf_counter() - start) < TURN_SECONDS:
            session.run(None, inputs)
            runs += 1
        return 1e3 * elapsed / runs

    for _ in range(5):
        mean_ms()
    off, on_over_off, off_over_off = [mean_ms()], [], []
    for _ in range(rounds):
        with profile:
            on = mean_ms()
        off += [mean_ms(), mean_ms(), mean_ms()]
        on_over_off.append(2 * on / (off[-4] + off[-3]))
        off_over_off.append(2 * off[-2] / (off[-3] + off[-1]))
    ratios = profile.total_ms / profile.summary().run_ms, *map(statistics.median, (on_over_off, off_over_off))
    cells = [name, f"{statistics.median(off):.1f}", *(f"{ratio:.3f}" for ratio in ratios)]
    print(f"| {' | '.join(cells)} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(prog="tools/bench --profiling", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"default: {' '.join(DENSE_WORKLOADS)}")
    parser.add_argument("--threads", type=int, default=2, help="default: 2")
    parser.add_argument("--rounds", type=int, default=41, help="default: 41")
    arguments = parser.parse_args()
    if min(arguments.threads, arguments.rounds) <= 0:
        parser.error("--threads and --rounds must be positive")
    cases = workload_cases(arguments.names or DENSE_WORKLOADS)
    print(f"| Workload | {' | '.join(COLUMNS)} |\n|---|{'--:|' * len(COLUMNS)}")
    for name, case in cases.items():
        print_row(name, case, arguments.threads, arguments.rounds)


if __name__ == "__main__":
    main()
