import os

from command_test import DEVICE, LAYER, CommandTest, floats, strict_json


class Explain(CommandTest):
    def test_json_places_each_node_and_lists_the_kernels(self):
        report = self.on_device("explain", self.model())
        device = f"{DEVICE}:0"
        self.assertEqual(
            [(node["name"], node["op"], node["device"]) for node in report["nodes"]],
            [("product", "MatMul", device), ("bias", "Add", device), ("activation", "Relu", device)],
        )
        self.assertTrue(all(isinstance(node["reason"], str) for node in report["nodes"]))
        self.assertEqual([kernel["device"] for kernel in report["kernels"]], [device])
        self.assertNotIn("graph", report)

    def test_the_text_has_the_signature_the_nodes_and_the_totals(self):
        text = self.call("explain", self.model(), "--device", DEVICE, "--dim", "batch=3").stdout
        self.assertRegex(text, r"input +x +f32\[batch, 3\]\noutput +y +f32\[batch, 2\]\n")
        self.assertRegex(text, rf"\nproduct +MatMul +{DEVICE}:0")
        self.assertTrue(text.endswith(f"3 nodes on {DEVICE}:0, 1 kernel\n"), text)

    def test_it_takes_a_case(self):
        self.assertEqual(
            self.report("explain", self.case("case", LAYER, ([], [])))["nodes"],
            self.report("explain", self.model())["nodes"],
        )

    def test_settings_that_would_do_nothing_are_warnings(self):
        warnings = self.call("explain", self.model(), "--plugin-path", "absent", "--hang-limit", "2").stderr
        self.assertIn("absent' does not exist", warnings)
        self.assertIn("a hang limit has no effect without isolation", warnings)

    def test_a_pinned_node_runs_on_its_device(self):
        report = self.report("explain", self.model(), "--device", "cpu", "--pin", "bias=reference")
        self.assertEqual([node["device"] for node in report["nodes"]], ["cpu:0", "reference:0", "cpu:0"])

    def test_the_first_device_of_a_list_has_priority(self):
        report = self.report("explain", self.model(), "--device", "reference,cpu")
        self.assertEqual({node["device"] for node in report["nodes"]}, {"reference:0"})

    def test_graph_prints_the_text_dump(self):
        graph = self.on_device("explain", self.model(), "--graph")["graph"]
        self.assertIn("f32[batch, 2]", graph)
        self.assertIn(graph, self.call("explain", self.model(), "--device", DEVICE, "--graph").stdout)

    def test_source_prints_generated_code_only_on_request(self):
        words = ["explain", self.model(), "--device", "cpu"]
        self.assertNotIn("define ", self.call(*words).stdout)
        self.assertIn("define ", self.call(*words, "--source").stdout)

    def test_the_level_reaches_the_device(self):
        (kernel,) = self.report("explain", self.model(), "--device", "cpu", "-O1")["kernels"]
        self.assertEqual(kernel["info"]["optimization_level"], 1)


class Fallback(CommandTest):
    """The stand-in `sim` can add, but has no square root."""

    def setUp(self):
        super().setUp()
        self.environment["BACKPLANE_PLUGIN_PATH"] = f"{os.environ['TEST_BUILD_FOLDER']}/tests/stand_ins/sim"
        graph = "g (float[2] x) => (float[2] y) { [double] d = Add (x, x) [root] y = Sqrt (d) }"
        self.case("case", graph, ([floats([2, 8])], [floats([2, 4])]))

    def test_a_declined_node_has_the_devices_reason_and_one_warning(self):
        result = self.call("explain", "case/model.onnx", "--device", "sim", "--json")
        self.assertRegex(result.stderr, r"\Awarning: [^\n]+\n\Z")
        root = strict_json(result.stdout)["nodes"][1]
        self.assertTrue(root["fallback"])
        self.assertIn("sim has no sqrt", root["reason"])

    def test_the_warning_of_check_names_the_case(self):
        self.assertRegex(self.call("check", "case", "--device", "sim").stderr, r"\Awarning: case: [^\n]+\n\Z")

    def test_no_fallback_refuses_a_case_that_otherwise_passes(self):
        self.assertEqual(self.report("check", "case", "--device", "sim")["passed"], 1)
        (case,) = self.report("check", "case", "--device", "sim", "--no-fallback", status=1)["cases"]
        self.assertEqual(case["result"], "refused")
        self.assertIn("root", case["message"])
