"""Small graph networks with PyTorch Geometric's answers. CI has no PyTorch, so the archive is committed.

    tools/benchmark/workloads --python tests/cases/make_graph_cases.py tests/cases/graph_networks.zip

The cases in `exported` are what PyTorch's exporter writes. Those in `layers` are one node of `ai.backplane`.
"""

import io
import sys
import warnings
import zipfile

import onnx
import torch
import torch_geometric.nn as pyg
from onnx import helper, numpy_helper
from torch import nn
from torch_geometric.utils import scatter, softmax

FEATURES = 6
AXES = {
    "x": {0: "nodes"},
    "edges": {1: "edges"},
    "weights": {0: "edges"},
    "batch": {0: "nodes"},
    "words": {0: "words"},
    "shares": {0: "words"},
    "offsets": {0: "bags"},
}


def integers(values):
    return torch.tensor(values, dtype=torch.int64)


def graphs():
    edge_lists = [
        (9, torch.randint(0, 9, (2, 40))),
        (4, integers([[], []])),
        (7, integers([[1, 2, 5], [2, 1, 2]])),  # Isolated nodes, and one that only sends.
        (3, integers([[0, 1, 1, 1, 2], [0, 1, 0, 1, 2]])),  # Self loops, one of them twice.
        (3, integers([[0, 0, 0, 2, 2], [1, 1, 1, 1, 1]])),  # Repeated edges.
    ]
    return [
        {
            "x": torch.randn(nodes, FEATURES),
            "edges": edges,
            "weights": torch.rand(edges.shape[1]) + 0.5,
            # Not sorted, and graph 1 is empty.
            "batch": torch.randint(0, 2, (nodes,)) * 2,
            "count": integers(3),
        }
        for nodes, edges in edge_lists
    ]


def bags():
    return [
        {"words": torch.randint(0, 11, (count,)), "offsets": integers(offsets), "shares": torch.rand(count)}
        for count, offsets in [(9, [0, 2, 3, 7]), (5, [0, 0, 2, 2, 5]), (1, [0])]
    ]


class Call(nn.Module):
    def __init__(self, function, *modules):
        super().__init__()
        self.function, self.used = function, nn.ModuleList(modules)

    def forward(self, *tensors):
        return self.function(*tensors)


def randomised(module):
    for parameter in module.parameters():
        parameter.normal_(std=0.7)
    return module.eval()


def exported(function, names, samples):
    file = io.BytesIO()
    torch.onnx.export(
        function,
        tuple(samples[0][name] for name in names),
        file,
        dynamo=False,
        opset_version=18,
        input_names=names,
        output_names=["y"],
        dynamic_axes={name: AXES[name] for name in names if name in AXES},
    )
    model = onnx.load_from_string(file.getvalue())
    model.graph.output[0].type.tensor_type.ClearField("shape")
    return model, function, names, samples


def layer(op, operands, function, samples, **attributes):
    """An operand is the name of an input, a weight or None. `function` takes the inputs."""
    graph = helper.make_graph([], op, [], [onnx.ValueInfoProto(name="y")])
    node = helper.make_node(op, [], ["y"], "layer", domain="ai.backplane", **attributes)
    for position, operand in enumerate(operands):
        if isinstance(operand, torch.Tensor):
            node.input.append(f"weight_{position}")
            graph.initializer.append(numpy_helper.from_array(operand.numpy(), node.input[-1]))
            continue
        node.input.append(operand or "")
        if operand:
            array = samples[0][operand].numpy()
            shape = [AXES.get(operand, {}).get(axis, size) for axis, size in enumerate(array.shape)]
            element = helper.np_dtype_to_tensor_dtype(array.dtype)
            graph.input.append(helper.make_tensor_value_info(operand, element, shape))
    graph.node.append(node)
    opsets = [helper.make_opsetid("", 18), helper.make_opsetid("ai.backplane", 1)]
    model = helper.make_model(graph, ir_version=10, opset_imports=opsets)
    return model, function, [one.name for one in graph.input], samples


