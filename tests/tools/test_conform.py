import json
import os
import shutil
import subprocess
import time
from pathlib import Path
from xml.etree import ElementTree

from command_test import COMMAND, CommandTest, strict_json

STAND_INS = Path(os.environ["TEST_BUILD_FOLDER"]) / "tests/stand_ins"
FLAWED = STAND_INS / "flawed"
ADD = "operations/add/f32"

# Each fault of tests/stand_ins/flawed, and the checks of which one must find it.
FAULTS = {
    "wrong_tail": ADD,
    "limited_grid": ADD,
    "keeps_first_shapes": ADD,
    "drops_nan": "operations/max/f32",
    "loses_sign_of_zero": "operations/mul/f32",
    "divides_by_reciprocal": "operations/div/f32",
    "saturates_quotient": "operations/div/i32",
    "ignores_negative_index": "operations/gather/f32",
    "clamps_index": "operations/gather/f32",
    "fails_on_empty": ADD,
    "writes_on_empty": ADD,
    "writes_past_output": ADD,
    "writes_before_output": ADD,
    "writes_past_scratch": ADD,
    "modifies_input": ADD,
    "leaves_output_unwritten": ADD,
    "assumes_zeroed_output": ADD,
    "ignores_offset": ADD,
    "claims_what_it_cannot_compile": "operations/div/f32",
    "misaligned": "memory/alignment",
    "overlapping": "memory/overlap",
    "crash_in_exhaustion": "memory/exhaustion",
    "succeeds_on_exhaustion": "memory/exhaustion",
    "short_copy": "memory/copy_*",
    "copy_ignores_offset": "memory/copy_*",
    "import_allocates": "memory/import",
    "leaks_memory": "memory/leaks/buffers",
    "leaks_kernel_memory": "memory/leaks/kernels",
    "leaks_weight": "memory/leaks/weights",
    "queue_out_of_order": "queues/order",
    "event_done_early": "queues/events",
    "wait_returns_early": "queues/events",
    "ignores_wait_for": "queues/wait_for",
    "synchronize_waits_for_nothing": "queues/synchronize",
    "swallows_queued_failure": "queues/failure",
    "shared_scratch": "threads/execute",
    "starts_only_once": "lifecycle/reopen",
    "lossy_serialization": "serialization/round_trip",
    "crash_in_foreign_bytes": "serialization/damaged_bytes",
    "falsely_deterministic": "claims/determinism",
    "falsely_exact": "claims/exactness",
}


def filters(*patterns):
    return [word for pattern in patterns for word in ("--filter", pattern)]


def wrong_checks(report):
    return [check for check in report["checks"] if check["result"] == "wrong"]


class ConformTest(CommandTest):
    def words(self, fault, *more, plugin=FLAWED):
        self.environment["STAND_IN_FAULT"] = fault
        return ["conform", "--plugin", plugin, *more]

    def failures(self, fault, *more, **where):
        return wrong_checks(self.report(*self.words(fault, *more, **where), status=1))

    def copy_of_plugin(self, name):
        return shutil.copytree(FLAWED, self.folder / name)


