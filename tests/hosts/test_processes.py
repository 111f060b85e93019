"""Sessions in other processes: pickled, forked, and on a Dask cluster."""

import pickle
import textwrap

import numpy as np
import onnx

import backplane
from host_test import ROOT, HostTest, floats, layer, layer_model, parse, rows

# `in_a_child` prints what its work gives or raises. The child ends as programs do, by destroying what it has.
FORKING = """
import os, signal, sys, threading
import numpy as np
import backplane
from host_test import layer, layer_model, parse, rows

def is_right(session, count=2000):
    x = rows(count)
    return np.allclose(session.run(None, {"x": x})[0], layer(x), atol=1e-4)

def in_a_child(work):
    if (child := os.fork()) == 0:
        signal.alarm(60)
        try:
            print(work())
        except backplane.Error as error:
            print(type(error).__name__, error)
        sys.exit()
    assert os.waitpid(child, 0)[1] == 0
"""


class Pickling(HostTest):
    def test_a_pickle_holds_the_external_data_and_the_settings(self):
        path, x = self.folder / "model.onnx", rows(3)
        onnx.save(layer_model(), path, save_as_external_data=True, location="weights")
        pickled = pickle.dumps(backplane.Session(path, "reference", threads=1))
        for file in self.folder.iterdir():
            file.unlink()
        session = pickle.loads(pickle.dumps(pickle.loads(pickled)))
        self.assert_close(session.run(None, {"x": x})[0], layer(x))
        self.assertEqual({kernel.device for kernel in session.explain().kernels}, {"reference:0"})

    def test_it_keeps_constants_and_what_is_carried_but_no_state(self):
        model = parse("m (float[1] total, float[1] step) => (float[1] next) { next = Add (total, step) }")
        session = backplane.Session(model, constants={"step": floats([5])}, carry={"next": "total"})
        session.run(["next"], {})
        copy = pickle.loads(pickle.dumps(session))
        self.assertEqual([copy.run(["next"], {})[0].item() for _ in range(2)], [5, 10])

    def test_the_dask_example_uses_both_workers(self):
        model, given, results = (self.folder / name for name in ("model.onnx", "rows.npy", "results.npy"))
        onnx.save(layer_model(), model)
        np.save(given, x := rows(4000))
        printed = self.python("", ROOT / "examples/dask_batches.py", model, given, results)
        self.assertEqual(printed, "63 batches ran in 2 processes\n")
        self.assert_close(np.load(results), layer(x))


