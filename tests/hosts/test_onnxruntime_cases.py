"""ONNX's operator cases in ONNX Runtime, with nothing left to its own provider."""

import ctypes
from collections import defaultdict

import numpy as np
import onnx
import onnxruntime as ort

from backplane.elements import array_of, bytes_of, element_of
from host_test import NODE_CASES, ROOT, agree, read_values
from ort_test import OrtTest, open_session


def to_host_value(array):
    """By bytes, since its Python layer lacks some element types."""
    number = onnx.helper.np_dtype_to_tensor_dtype(array.dtype)
    value = ort.OrtValue.ortvalue_from_shape_and_type(list(array.shape), number)
    data = bytes_of(array)
    ctypes.memmove(value.data_ptr(), data.ctypes.data, data.size)
    return value


def from_host_value(value):
    data = np.frombuffer(ctypes.string_at(value.data_ptr(), value.tensor_size_in_bytes()), np.uint8)
    return array_of(
        data, element_of(onnx.helper.tensor_dtype_to_np_dtype(value.element_type())), value.shape()
    )


def outcome_of(case):
    model = onnx.load(case / "model.onnx")
    try:
        session = open_session(model, log_severity_level=4)
    except Exception as error:
        return "failed" if "Backplane: " in str(error) else "not taken", str(error)
    for data_set in case.glob("test_data_set_*"):
        feed = read_values(data_set, "input", model.graph.input)
        expected = list(read_values(data_set, "output", model.graph.output).values())
        try:
            values = session.run_with_ort_values(
                None, {name: to_host_value(each) for name, each in feed.items()}
            )
        except Exception as error:
            return "failed", str(error)
        if not agree([from_host_value(value) for value in values], expected):
            return "wrong", ""
    return "passed", ""


class NodeCases(OrtTest):
    def test_none_is_wrong_and_none_fails_once_it_is_taken(self):
        listing = (ROOT / "tests/cases/not_passed.txt").read_text().splitlines()
        # Their expected values are one generator's.
        random = {line.split()[0] for line in listing if line.startswith("test_") and "random" in line}
        outcomes = defaultdict(dict)
        for case in sorted(NODE_CASES.iterdir()):
            if case.name not in random:
                outcome, message = outcome_of(case)
                outcomes[outcome][case.name] = message
        print({outcome: len(cases) for outcome, cases in outcomes.items()})
        self.assertEqual((outcomes["wrong"], outcomes["failed"]), ({}, {}))
        # The others have strings, sequences or optionals at their edge, or ONNX Runtime does not load them.
        self.assertEqual(len(outcomes["not taken"]), 86)
