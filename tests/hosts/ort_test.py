import json

import onnxruntime as ort

import backplane
from host_test import HostTest

DEVICES = backplane.register_onnxruntime()


def options_for(device="cpu:0", provider_options=None, config=None, alone=True, **attributes):
    """If `alone`, it is an error that ONNX Runtime has to run a node itself."""
    options = ort.SessionOptions()
    options.log_severity_level = 3
    options.add_provider_for_devices([DEVICES[device]], provider_options or {})
    for key, value in {"session.disable_cpu_ep_fallback": str(int(alone)), **(config or {})}.items():
        options.add_session_config_entry(key, value)
    for name, value in attributes.items():
        setattr(options, name, value)
    return options


def open_session(model, *arguments, **keywords):
    source = model.SerializeToString() if hasattr(model, "graph") else model
    session = ort.InferenceSession(source, options_for(*arguments, **keywords), enable_fallback=False)
    assert backplane.ONNXRUNTIME_PROVIDER in session.get_providers()
    return session


class OrtTest(HostTest):
    def providers_in_a_run(self, model, feed, device="cpu:0"):
        """Gives the outputs, and for each node that ran either its operator or "Backplane"."""
        prefix = str(self.folder / "profile")
        session = open_session(model, device, alone=False, enable_profiling=True, profile_file_prefix=prefix)
        outputs = session.run(None, feed)
        with open(session.end_profiling()) as file:
            events = [event["args"] for event in json.load(file) if "provider" in event.get("args", {})]
        names = [each["op_name"] for each in events if not each["op_name"].startswith("Memcpy")]
        return outputs, ["Backplane" if name.startswith("Backplane") else name for name in names]
