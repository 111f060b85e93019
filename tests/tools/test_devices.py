import json
from pathlib import Path

from command_test import CommandTest, strict_json


class Devices(CommandTest):
    def ids(self, *words):
        return [device["id"] for device in self.report("devices", *words)["devices"]]

    def broken_plugin(self):
        manifest = {"name": "broken", "version": "1.0", "library": "backplane_broken.so"}
        self.write("plugins/backplane_broken.json", json.dumps(manifest).encode())
        return self.write("plugins/backplane_broken.so", b"not a library").parent

    def test_json_lists_devices_and_plugins(self):
        report = self.report("devices")
        devices = {device["id"]: device for device in report["devices"]}
        for name in "cpu:0", "reference:0":
            self.assertEqual(devices[name]["status"], "available")
            self.assertTrue(devices[name]["name"])
            self.assertIsInstance(devices[name]["vendor"], str)
        (cpu,) = (plugin for plugin in report["plugins"] if plugin["name"] == "cpu")
        self.assertRegex(cpu["version"], r"\d+\.\d+")
        self.assertTrue(Path(cpu["path"]).is_file())
        self.assertIsInstance(report["unavailable"], list)

    def test_the_table_has_aligned_columns(self):
        heading, *rows = self.call("devices").stdout.split("\n\n")[0].splitlines()
        self.assertEqual(heading.split(), ["DEVICE", "NAME", "TYPE", "MEMORY", "STATUS"])
        statuses = {row.split()[0]: row[heading.index("STATUS") :] for row in rows}
        self.assertEqual((statuses["cpu:0"], statuses["reference:0"]), ("available", "available"))

    def test_a_figure_that_nobody_measured_is_unknown_and_never_zero(self):
        text = self.call("devices", "--verbose").stdout.split("\nreference:0\n")[1]
        self.assertRegex(text, r"tdp watts +unknown\n")
        self.assertRegex(text, r"data types +.*f32")
        (reference,) = (each for each in self.report("devices")["devices"] if each["id"] == "reference:0")
        self.assertNotIn("tdp_watts", reference["capability"]["power"])

    def test_a_broken_plugin_has_a_reason_and_hides_no_other(self):
        search = ["--plugin-path", self.broken_plugin()]
        reasons = {each["plugin"]: each["reason"] for each in self.report("devices", *search)["unavailable"]}
        self.assertIn("backplane_broken.so", reasons["broken"])
        self.assertEqual(self.ids(*search), self.ids())
        self.assertIn(f"broken: unavailable: {reasons['broken']}", self.call("devices", *search).stdout)

    def test_require_sets_the_status_and_still_reports(self):
        self.call("devices", "--require", "cpu", "--require", "reference:0")
        result = self.call("devices", "--json", "--require", "cpu,abacus", status=1)
        self.assertRegex(result.stderr, "^error: .*abacus")
        self.assertIn("devices", strict_json(result.stdout))

    def test_a_flag_a_variable_and_the_settings_file_can_each_deny_a_device(self):
        self.assertIn("cpu:0", self.ids())
        self.assertNotIn("cpu:0", self.ids("--deny", "cpu"))
        self.assertNotIn("cpu:0", self.ids("--settings", self.write("settings.json", b'{"deny": ["cpu"]}')))
        self.environment["BACKPLANE_DENY"] = "cpu"
        self.assertNotIn("cpu:0", self.ids())

    def test_the_log_goes_to_standard_error(self):
        self.assertEqual(self.call("devices").stderr, "")
        result = self.call("devices", "--json", "--log-level", "debug")
        self.assertRegex(result.stderr, "(?m)^(debug|info): ")
        self.assertIn("devices", strict_json(result.stdout))
