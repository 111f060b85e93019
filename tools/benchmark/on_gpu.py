"""Check and time Backplane's GPU providers on this machine. It needs no network.

Timing needs NumPy and onnx. PyTorch writes the workloads, with torchvision, transformers and torch_geometric.
PyTorch and ONNX Runtime are timed too where they can use CUDA.
"""

import argparse
import importlib.util
import json
import os
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path
from typing import Any

SCRIPTS = Path(__file__).resolve().parent
KIT = SCRIPTS.parent
BACKPLANE = KIT / "bin/backplane"
NOT_PASSED = KIT / "not_passed.txt"
PLUGINS = "cuda", "hip", "vulkan"
PARTS = "conform", "cases", "bench"
# Sums in another order differ by more than ONNX's own tolerance where terms cancel.
CASE_TOLERANCES = {"onnx": "1e-7", "hard": "1e-7", "exported": "1e-5", "layers": "1e-5"}

Report = dict[str, Any]


def find_libraries() -> None:
    """PyTorch's packages bring NVRTC and cuBLASLt, but put them on no search path."""
    packages = importlib.util.find_spec("nvidia")
    roots = list(packages.submodule_search_locations or []) if packages else []
    folders = [folder for root in roots for folder in sorted(Path(root).glob("*/lib"))]
    folders += [Path(os.environ.get("CUDA_HOME", "/usr/local/cuda"), "lib64"), Path("/opt/rocm/lib")]
    paths = [os.environ.get("LD_LIBRARY_PATH", ""), *map(str, folders)]
    os.environ["LD_LIBRARY_PATH"] = os.pathsep.join(filter(None, paths))
    os.environ.setdefault("BACKPLANE_SHADERC", str(KIT / "vulkan/libshaderc.so.1"))
    os.environ.setdefault("BACKPLANE_VULKAN_LOADER", str(KIT / "vulkan/libvulkan.so.1"))
    os.environ["HF_HUB_OFFLINE"] = "1"


def backplane(*words: str | Path) -> Report:
    result = subprocess.run([BACKPLANE, *words, "--json"], stdout=subprocess.PIPE, text=True)
    if not result.stdout:
        sys.exit(f"error: backplane {words[0]} ended with status {result.returncode}")
    report: Report = json.loads(result.stdout)
    return report


def choose_devices(named: list[str] | None, inventory: Report) -> list[str]:
    for device in inventory["devices"]:
        print(f"{device['id']}: {device['name']} ({device['realization']})")
    for entry in inventory["unavailable"]:
        print(f"{entry['plugin']}: unavailable: {entry['reason']}")
    real = [device["id"] for device in inventory["devices"] if device["realization"] == "hardware"]
    firsts = (next((name for name in real if name.startswith(f"{plugin}:")), None) for plugin in PLUGINS)
    return named or [name for name in firsts if name]


