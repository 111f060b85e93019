"""Create a conda environment on a machine that has no conda tool.

install_packages.py PREFIX PACKAGE_CACHE SPEC...
"""

import asyncio
import sys
from pathlib import Path

import rattler


async def create(prefix: Path, cache: Path, specs: list[str]) -> None:
    records = await rattler.solve(
        ["conda-forge"],
        # Given as text, `name=version=build` would be refused.
        [rattler.MatchSpec(spec, strict=False) for spec in specs],
        gateway=rattler.Gateway(cache_dir=cache / "index"),
        virtual_packages=rattler.VirtualPackage.detect(),
    )
    print(f"Installing {len(records)} packages", file=sys.stderr)
    await rattler.install(records, prefix, cache_dir=cache, show_progress=sys.stderr.isatty())


if __name__ == "__main__":
    asyncio.run(create(Path(sys.argv[1]), Path(sys.argv[2]), sys.argv[3:]))
