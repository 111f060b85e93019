"""Export PyTorch models with both of its exporters, each with inputs of several shapes.

    make_exports.py OUT_DIR [NAME ...]

A name is that of a model and then _torchscript or _dynamo. Each is written in the layout of ONNX's own test
data, without outputs. The whisper models download openai/whisper-tiny from Hugging Face.
"""

import sys
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from harness import write_tensors
from make_workloads import Axes, Call, Inputs, Outputs


@dataclass
class Export:
    model: nn.Module
    inputs: list[Inputs]  # The exporter sees the first.
    axes: Axes


def whisper() -> Any:
    from transformers import WhisperForConditionalGeneration

    return WhisperForConditionalGeneration.from_pretrained("openai/whisper-tiny").eval()


def spectrograms(batch: int) -> Tensor:
    """Of rising tones in noise."""
    from transformers import WhisperFeatureExtractor

    time = torch.arange(5 * 16000) / 16000
    sounds = [torch.sin(900 * (row + 1) * time**2) + 0.1 * torch.randn_like(time) for row in range(batch)]
    extract = WhisperFeatureExtractor()
    return extract([x.numpy() for x in sounds], sampling_rate=16000, return_tensors="pt").input_features


def whisper_encoder(_: bool) -> Export:
    model = Call(whisper().model.encoder, lambda m, features: m(features).last_hidden_state)
    return Export(model, [{"features": spectrograms(batch)} for batch in (2, 1)], {"features": {0: "batch"}})


def whisper_decoder(_: bool) -> Export:
    """Takes the keys and values of earlier tokens, and gives them extended."""
    from transformers import DynamicCache, EncoderDecoderCache

    def step(m: nn.Module, ids: Tensor, sound: Tensor, past: Tensor) -> Outputs:
        own = DynamicCache()
        for layer in range(m.config.decoder_layers):
            own.update(past[layer, 0], past[layer, 1], layer)
        cache = EncoderDecoderCache(own, DynamicCache())
        logits = m(encoder_outputs=(sound,), decoder_input_ids=ids, past_key_values=cache).logits
        return logits, torch.stack([torch.stack([layer.keys, layer.values]) for layer in own.layers])

    model = whisper()
    sound = model.model.encoder(spectrograms(2)).last_hidden_state
    config = model.config
    heads, head = config.decoder_attention_heads, config.d_model // config.decoder_attention_heads

    def inputs(batch: int, earlier: int, tokens: int) -> Inputs:
        ids = torch.randint(0, config.eos_token_id, (batch, earlier + tokens))
        past = torch.zeros(config.decoder_layers, 2, batch, heads, 0, head)
        if earlier:
            past = step(model, ids[:, :earlier], sound[:batch], past)[1]
        return {"ids": ids[:, earlier:].contiguous(), "sound": sound[:batch], "past": past}

    axes = {"ids": {0: "batch", 1: "tokens"}, "sound": {0: "batch"}, "past": {2: "batch", 4: "earlier"}}
    shapes = (2, 5, 3), (1, 0, 4), (1, 4, 1), (2, 37, 1)
    return Export(Call(model, step), [inputs(*shape) for shape in shapes], axes)


def sequences(model: nn.Module, dynamo: bool) -> Export:
    """The dynamo exporter unrolls a recurrent layer, which fixes the length."""
    shapes = (3, 7), (1, 1), (5, 20)
    inputs = [{"x": torch.randn(batch, 7 if dynamo else tokens, 12)} for batch, tokens in shapes]
    return Export(model, inputs, {"x": {0: "batch"} if dynamo else {0: "batch", 1: "tokens"}})


def lstm(dynamo: bool) -> Export:
    def call(m: nn.Module, x: Tensor) -> Outputs:
        y, (hidden, cell) = m(x)
        # For the final states, dynamo writes a Squeeze of the batch axis, which no runtime can run.
        return y if dynamo else (y, hidden, cell)

    return sequences(Call(nn.LSTM(12, 20, 2, batch_first=True, bidirectional=True), call), dynamo)


def gru(dynamo: bool) -> Export:
    return sequences(Call(nn.GRU(12, 20, 2, batch_first=True), lambda m, x: m(x)), dynamo)


def packed_lstm(_: bool) -> Export:
    def call(m: nn.Module, x: Tensor, lengths: Tensor) -> Outputs:
        y, (hidden, _) = m(nn.utils.rnn.pack_padded_sequence(x, lengths, enforce_sorted=False))
        return nn.utils.rnn.pad_packed_sequence(y)[0], hidden

    batches = [4, 7, 1], [2], [3, 9, 9, 5]
    inputs = [{"x": torch.randn(max(row), len(row), 12), "lengths": torch.tensor(row)} for row in batches]
    axes = {"x": {0: "tokens", 1: "batch"}, "lengths": {0: "batch"}}
    return Export(Call(nn.LSTM(12, 20, bidirectional=True), call), inputs, axes)


