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
        "data_absolute": external(location=str(Path("weights.bin").resolve())),
    }
    for name, content in files.items():
        Path(f"{name}.onnx").write_bytes(content)
    for name in "weights.bin", "../blob":
        np.arange(4, dtype=np.float32).tofile(name)
    Path("link.bin").symlink_to("../blob")
    with zipfile.ZipFile("zip.onnx", "w") as archive:
        archive.writestr("data.pkl", b"")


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
    np.save("complex.npy", numbers.astype("c8"))
    Path("short.npy").write_bytes(Path("f4.npy").read_bytes()[:-1])
    Path("headless.npy").write_bytes(Path("f4.npy").read_bytes()[:40])


if __name__ == "__main__":
    folder = Path(sys.argv[1]) / "files"
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    os.chdir(folder)
    write_models()
    write_tensors()
