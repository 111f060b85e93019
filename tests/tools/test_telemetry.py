"""`devices --watch` and `--measure`, on stand-in drivers and on files laid out as Linux's sensors are."""

import json
import os
import signal
import subprocess
import unittest

from command_test import COMMAND, CommandTest, strict_json
from whole_conformance import SIM

FIGURES = {
    "power": "power_watts",
    "energy": "energy_joules",
    "temperature": "temperature_celsius",
    "utilization": "utilization",
    "memory": "used_memory_bytes",
}
RANGE = 262_143_328_850


class Watch(CommandTest):
    def setUp(self):
        super().setUp()
        self.environment["BACKPLANE_SYSFS"] = str(self.folder / "sys")

    def sysfs(self, folder, **files):
        """A reader never finds a file half written."""
        for name, value in files.items():
            target = self.folder / "sys" / folder / name
            target.parent.mkdir(parents=True, exist_ok=True)
            self.write("next", f"{value}\n".encode()).replace(target)

    def reading(self, device):
        (reading,) = self.report("devices", "--watch", "--count", "1", "--device", device)["devices"]
        for figure, key in FIGURES.items():
            self.assertNotEqual(key in reading, bool(reading["unknown"].get(figure)), reading)
        return reading

    def watching(self, *words):
        command = [COMMAND, "devices", "--watch", "--json", "--interval", "0.1", *words]
        process = subprocess.Popen(command, env=self.environment, stdout=subprocess.PIPE, text=True)
        self.enterContext(process)
        self.addCleanup(process.kill)
        return process

    def test_rapl_adds_up_packages_alone_and_follows_a_counter_that_wraps(self):
        zones = {"0": "package-0", "0:0": "core", "1": "package-1", "2": "psys"}

        def set_counters(microjoules):
            for zone, name in zones.items():
                folder = f"class/powercap/intel-rapl:{zone}"
                self.sysfs(folder, name=name, max_energy_range_uj=RANGE, energy_uj=microjoules)

        def joules():
            return strict_json(process.stdout.readline())["devices"][0]["energy_joules"]

        set_counters(RANGE - 999_999)
        process = self.watching("--device", "cpu")
        self.assertEqual(joules(), 0)
        set_counters(2_000_000)
        readings = [joules() for _ in range(10)]
        self.assertEqual(readings, sorted(readings))
        self.assertAlmostEqual(readings[-1], 2 * 3)

    def test_ctrl_c_ends_it_with_success(self):
        process = self.watching()
        self.assertIn("devices", strict_json(process.stdout.readline()))
        process.send_signal(signal.SIGINT)
        self.assertEqual(process.wait(60), 0)

    def test_a_missing_or_unreadable_sensor_is_unknown_with_the_reason(self):
        self.assertIn("no RAPL counters", self.reading("cpu")["unknown"]["energy"])
        self.sysfs("class/powercap/intel-rapl:0", name="package-0", max_energy_range_uj=RANGE, energy_uj="")
        self.assertIn("energy_uj holds no number", self.reading("cpu")["unknown"]["power"])
        text = self.call("devices", "--watch", "--count", "1", "--device", "cpu").stdout
        self.assertRegex(text, r"cpu:0: unknown energy, power: .*holds no number")
        self.assertRegex(text, r"cpu:0 +\d+% +unknown +unknown +unknown +\d")

    @unittest.skipIf(os.geteuid() == 0, "root may read every file")
    def test_denied_access_is_a_reason(self):
        self.sysfs("class/powercap/intel-rapl:0", name="package-0", max_energy_range_uj=RANGE, energy_uj=1)
        (self.folder / "sys/class/powercap/intel-rapl:0/energy_uj").chmod(0)
        self.assertIn("Permission denied", self.reading("cpu")["unknown"]["energy"])

    def test_the_processor_has_the_temperature_of_its_hottest_package(self):
        for number, (name, degrees) in enumerate([("nvme", 90), ("coretemp", 41), ("coretemp", 55.5)]):
            self.sysfs(f"class/hwmon/hwmon{number}", name=name, temp1_input=int(degrees * 1000))
        reading = self.reading("cpu")
        self.assertEqual(reading["temperature_celsius"], 55.5)
        self.assertLess(reading["used_memory_bytes"], reading["total_memory_bytes"])

    def figures_of(self, device):
        reading = self.reading(device)
        return [reading.get(key) for key in ("power_watts", "temperature_celsius", "utilization")]

    def test_amds_files_are_read_unless_the_gpu_sleeps(self):
        self.use_gpu_stand_in("hip")
        (device,) = (one for one in self.report("devices")["devices"] if one["id"] == "hip:0")
        folder = f"bus/pci/devices/{device['pci_address'].lower()}"
        self.sysfs(folder, gpu_busy_percent=40, mem_info_vram_used=5 << 20, mem_info_vram_total=1 << 30)
        self.sysfs(f"{folder}/hwmon/hwmon3", power1_average=87_000_000, temp1_input=61_000)
        self.assertEqual(self.figures_of("hip:0"), [87, 61, 0.4])
        self.assertEqual(self.reading("hip:0")["used_memory_bytes"], 5 << 20)
        (profiled,) = self.report("profile", self.model(), "--device", "hip", "--no-measure")["devices"]
        self.assertAlmostEqual(profiled["power_watts"], 87)
        self.assertGreater(profiled["energy_joules"], 0)
        self.sysfs(f"{folder}/power", runtime_status="suspended")
        self.assertEqual(self.reading("hip:0")["unknown"]["power"], "it is asleep")

    def test_nvml(self):
        self.use_gpu_stand_in("cuda")
        self.assertEqual(self.figures_of("cuda:0"), [1.5, 7, 0.12])
        self.environment["BACKPLANE_NVML"] = str(self.folder / "absent")
        self.assertIn("BACKPLANE_NVML", self.reading("cuda:0")["unknown"]["power"])

    def test_sysman(self):
        self.use_level_zero()
        power, temperature, utilization = self.figures_of("level_zero:0")
        self.assertGreater(power, 0)
        self.assertEqual(temperature, 6.5)
        self.assertAlmostEqual(utilization, 0.25, 2)
        self.assertEqual(self.reading("level_zero:0")["total_memory_bytes"], 2 << 30)
        for pretending, cause in ("no_permission", "this user may not"), ("no_sysman", "Sysman"):
            self.use_level_zero(pretending)
            self.assertIn(cause, self.reading("level_zero:0")["unknown"]["power"])

    def test_a_plugin_without_sensors_has_none(self):
        self.environment["BACKPLANE_PLUGIN_PATH"] = SIM
        self.assertEqual(set(self.reading("sim:0")["unknown"]), set(FIGURES))