class Forking(HostTest):
    def forked(self, code):
        return self.python("", "-u", "-c", FORKING + textwrap.dedent(code)).splitlines()

    def test_a_cpu_session_works_on_threads_of_the_childs_own(self):
        printed = self.forked("""
            session = backplane.Session(layer_model(), threads=2)
            assert is_right(session)
            in_a_child(lambda: (is_right(session, 3000), len(os.listdir("/proc/self/task")) > 1))
            in_a_child(lambda: is_right(backplane.Session(layer_model(), optimization_level=1)))
            print(is_right(session))""")
        self.assertEqual(printed, ["(True, True)", "True", "True"])

    def test_a_child_goes_on_with_a_profile_that_was_running(self):
        printed = self.forked("""
            session = backplane.Session(layer_model(), "cpu")
            with session.profile() as profile:
                assert is_right(session)
                for _ in range(10):
                    in_a_child(lambda: (is_right(session), profile.stop(), profile.summary().runs))
            print(profile.summary().runs)""")
        self.assertEqual(printed, ["(True, None, 2)"] * 10 + ["1"])

    def test_a_device_with_a_driver_or_a_process_fails_clearly_and_the_parent_goes_on(self):
        for device, isolation in ("vulkan", None), ("cuda", None), ("sim", None), ("cpu", "full"):
            with self.subTest(device):
                printed = self.forked(f"""
                    runtime = backplane.Runtime(isolation={isolation!r})
                    session = backplane.Session(layer_model(), {device!r}, runtime=runtime)
                    kept = backplane.tensor(rows(2), {device!r}, runtime=runtime)
                    assert is_right(session, 3)
                    in_a_child(lambda: is_right(session, 3))
                    in_a_child(kept.numpy)
                    in_a_child(lambda: backplane.Session(layer_model(), {device!r}, runtime=runtime))
                    print(is_right(session, 3))""")
                self.assertEqual(len(printed), 4, printed)
                for line in printed[:3]:
                    self.assertRegex(line, f"^UnavailableError {device}:0 was started before .* forked")
                self.assertEqual(printed[3], "True")

    def test_a_driver_that_was_only_listed_is_refused_unless_it_is_isolated(self):
        printed = self.forked("""
            backplane.devices()
            for isolation in None, "full":
                fresh = lambda: backplane.Runtime(isolation=isolation)
                in_a_child(lambda: is_right(backplane.Session(layer_model(), "vulkan", runtime=fresh()), 3))
            in_a_child(lambda: backplane.Session(layer_model(), "vulkan"))""")
        self.assertEqual(["forked" in line for line in printed], [True, False, True], printed)
        self.assertEqual(printed[1], "True")

    def test_a_fork_beside_busy_threads_never_hangs(self):
        printed = self.forked("""
            session, runtime = backplane.Session(layer_model()), backplane.Runtime(cache=False)
            is_done = False
            def keep(work):
                while not is_done:
                    work()
            works = lambda: is_right(session), lambda: backplane.Session(layer_model(), runtime=runtime)
            threads = [threading.Thread(target=keep, args=[work]) for work in works]
            for thread in threads:
                thread.start()
            expected = layer(x := rows(1))
            for _ in range(30):
                in_a_child(lambda: np.allclose(session.run(None, {"x": x})[0], expected, atol=1e-4))
            is_done = True""")
        self.assertEqual(len(printed), 30)
        for line in printed:
            self.assertRegex(line, "^(True|UnavailableError this process was forked while another thread)")

    def test_a_pools_worker_that_cannot_restore_a_session_reports_that(self):
        printed = self.forked("""
            import multiprocessing
            session = backplane.Session(layer_model(), "vulkan")
            with multiprocessing.get_context("fork").Pool(1) as pool:
                try:
                    pool.apply_async(is_right, [session]).get(60)
                except backplane.UnavailableError as error:
                    print(error)""")
        self.assertRegex(printed[0], "before this process was forked")


class Shortage(HostTest):
    def assert_fails_only_while_short(self, preparation, work):
        """Of file descriptors."""
        self.python(f"""
            import resource, unittest
            from backplane import Error, Runtime, Session
            from host_test import layer_model
            model = layer_model().SerializeToString()
            {preparation}
            limits = resource.getrlimit(resource.RLIMIT_NOFILE)
            resource.setrlimit(resource.RLIMIT_NOFILE, (0, limits[1]))
            with unittest.TestCase().assertRaisesRegex(Error, "Too many open files"):
                {work}
            resource.setrlimit(resource.RLIMIT_NOFILE, limits)
            {work}""")

    def test_a_plugin_is_tried_again(self):
        for settings, device in (
            ("isolation='none'", "cpu"),
            ("isolation='full'", "cpu"),
            ("isolation='discovery'", "auto"),
            ("memory_caps={'cpu': 4e9}", "reference"),
        ):
            with self.subTest(settings):
                self.assert_fails_only_while_short(
                    f"runtime = Runtime({settings})",
                    f"Session(model, '{device}', runtime=runtime, fallback=False)",
                )

    def test_a_plugins_operators_are_asked_for_again(self):
        text = (
            '<ir_version: 9, opset_import: ["" : 18, "backplane.exact" : 1]> g (int64[2, 2] x)'
            " => (int64[2, 2] y) { y = backplane.exact.PadicMatMul <p = 3, k = 20> (x, x) }"
        )
        self.assert_fails_only_while_short(
            "runtime = Runtime()", f"Session({text.encode()}, 'reference', runtime=runtime)"
        )

    def test_no_runtime_is_made_without_its_plugins(self):
        self.assert_fails_only_while_short("Runtime()", "Runtime()")


class Ending(HostTest):
    def test_the_interpreter_ends_while_a_daemon_thread_runs(self):
        self.python("""
            import threading, time, backplane
            from host_test import layer_model, rows
            session, x = backplane.Session(layer_model(), "cpu"), rows(20000)
            def serve():
                while True:
                    session.run(None, {"x": x})
            threading.Thread(target=serve, daemon=True).start()
            time.sleep(0.2)""")
