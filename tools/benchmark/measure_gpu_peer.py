"""Measure PyTorch's eager mode or ONNX Runtime on a GPU, in full f32 as Backplane computes by default.

Without a case, the exit status says whether the peer can use the device.
"""

import argparse
import json
import sys
import time
from collections.abc import Callable
from pathlib import Path

from harness import Tensors, read_tensors
from measure_peer import largest_error, time_callers

# Runs the model to its end, and gives what fetches the outputs.
Runner = Callable[[], Callable[[], Tensors]]
PROVIDERS = {"cuda": "CUDAExecutionProvider", "cpu": "CPUExecutionProvider"}


def can_use(peer: str, device: str) -> bool:
    if peer == "pytorch":
        import torch

        return device == "cpu" or bool(torch.cuda.is_available())
    import onnxruntime

    return PROVIDERS[device] in onnxruntime.get_available_providers()


def open_pytorch(case: Path, inputs: Tensors, device: str, resident: bool, threads: int) -> Runner:
    import torch

    from make_workloads import build

    torch.set_num_threads(threads)
    torch.backends.cudnn.allow_tf32 = False
    module, examples, axes = build(case.name)
    module.to(device)
    names = ["output", *(name for name in axes if name.startswith("present"))]
    tensors = [torch.tensor(inputs[name], device=device if resident else "cpu") for name in examples]

    def run() -> Callable[[], Tensors]:
        with torch.inference_mode():
            result = module(*(tensor.to(device) for tensor in tensors))
        results = result if isinstance(result, tuple) else [result]
        if not resident:
            results = [tensor.cpu() for tensor in results]
        if device == "cuda":
            torch.cuda.synchronize()
        return lambda: {name: tensor.cpu().numpy() for name, tensor in zip(names, results, strict=True)}

    return run


def open_onnxruntime(case: Path, inputs: Tensors, device: str, resident: bool, threads: int) -> Runner:
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    provider = PROVIDERS[device], {"use_tf32": "0"} if device == "cuda" else {}
    session = onnxruntime.InferenceSession(str(case / "model.onnx"), options, providers=[provider])
    if PROVIDERS[device] not in session.get_providers():
        sys.exit(f"{PROVIDERS[device]} did not start")
    names = [output.name for output in session.get_outputs()]

    def run_with_copies() -> Callable[[], Tensors]:
        results = session.run(names, inputs)
        return lambda: dict(zip(names, results, strict=True))

    if not resident:
        return run_with_copies
    binding = session.io_binding()
    for name, array in inputs.items():
        binding.bind_ortvalue_input(name, onnxruntime.OrtValue.ortvalue_from_numpy(array, device))
    for name in names:
        binding.bind_output(name, device)

    def run() -> Callable[[], Tensors]:
        session.run_with_iobinding(binding)
        return lambda: dict(zip(names, binding.copy_outputs_to_cpu(), strict=True))

    return run


PEERS = {"pytorch": open_pytorch, "onnxruntime": open_onnxruntime}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("peer", choices=PEERS)
    parser.add_argument("case", type=Path, nargs="?")
    parser.add_argument("--device", choices=PROVIDERS, default="cuda")
    parser.add_argument("--resident", action="store_true", help="keep the inputs and outputs on the device")
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--seconds", type=float, default=1)
    arguments = parser.parse_intermixed_args()
    is_usable = can_use(arguments.peer, arguments.device)
    if arguments.case is None:
        return 0 if is_usable else 1

    inputs = read_tensors(arguments.case / "test_data_set_0", "input")
    opened = time.perf_counter()
    run = PEERS[arguments.peer](
        arguments.case, inputs, arguments.device, arguments.resident, arguments.threads
    )
    run()
    report = {"first_ms": (time.perf_counter() - opened) * 1e3} | time_callers(run, arguments.seconds)
    print(json.dumps(report | {"error": largest_error(arguments.case, run()())}))
    return 0


if __name__ == "__main__":
    sys.exit(main())
