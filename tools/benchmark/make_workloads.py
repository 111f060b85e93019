"""Write the benchmark workloads: public architectures, seeded random weights, PyTorch's answers.

    make_workloads.py OUT_DIR [NAME ...]

Each workload is a folder in the layout of ONNX's own test data:
model.onnx, test_data_set_0/input_N.pb and test_data_set_0/output_N.pb.
Needs torch, torchvision, transformers, torch_geometric and onnx. Downloads nothing.
"""

import sys
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import TypeAlias

import onnx
import torch
from torch import Tensor, nn

Inputs = dict[str, Tensor]
Outputs: TypeAlias = Tensor | tuple[Tensor, ...]
Axes = dict[str, dict[int, str]]
Workload = tuple[nn.Module, Inputs, Axes]


class Call(nn.Module):
    """A module with a plain tensor signature around one that has keywords or a record result."""

    def __init__(self, inner: nn.Module, call: Callable[..., Outputs]) -> None:
        super().__init__()
        self.inner, self.call = inner, call

    def forward(self, *args: Tensor) -> Outputs:
        return self.call(self.inner, *args)


def vision(name: str) -> Workload:
    import torchvision

    model = torchvision.models.get_model(name, weights=None)
    # Batch norm needs real statistics, or activations vanish and any answer looks right.
    for layer in model.modules():
        if isinstance(layer, nn.BatchNorm2d):
            layer.momentum = 1.0
    with torch.no_grad():
        model.train()(torch.randn(8, 3, 224, 224))
    return model, {"image": torch.randn(1, 3, 224, 224)}, {"image": {0: "batch"}}


