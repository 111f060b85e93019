#!/usr/bin/env python3
"""One-node models of ONNX Runtime's transformer operators, with the answers of NumPy formulas.

make_microsoft_cases.py OUT_DIR

The cases go into the subfolders `float` and `float16`. Those in `specified` are forms that ONNX Runtime
specifies, but does not run on a CPU or leaves partly undefined. tools/compare-models holds the others against
ONNX Runtime.
"""

import sys
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnx
from onnx import helper, numpy_helper

from microsoft_formulas import FORMULAS

SIZES = {"batch": 2, "tokens": 5, "past": 3, "total": 8, "memory": 7, "capacity": 11}
HEADS, SHARED_HEADS, HEAD = 4, 2, 32
HIDDEN = HEADS * HEAD

random = np.random.default_rng(0)


@dataclass
class Input:
    values: np.ndarray
    dims: tuple


@dataclass
class Case:
    operator: str
    inputs: tuple
    outputs: tuple
    attributes: dict


def node(operator, *inputs, outputs=(0,), **attributes):
    return Case(operator, inputs, outputs, attributes)


def sizes_of(dims):
    return [SIZES.get(dim, dim) for dim in dims]


def reals(*dims, spread=1.0):
    """A dimension that is a name stays a symbol in the model."""
    return Input(spread * random.standard_normal(sizes_of(dims)), dims)


def below(limit, *dims, element=np.int32):
    return Input(random.integers(0, limit, sizes_of(dims)).astype(element), dims)


def whole(values, *dims, element=np.int32):
    values = np.array(values, element)
    return Input(values, dims or values.shape)


def hidden(tokens="tokens", size=HIDDEN, batch="batch"):
    return reals(batch, tokens, size)


def lengths_mask(keys, *lengths):
    return whole(np.arange(SIZES[keys]) < np.array(lengths)[:, None], "batch", keys)


def layer_cases():
    x, row = hidden(), lambda: reals(HIDDEN)
    yield "gelu", node("Gelu", x)
    yield "bias_gelu", node("BiasGelu", x, row())
    yield "fast_gelu", node("FastGelu", x)
    yield "fast_gelu_bias", node("FastGelu", x, row())
    yield "quick_gelu", node("QuickGelu", x)
    yield "quick_gelu_alpha", node("QuickGelu", x, alpha=0.5)

    product = "FusedMatMul"
    yield "matmul_scaled", node(product, x, reals(HIDDEN, 3), alpha=0.125)
    yield "matmul_transposed", node(product, reals("batch", 6, 3), reals(4, 1, 7, 6), transA=1, transB=1)
    yield "matmul_vector", node(product, reals(6), reals(3, 6), transA=1, transB=1)
    yield "matmul_batch_a", node(product, reals(5, 2, 3, 6), reals(2, 3, 6, 4), transBatchA=1)
    yield "matmul_batch_b", node(product, reals(2, 3, 5, 6), reals(4, 2, 3, 6), transBatchB=1, transB=1)

    simplified = "SimplifiedLayerNormalization"
    yield "simplified_norm", node(simplified, x, row(), stash_type=1)
    yield "simplified_norm_axes", node(simplified, reals(2, 3, 4), reals(3, 4), axis=1, outputs=(0, 1))
    skip, everything = "SkipLayerNormalization", (0, 1, 2, 3)
    yield "skip_norm", node(skip, x, hidden(), row())
    yield "skip_norm_sum", node(skip, x, hidden(), row(), row(), row(), epsilon=0.5, outputs=(0, 3))
    yield "skip_norm_statistics", node(skip, x, hidden(), row(), outputs=everything)
    yield "skip_norm_shared_skip", node(skip, x, reals("tokens", HIDDEN), row(), None, row())
    skip = "SkipSimplifiedLayerNormalization"
    yield "skip_simplified", node(skip, reals("tokens", HIDDEN), reals("tokens", HIDDEN), row())
    yield "skip_simplified_sum", node(skip, x, hidden(batch=1), row(), row(), epsilon=0.5, outputs=(0, 3))
    yield "skip_simplified_statistics", node(skip, x, hidden(), row(), outputs=everything)

    def embed(*rest, segments=True, **options):
        ids, kinds = below(20, "batch", "tokens"), below(2, "batch", "tokens") if segments else None
        tables = reals(20, HIDDEN), reals(9, HIDDEN), reals(2, HIDDEN) if segments else None
        return node("EmbedLayerNormalization", ids, kinds, *tables, row(), row(), *rest, **options)

    yield "embed", embed(lengths_mask("tokens", 5, 2), outputs=(0, 1, 2), epsilon=0.5)
    yield "embed_mask_with_gaps", embed(whole([[0, 0, 1, 1, 1], [1, 0, 1, 0, 0]]), outputs=(0, 1))
    yield "embed_no_segments_or_mask", embed(segments=False, outputs=(0, 1))
    yield "embed_positions", embed(None, below(9, "batch", "tokens"), outputs=(0, 1))
    yield "embed_shared_positions", embed(None, below(9, 1, "tokens"), outputs=(0, 1))


