"""ONNX Runtime's transformer operators in NumPy: inputs by position, attributes by name."""

from math import erf, pi, sqrt

import numpy as np


def added(x, bias):
    return x if bias is None else x + bias


def gelu(x, bias=None):
    x = added(x, bias)
    return [x * (1 + np.vectorize(erf)(x / sqrt(2))) / 2]


def fast_gelu(x, bias=None):
    x = added(x, bias)
    return [x * (1 + np.tanh(sqrt(2 / pi) * (x + 0.044715 * x**3))) / 2]


def quick_gelu(x, *, alpha=1.702):
    return [x / (1 + np.exp(-alpha * x))]


def fused_matmul(a, b, *, alpha=1, transA=0, transB=0, transBatchA=0, transBatchB=0):
    def arranged(x, batch, matrix):
        x = np.moveaxis(x, 0, -2) if batch else x
        return x.mT if matrix and x.ndim > 1 else x

    return [alpha * (arranged(a, transBatchA, transA) @ arranged(b, transBatchB, transB))]


def simplified_norm(x, scale, *, axis=-1, epsilon=1e-5, stash_type=1):
    axes = tuple(range(axis % x.ndim, x.ndim))
    inverse = (np.mean(x * x, axes, keepdims=True) + epsilon) ** -0.5
    return [x * inverse * scale, inverse]


def skip_norm(x, skip, scale, shift=None, bias=None, *, epsilon=1e-12):
    total = added(x + skip, bias)
    mean = total.mean(-1, keepdims=True)
    scaled, inverse = simplified_norm(total - mean, scale, epsilon=epsilon)
    return [added(scaled, shift), mean, inverse, total]


def skip_simplified_norm(x, skip, scale, bias=None, *, epsilon=1e-12):
    total = added(x + skip, bias)
    scaled, inverse = simplified_norm(total, scale, epsilon=epsilon)
    return [scaled, np.zeros_like(inverse), inverse, total]


def embed_norm(
    ids, segment_ids, words, places, segments, scale, shift, mask=None, place_ids=None, *, epsilon=1e-12
):
    total = words[ids] + places[np.arange(ids.shape[1]) if place_ids is None else place_ids]
    if segment_ids is not None:
        total += segments[segment_ids]
    lengths = np.zeros(len(ids)) if mask is None else mask.sum(1)
    return [skip_norm(total, 0, scale, shift, epsilon=epsilon)[0], lengths.astype(np.int32), total]


def split(x, heads):
    return x if x.ndim == 4 else x.reshape(*x.shape[:2], heads, -1).swapaxes(1, 2)


def join(x):
    return x.swapaxes(1, 2).reshape(len(x), x.shape[2], -1)


def softmax(scores):
    powers = np.exp(scores - scores.max(-1, keepdims=True))
    return powers / powers.sum(-1, keepdims=True)


def rotate(heads, places, cosines, sines, interleaved):
    pairs = np.arange(cosines.shape[1])
    real, imaginary = (2 * pairs, 2 * pairs + 1) if interleaved else (pairs, pairs + len(pairs))
    turned = (heads[..., real] + 1j * heads[..., imaginary]) * (cosines + 1j * sines)[places][:, None]
    result = heads.copy()
    result[..., real], result[..., imaginary] = turned.real, turned.imag
    return result


