"""Graph networks against PyTorch Geometric's answers, which tests/cases/make_graph_cases.py recorded."""

import zipfile

import numpy as np

from command_test import DEVICE, ROOT, CommandTest


def of_kind(steps, kind):
    return [step for step in steps if step["description"].startswith(kind)]


class GraphNetworks(CommandTest):
    def setUp(self):
        super().setUp()
        with zipfile.ZipFile(ROOT / "tests/cases/graph_networks.zip") as archive:
            archive.extractall(self.folder)

    def assert_all_pass(self, folder):
        for device in "reference", DEVICE:
            with self.subTest(device):
                report = self.report("check", folder, "--device", device, "--no-fallback", "--atol=1e-5")
                self.assertEqual(report["passed"], len(list((self.folder / folder).iterdir())))

    def test_exported_networks_match_on_ordinary_and_degenerate_graphs(self):
        self.assert_all_pass("exported")

    def test_the_layers_match_on_ordinary_and_degenerate_graphs(self):
        self.assert_all_pass("layers")

    def steps_of(self, case):
        report = self.report("explain", case, "--run", "--device", "cpu")
        return [step for kernel in report["kernels"] for step in kernel["info"]["steps"]]

    def test_one_sort_serves_all_layers(self):
        for name in "GCN", "GraphSAGE", "GAT", "GIN", "bag_sum", "bag_mean":
            with self.subTest(name):
                steps = self.steps_of(f"exported/{name}")
                self.assertEqual(len(of_kind(steps, "sort of edges")), 1, steps)
                self.assertTrue(of_kind(steps, "segments"))
                serial = [node for step in of_kind(steps, "scatter") for node in step["nodes"]]
                self.assertFalse([node for node in serial if "ScatterElements" in node])

    def test_a_case_that_is_run_takes_no_sizes(self):
        self.assert_error(["explain", "exported/GCN", "--run", "--dim", "nodes=3"], "a case has its own")

    def test_an_edge_that_leaves_the_graph_is_an_error_that_names_a_node(self):
        x = self.npy_input("x", np.ones((4, 6), np.float32))
        cases = ["exported/GCN", "exported/GraphSAGE", "exported/GAT", "layers/01_GraphConvolution"]
        for case in *cases, "layers/02_GraphAttention":
            for edge in [0, 4], [4, 0], [-5, 1], [1, 2**40]:
                with self.subTest(case=case, edge=edge):
                    edges = self.npy_input("edges", np.array([[1, 2], edge]).T)
                    words = ["run", f"{case}/model.onnx", *x, *edges, "--device", DEVICE]
                    self.assert_error(words, "node '", f"index {max(edge, key=abs)} is out of range")

    def test_edges_that_are_declared_constant_are_not_sorted_in_a_run(self):
        for name in "GCN", "GraphSAGE", "GAT":
            with self.subTest(name):
                words = ["bench", f"exported/{name}", "--constant", "edges", "--runs", "1", "--verbose"]
                report = self.on_device(*words)
                self.assertLess(report["error"], 1e-5)
                steps = self.steps_of(words[1])
                (sort,) = of_kind(steps, "sort of edges")
                timed = report["profile"]["operations"]
                sorting, left = (
                    [one["nodes"] for one in each].count(sort["nodes"]) for each in (steps, timed)
                )
                self.assertLess(left, sorting)
        self.assert_error(["bench", "exported/GCN", "--constant", "edge"], "--constant", "'edge'")
