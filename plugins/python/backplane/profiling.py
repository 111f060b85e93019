"""Where a runtime's time, memory and energy go."""

import contextlib
import itertools
import os
import weakref
from pathlib import Path
from typing import Self

from backplane import _native
from backplane.errors import Error, NotFoundError
from backplane.records import OperationProfile, ProfileSummary, read

_TRACE, _HTML = range(2)
_numbers = itertools.count()


class Profile:
    """Records all that a runtime does from `start` to `stop`, or in a `with` block. Readable meanwhile."""

    def __init__(self, runtime: _native.Runtime) -> None:
        self._runtime = runtime
        self._name = f"python {next(_numbers)}"
        weakref.finalize(self, _forget, runtime, self._name).atexit = False  # type: ignore[misc]

    def start(self) -> None:
        """After `stop` it goes on where it was."""
        self._runtime.start_profile(self._name)

    def stop(self) -> None:
        with contextlib.suppress(NotFoundError):
            self._runtime.stop_profile(self._name)

    def reset(self) -> None:
        """Stops it, and forgets what it has recorded."""
        with contextlib.suppress(NotFoundError):
            self._runtime.reset_profile(self._name)

    def summary(self) -> ProfileSummary:
        try:
            return read(ProfileSummary, self._runtime.profile(self._name))
        except NotFoundError:
            return ProfileSummary()

    @property
    def operations(self) -> list[OperationProfile]:
        """The most expensive first."""
        return self.summary().operations

    @property
    def total_ms(self) -> float:
        return sum(operation.total_ms for operation in self.operations)

    def save_trace(self, path: str | os.PathLike[str]) -> None:
        """A timeline that Perfetto opens."""
        Path(path).write_text(self._render(_TRACE), "utf-8")

    def save_html(self, path: str | os.PathLike[str]) -> None:
        """A report as one page that needs no other file."""
        Path(path).write_text(self._render(_HTML), "utf-8")

    def _render(self, form: int) -> str:
        try:
            return self._runtime.render_profile(self._name, form)
        except NotFoundError:
            raise NotFoundError("the profile has recorded nothing. Start it first") from None

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def __str__(self) -> str:
        return str(self.summary())


def _forget(runtime: _native.Runtime, name: str) -> None:
    with contextlib.suppress(Error):
        runtime.reset_profile(name)
