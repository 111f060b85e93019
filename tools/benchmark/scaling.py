"""Time loading and compiling graphs of 10,000 and 100,000 nodes, in turns with ONNX Runtime."""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import onnx
from onnx import NodeProto, TensorProto, helper, numpy_helper

from harness import BACKPLANE, exit_with

SIZES = 10_000, 100_000
WIDTH = 16
LONGEST_SECONDS = 100
IN_ONNX_RUNTIME = f"""
import numpy, onnxruntime, sys
onnxruntime.InferenceSession(sys.argv[1]).run(None, {{"v0": numpy.ones((1, {WIDTH}), "f4")}})"""


def chain(at: int) -> Iterator[NodeProto]:
    yield helper.make_node(("Add", "Mul", "Sub")[at % 3], [f"v{at}", "v0"], [f"v{at + 1}"])


def layers(at: int) -> Iterator[NodeProto]:
    yield helper.make_node("MatMul", [f"v{at}", "w"], [f"p{at}"])
    yield helper.make_node("Relu", [f"p{at}"], [f"r{at}"])
    yield helper.make_node("Add", [f"r{at}", f"v{at}"], [f"s{at}"])
    yield helper.make_node("Softmax", [f"s{at}"], [f"v{at + 1}"])


def long_skips(at: int) -> Iterator[NodeProto]:
    """Half of all values are alive at once."""
    yield helper.make_node("MatMul", [f"v{at}", "w"], [f"p{at}"])
    yield helper.make_node("Max", [f"p{at}", f"v{at // 2}"], [f"v{at + 1}"])


def write_model(file: Path, block: Callable[[int], Iterator[NodeProto]], size: int) -> None:
    blocks = size // len([*block(0)])
    ends = [helper.make_tensor_value_info(f"v{at}", TensorProto.FLOAT, ["n", WIDTH]) for at in (0, blocks)]
    weight = numpy_helper.from_array(np.full((WIDTH, WIDTH), 1 / WIDTH, np.float32), "w")
    nodes = [node for at in range(blocks) for node in block(at)]
    graph = helper.make_graph(nodes, block.__name__, ends[:1], ends[1:], [weight] * (block is not chain))
    onnx.save(helper.make_model(graph, ir_version=9, opset_imports=[helper.make_opsetid("", 18)]), file)


def measure(*command: str | Path) -> tuple[float, float] | None:
    """The seconds and the peak megabytes of a whole process. None if it takes too long."""
    start = time.perf_counter()
    with subprocess.Popen(["timeout", str(LONGEST_SECONDS), *command], stdout=subprocess.DEVNULL) as process:
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode == 124:
        return None
    if process.returncode != 0:
        raise subprocess.CalledProcessError(process.returncode, command[0])
    return time.perf_counter() - start, usage.ru_maxrss / 1024


def cells(rounds: list[tuple[float, float] | None]) -> str:
    finished = [each for each in rounds if each]
    if len(finished) < len(rounds):
        return f"over {LONGEST_SECONDS} | unknown"
    seconds, megabytes = map(statistics.median, zip(*finished, strict=True))
    return f"{seconds:.2f} | {megabytes:,.0f}"


def main() -> None:
    parser = argparse.ArgumentParser(prog="tools/bench --scaling", description=__doc__)
    parser.add_argument("--rounds", type=int, default=1)
    rounds = range(parser.parse_args().rounds)
    print(f"| Graph | Nodes | `cpu`, s | MiB | ONNX Runtime, s | MiB |\n|---|{'--:|' * 5}")
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "model.onnx")
        ours = BACKPLANE, "run", file, "--device", "cpu", "--no-fallback", "--no-cache"
        for block in chain, layers, long_skips:
            for size in SIZES:
                # A child's peak memory starts from its parent's, so this process stays small.
                with ProcessPoolExecutor(1) as writer:
                    writer.submit(write_model, file, block, size).result()
                turns = [
                    (measure(*ours), measure(sys.executable, "-c", IN_ONNX_RUNTIME, file)) for _ in rounds
                ]
                both = " | ".join(cells([turn[side] for turn in turns]) for side in (0, 1))
                print(f"| {block.__name__} | {size:,} | {both} |", flush=True)


if __name__ == "__main__":
    exit_with(main)
