"""The compiler behind the `reads_onnx` stand-in. It checks each model, and runs it with an engine."""

import socketserver
import struct
import threading
from dataclasses import dataclass, field

import numpy as np
import onnx
from onnx import helper

STANDARD = {schema.name for schema in onnx.defs.get_all_schemas() if not schema.domain}


def nodes_in(graph):
    for node in graph.node:
        yield node
        for attribute in node.attribute:
            if attribute.HasField("g"):
                yield from nodes_in(attribute.g)


def operators_in(model):
    return [f"{node.domain}.{node.op_type}".lstrip(".") for node in nodes_in(model.graph)]


@dataclass
class Compiled:
    model: onnx.ModelProto
    session: object
    data_sets: list = field(default_factory=list)


class Handler(socketserver.StreamRequestHandler):
    def handle(self):
        parts = []
        while header := self.rfile.read(8):
            parts.append(self.rfile.read(*struct.unpack("Q", header)))
        try:
            answer = [b"", *getattr(self.server, parts[0].decode())(*parts[1:])]
        except Exception as error:
            answer = [f"{type(error).__name__}: {error}".encode()]
        self.wfile.write(b"".join(struct.pack("Q", len(part)) + part for part in answer))


class OnnxService(socketserver.UnixStreamServer):
    """`engine` makes of a model something that has `run(None, inputs)`."""

    request_queue_size = 64

    def __init__(self, path, engine):
        super().__init__(str(path), Handler)
        self.engine, self.known, self.compiled = engine, set(STANDARD), {}
        threading.Thread(target=self.serve_forever, args=[0.01]).start()

    def __exit__(self, *details):
        self.shutdown()
        super().__exit__(*details)

    def operators(self):
        return [" ".join(self.known).encode()]

    def compile(self, content, *announced):
        model = onnx.load_from_string(content)
        onnx.checker.check_model(model, full_check=True)
        if unknown := set(operators_in(model)) - ({name.decode() for name in announced} & self.known):
            raise ValueError(f"{unknown} were not announced, or are not on the list")
        if content not in self.compiled:
            self.compiled[content] = Compiled(model, self.engine(model))
        return []

    def run(self, content, symbol_count, *parts):
        compiled, split = self.compiled[content], 2 * int(symbol_count)
        symbols = dict(zip(parts[:split:2], parts[1:split:2], strict=True))
        tensors = list(zip(parts[split::2], parts[split + 1 :: 2], strict=True))
        ports, inputs = compiled.model.graph.input, {}
        for port, (sizes, elements) in zip(ports[: len(tensors)], tensors, strict=True):
            dtype = helper.tensor_dtype_to_np_dtype(port.type.tensor_type.elem_type)
            inputs[port.name] = np.frombuffer(elements, dtype).reshape(np.frombuffer(sizes, np.int64)).copy()
        for port in ports[len(tensors) :]:
            inputs[port.name] = np.array(int(symbols[port.name.encode()]), np.int64)
        with np.errstate(all="ignore"):
            outputs = [np.asarray(output) for output in compiled.session.run(None, inputs)]
        compiled.data_sets.append((list(inputs.values()), outputs))
        return [part for y in outputs for part in (np.array(y.shape, np.int64).tobytes(), y.tobytes())]
