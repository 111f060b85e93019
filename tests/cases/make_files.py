#!/usr/bin/env python3
"""Model and tensor files, sound and faulty, written by ONNX's and NumPy's own code for the readers' tests.

make_files.py OUT_DIR
"""

import json
import os
import shutil
import struct
import sys
import zipfile
from pathlib import Path

import numpy as np
import onnx
import onnx.parser
from onnx import TensorProto, helper, numpy_helper


def model_with(weight: TensorProto) -> bytes:
    """A model whose output `w` is its initializer."""
    graph = helper.make_graph([], "weights", [], [helper.make_empty_tensor_value_info("w")], [weight])
    return bytes(helper.make_model(graph).SerializeToString())


def external(**entries: str) -> bytes:
    weight = TensorProto(name="w", data_type=TensorProto.FLOAT, dims=[3], data_location=TensorProto.EXTERNAL)
    for key, value in entries.items():
        weight.external_data.add(key=key, value=value)
    return model_with(weight)


def write_models() -> None:
    sound = model_with(numpy_helper.from_array(np.arange(8192, dtype=np.float32), "w"))
    sequence = '<ir_version: 10, opset_import: ["" : 18]> g (seq(seq(float)) s) => (s) {}'
    files = {
        "sound": sound,
        "empty": b"",
        "truncated": sound[: len(sound) // 2],
        "text": b"not a model at all",
        "pointer": b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 12\n",
        "safetensors": struct.pack("<Q", 8) + b"{}      ",
        "html": b"<!DOCTYPE html><html></html>",
        "json": json.dumps({"layers": 6}).encode(),
        "strings": model_with(helper.make_tensor("w", TensorProto.STRING, [1], [b"a"])),
        "sequence": onnx.parser.parse_model(sequence).SerializeToString(),
        "few_elements": model_with(TensorProto(name="w", data_type=1, dims=[3], float_data=[1])),
        "negative": model_with(TensorProto(name="w", data_type=1, dims=[-1])),
        "vast": model_with(TensorProto(name="w", data_type=1, dims=[2**40, 2**40])),
        "external": external(location="weights.bin", offset="4", length="12"),
        "linked": external(location="link.bin", offset="4"),
        "data_missing": external(location="absent.bin"),
        "data_short": external(location="weights.bin", offset="8"),
        "data_length": external(location="weights.bin", length="8"),
        "data_offset": external(location="weights.bin", offset="-4"),
        "data_pointer": external(location="pointer.onnx"),
        "data_above": external(location="a/../../blob"),
        "data_link_out": external(location="link_out.bin"),
        "data_folder_link_out": external(location="above/blob"),
        "data_absolute": external(location=str(Path("weights.bin").resolve())),
    }
    for name, content in files.items():
        Path(f"{name}.onnx").write_bytes(content)
    for name in "weights.bin", "../blob":
        np.arange(4, dtype=np.float32).tofile(name)
    Path("utf16.onnxtxt").write_text('<opset_import: ["" : 18]> g (float x) => (float x) {}', "utf-16")
    repository = "hub/models--a--b"
    copies = {f"{repository}/blobs/model": "external.onnx", f"{repository}/blobs/data": "weights.bin"}
    copies |= {"hub/blobs/12/1234": "weights.bin"}
    copies |= {f"{repository}/snapshots/1/link_out.onnx": "data_link_out.onnx"}
    links = {
        "link.bin": "weights.bin",
        "link_out.bin": "../blob",
        "above": "..",
        "links/external.onnx": "../external.onnx",
        "links/weights.bin": "../weights.bin",
        f"{repository}/snapshots/1/link_out.bin": "../../../../weights.bin",
        f"{repository}/snapshots/1/onnx/model.onnx": "../../../blobs/model",
        f"{repository}/snapshots/1/onnx/weights.bin": "../../../blobs/data",
        f"{repository}/snapshots/2/model.onnx": "../../blobs/model",
        f"{repository}/snapshots/2/weights.bin": "../../blobs/shared",
        f"{repository}/blobs/shared": "../../blobs/12/1234",
    }
    for name in copies | links:
        Path(name).parent.mkdir(parents=True, exist_ok=True)
    for name, original in copies.items():
        Path(name).write_bytes(Path(original).read_bytes())
    for name, target in links.items():
        Path(name).symlink_to(target)
    with zipfile.ZipFile("zip.onnx", "w") as archive:
        archive.writestr("data.pkl", b"")


def sparse(indices: list[int] | list[list[int]], shape: list[int]) -> onnx.SparseTensorProto:
    values = numpy_helper.from_array(np.array([5, 7], np.float32), "w")
    return helper.make_sparse_tensor(values, numpy_helper.from_array(np.array(indices)), shape)


def write_sparse_models() -> None:
    weights = {
        "positions": sparse([1, 5], [2, 3]),
        "coordinates": sparse([[0, 1], [1, 2]], [2, 3]),
        "outside": sparse([[0, 1], [0, 3]], [2, 3]),
        "negative": sparse([-1, 0], [2, 3]),
        "twice": sparse([1, 1], [2, 3]),
        "unsuited": sparse([1], [2, 3]),
        "vast": sparse([0, 1], [2**20, 2**20]),
    }
    for name, weight in weights.items():
        node = helper.make_node("Constant", [], ["c"], sparse_value=weight)
        graph = helper.make_graph([node], "sparse", [], [], sparse_initializer=[weight])
        onnx.save(helper.make_model(graph), f"sparse_{name}.onnx")


def field(number: int, content: bytes) -> bytes:
    """Protobuf's own code refuses to nest as deep as the tests do."""
    size, encoded = len(content), [8 * number + 2]
    while size >= 128:
        encoded.append(128 + size % 128)
        size //= 128
    return bytes([*encoded, size]) + content


def write_nested_models() -> None:
    """Each graph but the innermost has one node, with the next graph as its attribute `body`."""
    innermost = "g (float[2] x) => (x) {}"
    attribute = onnx.AttributeProto(name="body", type=onnx.AttributeProto.GRAPH).SerializeToString()
    header = onnx.ModelProto(ir_version=10, opset_import=[helper.make_opsetid("", 21)]).SerializeToString()
    for depth in 32, 33, 1000:
        graph = onnx.parser.parse_graph(innermost).SerializeToString()
        for _ in range(depth):
            graph = field(1, field(4, b"Loop") + field(5, attribute + field(6, graph)))
        Path(f"nested_{depth}.onnx").write_bytes(header + field(7, graph))
        text = "g () => () { y = Loop () <body = " * depth + innermost + "> }" * depth
        Path(f"nested_{depth}.onnxtxt").write_text('<opset_import: ["" : 21]>' + text)


STRUCTURED = """
<ir_version: 10, opset_import: ["" : 21, "local" : 1]>
g (seq(float[n]) s, optional(seq(int64[])) o, bool c) => (optional(float[2, ?]) y) {
    y = If (c) <then_branch = a () => (t) <float k = {3}> { t = local.scale:fast <by = 2.5> (k) },
                else_branch = b () => (e) { e = Optional <type = double[1]> () }>
}
<domain: "local", overload: "fast", opset_import: ["ai.onnx" : 18]>
scale <unused, by: float = 1.5> (x) => (y) { y = LeakyRelu <alpha: float = @by> (x) }
"""


def write_tensors() -> None:
    """Each holds 0 to 5 in two rows."""
    numbers = np.arange(6).reshape(2, 3)
    for code in "i1", "u2", "i4", "u4", "i8", "u8", "f2", "f4", "f8":
        array = numbers.astype(code)
        np.save(f"{code}.npy", array)
        element = helper.np_dtype_to_tensor_dtype(array.dtype)
        onnx.save_tensor(helper.make_tensor("typed", element, [2, 3], array.flatten()), f"{code}.pb")
    onnx.save_tensor(numpy_helper.from_array(numbers.astype("f4"), "raw"), "raw.pb")
    np.save("columns.npy", np.asfortranarray(numbers.astype("f4")))
    np.save("big_endian.npy", numbers.astype(">i4"))
    np.savez("stored.npz", x=numbers)
    np.savez_compressed("deflated.npz", x=numbers)
    np.save("complex.npy", numbers.astype("c8"))
    Path("short.npy").write_bytes(Path("f4.npy").read_bytes()[:-1])
    Path("headless.npy").write_bytes(Path("f4.npy").read_bytes()[:40])


if __name__ == "__main__":
    folder = Path(sys.argv[1]) / "files"
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    os.chdir(folder)
    write_models()
    write_sparse_models()
    write_nested_models()
    onnx.save(onnx.parser.parse_model(STRUCTURED), "structured.onnx")
    Path("structured.onnxtxt").write_text(STRUCTURED)
    write_tensors()