class Session:
    def __init__(self, results: Report) -> None:
        self.results = results
        self.failures: list[str] = []

    def tell(self, subject: str, report: Report, listed: str) -> None:
        print(f"{subject}: {report['passed']} passed, {report['wrong']} wrong, {report['refused']} refused")
        others = [one for one in report[listed] if one["result"] in ("wrong", "refused")]
        self.results[subject] = {"passed": report["passed"], "others": others}
        # To `conform` a refusal is a device's right. To `check` it is also a failed compilation or launch.
        expected = NOT_PASSED.read_text().split()
        for one in others:
            if one["result"] == "wrong" or (listed == "cases" and one["name"] not in expected):
                self.failures.append(f"{subject}: {one['name']}: {one['message']}")
        if report["passed"] == 0:
            self.failures.append(f"{subject}: nothing passed")

    def conform(self, device: str, pattern: str | None, options: list[str]) -> None:
        chosen = ["--filter", pattern] if pattern else []
        self.tell(
            f"conform on {device}", backplane("conform", "--device", device, *chosen, *options), "checks"
        )

    def check_cases(self, devices: list[str], sets: list[str], options: list[str]) -> None:
        with tempfile.TemporaryDirectory() as folder, zipfile.ZipFile(KIT / "cases.zip") as archive:
            archive.extractall(folder)
            for device in devices:
                for name in sets:
                    way = "--device", device, "--no-fallback", "--atol", CASE_TOLERANCES[name], *options
                    self.tell(
                        f"{name} cases on {device}", backplane("check", Path(folder, name), *way), "cases"
                    )

    def bench(self, devices: list[str], arguments: argparse.Namespace) -> None:
        if importlib.util.find_spec("onnx") is None:
            print("bench: skipped, since onnx is not installed")
            return
        from contest import Commands, Contest, median_cells
        from harness import DEFAULT_WORKLOADS

        where = [] if arguments.with_copies else ["--resident"]
        way = "--json", "--no-fallback", "--no-cache", *where, *arguments.options
        contestants: Commands = {
            f"Backplane {name}": [BACKPLANE, "bench", "--device", name, *way] for name in devices
        }
        for title, peer in ("PyTorch", "pytorch"), ("ONNX Runtime", "onnxruntime"):
            command: list[str | Path] = [
                sys.executable,
                SCRIPTS / "measure_gpu_peer.py",
                peer,
                "--device",
                arguments.peers_device,
            ]
            if subprocess.run(command, capture_output=True).returncode == 0:
                contestants[title] = [*command, *where]
            else:
                print(f"{title}: skipped, since it is not installed or cannot use {arguments.peers_device}")

        contest = Contest(
            min(len(os.sched_getaffinity(0)), 8),
            arguments.rounds,
            arguments.seconds,
            self.failures,
            arguments.tolerance,
        )
        print("| Median ms |", " | ".join(contestants), "|")
        for name in arguments.workload or DEFAULT_WORKLOADS:
            if (case := written(arguments.workloads, name)) is not None:
                summaries = self.results[f"bench {name}"] = contest.measure(case, contestants)
                print(f"| {name} |", " | ".join(median_cells(summaries, contestants)), "|")


def written(folder: Path, name: str) -> Path | None:
    case = folder / name
    if (case / "test_data_set_0/output_0.pb").exists():
        return case
    result = subprocess.run(
        [sys.executable, SCRIPTS / "make_workloads.py", folder, name], capture_output=True, text=True
    )
    if result.returncode == 0:
        return case
    print(f"{name}: skipped, since it cannot be written: {result.stderr.strip().splitlines()[-1:]}")
    return None


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="run", description=__doc__)
    add = parser.add_argument
    add("--only", action="append", choices=PARTS, help="do only this part; may be repeated")
    add("--device", action="append", help="default: the first real device of cuda, hip and vulkan")
    add("--filter", help="for conform")
    add("--cases", action="append", choices=CASE_TOLERANCES, help="check only this set; may be repeated")
    add("--workload", action="append", help="time only this one; may be repeated")
    add("--workloads", type=Path, default=KIT / "workloads", help="the folder where they are, or are written")
    add("--with-copies", action="store_true", help="time runs from and to the host's memory")
    add("--peers-device", choices=["cuda", "cpu"], default="cuda")
    add("--rounds", type=int, default=3, help="turns of each contestant (default: 3)")
    add("--seconds", type=float, default=1, help="of each turn (default: 1)")
    add("--tolerance", type=float, default=1e-4, help="of a workload's error (default: 1e-4, for f32)")
    add("--results", type=Path, default=Path("results.json"), help="default: results.json")
    add("options", nargs="*", help="after --, for every backplane command, such as --precision tf32")
    arguments = parser.parse_args()
    if arguments.rounds < 1:
        parser.error("--rounds must be at least 1")
    return arguments


def main() -> int:
    arguments = parse_arguments()
    sys.stdout.reconfigure(line_buffering=True)  # type: ignore[union-attr]
    find_libraries()
    session = Session({"inventory": backplane("devices")})
    devices = choose_devices(arguments.device, session.results["inventory"])
    if not devices:
        sys.exit("error: no GPU was found. Name a software device or a stand-in with --device")
    parts = arguments.only or PARTS
    try:
        for device in devices if "conform" in parts else []:
            session.conform(device, arguments.filter, arguments.options)
        if "cases" in parts:
            session.check_cases(devices, arguments.cases or list(CASE_TOLERANCES), arguments.options)
        if "bench" in parts:
            session.bench(devices, arguments)
    finally:
        arguments.results.write_text(json.dumps(session.results | {"failures": session.failures}, indent=1))
    for failure in session.failures:
        print("FAILED", failure)
    return 1 if session.failures else 0


if __name__ == "__main__":
    sys.exit(main())