def minilm(batch: int, tokens: int) -> Workload:
    from transformers import BertConfig, BertModel

    config = BertConfig(
        hidden_size=384,
        num_hidden_layers=6,
        num_attention_heads=12,
        intermediate_size=1536,
        attn_implementation="eager",
    )
    model = Call(BertModel(config), lambda m, ids, mask: m(ids, mask).last_hidden_state)
    mask = torch.ones(batch, tokens, dtype=torch.int64)
    mask[:, -tokens // 8 :] = 0
    inputs = {"input_ids": torch.randint(0, 30522, (batch, tokens)), "attention_mask": mask}
    return model, inputs, {name: {0: "batch", 1: "tokens"} for name in inputs}


def distilgpt2() -> Workload:
    from transformers import GPT2Config, GPT2LMHeadModel

    config = GPT2Config(n_layer=6, use_cache=False, attn_implementation="eager")
    model = Call(
        GPT2LMHeadModel(config), lambda m, ids, mask: m(ids, attention_mask=mask, logits_to_keep=1).logits
    )
    ids = torch.randint(0, 50257, (1, 128))
    return model, {"input_ids": ids, "attention_mask": torch.ones_like(ids)}, {}


def llama(layers: int, vocabulary: int, past: int) -> Workload:
    """One decoding step with SmolLM2-135M's layer shape. Each present_* output is the next step's past_*."""
    from transformers import DynamicCache, LlamaConfig, LlamaForCausalLM

    config = LlamaConfig(
        vocab_size=vocabulary,
        hidden_size=576,
        intermediate_size=1536,
        num_hidden_layers=layers,
        num_attention_heads=9,
        num_key_value_heads=3,
        attn_implementation="eager",
    )

    def step(m: nn.Module, ids: Tensor, position: Tensor, mask: Tensor, *kv: Tensor) -> Outputs:
        cache = DynamicCache()
        for i in range(layers):
            cache.update(kv[2 * i], kv[2 * i + 1], i)
        logits = m(ids, mask, position, past_key_values=cache).logits
        return logits, *(tensor for layer in cache.layers for tensor in (layer.keys, layer.values))

    inputs = {
        "input_ids": torch.randint(0, vocabulary, (1, 1)),
        "position_ids": torch.tensor([[past]]),
        "mask": torch.zeros(1, 1, 1, past + 1),
    }
    cached = {f"past_{i}_{kind}": torch.randn(1, 3, past, 64) for i in range(layers) for kind in "kv"}
    axes = {name: {2: "past"} for name in cached} | {"mask": {3: "total"}}
    axes |= {name.replace("past", "present"): {2: "total"} for name in cached}
    return Call(LlamaForCausalLM(config), step), inputs | cached, axes


def vit_small() -> Workload:
    from transformers import ViTConfig, ViTModel

    config = ViTConfig(
        hidden_size=384, num_attention_heads=6, intermediate_size=1536, attn_implementation="eager"
    )
    model = Call(ViTModel(config), lambda m, image: m(image).last_hidden_state)
    return model, {"image": torch.randn(1, 3, 224, 224)}, {}


def gnn(name: str, scale: int = 1, **options: int) -> Workload:
    import torch_geometric.nn as pyg

    nodes, edges = 20_000 * scale, 400_000 * scale
    sources = (torch.rand(edges) ** 3 * nodes).long()  # skewed degrees, as in real graphs
    edge_index = torch.stack([sources, torch.randint(0, nodes, (edges,))])
    model = Call(getattr(pyg, name)(128, 128, 2, 40, **options), lambda m, x, e: m(x, e))
    inputs = {"x": torch.randn(nodes, 128), "edge_index": edge_index}
    return model, inputs, {"x": {0: "nodes"}, "edge_index": {1: "edges"}}


def tiny_mlp() -> Workload:
    model = nn.Sequential(
        nn.Linear(32, 64), nn.ReLU(), nn.Linear(64, 64), nn.Tanh(), nn.Linear(64, 10), nn.Softmax(-1)
    )
    return model, {"x": torch.randn(1, 32)}, {}


def gated_norm() -> Workload:
    def body(_: nn.Module, x: Tensor, gate: Tensor, residual: Tensor) -> Tensor:
        y = x * gate * torch.sigmoid(gate) + residual
        return y * torch.rsqrt((y * y).mean(-1, keepdim=True) + 1e-6)

    return Call(nn.Identity(), body), {n: torch.randn(2048, 1024) for n in ("x", "gate", "residual")}, {}


WORKLOADS: dict[str, Callable[[], Workload]] = {
    "resnet18": lambda: vision("resnet18"),
    "resnet50": lambda: vision("resnet50"),
    "mobilenet_v2": lambda: vision("mobilenet_v2"),
    "minilm_1x128": lambda: minilm(1, 128),
    "minilm_8x256": lambda: minilm(8, 256),
    "distilgpt2_128": distilgpt2,
    "llama_decode": lambda: llama(30, 49152, past=256),
    "llama_tiny": lambda: llama(2, 512, past=4),
    "vit_small": vit_small,
    "gcn": lambda: gnn("GCN"),
    "graphsage": lambda: gnn("GraphSAGE"),
    "gat": lambda: gnn("GAT", heads=4),
    "gcn_x10": lambda: gnn("GCN", scale=10),
    "graphsage_x10": lambda: gnn("GraphSAGE", scale=10),
    "gat_x10": lambda: gnn("GAT", scale=10, heads=4),
    "tiny_mlp": tiny_mlp,
    "gated_norm": gated_norm,
}


def build(name: str) -> Workload:
    """The same on every call."""
    torch.manual_seed(0)
    model, inputs, axes = WORKLOADS[name]()
    with torch.no_grad():
        # Fresh biases are all 0 and norm scales all 1, which would hide a kernel that drops them.
        for parameter in model.parameters():
            if parameter.dim() == 1:
                parameter += 0.05 * torch.randn_like(parameter)
    return model.eval(), inputs, axes


def write(folder: Path, workload: Workload) -> None:
    model, inputs, axes = workload
    data = folder / "test_data_set_0"
    data.mkdir(parents=True, exist_ok=True)
    with torch.no_grad():
        result = model(*inputs.values())
        names = ["output", *(name for name in axes if name.startswith("present"))]
        outputs = dict(zip(names, result if isinstance(result, tuple) else [result], strict=True))
        torch.onnx.export(
            model,
            tuple(inputs.values()),
            str(folder / "model.onnx"),
            dynamo=False,
            opset_version=18,
            input_names=list(inputs),
            output_names=names,
            dynamic_axes=axes,
        )
    for kind, tensors in ("input", inputs), ("output", outputs):
        for i, (name, value) in enumerate(tensors.items()):
            onnx.save_tensor(onnx.numpy_helper.from_array(value.numpy(), name), data / f"{kind}_{i}.pb")


def main(args: list[str]) -> None:
    if not args or any(name not in WORKLOADS for name in args[1:]):
        sys.exit(f"{__doc__}\nNames: {' '.join(WORKLOADS)}")
    warnings.simplefilter("ignore")
    for name in args[1:] or WORKLOADS:
        write(Path(args[0]) / name, build(name))
        print(name, flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
