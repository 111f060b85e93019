"""An endless loop is ended by a time limit, by another thread and by Ctrl-C, and the session goes on."""

import faulthandler
import os
import pickle
import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor, wait

import numpy as np
import onnxruntime as ort

import backplane
from backplane import Session
from host_test import BUILD, HostTest, endless_model, floats, layer_model
from ort_test import options_for

ENDLESS, BRIEF = ({"goes_on": np.array(goes_on), "x": floats([1, 2])} for goes_on in (True, False))


class EndingTest(HostTest):
    def setUp(self):
        super().setUp()
        faulthandler.dump_traceback_later(120, exit=True)
        self.addCleanup(faulthandler.cancel_dump_traceback_later)

    def assert_usable(self, session):
        self.assertEqual(session.run(None, BRIEF)[0].tolist(), [1, 2])


class TimeLimits(EndingTest):
    def test_a_session_and_its_pickle_keep_the_limit(self):
        original = Session(endless_model(), "cpu", timeout=0.5)
        for session in original, pickle.loads(pickle.dumps(original)):
            start = time.monotonic()
            with self.assertRaises(TimeoutError) as raised:
                session.run(None, ENDLESS)
            self.assertGreater(time.monotonic() - start, 0.4)
            self.assertIsInstance(raised.exception, backplane.TimedOutError)
            self.assert_usable(session)

    def test_each_thread_has_it(self):
        session = Session(endless_model(), "cpu", timeout=0.5)
        with ThreadPoolExecutor(3) as pool:
            runs = [pool.submit(session.run, None, ENDLESS) for _ in range(3)]
        self.assertEqual([type(run.exception()) for run in runs], [backplane.TimedOutError] * 3)

    def test_it_must_be_a_positive_number(self):
        for timeout in 0, -1, float("nan"), "1":
            with self.assertRaisesRegex(ValueError, "timeout is"):
                Session(endless_model(), timeout=timeout)

    def test_onnx_runtime_reports_it_and_does_not_start_over_on_its_own_provider(self):
        options = options_for("cpu:0", {"timeout": "0.5"}, log_severity_level=4)
        session = ort.InferenceSession(endless_model().SerializeToString(), options)
        with self.assertRaisesRegex(Exception, ": FAIL : .*Backplane: .*longer than its timeout"):
            session.run(None, ENDLESS)
        self.assertIn(backplane.ONNXRUNTIME_PROVIDER, session.get_providers())
        self.assert_usable(session)


class Cancelling(EndingTest):
    def handle_ctrl_c_with(self, handler):
        self.addCleanup(signal.signal, signal.SIGINT, signal.signal(signal.SIGINT, handler))

    def press_ctrl_c_after(self, seconds):
        timer = threading.Timer(seconds, os.kill, (os.getpid(), signal.SIGINT))
        timer.start()
        self.addCleanup(timer.cancel)

    def test_another_thread_ends_every_run_in_progress(self):
        session = Session(endless_model(), "cpu")
        with ThreadPoolExecutor(2) as pool:
            runs = [pool.submit(session.run, None, ENDLESS) for _ in range(2)]
            while wait(runs, 0.1).not_done:
                session.cancel()
        self.assertEqual([type(run.exception()) for run in runs], [backplane.CancelledError] * 2)
        session.cancel()
        self.assert_usable(session)

    def test_a_run_that_is_still_binding_its_inputs_is_cancelled(self):
        session = Session(endless_model(), "cpu")

        class CancellingFeed(dict):
            def items(self):
                session.cancel()
                return super().items()

        with self.assertRaises(backplane.CancelledError):
            session.run(None, CancellingFeed(BRIEF))
        self.assert_usable(session)

    def test_ctrl_c_ends_a_run_also_after_the_handler_was_set_anew(self):
        session = Session(endless_model(), "cpu")
        for _ in range(2):
            self.handle_ctrl_c_with(signal.default_int_handler)
            time.sleep(0.01)
            with self.assertRaises(KeyboardInterrupt):
                self.press_ctrl_c_after(0.5)
                session.run(None, ENDLESS)
            self.assert_usable(session)

    def test_ctrl_c_ends_a_compilation(self):
        runtime = backplane.Runtime(plugin_paths=[BUILD / "plugins/npu_example"], cache=False)
        slow = {"precision": "fp16", "options": {"compile_delay_ms": 60_000}}
        session = Session(layer_model(), "npu_example", runtime=runtime, **slow)
        self.handle_ctrl_c_with(signal.default_int_handler)
        time.sleep(0.01)
        start = time.monotonic()
        with self.assertRaises(KeyboardInterrupt):
            self.press_ctrl_c_after(0.5)
            session.warm_up({"batch": 1})
        self.assertLess(time.monotonic() - start, 30)

    def test_a_handler_of_the_programs_own_leaves_the_run_alone(self):
        session, heard = Session(endless_model(), "cpu", timeout=2), []
        self.handle_ctrl_c_with(lambda number, _: heard.append(number))
        self.press_ctrl_c_after(0.2)
        with self.assertRaises(backplane.TimedOutError):
            session.run(None, ENDLESS)
        self.assertEqual(heard, [signal.SIGINT])