class Measure(CommandTest):
    def kept_roof(self):
        return next(one for one in self.report("devices")["devices"] if one["id"] == "cpu:0").get("roof")

    def test_a_roof_is_kept_for_later_processes_and_a_damaged_one_is_ignored(self):
        self.environment["BACKPLANE_CACHE_DIR"] = str(self.folder / "cache")
        self.assertIsNone(self.kept_roof())
        report = self.report("devices", "--measure", "--device", "cpu", "--threads", "1")
        (measured,) = (each["roof"] for each in report["measurements"])
        self.assertEqual((measured["threads"], report["auto"]), (1, "cpu:0"))
        for figure in "gflops", "gb_per_s":
            self.assertAlmostEqual(self.kept_roof()[figure] / measured[figure], 1, 4)

        (file,) = (self.folder / "cache").glob("roof-cpu-*.json")
        file.write_text(json.dumps({"gflops": 7, "gb_per_s": 2, "threads": 1}))
        (profiled,) = self.report("profile", self.model(), "--runs", "1", "--threads", "1")["devices"]
        self.assertEqual(profiled["roof"]["gflops"], 7)
        for damaged in '{"gflops": 7', '{"gflops": -1, "gb_per_s": 2}', '{"gflops": "7"}', "[]":
            file.write_text(damaged)
            self.assertIsNone(self.kept_roof())

    def test_a_device_that_cannot_multiply_matrices_has_a_reason(self):
        report = self.report("devices", "--measure", "--plugin-path", SIM, "--device", "sim:0", status=1)
        self.assertRegex(report["measurements"][0]["problem"], "cannot measure sim:0: .*MatMul")
