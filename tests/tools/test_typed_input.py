"""What people type: names with a slip in them, files from Windows' editors, and paths of any kind."""

import json
import os
from pathlib import Path

import numpy as np

from command_test import LAYER, CommandTest, floats, layer, parse

NPU = f"{os.environ['TEST_BUILD_FOLDER']}/plugins/npu_example"


class Misspellings(CommandTest):
    def test_commands_flags_and_choices(self):
        for line, meant in {
            "profle m": "profile",
            "run m --devise cpu": "--device",
            "run --devise cpu m": "--device",
            "run m --no-falback": "--no-fallback",
            "bench m --thread=2": "--threads",
            "compile m --targt cpu -o f": "--target",
            "conform --plugn p": "--plugin",
            "run m --precision modell": "model",
            "devices --log-level warnin": "warning",
            "cache stat": "stats",
        }.items():
            with self.subTest(line):
                self.assert_error(line.split(), f". Did you mean '{meant}'? See 'backplane ", status=2)

    def test_a_word_that_is_like_no_other_gets_no_suggestion(self):
        self.assert_error(["run", "m", "--zzzzzz"], "'--zzzzzz' is not an option. See", status=2)

    def test_names_in_the_model_and_of_plugins(self):
        model = self.model("g (float[batch] image) => (float[batch] y) { y = Neg (image) }")
        for words, meant in (
            (["run", model, "--dim", "bach=2"], "batch"),
            (["run", model, *self.npy_input("images", floats([1]))], "image"),
            (["bench", model, "--constant", "imag"], "image"),
            (["doctor", "vulcan"], "vulkan"),
            (
                [
                    "explain",
                    self.write("layer.onnx", parse(LAYER).SerializeToString()),
                    "--pin",
                    "prodcut=cpu",
                ],
                "product",
            ),
        ):
            with self.subTest(words[0]):
                self.assert_error(words, f"Did you mean '{meant}'?")

    def test_a_setting_and_a_device(self):
        self.assert_error(
            ["devices", "--settings", self.write("s.json", b'{"log_levl": "off"}')], "'log_level'?"
        )
        self.assert_error(["run", self.model(), "--device", "refrence"], "Did you mean 'reference'?")

    def test_a_devices_option(self):
        file = self.write("options.json", b'{"most_node": 1}')
        words = ["explain", self.model(), "--plugin-path", NPU, "--device", "npu_example"]
        for way in ["--options-file", file], ["--option", "most_node=1"]:
            self.assert_error([*words, *way], "Did you mean 'most_nodes'?")


class Files(CommandTest):
    def words(self, content):
        npu = "--plugin-path", NPU, "--device", "npu_example", "--precision", "fp16", "--no-fallback"
        return [
            "explain",
            self.model(),
            "--dim=batch=1",
            *npu,
            "--options-file",
            self.write("my options é.json", content),
        ]

    def test_an_options_file_may_have_a_byte_order_mark_and_windows_line_ends(self):
        content = '{\r\n  // Fewer than the model has.\r\n  "most_nodes": 2\r\n}\r\n'.encode("utf-8-sig")
        self.assertEqual(len(self.report(*self.words(b"{}"))["kernels"]), 1)
        self.assertGreater(len(self.report(*self.words(content))["kernels"]), 1)

    def test_another_encoding_is_named_as_the_cause(self):
        for encoding in "utf-16", "utf-16-le", "utf-16-be":
            self.assert_error(
                self.words("{}".encode(encoding)), "my options é.json", "UTF-16. Save it as UTF-8"
            )
        self.assert_error(self.words('{"é": 1}'.encode("cp1252")), "not JSON in UTF-8", "line 1")

    def test_settings_and_manifests_from_windows_load_or_name_the_cause(self):
        manifest = Path(NPU, "backplane_npu_example.json").read_text().replace("\n", "\r\n")
        self.write("plug ins/backplane_npu_example.so", Path(NPU, "backplane_npu_example.so").read_bytes())
        settings = '{\r\n  "plugin_paths": ["plug ins"]\r\n}\r\n'
        words = ["devices", "--settings", "settings.json", "--require", "npu_example"]
        for of_settings, of_manifest in ("utf-8-sig",) * 2, ("utf-16", "utf-8"), ("utf-8", "utf-16"):
            with self.subTest(settings=of_settings, manifest=of_manifest):
                self.write("settings.json", settings.encode(of_settings))
                self.write("plug ins/backplane_npu_example.json", manifest.encode(of_manifest))
                is_read = of_settings == of_manifest
                errors = self.call(*words, status=0 if is_read else 1).stderr
                self.assertTrue(is_read or "UTF-16" in errors, errors)

    def test_an_options_file_that_cannot_be_read_has_the_reason(self):
        for file, reason in ("absent.json", "No such file"), (".", "Is a directory"):
            self.assert_error(["run", self.model(), "--options-file", file], reason)

    def test_paths_may_have_spaces_and_accents(self):
        x, folder = floats([[1, 2, 3]]), "mes modèles/été 2"
        model, given = self.model(name=f"{folder}/réseau 1.onnx"), f"{folder}/entrée x.npy"
        np.save(self.folder / given, x)
        settings = self.write(f"{folder}/réglages.json", b"{}")
        places = "--settings", settings, "--cache-dir", self.folder / folder / "caché"
        compiled, trace = f"{folder}/réseau 1.bpc", f"{folder}/tracé 1.json"
        self.call("compile", model, "--target", "cpu", "-o", compiled, *places)
        self.call("run", compiled, "--input", f"x={given}", "--output", f"{folder}/résultats", *places)
        np.testing.assert_array_equal(np.load(self.folder / folder / "résultats/y.npy"), layer(x))
        self.call("profile", model, "--runs", "1", "--no-measure", "--trace", trace, *places)
        self.assertIn("traceEvents", json.loads((self.folder / trace).read_bytes()))
        self.assertEqual(self.report("check", self.layer_case(f"{folder}/cas à part"))["passed"], 1)

    def test_generated_code_never_replaces_the_model(self):
        model = self.model()
        before = model.read_bytes()
        self.assert_error(
            ["compile", model, "--target", "tpu", "--emit", "stablehlo", "-o", model], "the model itself"
        )
        self.assertEqual(model.read_bytes(), before)