class PlantedFaults(ConformTest):
    def test_without_a_fault_the_device_passes_what_finds_them(self):
        report = self.report(*self.words(""))
        self.assertEqual((report["wrong"], report["not_run"]), (0, 0))
        self.assertNotIn("failure", report)
        passed = {check["name"] for check in report["checks"] if check["result"] == "passed"}
        finders = self.call("conform", "--list", *filters(*FAULTS.values())).stdout.split()
        self.assertEqual(set(finders) - passed, set())

        operations, types = report["operations"], report["types"]
        self.assertLessEqual({"add", "mul", "div", "max", "gather"}, set(operations["claimed"]))
        self.assertNotIn("sub", operations["claimed"])
        self.assertEqual(operations["share"], len(operations["claimed"]) / operations["checked"])
        self.assertEqual(types, {"claimed": ["f32", "i32", "i64"], "checked": 13, "share": 3 / 13})
        self.assertEqual(set(report["every_primitive"].values()), {False})
        self.assertEqual(report["device"]["realization"], "stand_in")

    def test_each_fault_is_found(self):
        for fault, finder in FAULTS.items():
            with self.subTest(fault):
                wrong = self.failures(fault, "--filter", finder)
                self.assertTrue(wrong)
                # A check that happens to crash would prove nothing.
                self.assertEqual("the process" in wrong[0]["message"], fault.startswith("crash"), wrong[0])

    def test_refusing_is_not_passing(self):
        words = self.words("claims_nothing", *filters("operations/add", "memory/alignment"))
        report = self.report(*words, "--junit", "report.xml", status=1)
        self.assertEqual((report["passed"], report["wrong"], report["operations"]["share"]), (1, 0, 0))
        self.assertIn("refusing is not passing", report["failure"])
        self.assertEqual(ElementTree.parse(self.folder / "report.xml").getroot().get("failures"), "1")
        self.assertIn("flawed:0 fails: it claims nothing", self.call(*words, status=1).stdout)

    def test_copies_alone_are_not_passing(self):
        template = STAND_INS.parents[1] / "plugins/template"
        words = self.words("", "--filter", "operations/reshape/f32", plugin=template)
        self.call(*words)
        self.call(*words, "--filter", "operations/exp/f32", status=1)


class CrashesAndHangs(ConformTest):
    def test_the_check_is_wrong_and_the_next_ones_run(self):
        for fault, message in {
            "crash_in_execute": "crashed with signal 11",
            "abort_in_compile": "signal 6 (Aborted), after printing: assertion failed: ring != NULL",
            "exit_in_execute": "exited with status 0",
            "hang_in_execute": "hung: no answer in 2 s",
        }.items():
            with self.subTest(fault):
                words = self.words(fault, "--hang-limit", "2", *filters(ADD, "memory/zero_size"))
                first, second = self.report(*words, status=1)["checks"]
                self.assertEqual((first["result"], second["result"]), ("wrong", "passed"))
                self.assertIn(message, first["message"])

    def test_a_crash_at_the_end_counts(self):
        for fault in "crash_in_shutdown", "crash_in_unloading":
            with self.subTest(fault):
                self.assertIn("signal 11", self.failures(fault, "--filter", ADD)[0]["message"])

    def test_it_gives_up_on_a_device_that_keeps_hanging(self):
        words = self.words("hang_in_execute", "--hang-limit", "1.5", *filters("operations/add", "threads"))
        report = self.report(*words, status=1)
        self.assertEqual((report["wrong"], report["passed"]), (3, 0))
        self.assertEqual(report["not_run"], report["skipped"])
        self.assertIn(f"{report['not_run']} did not run", report["failure"])
        self.assertIn("not run", report["checks"][-1]["message"])

    def test_a_device_that_cannot_be_found_or_started_is_one_error(self):
        self.assert_error(self.words("crash_in_discovery"), "signal 11")
        self.assert_error(self.words("hang_in_initialize", "--hang-limit", "0.3"), "hung", "--hang-limit")

    def test_a_hung_worker_ends_with_the_command(self):
        words = self.words("hang_in_execute", "--filter", ADD, plugin=self.copy_of_plugin("mine"))

        def processes():
            found = []
            for file in Path("/proc").glob("[0-9]*/cmdline"):
                try:
                    found += [file] * (bytes(self.folder) in file.read_bytes())
                except OSError:
                    continue
            return len(found)

        with subprocess.Popen([COMMAND, *words], env=self.environment) as command:
            sightings = 0
            while sightings < 20 and command.poll() is None:
                sightings = sightings + 1 if processes() == 2 else 0
                time.sleep(0.01)
            command.kill()
        self.assertEqual(sightings, 20)
        deadline = time.monotonic() + 30
        while processes() and time.monotonic() < deadline:
            time.sleep(0.01)
        self.assertEqual(processes(), 0)

    def test_a_failure_that_needs_earlier_checks_says_so(self):
        (wrong,) = self.failures("starts_only_once", *filters(ADD, "memory/zero_size"))
        self.assertIn("not when run alone", wrong["message"])

    def test_with_a_kernel_server_in_between(self):
        for fault, message in {
            "writes_past_output": "guard",
            "crash_in_execute": "crashed in execute with SIGSEGV",
            "hang_in_execute": "hung",
        }.items():
            with self.subTest(fault):
                (wrong,) = self.failures(fault, "--isolate", "--hang-limit", "3", "--filter", ADD)
                self.assertIn(message, wrong["message"])
                self.assertIn(" --isolate --hang-limit 3 ", wrong["replay"])

    def test_in_process_a_crash_is_the_commands_own(self):
        self.call(*self.words("crash_in_execute", "--in-process", "--filter", ADD), status=-11)
        self.assertTrue(self.failures("wrong_tail", "--in-process", "--filter", ADD))


