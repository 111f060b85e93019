"""Random graphs give NumPy's answers on `reference`, and on each other device at each optimisation level."""

import os
from pathlib import Path

from command_test import DEVICE
from random_graph import RandomGraph
from sweep import SweepTest

SIM = Path(os.environ["TEST_BUILD_FOLDER"]) / "tests/stand_ins/sim"
FIRST_SEED, END_SEED = map(int, os.environ.get("TEST_SEEDS", "0 120").split())


class RandomGraphs(SweepTest):
    def setUp(self):
        super().setUp()
        for seed in range(FIRST_SEED, END_SEED):
            graph = RandomGraph(seed)
            self.case(f"cases/seed_{seed}", graph.model(), *graph.data_sets())
        self.environment["BACKPLANE_PLUGIN_PATH"] = str(SIM)

    def test_answers_stay_right_when_nodes_have_to_move(self):
        for way in (
            "sim:1,sim:2,reference --option broken_compiler=1",
            "sim:0,sim:3,reference --memory-cap sim:0=0.0006 --memory-cap sim:3=0.001",
            "sim:2,sim:1,reference --memory-cap sim=0.0002",
        ):
            with self.subTest(way):
                result = self.call("check", "cases", "--no-fallback", "--rtol=1e-5", "--device", *way.split())
                self.assertIn("moving nodes", result.stderr)

    def test_every_device_and_level_agrees(self):
        for level in range(4):
            # Each of sim's four devices has another limit. `reference` takes what they decline.
            for devices in "reference", DEVICE, f"sim:{level},reference":
                with self.subTest(devices=devices, level=level):
                    way = "--device", devices, "--no-fallback", f"-O{level}"
                    self.call("check", "cases", *way, "--rtol=1e-5")
