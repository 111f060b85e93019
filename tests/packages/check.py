"""Run a model from each kind of package, outside the checkout and with the machine's own tools.

`pip` and `fetchcontent` take the latest commit. With an empty compiler cache, the first builds for long.
"""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
CACHE = os.environ["BACKPLANE_TOOLS_CACHE"]
MODEL = (
    '<ir_version: 9, opset_import: ["" : 18]> m (float[2] x) => (float[2] y) { a = Add (x, x)  y = Relu (a) }'
)
TOY_RUNTIME_PRINTS = "groups: 2, on our threads: yes"

RUN_IN_PYTHON = f"""
import importlib.metadata, sys
import numpy as np, onnxruntime, backplane
model, feed = {MODEL!r}.encode(), {{"x": np.array([-1, 2], np.float32)}}
assert backplane.__version__ == importlib.metadata.version("backplane")
assert backplane.Session(model, sys.argv[1], fallback=False).run(None, feed)[0].tolist() == [0, 4]

import onnx.parser
options = onnxruntime.SessionOptions()
options.add_provider_for_devices([backplane.register_onnxruntime()[sys.argv[1]]], {{}})
options.add_session_config_entry("session.disable_cpu_ep_fallback", "1")
session = onnxruntime.InferenceSession(onnx.parser.parse_model(model.decode()).SerializeToString(), options)
assert session.run(None, feed)[0].tolist() == [0, 4]
"""


def call(*words, **variables):
    environment = os.environ | {name: str(value) for name, value in variables.items()}
    result = subprocess.run(
        words, env=environment, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    )
    if result.returncode != 0:
        sys.exit(f"{result.stdout}\nerror: {' '.join(map(str, words))} ended with status {result.returncode}")
    return result.stdout


def expect(condition, complaint):
    if not condition:
        sys.exit(f"error: {complaint}")


def use(*words, **variables):
    """Runs something that was installed, which must not even look for a library where it was built."""
    home = Path.cwd()
    settings = [f"{name}={value}" for name, value in variables.items()]
    printed = call(
        "env",
        "-i",
        f"HOME={home}",
        "PATH=/usr/bin:/bin",
        "LD_DEBUG=libs",
        f"LD_DEBUG_OUTPUT={home}/loader",
        *settings,
        *words,
    )
    logs = list(home.glob("loader.*"))
    expect(logs, "the dynamic loader wrote no log")
    for log in logs:
        strays = [line for line in log.read_text().splitlines() if f"{CACHE}/" in line or f"{ROOT}/" in line]
        expect(not strays, f"{words[0]} depends on the build: {strays[:3]}")
        log.unlink()
    return printed


def check_command(command, device="cpu"):
    Path("model.onnxtxt").write_text(MODEL)
    for isolation in [], ["--isolate"]:
        use(command, "run", "model.onnxtxt", "--device", device, "--no-fallback", *isolation)


def build_toy_runtime(finding, *definitions):
    Path("app").mkdir()
    shutil.copy(ROOT / "examples/host_runtime.c", "app")
    Path("app/CMakeLists.txt").write_text(f"""cmake_minimum_required(VERSION 3.25)
        project(App C)
        {finding}
        find_package(Threads REQUIRED)
        add_executable(app host_runtime.c)
        target_link_libraries(app PRIVATE Backplane::backplane Threads::Threads)
        file(GENERATE OUTPUT provider.txt CONTENT $<TARGET_FILE:Backplane::onnxruntime>)""")
    call("cmake", "-S", "app", "-B", "out", *definitions)
    call("cmake", "--build", "out")
    expect(TOY_RUNTIME_PRINTS in use("out/app"), "the program built with CMake gave another answer")
    expect(Path(Path("out/provider.txt").read_text()).is_file(), "the execution provider is missing")


def make_venv(*requirements):
    call(sys.executable, "-m", "venv", "venv")
    peers = [
        line
        for line in (ROOT / "tools/setup/hosts.txt").read_text().split()
        if line.startswith(("onnx=", "onnxruntime="))
    ]
    call("venv/bin/python", "-m", "pip", "install", *peers, *requirements)
    use("venv/bin/python", "-c", RUN_IN_PYTHON, "cpu:0")
    check_command("venv/bin/backplane")


def archive():
    call(ROOT / "tools/package", "archive", "dist")
    (file,) = Path("dist").iterdir()
    Path("unpacked").mkdir()
    call("tar", "--extract", "--file", file, "--directory", "unpacked")
    (unpacked,) = Path("unpacked").iterdir()
    prefix = unpacked.rename("moved").resolve()
    check_command(prefix / "bin/backplane")
    build_toy_runtime("find_package(Backplane CONFIG REQUIRED)", f"-DCMAKE_PREFIX_PATH={prefix}")
    flags = call(
        "pkg-config", "--cflags", "--libs", "backplane", PKG_CONFIG_PATH=prefix / "lib/pkgconfig"
    ).split()
    call("cc", "app/host_runtime.c", "-pthread", *flags, "-o", "plain")
    expect(
        TOY_RUNTIME_PRINTS in use("./plain", LD_LIBRARY_PATH=prefix / "lib"), "pkg-config's program failed"
    )


def wheel():
    call(ROOT / "tools/package", "wheel", "dist")
    make_venv(*Path("dist").iterdir(), "scikit-build-core")
    # A vendor's plugin, from its generation to its own wheel.
    call("venv/bin/python", "-m", "pip", "install", "--requirement", ROOT / "tools/setup/wasmtime.txt")
    check_command("venv/bin/backplane", "wasm")
    use("venv/bin/backplane", "new-plugin", "acme", "acme")
    call("venv/bin/python", "-m", "pip", "wheel", "--no-build-isolation", "--wheel-dir", "vendor", "./acme")
    shutil.rmtree("acme")
    call("venv/bin/python", "-m", "pip", "install", *Path("vendor").iterdir())
    use("venv/bin/python", "-c", RUN_IN_PYTHON, "acme:0")
    check_command("venv/bin/backplane", "acme")


def pip():
    make_venv(f"git+{ROOT.as_uri()}")


def fetchcontent():
    commit = call("git", "-C", ROOT, "rev-parse", "HEAD").strip()
    build_toy_runtime(f"""include(FetchContent)
        FetchContent_Declare(Backplane GIT_REPOSITORY "{ROOT.as_uri()}" GIT_TAG {commit})
        FetchContent_MakeAvailable(Backplane)""")


def main():
    kinds = {check.__name__: check for check in (archive, wheel, pip, fetchcontent)}
    names = sys.argv[1:] or list(kinds)
    expect(kinds.keys() >= set(names), f"the kinds are {', '.join(kinds)}")
    for name in names:
        with tempfile.TemporaryDirectory() as folder:
            os.chdir(folder)
            kinds[name]()
        print(f"{name}: runs a model", flush=True)


if __name__ == "__main__":
    main()
