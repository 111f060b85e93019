"""List the devices, and run the bundled model on each available one.

show.py BACKPLANE MODEL_FOLDER
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

TOLERANCE = 1e-4


def report(*command: str | Path) -> Any:
    """What a command prints with --json."""
    return json.loads(subprocess.run([*command, "--json"], check=True, capture_output=True).stdout)


def write_case(backplane: str, demo: Path, case: Path) -> None:
    """A case whose expected output is what the reference device computes."""
    data = case / "test_data_set_0"
    data.mkdir()
    shutil.copy(demo / "model.onnx", case)
    shutil.copy(demo / "image.pb", data / "input_0.pb")
    files = ["--input", f"image={demo / 'image.pb'}", "--output", str(case), "--format", "pb"]
    report(backplane, "run", demo / "model.onnx", "--device", "reference", *files)
    (case / "probabilities.pb").rename(data / "output_0.pb")


def show_device(backplane: str, case: Path, device: str) -> bool:
    try:
        result = report(backplane, "bench", case, "--device", device, "--seconds", "0.3")
    except subprocess.CalledProcessError as failure:
        print(f"{device:<14}{failure.stderr.decode(errors='replace').strip()}")
        return False
    agrees: bool = result["error"] <= TOLERANCE
    verdict = f"{'agrees' if agrees else 'DIFFERS'} (error {result['error']:.1e})"
    print(f"{device:<14}{result['first_ms']:>9.1f} ms{result['median_ms']:>10.3f} ms  {verdict}", flush=True)
    return agrees


def main(backplane: str, demo: Path) -> int:
    subprocess.run([backplane, "devices"], check=True)
    devices = [
        each["id"] for each in report(backplane, "devices")["devices"] if each["status"] == "available"
    ]
    model = os.path.relpath(demo / "model.onnx")
    print(f"\nA small convolutional network ({model}) on two images:\n")
    print(f"{'DEVICE':<14}{'FIRST RESULT':>12}{'MEDIAN':>13}  AGAINST REFERENCE", flush=True)
    with tempfile.TemporaryDirectory() as case:
        write_case(backplane, demo, Path(case))
        results = [show_device(backplane, Path(case), device) for device in devices]
    print("\nTry your own model with `tools/run run MODEL.onnx`, or see `tools/run --help`.")
    return 0 if all(results) else 1


if __name__ == "__main__":
    try:
        sys.exit(main(sys.argv[1], Path(sys.argv[2])))
    except subprocess.CalledProcessError as failure:
        sys.stderr.buffer.write(failure.stderr or b"")
        sys.exit(1)
