#include <cctype>

#include <fmt/format.h>

#include "commands.hpp"
#include "input_files.hpp"
#include "inputs.hpp"
#include "json.hpp"
#include "session.hpp"
#include "terminal.hpp"

namespace backplane::cli {
namespace {

struct TensorSummary {
    DataType element = DataType::f32;
    Sizes shape;
    std::optional<double> min;  ///< These three are over the finite elements.
    std::optional<double> max;
    std::optional<double> mean;
    std::uint64_t not_finite = 0;
};

struct ValueSummary {
    std::string name;
    PortValue::Kind kind = PortValue::Kind::tensor;
    std::vector<TensorSummary> tensors;
    std::optional<std::string> file;
};

struct RunReport {
    std::vector<std::string> devices;
    std::vector<ValueSummary> inputs;
    std::vector<ValueSummary> outputs;
    double compile_ms = 0;
    double run_ms = 0;
};

void describe_fields(RecordOf<TensorSummary> auto& tensor, auto& field) {
    field("element", tensor.element);
    field("shape", tensor.shape);
    field("min", tensor.min);
    field("max", tensor.max);
    field("mean", tensor.mean);
    field("not_finite", tensor.not_finite);
}

void describe_fields(RecordOf<ValueSummary> auto& value, auto& field) {
    field("name", value.name);
    if (value.kind == PortValue::Kind::tensor) describe_fields(value.tensors.front(), field);
    if (value.kind == PortValue::Kind::sequence) field("tensors", value.tensors);
    if (value.kind == PortValue::Kind::nothing) field("absent", true);
    field("file", value.file);
}

void describe_fields(RecordOf<RunReport> auto& report, auto& field) {
    field("devices", report.devices);
    field("inputs", report.inputs);
    field("outputs", report.outputs);
    field("compile_ms", report.compile_ms);
    field("run_ms", report.run_ms);
}

TensorSummary summarise_tensor(const Tensor& tensor) {
    TensorSummary summary{tensor.element(), tensor.shape()};
    long double sum = 0;
    visit_elements(tensor, [&](auto elements) {
        for (const auto element : elements) {
            const auto value = static_cast<double>(element);
            if (!std::isfinite(value)) {
                ++summary.not_finite;
                continue;
            }
            summary.min = std::min(summary.min.value_or(value), value);
            summary.max = std::max(summary.max.value_or(value), value);
            sum += value;
        }
    });
    const std::uint64_t finite = tensor.element_count() - summary.not_finite;
    if (finite > 0) summary.mean = static_cast<double>(sum / static_cast<long double>(finite));
    return summary;
}

ValueSummary summarise(const NamedValue& named) {
    ValueSummary summary{named.name, named.value.kind()};
    std::ranges::transform(named.value.tensors(), std::back_inserter(summary.tensors), summarise_tensor);
    return summary;
}

/// A name that stays inside its folder, is neither hidden nor like a flag, and is not yet `taken`.
std::string file_stem(const std::string& name, std::set<std::string>& taken) {
    constexpr std::size_t longest = 200;
    std::string stem = name.empty() ? "_" : name.substr(0, longest);
    for (char& letter : stem) {
        const bool is_inner_mark = (letter == '.' || letter == '-') && &letter != stem.data();
        if (std::isalnum(static_cast<unsigned char>(letter)) == 0 && !is_inner_mark) letter = '_';
    }
    std::string unique = stem;
    for (int copy = 2; !taken.insert(unique).second; ++copy) unique = concatenate(stem, '_', copy);
    return unique;
}

/// What NumPy's files cannot hold is written as .pb.
std::string_view extension_for(const PortValue& value, const std::string& format) {
    const auto is_unknown_to_numpy = [](const Tensor& tensor) {
        return tensor.element() == DataType::bf16 || is_storage_only(tensor.element());
    };
    if (format == "pb" || value.kind() == PortValue::Kind::nothing ||
        std::ranges::any_of(value.tensors(), is_unknown_to_numpy)) {
        return ".pb";
    }
    return value.kind() == PortValue::Kind::sequence ? ".npz" : ".npy";
}

void save_outputs(const std::vector<NamedValue>& outputs, const std::vector<Port>& ports,
                  const RunArguments& arguments, RunReport& report) {
    std::error_code failure;
    std::filesystem::create_directories(arguments.output_folder, failure);
    if (failure) {
        fail(ErrorCode::io_failed, "cannot create the folder '", arguments.output_folder,
             "': ", failure.message());
    }
    std::set<std::string> taken;
    for (std::size_t i = 0; i < outputs.size(); ++i) {
        const auto& [name, value] = outputs[i];
        auto file = std::filesystem::path(arguments.output_folder) / file_stem(name, taken);
        file += extension_for(value, arguments.format);
        value.save(file,
                   {.name = name, .optional = ports[i].optional || value.kind() == PortValue::Kind::nothing});
        report.outputs[i].file = file.string();
    }
}

void print_elements(const TensorSummary& summary, const Tensor& tensor, const std::string& indent) {
    constexpr std::size_t shown = 8;
    constexpr int digits = 5;
    std::vector<std::string> first(std::min(shown, tensor.element_count()));
    for (std::size_t i = 0; i < first.size(); ++i) first[i] = element_text(tensor, i, digits);
    if (first.empty()) return;
    const bool is_abridged = first.size() < tensor.element_count();
    print_line(indent + joined(first) + (is_abridged ? ", ..." : ""));
    if (is_abridged && summary.mean) {
        print_line(fmt::format("{}min {:.5g}, max {:.5g}, mean {:.5g}", indent, *summary.min, *summary.max,
                               *summary.mean));
    }
    if (summary.not_finite > 0)
        print_line(indent + "NaN or infinite: " + counted(summary.not_finite, "element"));
}

void print_output(const ValueSummary& summary, const PortValue& value) {
    constexpr std::size_t tensors_shown = 8;
    print_line(
        fmt::format("{}: {}{}", summary.name, type_text(value), summary.file ? " -> " + *summary.file : ""));
    const std::vector<Tensor> tensors = value.tensors();
    if (value.kind() == PortValue::Kind::tensor) {
        print_elements(summary.tensors.front(), tensors.front(), "  ");
        return;
    }
    for (std::size_t i = 0; i < std::min(tensors.size(), tensors_shown); ++i) {
        print_line(fmt::format("  {}: {}", i, type_text(tensors[i])));
        print_elements(summary.tensors[i], tensors[i], "    ");
    }
    if (tensors.size() > tensors_shown) print_line("  ...");
}

}  // namespace

bool run(const SharedArguments& shared, const RunArguments& arguments) {
    Session session(shared);
    const Model model = session.load(arguments.model);
    const Signature signature = model.signature();
    const bool is_random = arguments.input_files.empty();
    const std::vector<NamedValue> inputs =
        is_random ? random_inputs(signature.inputs, arguments.random)
                  : read_inputs(signature.inputs, arguments.input_files, session.progress());
    RunReport report;
    const Stopwatch compiling;
    const CompiledModel compiled = session.compile(model);
    Context context = session.context_for(compiled);
    bind_inputs(context, inputs);
    if (is_random) {
        warm_up_on_random_inputs(context, signature.inputs, arguments.random, session);
    } else {
        session.warm_up(context);
    }
    report.compile_ms = compiling.milliseconds();

    session.progress().show("running");
    const Stopwatch running;
    context.run();
    report.run_ms = running.milliseconds();
    session.progress().hide();

    std::vector<NamedValue> outputs;
    outputs.reserve(signature.outputs.size());
    for (const Port& port : signature.outputs)
        outputs.push_back({port.name, context.output_value(port.name)});
    std::ranges::transform(inputs, std::back_inserter(report.inputs), summarise);
    std::ranges::transform(outputs, std::back_inserter(report.outputs), summarise);
    report.devices = devices_of(compiled);
    if (!arguments.output_folder.empty()) save_outputs(outputs, signature.outputs, arguments, report);

    if (shared.json) {
        print_json(report);
        return true;
    }
    if (is_random && !inputs.empty()) {
        print_line("Inputs are " + random_inputs_text(signature.inputs, arguments.random));
    }
    for (std::size_t i = 0; i < outputs.size(); ++i) print_output(report.outputs[i], outputs[i].value);
    print_line(fmt::format("Compiled in {} and ran in {}{}", time_text(report.compile_ms),
                           time_text(report.run_ms),
                           report.devices.empty() ? "" : " on " + joined(report.devices)));
    return true;
}

}  // namespace backplane::cli
