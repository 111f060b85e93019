"""Whether a translation gives what PyTorch does, on the operands at hand."""

from collections.abc import Mapping, Sequence
from typing import Any

import torch

from backplane.errors import UnsupportedError

# Far above rounding, since a false alarm costs the speed. An argument that was ignored is far above this.
_TOLERANCE = 1e-2
_TOLERANCE_OF_NARROW_FLOATS = 1e-1
# An index or a comparison may fall the other way.
_SHARE_OF_OTHER_INTEGERS = 0.25


def expect_agreement(
    results: Sequence[torch.Tensor], expected: Sequence[torch.Tensor], arguments: Mapping[str, Any]
) -> None:
    """`arguments` are the session's, which may have asked for other results."""
    if arguments.get("precision", "model") != "model":
        return
    if len(results) != len(expected) or not all(map(_agrees, results, expected)):
        raise UnsupportedError("its translation to ONNX gives other results")


def _agrees(result: torch.Tensor, expected: torch.Tensor) -> bool:
    if result.shape != expected.shape or result.dtype != expected.dtype:
        return False
    result, wanted = result.cpu(), expected.detach().cpu()
    if not expected.is_floating_point():
        return bool((result != wanted).sum() <= _SHARE_OF_OTHER_INTEGERS * wanted.numel())
    result, wanted = result.double(), wanted.double()
    scale = float(wanted.nan_to_num(0, 0, 0).abs().max()) if wanted.numel() else 0
    tolerance = _TOLERANCE if expected.itemsize >= 4 else _TOLERANCE_OF_NARROW_FLOATS
    return bool(torch.allclose(result, wanted, 0, tolerance * scale + 1e-5, equal_nan=True))
