import numpy as np

from command_test import DEVICE, LAYER, CommandTest, floats, identity, layer

NAN, INF = np.nan, np.inf


class Check(CommandTest):
    def judge(self, case, result, *flags):
        (found,) = self.on_device("check", case, *flags, status=0 if result == "passed" else 1)["cases"]
        self.assertEqual(found["result"], result, found["message"])
        return found

    def compare(self, actual, expected, result, *flags, element="float"):
        return self.judge(self.case("same", identity(element), ([actual], [expected])), result, *flags)

    def test_a_folder_of_cases_is_counted_by_result(self):
        self.layer_case("all/good")
        self.case("all/bad", identity("float"), ([floats([1])], [floats([2])]))
        self.write("all/damaged/model.onnx", b"not a model")
        self.write("all/notes/README", b"not a case")
        report = self.on_device("check", "all", self.layer_case("single"), status=1)
        self.assertEqual((report["passed"], report["wrong"], report["refused"]), (2, 1, 1))
        self.assertEqual(
            [(case["name"], case["result"], bool(case["message"])) for case in report["cases"]],
            [
                ("bad", "wrong", True),
                ("damaged", "refused", True),
                ("good", "passed", False),
                ("single", "passed", False),
            ],
        )

    def test_the_text_has_a_line_for_each_case_and_the_totals(self):
        self.layer_case()
        text = self.call("check", "layer/", "--device", DEVICE).stdout
        self.assertEqual(text, "passed   layer\n1 passed, 0 wrong, 0 refused\n")

    def test_every_data_set_is_checked(self):
        right, wrong = ([floats([1])], [floats([1])]), ([floats([1, 5, 7])], [floats([1, 6, 9])])
        found = self.judge(self.case("many", identity("float"), *[right] * 10, wrong), "wrong")
        self.assertEqual(
            found["message"],
            "test_data_set_10: output 'y' differs in 2 of 3 elements, most at [2]: 7, but 9 was expected",
        )

    def test_the_error_is_that_of_the_worst_data_set(self):
        data_sets = [([floats([x, 8])], [floats([1, 8])]) for x in (1.5, 3, 1)]
        found = self.judge(self.case("near", identity("float"), *data_sets), "passed", "--atol", "2")
        self.assertEqual(found["error"], 2 / 8)

    def test_new_sizes_compile_nothing(self):
        inputs = [np.ones((batch, 3), np.float32) for batch in (1, 5, 40)]
        found = self.judge(self.case("sizes", LAYER, *(([x], [layer(x)]) for x in inputs)), "passed")
        self.assertEqual((found["data_sets"], found["compilations"]), (3, 1))

    def test_the_default_tolerances_are_those_of_onnx(self):
        self.compare(floats([1000.9, 0.9e-7]), floats([1000, 0]), "passed")
        self.compare(floats([1001.1]), floats([1000]), "wrong")
        self.compare(floats([1.1e-7]), floats([0]), "wrong")

    def test_the_relative_tolerance_scales_with_the_expected_value(self):
        self.compare(floats([1]), floats([2]), "passed", "--rtol", "0.5")
        self.compare(floats([2]), floats([1]), "wrong", "--rtol", "0.5")
        self.compare(floats([2]), floats([1]), "passed", "--rtol", "0", "--atol", "1")

    def test_nan_and_infinities_equal_only_themselves(self):
        self.compare(floats([NAN, INF, -INF]), floats([NAN, INF, -INF]), "passed")
        for actual, expected in (NAN, 1), (1, NAN), (1, INF), (INF, 1), (INF, -INF), (NAN, INF):
            with self.subTest(actual=actual, expected=expected):
                self.compare(floats([actual]), floats([expected]), "wrong", "--atol", "1e300")

    def test_integers_are_exact_beyond_the_precision_of_doubles(self):
        self.compare(np.array([2**62 + 1]), np.array([2**62]), "wrong", "--atol", "5", element="int64")
        self.compare(np.array([2**62 + 1]), np.array([2**62 + 1]), "passed", element="int64")

    def test_halves_are_compared_by_value(self):
        one = np.array([1], np.float16)
        self.compare(one + np.float16(2**-10), one, "passed", element="float16")
        self.compare(one + np.float16(2**-9), one, "wrong", element="float16")

    def test_shape_and_type_must_match(self):
        found = self.compare(floats([1, 2]), floats([[1, 2]]), "wrong")
        self.assertIn("is f32[2], but f32[1, 2] was expected", found["message"])
        self.assertIn("f64[1]", self.compare(floats([1]), np.array([1.0]), "wrong")["message"])

    def test_named_tensors_may_come_in_any_order(self):
        case = self.case("named", "g (float[1] a, float[1] b) => (float[1] y) { y = Sub (a, b) }")
        self.pb("named/test_data_set_0/input_0.pb", floats([1]), "b")
        self.pb("named/test_data_set_0/input_1.pb", floats([5]), "a")
        self.pb("named/test_data_set_0/output_0.pb", floats([4]), "y")
        self.judge(case, "passed")

    def test_a_case_that_cannot_be_checked_never_passes(self):
        x = floats([[1, 2, 3]])
        self.judge(self.case("no data", LAYER), "refused")
        self.judge(self.case("no outputs", LAYER, ([x], [])), "refused")
        self.judge(self.case("unfit input", LAYER, ([x.T], [layer(x)])), "refused")
        (self.layer_case("no model") / "model.onnx").unlink()
        self.judge("no model", "refused")

    def test_random_draws_excuse_other_values_but_not_other_shapes(self):
        graph = "g (float[n] x) => (float[n] y, float[n] z) { y = RandomUniformLike (x)  z = Neg (x) }"
        x = floats([2, 3])
        found = self.judge(self.case("values", graph, ([x], [x, -x])), "refused")
        self.assertIn("its expected values are unrepeatable random draws", found["message"])
        self.judge(self.case("shapes", graph, ([x], [x, -x[:1]])), "wrong")

    def test_finding_no_cases_is_an_error(self):
        self.write("empty/README", b"")
        self.assert_error(["check", "empty"], "no cases", "empty")
        self.assert_error(["check", "absent"], "absent", "No such file")