def rotary(x, places, cosines, sines, *, interleaved=0, num_heads=0, rotary_embedding_dim=0, scale=1):
    heads = split(x, num_heads or x.shape[-1] // (2 * cosines.shape[1]))
    places = places if places.ndim == 2 else places + np.arange(heads.shape[2])[None]
    result = rotate(heads, places, cosines, sines, interleaved)
    return [result if x.ndim == 4 else join(result)]


def visible_keys(mask, batch, keys):
    """As [batch, 1, queries or 1, keys]."""
    if mask.ndim > 1:
        return mask.reshape(batch, 1, -1, keys) > 0
    ends, starts = mask[:batch], mask[batch:] if len(mask) == 2 * batch else np.zeros(batch)
    return ((starts[:, None] <= np.arange(keys)) & (np.arange(keys) < ends[:, None]))[:, None, None]


def multi_head(
    q,
    k=None,
    v=None,
    bias=None,
    mask=None,
    score_bias=None,
    past_k=None,
    past_v=None,
    past_length=None,
    *,
    num_heads,
    scale=None,
    unidirectional=0,
    mask_filter_value=-10000,
):
    if q.ndim == 5:
        q, k, v = (part.reshape(*q.shape[:2], -1) for part in np.moveaxis(q, 3, 0))
    elif k.ndim == 5:
        k, v = (part.reshape(*k.shape[:2], -1) for part in np.moveaxis(k, 3, 0))
    if bias is not None:
        q_bias, k_bias, v_bias = np.split(bias, [q.shape[2], 2 * q.shape[2]])
        q, k, v = (q + q_bias, k, v) if k.ndim == 4 else (q + q_bias, k + k_bias, v + v_bias)
    q, k, v = (split(x, num_heads) for x in (q, k, v))
    present, past = [k, v], 0
    if past_k is not None:
        past = past_k.shape[2] if past_length is None else past_length.item()
        k, v = (np.concatenate([old[:, :, :past], new], 2) for old, new in ((past_k, k), (past_v, v)))
        present = [
            np.concatenate([new, old[:, :, k.shape[2] :]], 2) for old, new in ((past_k, k), (past_v, v))
        ]
    scores = added(q @ k.mT * (scale or q.shape[3] ** -0.5), score_bias)
    if mask is not None:
        scores = scores + np.where(visible_keys(mask, len(q), k.shape[2]), 0, mask_filter_value)
    if unidirectional:
        for query in range(q.shape[2] - 1):
            scores[:, :, query, past + query + 1 :] = -np.inf
    return [join(softmax(scores) @ v), *present, scores]


def attention(
    x,
    weights,
    bias=None,
    mask=None,
    past=None,
    score_bias=None,
    past_length=None,
    *,
    qkv_hidden_sizes=None,
    past_present_share_buffer=0,
    **attributes,
):
    q, k, v = np.split(
        added(x @ weights, bias), np.cumsum(qkv_hidden_sizes)[:2] if qkv_hidden_sizes else 3, 2
    )
    past_k, past_v = (None, None) if past is None else past
    y, k, v, _ = multi_head(q, k, v, None, mask, score_bias, past_k, past_v, past_length, **attributes)
    return [y, np.stack([k, v])] if k.shape == v.shape else [y]


def group_query(
    q,
    k,
    v,
    past_k,
    past_v,
    last_keys,
    total,
    cosines=None,
    sines=None,
    places=None,
    score_bias=None,
    sinks=None,
    k_scale=None,
    v_scale=None,
    q_norm=None,
    k_norm=None,
    counts=None,
    *,
    num_heads,
    kv_num_heads,
    scale=None,
    softcap=0,
    causal=1,
    local_window_size=-1,
    smooth_softmax=0,
    do_rotary=0,
    rotary_interleaved=0,
    qk_output=0,
    qk_norm_epsilon=1e-6,
):
    if k is None:
        q, k, v = np.split(split(q, num_heads + 2 * kv_num_heads), [num_heads, num_heads + kv_num_heads], 1)
    q, k, v = split(q, num_heads), split(k, kv_num_heads), split(v, kv_num_heads)
    batch, _, tokens, size = q.shape
    ends = last_keys.ravel() + 1
    starts = ends - (np.minimum(ends, tokens) if counts is None else counts)
    if q_norm is not None:
        q, k = (simplified_norm(*pair, epsilon=qk_norm_epsilon)[0] for pair in ((q, q_norm), (k, k_norm)))
    if do_rotary:
        if places is None:
            places = starts[:, None] + np.arange(tokens)
        elif total == tokens:
            places = places[:1, :1] + np.arange(tokens)
        q, k = (rotate(x, places, cosines, sines, rotary_interleaved) for x in (q, k))
    if smooth_softmax and sinks is None:
        sinks = np.zeros(num_heads)

    capacity = max(total.item(), 0 if past_k is None else past_k.shape[2])
    present_k, present_v = np.zeros((2, batch, kv_num_heads, capacity, size))
    y, shown = np.zeros_like(q), np.zeros((batch, num_heads, tokens, total.item()))
    for row, (start, end) in enumerate(zip(starts, ends, strict=True)):
        count = tokens if counts is None else counts[row]
        for present, past, new in (present_k, past_k, k), (present_v, past_v, v):
            present[row, :, :start] = past[row, :, :start] if start else 0
            present[row, :, start : start + count] = new[row, :, :count]
        for head, token in np.ndindex(num_heads, count):
            stop = min(start + token + 1, end) if causal else end
            seen = slice(max(stop - local_window_size, 0) if local_window_size > 0 else 0, stop)
            shared = row, head // (num_heads // kv_num_heads), seen
            scores = present_k[shared] @ q[row, head, token] * (scale or size**-0.5)
            if softcap:
                scores = softcap * np.tanh(scores / softcap)
            if score_bias is not None:
                scores += np.broadcast_to(score_bias, shown.shape)[row, head, token, seen]
            weights = softmax(scores) if sinks is None else softmax(np.append(scores, sinks[head]))[:-1]
            y[row, head, token] = weights @ present_v[shared]
            shown[row, head, token, seen] = weights if qk_output == 2 else scores
    return [join(y), present_k, present_v, shown]


FORMULAS = {
    "Attention": attention,
    "BiasGelu": gelu,
    "EmbedLayerNormalization": embed_norm,
    "FastGelu": fast_gelu,
    "FusedMatMul": fused_matmul,
    "Gelu": gelu,
    "GroupQueryAttention": group_query,
    "MultiHeadAttention": multi_head,
    "QuickGelu": quick_gelu,
    "RotaryEmbedding": rotary,
    "SimplifiedLayerNormalization": simplified_norm,
    "SkipLayerNormalization": skip_norm,
    "SkipSimplifiedLayerNormalization": skip_simplified_norm,
}
