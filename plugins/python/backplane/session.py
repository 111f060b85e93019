"""A compiled model, and running it."""

import contextlib
import math
import numbers
import os
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal, Protocol, TypeVar

from backplane import _native
from backplane.errors import (
    CancelledError,
    Error,
    InvalidArgumentError,
    NotFoundError,
    UnavailableError,
    UnsupportedError,
)
from backplane.profiling import Profile
from backplane.records import Explanation, ModelStats, Port, port_from, read
from backplane.runtime import (
    PathLike,
    Runtime,
    checked_path,
    checked_text,
    forward_log,
    runtime_with,
    shared_runtime,
)
from backplane.tensors import Tensor, borrow, borrow_to_write, numpy_of

_T = TypeVar("_T")


class ModelProto(Protocol):
    def SerializeToString(self) -> bytes: ...


ModelSource = PathLike | bytes | ModelProto
Sizes = Mapping[str, int | range]


class Session:
    """A model that is compiled for devices. Any number of threads may run it at once.

    Args:
        model: An ONNX file or a compiled file, its bytes, or an `onnx.ModelProto`.
        device: In order of priority, such as "cuda,cpu".
        threads: The size of the thread pool, which sessions of the same size share.
        runtime: Instead, for all other settings of the process.
        timeout: The seconds after which a run ends with `TimedOutError`.
        fallback: Whether a node that those devices decline may run on the host.
        exact, deterministic: Passes over the devices that do not promise such results.
        pins: Names of nodes, each with the device that must run it.
        constants: Inputs that never change, such as a graph's edges. Their elements are shared.
        carry: Keeps state between runs: the key/value cache, or these outputs as these inputs.
        optimization_level: From 0 to 3.
        aggressive: Allows arithmetic to be reordered further.
        precision: The arithmetic for float32 work.
        verify: Compares every kernel that runs with the `reference` device.
        options: Those of the device's own.
    """

    def __init__(
        self,
        model: ModelSource,
        device: str = "auto",
        *,
        threads: int | None = None,
        runtime: Runtime | None = None,
        timeout: float | None = None,
        fallback: bool = True,
        exact: bool = False,
        deterministic: bool = False,
        pins: Mapping[str, str] | None = None,
        constants: Mapping[str, object] | None = None,
        carry: bool | Mapping[str, str] = False,
        optimization_level: int = 2,
        aggressive: bool = False,
        precision: Literal["model", "tf32", "bf16", "fp16", "int8"] = "model",
        verify: bool = False,
        options: Mapping[str, object] | None = None,
    ) -> None:
        if not isinstance(device, str):
            raise InvalidArgumentError(f"device must be a name such as 'cpu', not a {type(device).__name__}")
        if runtime is not None and threads is not None:
            raise InvalidArgumentError("a runtime has its own threads. Give them to Runtime instead")
        if timeout is not None and not (isinstance(timeout, numbers.Real) and 0 < timeout < math.inf):
            raise InvalidArgumentError(f"timeout is {timeout!r}, but must be a positive number of seconds")
        self._timeout = timeout
        self._cancellations = 0
        self._runtime = runtime or shared_runtime(threads)
        self._model = _load(model).link(self._runtime._native)
        if carry:
            self._model = self._model.carrying({} if carry is True else dict(carry))
        given = {key: _option_text(value) for key, value in (options or {}).items()}
        self._options = _native.Options(optimization_level, aggressive, precision, verify, given)

        self._constants = self._borrow_constants(constants or {})
        fixed = self._model
        if self._constants:
            fixed = fixed.fixing({name: constant._native for name, constant in self._constants.items()})
        self._arguments = {
            "device": device,
            "timeout": timeout,
            "fallback": fallback,
            "exact": exact,
            "deterministic": deterministic,
            "pins": dict(pins or {}),
            "constants": {name: constant.numpy() for name, constant in self._constants.items()},
            "optimization_level": optimization_level,
            "aggressive": aggressive,
            "precision": precision,
            "verify": verify,
            "options": given,
        }
        try:
            self._compiled = _native.CompiledModel(
                self._runtime._native,
                fixed,
                self._options,
                checked_text(device),
                not fallback,
                dict(pins or {}),
                exact,
                deterministic,
            )
        finally:
            forward_log()

        signature = fixed.signature()
        self._inputs = {record["name"]: port_from(record) for record in signature["inputs"]}
        self._outputs = {record["name"]: port_from(record) for record in signature["outputs"]}
        self._usual_outputs = [record["name"] for record in signature["outputs"] if not record["carried"]]
        self._draws_random_numbers = bool(signature["draws_random_numbers"])
        self._has_state = any(port.carried for port in self._inputs.values())
        self._contexts: list[_native.Context] = []
        # Taking from a list needs no lock, which a fork could leave locked.
        self._idle = [self._add_context()]

    def get_inputs(self) -> list[Port]:
        return list(self._inputs.values())

    def get_outputs(self) -> list[Port]:
        return list(self._outputs.values())

    def run(
        self,
        output_names: Sequence[str] | None,
        input_feed: Mapping[str, object],
        run_options: None = None,
        *,
        out: Mapping[str, object] | None = None,
    ) -> list[Any]:
        """Gives these outputs, or all that are not carried, as NumPy arrays.

        An input is a NumPy array, a DLPack tensor, a `Tensor`, or Python's numbers. A sequence is a list of
        those, and an absent optional is None. An output that is in `out` is written there, and returned.
        """
        if run_options is not None:
            raise UnsupportedError("ONNX Runtime's run options do not apply")
        return self._run(output_names, input_feed, out or {}, None, numpy_of)

    def run_tensors(
        self,
        output_names: Sequence[str] | None,
        input_feed: Mapping[str, object],
        *,
        device: str = "host",
    ) -> list[Any]:
        """The same, but gives a `Tensor` on `device` for each array."""
        opened = None if device == "host" else self._runtime._native.open(device)
        return self._run(
            output_names, input_feed, {}, opened, lambda each: Tensor(each, self._runtime, opened)
        )

    def cancel(self) -> None:
        """Has the runs that other threads are in end with `CancelledError`. Later runs are not affected."""
        self._cancellations += 1
        for context in self._contexts:
            context.cancel()

    def reset_state(self) -> None:
        """Forgets what `carry` has kept."""
        context = self._take_context()
        try:
            context.reset_state()
        finally:
            self._put_back(context)

    def warm_up(self, sizes: Sizes) -> None:
        """Compiles all that runs need for these sizes of each symbolic dimension."""
        try:
            self._compiled.warm_up(_ranges(sizes))
        finally:
            forward_log()

    def save(self, path: PathLike, target: str, sizes: Sizes | None = None) -> None:
        """Writes a compiled file for a target such as "cpu" or "cuda:sm_90"."""
        path = checked_path(path)
        if not _names_compiled_file(path):
            raise InvalidArgumentError(f"'{path}' must end in .bpc to be a compiled file")
        if self._constants:
            raise UnsupportedError("a compiled file cannot hold the session's constants")
        try:
            self._model.precompile(self._runtime._native, self._options, target, _ranges(sizes or {})).save(
                path
            )
        finally:
            forward_log()

    def explain(self) -> Explanation:
        """Where each node runs and why. It prints as a table."""
        return read(Explanation, self._compiled.explain())

    def statistics(self) -> ModelStats:
        return read(ModelStats, self._compiled.statistics())

    @property
    def runtime(self) -> Runtime:
        return self._runtime

    def profile(self) -> Profile:
        """For a `with` block. It sees all sessions that share this one's runtime."""
        return self._runtime.profile()

    def __reduce__(self) -> tuple[Any, ...]:
        """The pickle holds the whole model, and no state. It is compiled again where it is restored."""
        return _restored, (self._model.serialize(), self._runtime._settings, self._arguments)

    def _borrow_constants(self, constants: Mapping[str, object]) -> dict[str, Tensor]:
        elements = {record["name"]: record.get("element") for record in self._model.signature()["inputs"]}
        return {
            name: _naming("input", name, borrow, value, self._runtime, elements.get(name))
            for name, value in constants.items()
        }

    def _add_context(self) -> _native.Context:
        context = _native.Context(self._compiled)
        if self._timeout is not None:
            context.set_timeout(self._timeout)
        self._contexts.append(context)
        return context

    def _take_context(self) -> _native.Context:
        try:
            return self._idle.pop()
        except IndexError:
            if self._has_state:
                raise InvalidArgumentError(
                    "a session that carries state serves one thread at a time"
                ) from None
            return self._add_context()

    def _put_back(self, context: _native.Context) -> None:
        # Whatever keeps it from letting go has ended the run too, and is reported from there.
        with contextlib.suppress(UnavailableError):
            context.unbind()
        self._idle.append(context)
        forward_log()

    def _run(
        self,
        output_names: Sequence[str] | None,
        feed: Mapping[str, object],
        out: Mapping[str, object],
        device: _native.Device | None,
        convert: Callable[[_native.Tensor], object],
    ) -> list[Any]:
        if isinstance(output_names, str | dict) or not hasattr(feed, "items"):
            raise InvalidArgumentError(
                "run takes a list of outputs' names or None, and then a dict of inputs"
            )
        earlier_cancellations = self._cancellations
        names = output_names or self._usual_outputs
        # A run that is refused must not advance the state.
        for name in names:
            _port_named(self._outputs, name, "output")
        context = self._take_context()
        try:
            for name, value in feed.items():
                self._bind_input(context, name, value)
            for name, target in out.items():
                borrowed = _naming("output", name, borrow_to_write, target, self._runtime)
                context.bind_output(name, _ordered(context, borrowed))
            placed = set() if device is None else self._bind_outputs_on(device, context, names)
            # The context knows only of those that come while it runs.
            if self._cancellations != earlier_cancellations:
                raise CancelledError("the run was cancelled")
            context.run()

            def finish(name: str, native: _native.Tensor) -> object:
                return convert(native if device is None or name in placed else native.to(device))

            return [out[name] if name in out else _each(context.output(name), name, finish) for name in names]
        finally:
            self._put_back(context)

    def _bind_input(self, context: _native.Context, name: str, value: object) -> None:
        port = _port_named(self._inputs, name, "input")

        def native_of(item: object) -> _native.Tensor:
            return _ordered(context, _naming("input", name, borrow, item, self._runtime, port.element))

        if port.sequence and isinstance(value, list | tuple):
            context.bind_sequence(name, [native_of(item) for item in value])
        elif value is not None:
            context.bind_input(name, native_of(value))

    def _bind_outputs_on(
        self, device: _native.Device, context: _native.Context, names: Sequence[str]
    ) -> set[str]:
        """Gives those whose shapes are known ahead of the run."""
        placed = set()
        for name in names:
            port = self._outputs[name]
            if port.element and not port.sequence and not port.optional:
                with contextlib.suppress(UnsupportedError):
                    context.bind_output(
                        name, _native.Tensor.allocate(device, port.element, context.output_shape(name))
                    )
                    placed.add(name)
        return placed


