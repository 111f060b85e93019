"""Write the folder of `tools/gpu-kit` from a finished build."""

import argparse
import re
import shutil
import subprocess
import tempfile
import zipfile
from pathlib import Path

import onnx

from harness import HERE

ROOT = HERE.parents[1]
PLUGINS = "cuda", "hip", "vulkan"
SCRIPTS = "on_gpu", "contest", "harness", "make_workloads", "measure_gpu_peer", "measure_peer"
LAUNCHER = """#!/bin/sh
exec python3 -B "$(dirname -- "$0")/scripts/on_gpu.py" "$@"
"""


def copy_stripped(file: Path, copy: Path) -> None:
    copy.parent.mkdir(parents=True, exist_ok=True)
    subprocess.run(["strip", "--strip-unneeded", "-o", copy, file], check=True)


def add_product(build: Path, kit: Path) -> None:
    with tempfile.TemporaryDirectory() as name:
        prefix = Path(name)
        subprocess.run(
            ["cmake", "--install", build, "--prefix", prefix], check=True, stdout=subprocess.DEVNULL
        )
        patterns = ["bin/backplane", "lib*/libbackplane.so*", "lib*/backplane/kernel-server"]
        patterns += [f"lib*/backplane/**/*{plugin}*" for plugin in PLUGINS]
        for file in (file for pattern in patterns for file in prefix.glob(pattern)):
            copy = kit / file.relative_to(prefix)
            copy.parent.mkdir(parents=True, exist_ok=True)
            if file.is_symlink() or file.suffix == ".json":
                shutil.copy(file, copy, follow_symlinks=False)
            else:
                copy_stripped(file, copy)


def add_library(library: Path, folder: Path) -> None:
    """With those of its own folder that it needs, which it looks for beside itself."""
    listing = subprocess.run(["ldd", library], check=True, capture_output=True, text=True).stdout
    for file in [library, *map(Path, re.findall(r"=> (.+) \(0x", listing))]:
        if file.resolve().is_relative_to(library.parent.resolve()):
            copy_stripped(file, folder / file.name)


def add_cases(build: Path, folder: Path) -> None:
    shutil.copytree(build / "tests/cases", folder / "hard")
    with zipfile.ZipFile(ROOT / "tests/cases/graph_networks.zip") as archive:
        archive.extractall(folder)
    shutil.copytree(Path(onnx.__file__).parent / "backend/test/data/node", folder / "onnx")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in "build", "environment", "kit":
        parser.add_argument(name, type=Path)
    arguments = parser.parse_args()
    kit = arguments.kit
    add_product(arguments.build, kit)
    # A machine for computing has its drivers and NVRTC, but often lacks these.
    add_library(arguments.build / "vulkan/lib/libvulkan.so.1", kit / "vulkan")
    add_library(arguments.environment / "lib/libshaderc.so.1", kit / "vulkan")
    # Thousands of small files would take several times their size on a disk.
    with tempfile.TemporaryDirectory() as cases:
        add_cases(arguments.build, Path(cases))
        shutil.make_archive(str(kit / "cases"), "zip", cases)
    (kit / "scripts").mkdir()
    for script in SCRIPTS:
        shutil.copy(HERE / f"{script}.py", kit / "scripts")
    for file in "LICENSE", "tests/cases/not_passed.txt":
        shutil.copy(ROOT / file, kit)
    (kit / "run").write_text(LAUNCHER)
    (kit / "run").chmod(0o755)
    size = sum(file.lstat().st_size for file in kit.rglob("*"))
    print(f"Wrote {kit}: {size / 1e6:.0f} MB")


if __name__ == "__main__":
    main()
