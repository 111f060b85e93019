"""Models from Hugging Face, what ONNX Runtime's tools make of them, and inputs for them."""

# ruff: noqa: RUF001 (phonetic letters)

import json
from pathlib import Path

import numpy as np
import onnx
from huggingface_hub import hf_hub_download

from harness import Tensors
from oracle import answers, write_question

EMBEDDING_MODEL = "Xenova/all-MiniLM-L6-v2"
# Batch sizes and lengths on both sides of vector and tile widths, up to the model's longest.
SHAPES = [(1, 2), (1, 7), (2, 16), (3, 33), (1, 128), (8, 61), (5, 200), (1, 512)]
START, SEPARATOR, FIRST_WORD, VOCABULARY = 101, 102, 1000, 30522

VOICE = "rhasspy/piper-voices", "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"
# Phonemes, and the factor on their durations.
UTTERANCES = [
    ("həlˈoʊ wˈɜːld.", 1.0),
    ("ðə kwˈɪk bɹˈaʊn fˈɑːks dʒˈʌmps ˌoʊvɚ ðə lˈeɪzi dˈɑːɡ.", 1.2),
    ("ˈoʊ", 0.8),
]


def embedding_model(variant: str = "") -> Path:
    return Path(hf_hub_download(EMBEDDING_MODEL, f"onnx/model{variant}.onnx"))


def padded_batches() -> list[Tensors]:
    random = np.random.default_rng(0)
    batches = []
    for batch, length in SHAPES:
        lengths = np.append(length, random.integers(2, length + 1, batch - 1))
        mask = (np.arange(length) < lengths[:, None]).astype(np.int64)
        ids = random.integers(FIRST_WORD, VOCABULARY, (batch, length)) * mask
        ids[:, 0], ids[np.arange(batch), lengths - 1] = START, SEPARATOR
        batches.append({"input_ids": ids, "attention_mask": mask, "token_type_ids": np.zeros_like(ids)})
    return batches


def write_embeddings(case: Path, variant: str = "") -> None:
    write_question(case, embedding_model(variant), padded_batches())


def write_converted(case: Path, model: onnx.ModelProto, inputs: list[Tensors] | None = None) -> None:
    case.mkdir(parents=True, exist_ok=True)
    onnx.save(model, case / "converted.onnx")
    write_question(case, case / "converted.onnx", inputs or padded_batches())


def write_float16_embeddings(case: Path) -> None:
    from onnxruntime.transformers.float16 import convert_float_to_float16

    write_converted(case, convert_float_to_float16(onnx.load(embedding_model()), keep_io_types=True))


def write_fused_embeddings(case: Path) -> None:
    from onnxruntime.transformers.optimizer import optimize_model

    fused = optimize_model(str(embedding_model()), "bert", num_heads=12, hidden_size=384, opt_level=0).model
    missing = {"Attention", "BiasGelu", "SkipLayerNormalization"} - {
        node.op_type for node in fused.graph.node
    }
    if missing:
        raise RuntimeError(f"ONNX Runtime's optimiser made no {', '.join(sorted(missing))}")
    write_converted(case, fused)


def write_four_bit_embeddings(case: Path) -> None:
    from onnxruntime.quantization.matmul_nbits_quantizer import MatMulNBitsQuantizer

    quantizer = MatMulNBitsQuantizer(onnx.load(embedding_model()), block_size=32, is_symmetric=True)
    quantizer.process()
    write_converted(case, quantizer.model.model)


def write_embeddings_with_pinned_roundings(case: Path) -> None:
    """The quantised model cut at each DynamicQuantizeLinear, so that a flipped rounding cannot spread.

    What the node read becomes an output. What it gave becomes inputs, with ONNX Runtime's values.
    """
    declare = onnx.helper.make_tensor_value_info
    real, byte = onnx.TensorProto.FLOAT, onnx.TensorProto.UINT8
    model = onnx.load(embedding_model("_quantized"))
    graph = model.graph
    cuts = [node for node in graph.node if node.op_type == "DynamicQuantizeLinear"]
    pinned = []
    for codes, scale, zero in (node.output for node in cuts):
        shape = ["batch_size", "sequence_length", None]
        pinned += [declare(codes, byte, shape), declare(scale, real, []), declare(zero, byte, [])]

    graph.output.extend(pinned)
    case.mkdir(parents=True)
    onnx.save(model, case / "observed.onnx")
    batches = padded_batches()
    seen = answers(case / "observed.onnx", batches, optimised=False)
    del graph.output[-len(pinned) :]

    for codes in pinned[::3]:
        codes.type.tensor_type.shape.dim[2].dim_value = seen[0][codes.name].shape[2]
    graph.input.extend(pinned)
    for node in cuts:
        graph.output.append(declare(node.input[0], real, None))
        graph.node.remove(node)
    given = [{value.name: values[value.name] for value in pinned} for values in seen]
    write_converted(case, model, [batch | values for batch, values in zip(batches, given, strict=True)])


def write_speech(case: Path) -> None:
    """Both noise scales are zero, so that the voice's random numbers have no effect."""
    repository, file = VOICE
    numbers = json.loads(Path(hf_hub_download(repository, f"{file}.json")).read_bytes())["phoneme_id_map"]
    inputs: list[Tensors] = []
    for phonemes, slowness in UTTERANCES:
        ids = [number for symbol in "_".join(f"^{phonemes}$") for number in numbers[symbol]]
        scales = np.array([0, slowness, 0], np.float32)
        inputs.append({"input": np.array([ids]), "input_lengths": np.array([len(ids)]), "scales": scales})
    write_question(case, Path(hf_hub_download(repository, file)), inputs)
