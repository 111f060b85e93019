"""Time `wasm` beside `cpu` on workloads, or `cpu` beside `reference` on p-adic products."""

import argparse
import tempfile
from pathlib import Path

import numpy as np
import onnx.parser

from contest import Commands, Contest, milliseconds
from harness import BACKPLANE, TOLERANCE, exit_with, workload_cases, write_tensors

SIDE = 256
RINGS = (5, 10), (3, 20)


def write_padic_product(folder: Path, p: int, k: int) -> Path:
    matrix = f"uint32[{SIDE}, {SIDE}]"
    model = onnx.parser.parse_model(f"""<ir_version: 9, opset_import: ["" : 18, "backplane.exact" : 1]>
        product ({matrix} x, {matrix} y) => ({matrix} z) {{
            z = backplane.exact.PadicMatMul <p = {p}, k = {k}> (x, y) }}""")
    x, y = np.random.default_rng(0).integers(p**k, size=(2, SIDE, SIDE), dtype=np.uint32)
    case = folder / f"{SIDE} x {SIDE} x {SIDE} modulo {p}^{k}"
    write_tensors(case / "test_data_set_0", "input", {"x": x, "y": y})
    exact = (x.astype(object) @ y.astype(object)) % p**k
    write_tensors(case / "test_data_set_0", "output", {"z": exact.astype(np.uint32)})
    onnx.save(model, case / "model.onnx")
    return case


def print_table(contest: Contest, cases: list[Path], slower: str, faster: str) -> None:
    contestants: Commands = {
        device: [BACKPLANE, "bench", "--json", "--no-fallback", "--no-cache", "--device", device]
        for device in (slower, faster)
    }
    print(f"| Workload | `{slower}`, ms | `{faster}`, ms | Ratio | First result, ms | Error |")
    print(f"|---|{'--:|' * 5}")
    for case in cases:
        summaries = [*contest.measure(case, contestants).values()]
        if len(summaries) < len(contestants):
            continue
        times = [summary["median_ms"] for summary in summaries]
        first = " / ".join(f"{summary['first_ms']:,.0f}" for summary in summaries)
        errors = " / ".join(f"{summary['error']:.0e}" for summary in summaries)
        cells = case.name, *map(milliseconds, times), f"{times[0] / times[1]:.1f}", first, errors
        print(f"| {' | '.join(cells)} |", flush=True)


def main() -> int:
    parser = argparse.ArgumentParser(prog="tools/bench", description=__doc__)
    which = parser.add_mutually_exclusive_group(required=True)
    which.add_argument("--wasm", nargs="*", metavar="NAME", help="default: resnet18 minilm_1x128")
    which.add_argument("--exact", action="store_true")
    arguments = parser.parse_args()
    contest = Contest(threads=2, rounds=3, seconds=1, tolerance=0 if arguments.exact else TOLERANCE)
    if arguments.exact:
        with tempfile.TemporaryDirectory() as folder:
            print_table(
                contest, [write_padic_product(Path(folder), *ring) for ring in RINGS], "reference", "cpu"
            )
    else:
        print_table(
            contest, [*workload_cases(arguments.wasm or ["resnet18", "minilm_1x128"]).values()], "wasm", "cpu"
        )
    return contest.conclude()


if __name__ == "__main__":
    exit_with(main)