def rows(model: nn.Module) -> Export:
    """The inputs differ in size, and in the sign of their sum."""
    inputs = [
        {"x": torch.randn(count, 12) + shift} for count, shift in ((6, 0.5), (9, -0.5), (1, 2), (3, -9))
    ]
    return Export(model, inputs, {"x": {0: "rows"}})


class Branches(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.first, self.second = nn.Linear(12, 5), nn.Linear(12, 5)

    def forward(self, x: Tensor) -> Tensor:
        if x.sum() > 0:
            return self.first(x).relu()
        return self.second(x).tanh()


def branches(dynamo: bool) -> Export:
    def call(m: nn.Module, x: Tensor) -> Outputs:
        return torch.cond(x.sum() > 0, lambda x: m.first(x).relu(), lambda x: m.second(x).tanh(), (x,))

    return rows(Call(Branches(), call) if dynamo else torch.jit.script(Branches()))


class Loops(nn.Module):
    """A loop that collects a list, and one that ends when the data says so."""

    def __init__(self) -> None:
        super().__init__()
        self.mix = nn.Linear(12, 12)

    def forward(self, x: Tensor) -> tuple[Tensor, Tensor]:
        state = torch.zeros(12)
        states = []
        for row in range(x.size(0)):
            state = torch.tanh(self.mix(state) + x[row])
            states.append(state)
        while x.abs().max() > 0.5:
            x = x * 0.7
        return torch.stack(states), x


class GreedySearch(nn.Module):
    """Its result grows by one token with each iteration."""

    def __init__(self) -> None:
        super().__init__()
        self.embed, self.choose = nn.Embedding(7, 12), nn.Linear(12, 7)

    def forward(self, x: Tensor) -> Tensor:
        tokens = torch.ones(1, dtype=torch.int64)
        while tokens.size(0) < 10 and bool(tokens[-1] != 0):
            state = torch.sin(self.embed(tokens).sum(0) + x.mean(0))
            tokens = torch.cat([tokens, self.choose(state).argmax(0, keepdim=True)])
        return tokens


def selections(_: bool) -> Export:
    def call(m: nn.Module, x: Tensor) -> Outputs:
        chosen = m(x[x[:, 0] > 0])
        return chosen, chosen.sum(0), torch.nonzero(x > 1), x[x < 0].exp(), x.round().unique()

    return rows(Call(nn.Linear(12, 5), call))


def detections(_: bool) -> Export:
    from torchvision.ops import nms

    def call(_: nn.Module, x: Tensor) -> Outputs:
        boxes = torch.cat([x[:, :2], x[:, :2] + 2 + x[:, 2:4].abs()], 1)
        kept = nms(boxes, x[:, 4].sigmoid(), 0.2)
        return boxes[kept], kept

    return rows(Call(nn.Identity(), call))


# Each is told whether the exporter is dynamo.
MODELS: dict[str, Callable[[bool], Export]] = {
    "whisper_encoder": whisper_encoder,
    "whisper_decoder": whisper_decoder,
    "lstm": lstm,
    "gru": gru,
    "packed_lstm": packed_lstm,
    "branches": branches,
    "loops": lambda _: rows(torch.jit.script(Loops())),
    "greedy_search": lambda _: rows(torch.jit.script(GreedySearch())),
    "selections": selections,
    "detections": detections,
}


def write(folder: Path, export: Export, dynamo: bool) -> None:
    folder.mkdir(parents=True)
    example = export.inputs[0]
    options: dict[str, Any] = {"dynamic_axes": export.axes, "opset_version": 18}
    if dynamo:  # `Call` takes its tensors as one variadic argument.
        options = {"dynamic_shapes": (tuple(export.axes[name] for name in example),), "external_data": False}
    arguments = export.model.eval(), tuple(example.values()), str(folder / "model.onnx")
    torch.onnx.export(*arguments, dynamo=dynamo, input_names=list(example), **options)
    for index, inputs in enumerate(export.inputs):
        write_tensors(folder / f"test_data_set_{index}", "input", {k: v.numpy() for k, v in inputs.items()})


def main(folder: str, *names: str) -> None:
    warnings.simplefilter("ignore")
    for name in names:
        model, _, exporter = name.rpartition("_")
        torch.manual_seed(0)
        with torch.no_grad():
            write(Path(folder) / name, MODELS[model](exporter == "dynamo"), exporter == "dynamo")


if __name__ == "__main__":
    main(*sys.argv[1:])