def angles(pairs=HEAD // 2):
    turns = random.uniform(0, 7, (16, pairs))
    return Input(np.cos(turns), turns.shape), Input(np.sin(turns), turns.shape)


def rotary_cases():
    name, places = "RotaryEmbedding", below(16, "batch", "tokens", element=np.int64)
    heads = reals("batch", HEADS, "tokens", HEAD)
    yield "rotary", node(name, hidden(), places, *angles())
    yield "rotary_scale_has_no_effect", node(name, hidden(), places, *angles(), scale=2.0)
    yield "rotary_offset", node(name, hidden(), whole([6], element=np.int64), *angles(), interleaved=1)
    yield "rotary_heads", node(name, heads, places, *angles())
    yield "rotary_part", node(name, hidden(), places, *angles(3), num_heads=HEADS, rotary_embedding_dim=6)


def attention_cases():
    def attend(*rest, width=3 * HIDDEN, **options):
        projection = reals(24, width, spread=0.2), reals(width)
        return node("Attention", hidden(size=24), *projection, *rest, num_heads=HEADS, **options)

    past, both = reals(2, "batch", HEADS, "past", HEAD), (0, 1)
    yield "attention", attend()
    yield "attention_sizes", attend(width=88, qkv_hidden_sizes=[32, 32, 24], scale=0.5)
    yield "attention_lengths", attend(whole([5, 2], "batch"))
    yield "attention_ends_and_starts", attend(whole([5, 4, 2, 1]))
    yield "attention_key_mask", attend(lengths_mask("tokens", 1, 4))
    yield "attention_mild_mask", attend(below(2, "batch", "tokens", "tokens"), mask_filter_value=-2.0)
    yield "attention_bias", attend(None, None, reals(1, HEADS, "tokens", "tokens"))
    yield "attention_causal", attend(unidirectional=1)
    yield "attention_past", attend(lengths_mask("total", 8, 6), past, unidirectional=1, outputs=both)
    buffer = reals(2, "batch", HEADS, "capacity", HEAD)
    options = {"past_present_share_buffer": 1, "unidirectional": 1, "outputs": both}
    yield "attention_buffer", attend(None, buffer, None, whole([3]), **options)


def multi_head_cases():
    def attend(*inputs, **options):
        return node("MultiHeadAttention", *inputs, num_heads=HEADS, **options)

    def cache(length):
        return reals("batch", HEADS, length, HEAD), reals("batch", HEADS, length, HEAD)

    own, bias, present = (hidden(), hidden(), hidden()), reals(3 * HIDDEN), (0, 1, 2)
    cross = hidden(), hidden("memory"), hidden("memory", 24)
    yield "multi_head", attend(*own, bias, scale=0.5)
    yield "multi_head_cross", attend(*cross, reals(2 * HIDDEN + 24), lengths_mask("memory", 7, 3))
    yield "multi_head_lengths", attend(*cross, None, whole([2, 6], "batch"))
    yield "multi_head_offsets", attend(*cross, None, whole([2, 6, 0, 5, 10, 0, 7, 14]))
    yield "multi_head_full_mask", attend(*own, None, below(2, 2, 5, 5), mask_filter_value=-2.0)
    yield "multi_head_bias", attend(*cross, None, None, reals("batch", 1, "tokens", "memory"))
    yield "multi_head_cached_memory", attend(hidden(), *cache("memory"), bias)
    yield "multi_head_cross_causal", attend(*cross, unidirectional=1)
    yield "multi_head_one_query_sees_all", attend(hidden(1), *cross[1:], unidirectional=1)
    yield "multi_head_first_step", attend(*own, bias, unidirectional=1, outputs=present)
    masks = lengths_mask("total", 8, 7), reals(1, 1, "tokens", "total")
    yield "multi_head_past", attend(*own, bias, *masks, *cache("past"), unidirectional=1, outputs=present)
    yield "multi_head_scores", attend(*own, None, *masks, *cache("past"), outputs=(*present, 3))
    yield "multi_head_buffer", attend(*own, None, None, None, *cache("capacity"), whole([3]), outputs=present)
    yield "multi_head_packed", attend(reals("batch", "tokens", HEADS, 3, HEAD), None, None, bias)
    yield "multi_head_packed_memory", attend(hidden(), reals("batch", "memory", HEADS, 2, HEAD))


def group_query_cases():
    def attend(ends, *rest, tokens="tokens", past=None, packed=False, outputs=(0, 1, 2), **options):
        batch, shared = "batch" if len(ends) > 1 else 1, SHARED_HEADS * HEAD
        sizes = [HIDDEN + 2 * shared, None, None] if packed else [HIDDEN, shared, shared]
        new = [size and hidden(tokens, size, batch) for size in sizes]
        caches = [None if past is None else reals(batch, SHARED_HEADS, past, HEAD) for _ in "kv"]
        for cache in caches if past == "capacity" else []:
            for row, end in enumerate(ends):
                cache.values[row, :, end:] = np.nan  # What was never written must not matter.
        lengths = whole(np.array(ends) - 1, batch), whole(max(ends))
        options |= {"num_heads": HEADS, "kv_num_heads": SHARED_HEADS, "outputs": outputs}
        return node("GroupQueryAttention", *new, *caches, *lengths, *rest, **options)

    def unused(count):
        return [None] * count

    step = {"tokens": 1, "past": "capacity"}
    yield "group_prompt", attend([5, 5])
    yield "group_empty_past", attend([5, 5], past=0, packed=True, scale=0.5)
    yield "group_padded_prompt", attend([5, 3], past="capacity")
    yield "group_second_prompt", attend([8], past="past")
    yield "group_growing_step", attend([4, 2], tokens=1, past="past")
    yield "group_buffer_step", attend([4, 9], **step)
    yield "group_window", attend([8], past="past", local_window_size=3)
    yield "group_window_step", attend([2, 9], **step, local_window_size=3, softcap=1.5)
    yield "group_both_ways", attend([5, 3], causal=0)
    yield "group_rotary_prompt", attend([5, 5], *angles(), do_rotary=1, packed=True)
    yield "group_rotary_step", attend([4, 9], *angles(), **step, do_rotary=1, rotary_interleaved=1)
    yield "group_rotary_part", attend([8], *angles(8), past="past", do_rotary=1)
    places = below(16, "batch", 1, element=np.int64)
    yield "group_rotary_positions", attend([4, 9], *angles(), places, **step, do_rotary=1)
    places = below(8, "batch", "tokens", element=np.int64)
    yield "group_rotary_prompt_positions", attend([5, 5], *angles(), places, do_rotary=1)
    bias = reals(1, HEADS, "tokens", "total")
    yield "group_bias", attend([8], *unused(3), bias, past="capacity", softcap=2.0)
    yield "group_smooth", attend([5, 5], smooth_softmax=1)
    yield "group_sinks", attend([4, 9], *unused(4), reals(HEADS), **step)
    for stage, name in (1, "scores"), (2, "weights"):
        options = {"past": "past", "softcap": 2.0, "qk_output": stage, "outputs": (0, 1, 2, 3)}
        yield f"group_{name}", attend([8], *unused(3), bias, **options)
    yield "group_chunks", attend([8, 6], *unused(9), whole([5, 5], "batch"), past="capacity")
    yield "group_padded_chunks", attend([8, 6], *unused(9), whole([5, 2], "batch"), past="capacity")
    yield "group_norms", attend([5, 5], *unused(7), reals(HEAD), reals(HEAD), qk_norm_epsilon=0.5)


ONLY_SPECIFIED = {
    "attention_buffer",
    "group_norms",
    "group_padded_chunks",
    "multi_head_packed",
    "multi_head_packed_memory",
}
ALSO_IN_FLOAT16 = {"bias_gelu", "embed", "group_rotary_step", "multi_head_past", "rotary", "skip_norm_sum"}


def write(folder, case, element):
    def converted(values, to):
        return values.astype(to) if values.dtype.kind == "f" else values

    def declared(name, values, dims):
        return helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(values.dtype), dims)

    names = ["" if given is None else f"x{index}" for index, given in enumerate(case.inputs)]
    dims = {name: given.dims for name, given in zip(names, case.inputs, strict=True) if name}
    inputs = {name: converted(x.values, element) for name, x in zip(names, case.inputs, strict=True) if name}
    exact = [converted(inputs[name], np.float64) if name else None for name in names]
    results = FORMULAS[case.operator](*exact, **case.attributes)
    outputs = {f"y{index}": converted(results[index], element) for index in case.outputs}

    wanted = [f"y{index}" if index in case.outputs else "" for index in range(max(case.outputs) + 1)]
    domain = "" if case.operator == "SimplifiedLayerNormalization" else "com.microsoft"
    graph = helper.make_graph(
        [helper.make_node(case.operator, names, wanted, "subject", domain=domain, **case.attributes)],
        folder.name,
        [declared(name, values, dims[name]) for name, values in inputs.items()],
        [declared(name, values, None) for name, values in outputs.items()],
    )
    opsets = [helper.make_opsetid("", 17), helper.make_opsetid("com.microsoft", 1)]
    data = folder / "test_data_set_0"
    data.mkdir(parents=True, exist_ok=True)
    onnx.save(helper.make_model(graph, ir_version=10, opset_imports=opsets), folder / "model.onnx")
    for kind, tensors in ("input", inputs), ("output", outputs):
        for index, (name, values) in enumerate(tensors.items()):
            onnx.save_tensor(numpy_helper.from_array(values, name), data / f"{kind}_{index}.pb")


def main(folder):
    for family in layer_cases, rotary_cases, attention_cases, multi_head_cases, group_query_cases:
        for name, case in family():
            write(folder / ("specified" if name in ONLY_SPECIFIED else "float") / name, case, np.float32)
            if name in ALSO_IN_FLOAT16:
                write(folder / "float16" / name, case, np.float16)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
