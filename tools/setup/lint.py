"""Run every linter on the files of the checkout. tools/lint calls this inside the build environment."""

import argparse
import hashlib
import json
import os
import subprocess
import sys
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
SOURCES = (".c", ".cpp")
HEADERS = (".h", ".hpp")
NEEDS_INTEL_HEADERS = ROOT / "tests/stand_ins/level_zero"
# A copy that may never be edited.
FROZEN_HEADERS = "tests/compatibility/v1/include/"


def output_of(*command: str | Path) -> str:
    return subprocess.run(command, cwd=ROOT, check=True, stdout=subprocess.PIPE, text=True).stdout


def project_files() -> list[Path]:
    names = output_of("git", "ls-files", "-z", "--cached", "--others", "--exclude-standard").split("\0")
    files = {ROOT / name for name in names if not name.startswith(FROZEN_HEADERS)}
    return sorted(filter(Path.is_file, files))


def is_shell_script(file: Path) -> bool:
    with file.open("rb") as stream:
        return file.suffix == ".sh" or stream.readline(80).rstrip() == b"#!/usr/bin/env bash"


@cache
def digest_of(file: Path) -> str:
    return hashlib.sha256(file.read_bytes()).hexdigest() if file.is_file() else "absent"


class ClangTidy:
    """Runs clang-tidy, and remembers which inputs passed. Keys do not depend on where the checkout is."""

    def __init__(self, build: Path, results: Path) -> None:
        self.results = results
        # The environment's GCC searches this folder unasked, so CMake leaves it out of the commands.
        self.command = ["clang-tidy", "--quiet", f"-p={build}", f"--extra-arg=-isystem{sys.prefix}/include"]
        self.version = output_of("clang-tidy", "--version").partition("Host CPU")[0]
        self.compilations: dict[Path, list[str]] = defaultdict(list)
        self.includes: dict[Path, set[Path]] = defaultdict(set)
        self.all_headers = {file for file in project_files() if file.suffix in HEADERS}

        sources = {}
        for entry in json.loads((build / "compile_commands.json").read_text()):
            sources[build / entry["output"]] = Path(entry["file"])
            self.compilations[Path(entry["file"])].append(entry["command"])
        # Each record is "OBJECT: #deps ..." and then the files that the compiler read, one to a line.
        for record in output_of("ninja", "-C", build, "-t", "deps").strip().split("\n\n"):
            heading, *files = record.split("\n")
            source = sources.get(build / heading.rpartition(": #deps")[0])
            if source and heading.endswith("(VALID)"):
                self.includes[source] |= {Path(os.path.normpath(build / file.strip())) for file in files}

    def key(self, source: Path) -> str:
        # What a file outside the build includes is unknown, so any header counts.
        inputs = {source} | (self.includes.get(source) or self.all_headers)
        inputs |= {folder / ".clang-tidy" for folder in source.parents if folder.is_relative_to(ROOT)}
        parts = [self.version, *self.command, *self.compilations.get(source, [])]
        parts += [f"{file} {digest_of(file)}" for file in inputs]
        # CMake quotes a path only when it has spaces.
        portable = sorted(part.replace(str(ROOT), "").replace('"', "") for part in parts)
        return hashlib.sha256("\0".join(portable).encode()).hexdigest()

    def check(self, source: Path) -> bool:
        passed = self.results / self.key(source)
        if passed.exists():
            return True
        result = subprocess.run([*self.command, source], cwd=ROOT, capture_output=True, text=True)
        if result.returncode != 0:
            print(result.stdout + result.stderr, end="", flush=True)
            return False
        print(f"  {source.relative_to(ROOT)}", flush=True)
        self.results.mkdir(parents=True, exist_ok=True)
        passed.touch()
        return True

    def check_all(self, sources: list[Path]) -> bool:
        print(f"clang-tidy: {len(sources)} files, of which these have changed:", flush=True)
        with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
            return all(list(pool.map(self.check, sources)))


def run_linter(command: str, files: list[Path]) -> bool:
    if not files:
        return True
    print(f"{command}: {len(files)} files", flush=True)
    program, *arguments = command.split()
    # The launcher of a Python program cannot start from a folder with spaces in its name.
    launcher = [sys.executable, "-m", program] if program == "mypy" else [program]
    names = [str(file.relative_to(ROOT)) for file in files]
    return subprocess.run([*launcher, *arguments, *names], cwd=ROOT).returncode == 0


def main() -> int:
    parser = argparse.ArgumentParser(prog="tools/lint", description="Check formatting and run the linters.")
    parser.add_argument("files", nargs="*", type=Path, help="default: all that git does not ignore")
    parser.add_argument("--build", type=Path, required=True, help=argparse.SUPPRESS)
    parser.add_argument("--cache", type=Path, required=True, help=argparse.SUPPRESS)
    arguments = parser.parse_args()

    files = [file.resolve() for file in arguments.files] or project_files()
    for file in files:
        if not file.is_file() or not file.is_relative_to(ROOT):
            parser.error(f"{file} is not a file of this checkout")
    python = [file for file in files if file.suffix == ".py"]
    linters = {
        "clang-format --dry-run --Werror": [file for file in files if file.suffix in SOURCES + HEADERS],
        "ruff check": python,
        "mypy": [file for file in python if not file.is_relative_to(ROOT / "tests")],
        "shellcheck --external-sources": [file for file in files if is_shell_script(file)],
    }
    failed = [command.split()[0] for command, chosen in linters.items() if not run_linter(command, chosen)]
    sources = [file for file in files if file.suffix in SOURCES]
    if not (arguments.build / "vendors/intel").exists():
        print(
            f"clang-tidy: skipping {NEEDS_INTEL_HEADERS.relative_to(ROOT)}, whose headers are not installed"
        )
        sources = [file for file in sources if not file.is_relative_to(NEEDS_INTEL_HEADERS)]
    if sources and not ClangTidy(arguments.build.resolve(), arguments.cache).check_all(sources):
        failed.append("clang-tidy")
    if failed:
        print(f"error: findings from {', '.join(failed)}", file=sys.stderr)
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
