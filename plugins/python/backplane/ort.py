"""Backplane as an execution provider of ONNX Runtime."""

import ctypes
import os
from typing import Any

from backplane.errors import IncompatibleVersionError
from backplane.installation import ONNXRUNTIME_LIBRARY, plugin_folders

ONNXRUNTIME_PROVIDER = "BackplaneExecutionProvider"

_OLDEST = (1, 26)


def register_onnxruntime() -> dict[str, Any]:
    """Has ONNX Runtime list Backplane's devices. Calling it again does no harm.

    Returns its `OrtEpDevice` for each, by ids such as "cpu:0". The one that "auto" means is first.
    """
    import onnxruntime

    def listed() -> dict[str, Any]:
        ours = (device for device in onnxruntime.get_ep_devices() if device.ep_name == ONNXRUNTIME_PROVIDER)
        return {device.ep_metadata["device"]: device for device in ours}

    if tuple(map(int, onnxruntime.__version__.split(".")[:2])) < _OLDEST:
        raise IncompatibleVersionError(
            f"onnxruntime is {onnxruntime.__version__}, but 1.26 or later is needed"
        )
    if not listed():
        library = ctypes.CDLL(str(ONNXRUNTIME_LIBRARY))
        for folder in plugin_folders():
            library.backplane_onnxruntime_add_plugin_path(os.fsencode(folder))
        onnxruntime.register_execution_provider_library(ONNXRUNTIME_PROVIDER, str(ONNXRUNTIME_LIBRARY))
    return listed()
