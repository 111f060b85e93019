"""Random graphs give NumPy's answers on `reference`, and on each other device at each optimisation level."""

import os
from pathlib import Path

from command_test import DEVICE
from random_graph import RandomGraph
from sweep import SweepTest

SIM = Path(os.environ["TEST_BUILD_FOLDER"]) / "tests/stand_ins/sim"
FIRST_SEED, END_SEED = map(int, os.environ.get("TEST_SEEDS", "0 120").split())


class RandomGraphs(SweepTest):
    def test_every_device_and_level_agrees(self):
        for seed in range(FIRST_SEED, END_SEED):
            graph = RandomGraph(seed)
            self.case(f"cases/seed_{seed}", graph.model(), *graph.data_sets())
        self.environment["BACKPLANE_PLUGIN_PATH"] = str(SIM)
        for level in range(4):
            # Each of sim's four devices has another limit. `reference` takes what they decline.
            for devices in "reference", DEVICE, f"sim:{level},reference":
                with self.subTest(devices=devices, level=level):
                    way = "--device", devices, "--no-fallback", f"-O{level}"
                    self.call("check", "cases", *way, "--rtol=1e-5")
