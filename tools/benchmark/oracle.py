"""Cases whose expected outputs are ONNX Runtime's."""

from pathlib import Path

from harness import Tensors, read_tensors, write_tensors
from measure_peer import open_session, relative_error


def write_question(case: Path, model: Path, inputs: list[Tensors]) -> None:
    """A case without outputs."""
    case.mkdir(parents=True, exist_ok=True)
    (case / "model.onnx").symlink_to(model)
    for index, tensors in enumerate(inputs):
        write_tensors(case / f"test_data_set_{index}", "input", tensors)


def inputs_of(case: Path) -> list[Tensors]:
    return [read_tensors(data_set, "input") for data_set in sorted(case.glob("test_data_set_*"))]


def answers(model: Path, inputs: list[Tensors], optimised: bool = True) -> list[Tensors]:
    session = open_session(model, threads=2, optimised=optimised)
    names = [output.name for output in session.get_outputs()]
    return [dict(zip(names, session.run(names, tensors), strict=True)) for tensors in inputs]


def largest_error(actual: list[Tensors], expected: list[Tensors]) -> float:
    pairs = zip(actual, expected, strict=True)
    return max(relative_error(ours[name], theirs[name]) for ours, theirs in pairs for name in theirs)


def write_answers(case: Path, optimised: bool = True) -> list[Tensors]:
    outputs = answers(case / "model.onnx", inputs_of(case), optimised)
    for data_set, tensors in zip(sorted(case.glob("test_data_set_*")), outputs, strict=True):
        write_tensors(data_set, "output", tensors)
    return outputs
