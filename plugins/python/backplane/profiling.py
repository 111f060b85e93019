"""The time that devices spend in each operation."""

import contextlib
import itertools
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from backplane.errors import UnsupportedError
from backplane.records import OperationProfile, read, table
from backplane.runtime import Runtime

_numbers = itertools.count()
_recordings: set[str] = set()


@dataclass
class Profile:
    """It is filled in when its `with` block ends."""

    operations: list[OperationProfile] = field(default_factory=list)
    """The most expensive first."""

    @property
    def total_ms(self) -> float:
        return sum(operation.total_ms for operation in self.operations)

    def __str__(self) -> str:
        rows = [
            (f"{each.total_ms:.3f}", str(each.calls), each.device, each.name, ", ".join(each.nodes))
            for each in self.operations
        ]
        return table(("MS", "CALLS", "DEVICE", "OPERATION", "NODES"), rows)


@contextlib.contextmanager
def recording(runtime: Runtime, device_ids: Iterable[str]) -> Iterator[Profile]:
    name = f"python {next(_numbers)}"
    devices = {device: runtime._native.open(device) for device in device_ids}
    started = {}
    for device_id, device in devices.items():
        with contextlib.suppress(UnsupportedError):
            device.start_profile(name)
            started[device_id] = device
    if not started:
        raise UnsupportedError(f"there is no profiler on {' or '.join(devices) or 'the host'}")
    _recordings.add(name)
    profile = Profile()
    try:
        yield profile
    finally:
        for device_id, device in started.items():
            device.stop_profile(name)
            records = device.profile(name)["operations"]
            profile.operations += [read(OperationProfile, each | {"device": device_id}) for each in records]
        profile.operations.sort(key=lambda operation: -operation.total_ms)
        _recordings.remove(name)
        # A device keeps each finished recording, and can only forget them all.
        if not _recordings:
            for device in started.values():
                device.reset_profiles()
