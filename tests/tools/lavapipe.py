"""The settings of build/test-devices.env that make Mesa's software renderer a validated Vulkan device."""

import functools
import os
import subprocess
from pathlib import Path

FILE = Path(os.environ["TEST_BUILD_FOLDER"]) / "test-devices.env"


@functools.cache
def lavapipe_environment():
    if not FILE.exists():
        raise FileNotFoundError(f"{FILE} is missing. Run tools/test once, which installs lavapipe.")
    listing = subprocess.check_output(["bash", "-c", 'source "$0" && env -0', FILE], env={}, text=True)
    settings = dict(line.split("=", 1) for line in listing.split("\0") if line)
    return {name: value for name, value in settings.items() if name.startswith(("VK_", "BACKPLANE_VULKAN"))}