def explain(model: ModelSource, device: str = "auto", **arguments: Any) -> Explanation:
    """Where each node would run, and why. It takes the arguments of `Session`."""
    return Session(model, device, **arguments).explain()


class _CompiledBytes(bytes):
    """From a pickle, which is trusted as a compiled file is."""


def _names_compiled_file(path: str) -> bool:
    """A compiled file holds machine code, so no file is taken for one by its content."""
    return path.endswith(".bpc")


def _load(model: ModelSource) -> _native.Model:
    if isinstance(model, str | os.PathLike):
        path = checked_path(model)
        return (_native.Model.load_compiled if _names_compiled_file(path) else _native.Model.load)(path)
    if isinstance(model, _CompiledBytes):
        return _native.Model.parse_compiled(bytes(model))
    if isinstance(model, bytes | bytearray | memoryview):
        return _native.Model.parse(bytes(model))
    if hasattr(model, "SerializeToString"):
        return _native.Model.parse(model.SerializeToString())
    raise InvalidArgumentError(
        f"a model is a path, bytes or an onnx.ModelProto, not a {type(model).__name__}"
    )


class _Unrestored(Session):
    """Raises when it is used. A pool's worker that fails to unpickle its task leaves the caller waiting."""

    def __init__(self, failure: Error) -> None:
        self._failure = failure

    def __getattr__(self, name: str) -> Any:
        raise AttributeError(name) if name.startswith("__") else self._failure


