"""Where the package's own files are, and the plugins that other packages have brought."""

import functools
import importlib.metadata
import importlib.util
import logging
from pathlib import Path

FOLDER = Path(__file__).parent
COMMAND = FOLDER / "bin/backplane"
ONNXRUNTIME_LIBRARY = FOLDER / "lib/libbackplane_onnxruntime.so"
ENTRY_POINT_GROUP = "backplane.plugins"


@functools.cache
def plugin_folders() -> tuple[str, ...]:
    """Each entry point names a package, whose folder has manifests. That package is not imported."""
    folders: list[str] = []
    for entry in sorted(
        importlib.metadata.entry_points(group=ENTRY_POINT_GROUP), key=lambda entry: entry.name
    ):
        try:
            spec = importlib.util.find_spec(entry.module)
        except (ImportError, ValueError):
            spec = None
        if spec is None or not spec.submodule_search_locations:
            message = "the plugin %r names %r, which is no package. Install it again"
            logging.getLogger("backplane").warning(message, entry.name, entry.module)
        else:
            folders += spec.submodule_search_locations
    return tuple(folders)