class Reports(ConformTest):
    def replayed(self, line):
        result = subprocess.run(
            ["bash", "-c", line + " --json"], cwd="/", env=self.environment, capture_output=True, text=True
        )
        self.assertEqual(result.returncode, 1, result.stderr)
        return strict_json(result.stdout)["checks"]

    def test_a_replay_line_gives_the_same_failure_from_anywhere(self):
        for name in "it's $HOME; é", os.fsdecode(b"two\nlines\xff\\"):
            self.copy_of_plugin(name)
            more = ["--filter", "operations/mul", "--seed", "12345"]
            wrong = self.failures("wrong_tail", *more, plugin=name)[-1]
            self.assertIn("--seed 12345", wrong["replay"])
            self.assertEqual(self.replayed(wrong["replay"]), [wrong])
            text = self.call(*self.words("wrong_tail", *more, plugin=name), status=1).stdout
            self.assertIn(f"wrong: {wrong['name']}: {wrong['message']}\n  {wrong['replay']}\n", text)

    def test_a_replay_line_keeps_the_options(self):
        self.environment["STAND_IN_FAULT"] = "fails_with_label"
        words = ["--plugin-path", FLAWED, "--device", "flawed", "-O", "1", "--option", 'label="a b"*']
        (wrong,) = wrong_checks(self.report("conform", *words, "--filter", ADD, status=1))
        self.assertIn('label "a b"* at level 1', wrong["message"])
        self.assertEqual(self.replayed(wrong["replay"]), [wrong])

    def test_the_tables(self):
        words = self.words("drops_nan", *filters("operations/max", "operations/sub"))
        text = self.call(*words, status=1).stdout
        self.assertRegex(text, r"\Aflawed:0: Device with planted faults \(a stand-in\)\n")
        self.assertRegex(text, r"\nOPERATION +f32 +i32 +i64\nmax +WRONG +ok +ok\n")
        self.assertRegex(text, r"\noperations +2 +1 +22 +0\n")
        self.assertIn("Claims 1 of 2 operations and 3 of 13 types\n", text)
        self.assertTrue(
            text.endswith("2 passed, 1 wrong, 22 refused, 0 skipped\nflawed:0 fails: 1 check is wrong\n")
        )
        self.assertRegex(
            self.call(*words, "-v", status=1).stdout, r"\nrefused +operations/sub/f32: .*no unit"
        )

    def test_junit_is_valid_whatever_a_message_holds(self):
        chosen = filters(ADD, "operations/sub/f32", "memory/zero_size", "profiler/reset")
        (wrong,) = self.failures("fails_with_any_bytes", *chosen, "--junit", "report.xml")
        root = ElementTree.parse(self.folder / "report.xml").getroot()
        self.assertEqual([root.get(key) for key in ("tests", "failures", "skipped")], ["4", "1", "2"])
        self.assertEqual(
            {case.get("name"): [child.tag for child in case] for case in root.iter("testcase")},
            {
                ADD: ["failure"],
                "operations/sub/f32": ["skipped"],
                "memory/zero_size": [],
                "profiler/reset": ["skipped"],
            },
        )
        failure = root.find(".//failure")
        self.assertIn(r'<a b="&">]]> \x01\x1b[2J\n\xff\xfe \uffff café', failure.get("message"))
        self.assertIn(wrong["replay"], failure.text)

    def test_what_a_plugin_prints_stays_out_of_the_report(self):
        for place in "discovery", "execute", "unloading":
            for mode in [], ["--in-process"]:
                with self.subTest(place=place, mode=mode):
                    result = self.call(*self.words(f"print_in_{place}", "--filter", ADD, "--json", *mode))
                    self.assertEqual(strict_json(result.stdout)["passed"], 1)
                    self.assertIn(place, result.stderr)

    def test_a_filter_leaves_out_what_it_did_not_measure(self):
        report = self.report("conform", "--device", "reference", "--filter", ADD)
        self.assertEqual(report["every_primitive"], {})
        self.assertNotIn("share", self.report(*self.words("", "--filter", "memory/zero_size"))["operations"])


