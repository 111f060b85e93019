"""Runs ONNX models on any device that has a Backplane plugin.

>>> session = backplane.Session("model.onnx")
>>> [y] = session.run(None, {"x": x})
"""

from backplane._native import version as _version
from backplane.errors import (
    CancelledError,
    CompileError,
    DeviceLostError,
    Error,
    FallbackWarning,
    FileError,
    IncompatibleVersionError,
    InternalError,
    InvalidArgumentError,
    InvalidModelError,
    MismatchError,
    NotFoundError,
    OutOfMemoryError,
    TimedOutError,
    UnavailableError,
    UnsupportedError,
)
from backplane.ort import ONNXRUNTIME_PROVIDER, register_onnxruntime
from backplane.profiling import Profile
from backplane.records import (
    DeviceInfo,
    DeviceProfile,
    Explanation,
    KernelReport,
    ModelStats,
    NodePlacement,
    OperationProfile,
    Port,
    ProfileSummary,
    Roof,
    Telemetry,
)
from backplane.runtime import Runtime, devices
from backplane.session import Session, explain
from backplane.tensors import Tensor, tensor

__version__ = _version()

__all__ = [
    "ONNXRUNTIME_PROVIDER",
    "CancelledError",
    "CompileError",
    "DeviceInfo",
    "DeviceLostError",
    "DeviceProfile",
    "Error",
    "Explanation",
    "FallbackWarning",
    "FileError",
    "IncompatibleVersionError",
    "InternalError",
    "InvalidArgumentError",
    "InvalidModelError",
    "KernelReport",
    "MismatchError",
    "ModelStats",
    "NodePlacement",
    "NotFoundError",
    "OperationProfile",
    "OutOfMemoryError",
    "Port",
    "Profile",
    "ProfileSummary",
    "Roof",
    "Runtime",
    "Session",
    "Telemetry",
    "Tensor",
    "TimedOutError",
    "UnavailableError",
    "UnsupportedError",
    "devices",
    "explain",
    "register_onnxruntime",
    "tensor",
]
