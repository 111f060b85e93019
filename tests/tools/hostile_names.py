"""Names that would be markup, code or commands wherever they were not kept as text."""

from onnx import TensorProto, helper

HOSTILE_NAMES = [
    "</script><script>document.title = 'injected'</script><!--",
    "<img src=x onerror=\"document.title = 'injected'\">&amp;",
    '"]; injected -> node; // \\',
    "*/\n#error injected\n/* %s {0} ??/",
    "\x1b[2J\x1b]0;injected\x07\r\x9b\u202e\u2028é😀",
]


def hostile_model():
    """x to the power of one more than there are names, which its nodes and values have."""
    factors = ["x", *HOSTILE_NAMES[:-1]]
    nodes = [
        helper.make_node("MatMul", [factor, "x"], [name], name)
        for factor, name in zip(factors, HOSTILE_NAMES, strict=True)
    ]
    x, y = (
        helper.make_tensor_value_info(name, TensorProto.FLOAT, [4, 4]) for name in ("x", HOSTILE_NAMES[-1])
    )
    graph = helper.make_graph(nodes, HOSTILE_NAMES[0], [x], [y])
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 18)], ir_version=9)