def _restored(model: bytes, settings: tuple[Any, ...], arguments: dict[str, Any]) -> Session:
    try:
        return Session(_CompiledBytes(model), runtime=runtime_with(*settings), **arguments)
    except Error as failure:
        return _Unrestored(failure)


def _option_text(value: object) -> str:
    """As the command reads an options file."""
    if isinstance(value, Mapping):
        return ",".join(f"{key}={_option_text(item)}" for key, item in value.items())
    if isinstance(value, list | tuple):
        return ",".join(map(_option_text, value))
    return str(value).lower() if isinstance(value, bool) else str(value)


def _ranges(sizes: Sizes) -> list[tuple[str, int, int, int]]:
    spans = {name: each if isinstance(each, range) else range(each, each + 1) for name, each in sizes.items()}
    return [(name, span.start, span.stop - 1, span.step) for name, span in spans.items()]


def _port_named(ports: Mapping[str, Port], name: str, kind: str) -> Port:
    if name not in ports:
        known = ", ".join(map(repr, ports)) or "none"
        suggestion = _native.suggestion_for(str(name), list(ports))
        raise NotFoundError(f"the model has no {kind} {name!r}. It has {known}.{suggestion}")
    return ports[name]


def _naming(kind: str, name: str, function: Callable[..., _T], *arguments: object) -> _T:
    try:
        return function(*arguments)
    except Error as error:
        raise type(error)(f"{kind} {name!r}: {error}") from None


def _ordered(context: _native.Context, tensor: Tensor) -> _native.Tensor:
    """DLPack only promises that a GPU's tensor is ready for work on the default stream."""
    if tensor._is_foreign and tensor._device is not None:
        context.use_default_stream(tensor._device)
    return tensor._native


def _each(
    value: _native.Tensor | list[_native.Tensor] | None,
    name: str,
    finish: Callable[[str, _native.Tensor], object],
) -> object:
    if isinstance(value, list):
        return [finish(name, item) for item in value]
    return None if value is None else finish(name, value)