class Choosing(ConformTest):
    def listed(self, *patterns):
        return self.call("conform", "--list", *filters(*patterns)).stdout.split()

    def test_filters_are_groups_globs_or_names(self):
        names = self.listed()
        self.assertEqual(len(names), len(set(names)))
        memory = [name for name in names if name.startswith("memory/")]
        self.assertEqual(self.listed("memory"), memory)
        self.assertEqual(self.listed("memory/", "memory/leaks"), memory)
        self.assertEqual(self.listed("op*/add/f[36]?"), [ADD, "operations/add/f64"])
        self.assertEqual(
            self.report("conform", "--list", "--filter", ADD)["checks"],
            [{"name": ADD, "operation": "add", "type": "f32", "primitive": True}],
        )

    def test_a_plugin_is_a_manifest_a_library_or_a_folder(self):
        for plugin in FLAWED / "backplane_flawed.json", FLAWED / "backplane_flawed.so", FLAWED:
            self.assertEqual(self.report(*self.words("", "--filter", ADD, plugin=plugin))["passed"], 1)

    def test_it_wins_over_an_installed_plugin_of_its_name(self):
        installed = self.copy_of_plugin(".local/share/backplane/plugins")
        (installed / "backplane_flawed.so").write_bytes(b"an older build")
        self.assert_error(["conform", "--device", "flawed"], "unavailable")
        self.call(*self.words("", "--filter", ADD))

    def test_a_broken_plugin_does_not_yield_to_an_installed_one(self):
        self.copy_of_plugin(".local/share/backplane/plugins")
        manifest = self.write("new/backplane_flawed.json", json.dumps({"name": "flawed"}).encode())
        self.assert_error(["conform", "--plugin", manifest], "'version' is missing")

    def test_a_denied_plugin_is_not_loaded(self):
        self.assert_error(self.words("crash_in_discovery", "--deny", "flawed"), "deny list")

    def test_other_devices_are_named(self):
        words = ["--filter", ADD]
        report = self.report("conform", "--plugin", STAND_INS / "sim", *words)
        self.assertEqual(
            (report["device"]["id"], report["other_devices"]), ("sim:0", ["sim:1", "sim:2", "sim:3"])
        )
        self.assertIn("--device sim:1", self.call("conform", "--plugin", STAND_INS / "sim", *words).stdout)
        other = self.report("conform", "--plugin-path", STAND_INS / "sim", "--device", "sim:1", *words)
        self.assertEqual(other["device"]["id"], "sim:1")

    def test_bad_usage(self):
        (self.folder / "empty").mkdir()
        self.assert_error(["conform"], "--device", "--plugin", status=2)
        self.assert_error(["conform", "--device", "cpu", "--plugin", FLAWED], "excludes", status=2)
        self.assert_error(["conform", "--device", "cpu", "--hang-limit", "0"], "--hang-limit", status=2)
        self.assert_error(["conform", "--device", "cpu", *filters(ADD, "mem")], "no check matches 'mem'")
        self.assert_error(["conform", "--device", "cpu", "--filter", "dot"], "Try 'operations/dot'")
        self.assert_error(["conform", "--device", "nothing"], "no device 'nothing'")
        self.assert_error(["conform", "--device", "cpu,reference"], "one device at a time")
        self.assert_error(["conform", "--plugin", "absent"], "absent")
        self.assert_error(["conform", "--plugin", "empty"], "holds no plugin")
        self.assert_error(self.words("", "--junit", "absent/report.xml"), "cannot write 'absent/report.xml'")
        for mode in [], ["--in-process"]:
            self.assert_error(self.words("", "--precision", "fp16", *mode), "option 'precision=fp16'")
