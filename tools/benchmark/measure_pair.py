"""Time a case inside ONNX Runtime over its time in `backplane bench`, in many short turns.

A shared machine changes its pace within seconds, which hides a small difference between longer measurements.
"""

import argparse
import json
import statistics
import tempfile
import time
from pathlib import Path

from harness import BACKPLANE, ONLY_CPU_WITH_CACHE, read_tensors, report_of
from measure_peer import load_backplane_in_onnxruntime, shareable, time_callers

TURNS = 21
TURN_SECONDS = 0.2
# Until ONNX Runtime's threads have stopped spinning.
PAUSE_SECONDS = 0.06


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("case", type=Path)
    parser.add_argument("--threads", type=int, required=True)
    arguments = parser.parse_args()
    tensors = read_tensors(arguments.case / "test_data_set_0", "input")
    inputs = {name: shareable(array) for name, array in tensors.items()}
    run = load_backplane_in_onnxruntime()(arguments.case / "model.onnx", arguments.threads)

    def inside() -> float:
        return time_callers(lambda: run(inputs), TURN_SECONDS)["median_ms"]

    ratios = []
    with tempfile.TemporaryDirectory() as cache:
        options = [*ONLY_CPU_WITH_CACHE, "--cache-dir", cache, "--threads", str(arguments.threads)]
        before = inside()
        for _ in range(TURNS):
            time.sleep(PAUSE_SECONDS)
            command = "env", "-u", "BACKPLANE_CACHE_LIMIT_MB", BACKPLANE, "bench", arguments.case
            alone = report_of(*command, *options, "--seconds", str(TURN_SECONDS))["median_ms"]
            after = inside()
            ratios.append((before + after) / 2 / alone)
            before = after
    print(json.dumps({"ratio": statistics.median(ratios)}))


if __name__ == "__main__":
    main()