def exported_cases():
    for name, options in ("GCN", {}), ("GraphSAGE", {}), ("GAT", {"heads": 2}), ("GIN", {}):
        network = randomised(getattr(pyg, name)(FEATURES, 8, 2, 5, **options))
        yield name, exported(Call(network.forward, network), ["x", "edges"], graphs())
    weighted = randomised(pyg.GraphConv(FEATURES, 5))
    yield "weighted", exported(Call(weighted.forward, weighted), ["x", "edges", "weights"], graphs())
    yield "pool", exported(Call(lambda x, batch: pyg.global_mean_pool(x, batch, 3)), ["x", "batch"], graphs())
    for mode in "sum", "mean":
        bag = randomised(nn.EmbeddingBag(11, FEATURES, mode=mode))
        yield f"bag_{mode}", exported(bag, ["words", "offsets"], bags())


def graph_layers():
    for loops in True, False:
        for weights in "weights", None:
            conv = randomised(pyg.GCNConv(FEATURES, 5, add_self_loops=loops))
            operands = ["x", "edges", conv.lin.weight.T, conv.bias, weights]
            yield layer("GraphConvolution", operands, conv, graphs(), self_loops=loops)
        for concat in True, False:
            conv = randomised(pyg.GATConv(FEATURES, 4, 3, concat, 0.3, add_self_loops=loops))
            operands = ["x", "edges", conv.lin.weight.T, conv.att_src[0], conv.att_dst[0], conv.bias]
            options = {"self_loops": loops, "concat": concat, "negative_slope": 0.3}
            yield layer("GraphAttention", operands, conv, graphs(), **options)
    segments = ["x", "batch", "count"]
    for kind in "sum", "mean", "min", "max":

        def pool(x, batch, count, kind=kind):
            return scatter(x, batch, 0, int(count), kind)

        yield layer("GraphPool", segments, pool, graphs(), reduction=kind)
        for weights in "weights", None:
            operands = ["x", "edges", weights]
            yield layer("MessagePassing", operands, pyg.SimpleConv(kind), graphs(), reduction=kind)
    yield layer("GraphSoftmax", segments, lambda x, batch, count: softmax(x, batch, None, count), graphs())
    norm = randomised(pyg.GraphNorm(FEATURES, eps=0.01))
    operands = [*segments, norm.weight, norm.bias, norm.mean_scale]
    yield layer("GraphNormalization", operands, norm, graphs(), epsilon=0.01)


def bag_layers():
    for mode, shares in ("sum", None), ("sum", "shares"), ("mean", None), ("max", None):
        bag = randomised(nn.EmbeddingBag(11, FEATURES, mode=mode))
        yield layer("EmbeddingBag", [bag.weight, "words", "offsets", shares], bag, bags(), reduction=mode)


def files_of(model, function, names, samples):
    for node in model.graph.node:
        node.ClearField("doc_string")  # It has the paths of PyTorch's sources.
    yield "model.onnx", model
    for number, sample in enumerate(samples):
        inputs = [sample[name] for name in names]
        for kind, tensors in ("input", inputs), ("output", [function(*inputs)]):
            for position, tensor in enumerate(tensors):
                yield f"test_data_set_{number}/{kind}_{position}.pb", numpy_helper.from_array(tensor.numpy())


def main(file):
    warnings.simplefilter("ignore")
    torch.manual_seed(0)
    torch.set_grad_enabled(False)
    cases = {f"exported/{name}": case for name, case in exported_cases()}
    for number, case in enumerate([*graph_layers(), *bag_layers()]):
        cases[f"layers/{number:02}_{case[0].graph.name}"] = case
    with zipfile.ZipFile(file, "w") as archive:
        for folder, case in cases.items():
            for name, message in files_of(*case):
                entry = zipfile.ZipInfo(f"{folder}/{name}")
                archive.writestr(entry, message.SerializeToString(), zipfile.ZIP_DEFLATED)


if __name__ == "__main__":
    main(*sys.argv[1:])
