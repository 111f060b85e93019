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
class Roof:
    """The most that a device was measured to do in float32."""

    gflops: float
    gb_per_s: float
    threads: int | None = None


@dataclass(frozen=True)
class Telemetry:
    """The sensors see the whole device. Energy counts from the runtime's first reading."""

    power_watts: float | None = None
    energy_joules: float | None = None
    temperature_celsius: float | None = None
    utilization: float | None = None
    used_memory_bytes: int | None = None
    total_memory_bytes: int | None = None
    unknown: dict[str, str] = field(default_factory=dict)
    """Why figures are None."""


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
    roof: Roof | None = None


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
    kind: str = "compute"
    description: str = ""
    share: float = 0
    flops: float | None = None
    moved_bytes: float | None = None
    gflops: float | None = None
    gb_per_s: float | None = None
    of_roof: float | None = None


@dataclass(frozen=True)
class DeviceProfile:
    device: str
    name: str
    realization: str
    timed_by_host: bool
    compute_ms: float
    roof: Roof | None = None
    peak_memory_bytes: int | None = None
    utilization: float | None = None
    power_watts: float | None = None
    energy_joules: float | None = None
    temperature_celsius: float | None = None
    unknown: dict[str, str] = field(default_factory=dict)
    """Why figures are None."""


@dataclass(frozen=True)
class ProfileSummary:
    """Each list has the most expensive first."""

    wall_ms: float = 0
    runs: int = 0
    run_ms: float = 0
    operations: list[OperationProfile] = field(default_factory=list)
    copies: list[OperationProfile] = field(default_factory=list)
    compile: list[OperationProfile] = field(default_factory=list)
    devices: list[DeviceProfile] = field(default_factory=list)
    peak_resident_bytes: int | None = None

    def __str__(self) -> str:
        def cells(each: OperationProfile) -> tuple[str, ...]:
            rates = ("unknown" if rate is None else f"{rate:.1f}" for rate in (each.gflops, each.gb_per_s))
            times = f"{each.total_ms:.3f}", f"{each.share:.1%}", str(each.calls)
            return *times, *rates, each.device, each.name, ", ".join(each.nodes)

        heading = "MS", "SHARE", "CALLS", "GFLOP/S", "GB/S", "DEVICE", "OPERATION", "NODES"
        return table(heading, [cells(each) for each in self.operations])


def port_from(record: Mapping[str, Any]) -> Port:
    shape = record.get("shape")
    sizes = None if shape is None else [axis.get("size", axis["symbol"]) for axis in shape]
    return read(Port, {"element": None, **record, "shape": sizes})


def read(kind: type[_T], record: Mapping[str, Any]) -> _T:
    """Keys that the class does not have are passed over."""
    items = _items_of(typing.cast(type, kind))
    values = {name: record[name] for name in items if name in record}
    for name, item in items.items():
        if item is not None and name in values:
            part = values[name]
            values[name] = [read(item, one) for one in part] if isinstance(part, list) else read(item, part)
    return kind(**values)


@functools.cache
def _items_of(kind: type) -> dict[str, type | None]:
    """For each field: the class of the records in it, if it is a list of those or an optional one."""

    def item_of(hint: object) -> type | None:
        item = next(iter(typing.get_args(hint)), None)
        return item if isinstance(item, type) and dataclasses.is_dataclass(item) else None

    return {name: item_of(hint) for name, hint in typing.get_type_hints(kind).items()}


def table(heading: tuple[str, ...], rows: typing.Sequence[tuple[str, ...]]) -> str:
    """A model's names may hold control characters, which must not reach a terminal."""
    cells = [[cell if cell.isprintable() else ascii(cell) for cell in row] for row in [heading, *rows]]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in cells)
