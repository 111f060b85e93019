"""The `backplane` command, with the plugins of installed packages."""

import os
import signal
import sys
from typing import NoReturn

from backplane.installation import COMMAND, plugin_folders


def main() -> NoReturn:
    paths = [os.environ.get("BACKPLANE_PLUGIN_PATH", ""), *plugin_folders()]
    # Python ignores it, and a program inherits that.
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    environment = os.environ | {"BACKPLANE_PLUGIN_PATH": os.pathsep.join(filter(None, paths))}
    os.execve(COMMAND, [str(COMMAND), *sys.argv[1:]], environment)


if __name__ == "__main__":
    main()
