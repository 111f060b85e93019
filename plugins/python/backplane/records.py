"""What the library reports. A figure that is not known is None."""

import dataclasses
import functools
import typing
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, TypeVar

from backplane.elements import ELEMENTS

_T = TypeVar("_T")


@dataclass(frozen=True)
class DeviceInfo:
    id: str
    name: str
    vendor: str
    type: str
    """cpu, gpu, npu, tpu or other."""
    realization: str
    """hardware, software or stand_in."""
    status: str
    status_reason: str = ""
    uuid: str = ""
    pci_address: str = ""
    driver_version: str = ""
    firmware_version: str = ""
    capability: dict[str, Any] = field(default_factory=dict, repr=False)


@dataclass(frozen=True)
class Port:
    """An input or an output. `name`, `type` and `shape` are as in ONNX Runtime."""

    name: str
    element: str | None
    """Such as "f32"."""
    shape: list[int | str] | None
    sequence: bool
    optional: bool
    carried: bool

    @property
    def type(self) -> str:
        text = f"tensor({ELEMENTS[self.element].onnx if self.element else 'undefined'})"
        text = f"seq({text})" if self.sequence else text
        return f"optional({text})" if self.optional else text


@dataclass(frozen=True)
class NodePlacement:
    name: str
    op: str
    device: str
    """Empty if nothing runs for the node."""
    reason: str
    fallback: bool


@dataclass(frozen=True)
class KernelReport:
    device: str
    info: dict[str, Any]
    statistics: dict[str, Any]


@dataclass(frozen=True)
class Explanation:
    nodes: list[NodePlacement]
    kernels: list[KernelReport]
    stages: list[dict[str, Any]]
    copies: list[dict[str, Any]]
    rules: list[dict[str, Any]]

    def __str__(self) -> str:
        rows = [(node.name, node.op, node.device or "-", node.reason) for node in self.nodes]
        return table(("NODE", "OP", "DEVICE", "REASON"), rows)


@dataclass(frozen=True)
class ModelStats:
    compilations: int
    cache_hits: int
    fallback_nodes: int
    kernels: list[KernelReport]


@dataclass(frozen=True)
class OperationProfile:
    device: str
    name: str
    nodes: list[str]
    calls: int
    total_ms: float
    memory_bytes: int | None = None
    utilization: float | None = None
    power_watts: float | None = None
    energy_joules: float | None = None
    vendor_metrics: dict[str, float] = field(default_factory=dict)


def port_from(record: Mapping[str, Any]) -> Port:
    shape = record.get("shape")
    sizes = None if shape is None else [axis.get("size", axis["symbol"]) for axis in shape]
    return read(Port, {"element": None, **record, "shape": sizes})


def read(kind: type[_T], record: Mapping[str, Any]) -> _T:
    """Keys that the class does not have are passed over."""
    items = _items_of(typing.cast(type, kind))
    values = {name: record[name] for name in items if name in record}
    for name, item in items.items():
        if item is not None:
            values[name] = [read(item, each) for each in values[name]]
    return kind(**values)


@functools.cache
def _items_of(kind: type) -> dict[str, type | None]:
    """For each field: the class of its items, if it is a list of records."""

    def item_of(hint: object) -> type | None:
        arguments = typing.get_args(hint) if typing.get_origin(hint) is list else (None,)
        item = arguments[0]
        return item if isinstance(item, type) and dataclasses.is_dataclass(item) else None

    return {name: item_of(hint) for name, hint in typing.get_type_hints(kind).items()}


def table(heading: tuple[str, ...], rows: typing.Sequence[tuple[str, ...]]) -> str:
    """A model's names may hold control characters, which must not reach a terminal."""
    cells = [[cell if cell.isprintable() else ascii(cell) for cell in row] for row in [heading, *rows]]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in cells)
