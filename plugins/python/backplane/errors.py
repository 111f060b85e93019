"""One exception for each error code of the C API."""


class Error(Exception):
    """The base of all that Backplane raises."""


class InvalidArgumentError(Error, ValueError):
    """An argument or an input does not fit."""


class NotFoundError(Error, LookupError):
    """There is no such file, device, input or output."""


class UnsupportedError(Error, NotImplementedError):
    """The model or the request is valid, but Backplane or the device cannot do it."""


class UnavailableError(Error):
    """A driver, library or device is missing, or was left behind by a fork."""


class IncompatibleVersionError(Error):
    """A plugin was built for another Backplane."""


class InvalidModelError(Error, ValueError):
    """The model is malformed."""


class OutOfMemoryError(Error, MemoryError):
    """The host or a device lacks the memory."""


class CompileError(Error):
    """A device's compiler has failed."""


class DeviceLostError(Error):
    """A device or its process has stopped working."""


class CancelledError(Error):
    """The work was ended early."""


class FileError(Error, OSError):
    """A file cannot be read or written."""


class InternalError(Error):
    """Backplane or a plugin has a fault."""


class MismatchError(Error):
    """With `verify`: a device's result differs from the reference."""


class TimedOutError(Error, TimeoutError):
    """A run has taken longer than the session's `timeout`."""


class FallbackWarning(UserWarning):
    """Under torch.compile, a part of the model runs in PyTorch."""


_BY_CODE: dict[int, type[Error]] = {
    1: InvalidArgumentError,
    2: NotFoundError,
    3: UnsupportedError,
    4: UnavailableError,
    5: IncompatibleVersionError,
    6: InvalidModelError,
    7: OutOfMemoryError,
    8: CompileError,
    9: DeviceLostError,
    10: CancelledError,
    11: FileError,
    12: InternalError,
    13: MismatchError,
    14: TimedOutError,
}


def class_of(code: int) -> type[Error]:
    return _BY_CODE.get(code, Error)
