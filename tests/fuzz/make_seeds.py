#!/usr/bin/env python3
"""Small models, tensor files and manifests for the fuzzers to start from.

make_seeds.py TESTS_BUILD_DIR OUT_DIR
"""

import json
import shutil
import sys
from pathlib import Path

import onnx

NODE_CASES = Path(onnx.__file__).parent / "backend/test/data/node"
LARGEST = 16384

MANIFEST = {"name": "é", "version": "1", "library": "a.so", "description": "", "devices": False}
SETTINGS = {
    "plugin_paths": ["a", "~/b"],
    "deny": ["cuda,hip:0"],
    "cache_folder": "c",
    "cache_limit_mb": 10,
    "log_level": "debug",
    "isolation": "full",
    "hang_limit_seconds": 1.5,
    "memory_cap_mb": {"cpu": 1e3},
}


def with_constant_operands(case: Path) -> bytes:
    """All tensors but the first become initializers, as shapes and axes are in real models."""
    model = onnx.load(case / "model.onnx")
    for index, declared in reversed(list(enumerate(model.graph.input))[1:]):
        file = case / f"test_data_set_0/input_{index}.pb"
        if declared.type.HasField("tensor_type") and file.exists():
            model.graph.initializer.append(onnx.load_tensor(file))
            model.graph.initializer[-1].name = declared.name
            del model.graph.input[index]
    return bytes(model.SerializeToString())


def models(built: Path) -> list[bytes]:
    cases = sorted([*NODE_CASES.iterdir(), *(built / "cases").iterdir()])
    samples = sorted((built / "samples/files").glob("*.onnx*"))
    return [
        *((case / "model.onnx").read_bytes() for case in cases),
        *map(with_constant_operands, cases),
        *(onnx.printer.to_text(onnx.load(case / "model.onnx")).encode() for case in cases[::20]),
        *(file.read_bytes() for file in samples if file.is_file()),
    ]


def operators() -> list[bytes]:
    """A model for each operator."""
    cases = {}
    for case in sorted(NODE_CASES.iterdir()):
        nodes = onnx.load(case / "model.onnx").graph.node
        cases.setdefault(nodes[-1].op_type if len(nodes) < 4 else "", case)
    return [with_constant_operands(case) for operator, case in cases.items() if operator]


def tensors(built: Path) -> list[bytes]:
    files = [file for ending in ("npy", "npz", "pb") for file in built.glob(f"samples/files/*.{ending}")]
    for kind in "sequence", "optional", "cast":
        files += NODE_CASES.glob(f"test_{kind}*/test_data_set_0/input_0.pb")
    return [file.read_bytes() for file in sorted(files)]


def manifests() -> list[bytes]:
    objects = MANIFEST, {**MANIFEST, "name": "a", "later": [{"x": None}]}, SETTINGS
    texts = [json.dumps(each, indent=1, ensure_ascii=False).replace("\n", "\r\n") for each in objects]
    return [text.encode(encoding) for text in texts for encoding in ("utf-8", "utf-8-sig", "utf-16")]


if __name__ == "__main__":
    built, out = map(Path, sys.argv[1:])
    shutil.rmtree(out, ignore_errors=True)
    kinds = {
        "model": models(built),
        "operator": operators(),
        "tensor": tensors(built),
        "manifest": manifests(),
    }
    for name, seeds in kinds.items():
        (out / name).mkdir(parents=True)
        for number, seed in enumerate(dict.fromkeys(seeds)):
            if len(seed) <= LARGEST:
                (out / name / f"{number:04}").write_bytes(seed)
