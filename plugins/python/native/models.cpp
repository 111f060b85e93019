#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/tuple.h>

#include <backplane/precision_names.hpp>

#include "interruption.hpp"

namespace backplane::python {
namespace {

using Names = std::map<std::string, std::string>;
using Ranges = std::vector<std::tuple<std::string, std::int64_t, std::int64_t, std::int64_t>>;

std::vector<SymbolRange> ranges_from(const Ranges& given) {
    std::vector<SymbolRange> ranges;
    ranges.reserve(given.size());
    for (const auto& [symbol, first, last, step] : given) ranges.push_back({symbol, first, last, step});
    return ranges;
}

Model parse(const nb::bytes& bytes, bool is_compiled) {
    const std::span content(static_cast<const std::byte*>(bytes.data()), bytes.size());
    const std::shared_ptr<const void> owner(bytes.inc_ref().ptr(), [](PyObject* object) {
        const nb::gil_scoped_acquire lock;
        Py_DECREF(object);
    });
    const LibraryCall call;
    return is_compiled ? Model::parse_compiled(content, owner) : Model::parse(content, owner, {});
}

nb::bytes serialize(const Model& model) {
    std::string bytes;
    {
        const LibraryCall call;
        bytes = model.serialize();
    }
    return nb::bytes(bytes.data(), bytes.size());
}

Model carrying(const Model& model, const Names& inputs_by_output) {
    std::vector<Carry> pairs;
    pairs.reserve(inputs_by_output.size());
    for (const auto& [output, input] : inputs_by_output) pairs.push_back({output, input});
    return model.carrying(pairs);
}

void make_options(CompilationOptions* place, int level, bool aggressive, const std::string& precision,
                  bool verify, const Names& provider_options) {
    new (place) CompilationOptions{.optimization_level = level,
                                   .aggressive = aggressive,
                                   .precision = precision_named(precision),
                                   .provider_options = {provider_options.begin(), provider_options.end()},
                                   .verify = verify};
}

void compile(CompiledModel* place, const Runtime& runtime, const Model& model,
             const CompilationOptions& options, const std::string& devices, bool no_fallback,
             const Names& pins, bool exact, bool deterministic) {
    const Placement placement{.devices = devices,
                              .no_fallback = no_fallback,
                              .pins = {pins.begin(), pins.end()},
                              .exact = exact,
                              .deterministic = deterministic};
    interruptibly([&](const Monitor& monitor) {
        new (place) CompiledModel(runtime, model, placement, options, monitor);
    });
}

Model with_kernels(const Model& model, const Runtime& runtime, const CompilationOptions& options,
                   const std::string& target, const Ranges& ranges) {
    return interruptibly([&](const Monitor& monitor) {
        return precompile(runtime, model, {target, ranges_from(ranges)}, options, monitor).model;
    });
}

void warm_up(const CompiledModel& model, const Ranges& ranges) {
    interruptibly([&](const Monitor& monitor) { model.warm_up(ranges_from(ranges), monitor); });
}

void run(Context& context) {
    interruptibly([&](const Monitor&) { context.run(); }, context.get());
}

Sizes output_shape(Context& context, const std::string& name) {
    return interruptibly([&](const Monitor&) { return context.output_shape(name); }, context.get());
}

/// A tensor, a list of them, or None.
nb::object output_of(const Context& context, const std::string& name) {
    const PortValue value = [&] {
        const LibraryCall call;
        return context.output_value(name);
    }();
    if (value.kind() == PortValue::Kind::nothing) return nb::none();
    return value.kind() == PortValue::Kind::tensor ? nb::cast(value.tensors().front())
                                                   : nb::cast(value.tensors());
}

}  // namespace

void add_models(nb::module_& module) {
    nb::class_<CompilationOptions>(module, "Options").def("__init__", make_options);

    nb::class_<Model>(module, "Model")
        .def_static("load", &Model::load, Unlocked())
        .def_static("load_compiled", &Model::load_compiled, Unlocked())
        .def_static("parse", [](const nb::bytes& bytes) { return parse(bytes, false); })
        .def_static("parse_compiled", [](const nb::bytes& bytes) { return parse(bytes, true); })
        .def("serialize", serialize)
        .def("save", &Model::save, Unlocked())
        .def("link", &Model::link, Unlocked())
        .def("fixing", nb::overload_cast<const std::map<std::string, Tensor>&>(&Model::fixing, nb::const_),
             Unlocked())
        .def("carrying", carrying, Unlocked())
        .def("precompile", with_kernels)
        .def("signature", [](const Model& model) { return record_from(bp_model_signature, model.get()); });

    nb::class_<CompiledModel>(module, "CompiledModel")
        .def("__init__", compile)
        .def("warm_up", warm_up)
        .def("explain",
             [](const CompiledModel& model) { return record_from(bp_compiled_model_explain, model.get()); })
        .def("statistics", [](const CompiledModel& model) {
            return record_from(bp_compiled_model_statistics, model.get());
        });

    nb::class_<Context>(module, "Context")
        .def(nb::init<const CompiledModel&>(), Unlocked())
        .def("bind_input", nb::overload_cast<const std::string&, const Tensor&>(&Context::bind_input),
             Unlocked())
        .def("bind_sequence",
             [](Context& context, const std::string& name, const std::vector<Tensor>& tensors) {
                 context.bind_input(name, PortValue::sequence(tensors));
             })
        .def("bind_output", &Context::bind_output)
        .def("output_shape", output_shape)
        .def(
            "use_default_stream",
            [](Context& context, const Device& device) { context.use_stream(device, nullptr); }, Unlocked())
        .def("set_timeout",
             [](Context& context, double seconds) {
                 context.set_timeout(std::chrono::duration<double>(seconds));
             })
        .def("run", run)
        .def("cancel", &Context::cancel)
        .def("output", output_of)
        .def("unbind", &Context::unbind)
        .def("reset_state", &Context::reset_state, Unlocked());
}

}  // namespace backplane::python
