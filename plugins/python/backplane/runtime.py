"""What sessions share: the plugins, the threads and the cache."""

import functools
import logging
import numbers
import os
import weakref
from collections.abc import Iterable, Mapping
from typing import Any, Literal

from backplane import _native
from backplane.errors import InvalidArgumentError, UnavailableError
from backplane.installation import plugin_folders
from backplane.profiling import Profile
from backplane.records import DeviceInfo, Roof, Telemetry, read

PathLike = str | os.PathLike[str]

_ISOLATIONS = (None, "none", "discovery", "full")
_LOG_LEVELS = (logging.DEBUG, logging.INFO, logging.WARNING, logging.ERROR)
_logger = logging.getLogger("backplane")

_runtimes: "weakref.WeakSet[Runtime]" = weakref.WeakSet()


class Runtime:
    """What is left out comes from BACKPLANE_* variables, then the settings file, then the defaults.

    `memory_caps` has the most bytes for each device that it names.

    It logs to the logger "backplane", in as much detail as that wants when the runtime is made.
    """

    def __init__(
        self,
        *,
        threads: int | None = None,
        plugin_paths: Iterable[PathLike] = (),
        deny: Iterable[str] = (),
        cache_folder: PathLike | None = None,
        cache: bool = True,
        isolation: Literal["none", "discovery", "full"] | None = None,
        memory_caps: Mapping[str, int] | None = None,
    ) -> None:
        if threads is not None and threads < 1:
            raise InvalidArgumentError(f"threads is {threads}, but must be at least 1")
        if isolation not in _ISOLATIONS:
            raise InvalidArgumentError(
                f"isolation is {isolation!r}, but must be 'none', 'discovery' or 'full'"
            )
        if isinstance(plugin_paths, str | os.PathLike):
            plugin_paths = [plugin_paths]
        paths = tuple(os.path.abspath(checked_path(path)) for path in plugin_paths)
        denied = tuple(map(checked_text, [deny] if isinstance(deny, str) else deny))
        folder = os.path.abspath(checked_path(cache_folder)) if cache_folder else ""
        caps = {checked_text(name): _checked_cap(name, cap) for name, cap in (memory_caps or {}).items()}
        self._settings = (threads, paths, denied, folder, cache, isolation, tuple(caps.items()))
        self._native = _native.Runtime(
            threads or 0,
            [*paths, *plugin_folders()],
            denied,
            folder,
            not cache,
            _ISOLATIONS.index(isolation),
            _wanted_log_level(),
            caps,
        )
        _runtimes.add(self)

    @property
    def threads(self) -> int:
        return self._native.threads()

    def devices(self) -> list[DeviceInfo]:
        return [read(DeviceInfo, device) for device in self._inventory()["devices"]]

    def unavailable(self) -> dict[str, str]:
        """The plugins that give no device, each with the reason."""
        return {entry["plugin"]: entry["reason"] for entry in self._inventory()["unavailable"]}

    def telemetry(self, device: str) -> Telemetry:
        """What its sensors say now. A rate that comes from a counter is since the reading before."""
        return read(Telemetry, self._native.telemetry(device))

    def measure(self, device: str, *, keep: bool = False) -> Roof:
        """Takes a second or two. Profiles and "auto" then use it; with `keep`, in later processes too."""
        return read(Roof, self._native.measure(device, keep))

    def profile(self) -> Profile:
        """It is not started yet."""
        return Profile(self._native)

    def __reduce__(self) -> tuple[Any, ...]:
        return runtime_with, self._settings

    def _inventory(self) -> dict[str, Any]:
        inventory = self._native.inventory()
        forward_log()
        return inventory


def shared_runtime(threads: int | None = None) -> Runtime:
    """The one that sessions use unless they are given another."""
    return runtime_with(threads, (), (), "", True, None, ())


def devices() -> list[DeviceInfo]:
    """All that the plugins find."""
    return shared_runtime().devices()


def checked_text(text: str) -> str:
    """The C API would read it only up to a NUL."""
    if "\0" in text:
        raise InvalidArgumentError(f"{text!r} has a NUL in it")
    return text


def checked_path(path: PathLike) -> str:
    return checked_text(os.fsdecode(path))


def forward_log() -> None:
    for level, message in _native.take_log():
        _logger.log(_LOG_LEVELS[level - 1], "%s", message)


@functools.cache
def runtime_with(
    threads: int | None,
    paths: tuple[str, ...],
    deny: tuple[str, ...],
    folder: str,
    cache: bool,
    isolation: Literal["none", "discovery", "full"] | None,
    caps: tuple[tuple[str, int], ...],
) -> Runtime:
    """One for all that are alike, so that a worker's sessions share their threads."""
    return Runtime(
        threads=threads,
        plugin_paths=paths,
        deny=deny,
        cache_folder=folder,
        cache=cache,
        isolation=isolation,
        memory_caps=dict(caps),
    )


def _checked_cap(name: str, cap: float) -> int:
    if not (isinstance(cap, numbers.Real) and 0 <= cap < 2**64):
        raise InvalidArgumentError(f"the memory cap of {name!r} is {cap!r}, but must be a number of bytes")
    return int(cap)


def _wanted_log_level() -> int:
    """0 leaves it to the settings."""
    return next((index + 1 for index, level in enumerate(_LOG_LEVELS[:2]) if _logger.isEnabledFor(level)), 0)


def _leave_drivers_to_the_parent() -> None:
    """A driver's exit handler waits for its threads, and in a forked child would wait for ever."""
    try:
        for runtime in _runtimes:
            runtime._native.threads()
    except UnavailableError:
        _native.skip_earlier_exit_handlers()


os.register_at_fork(after_in_child=_leave_drivers_to_the_parent)
