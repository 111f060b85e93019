#include "caller.hpp"

#include "inputs.hpp"
#include "misspelling.hpp"

namespace backplane::cli {
namespace {

constexpr double settling_share = 0.1;
constexpr std::size_t least_runs = 3;
/// Keeps the list of times from showing in the peak memory of a tiny model.
constexpr std::size_t most_runs = 100'000;

/// Moves an input from `inputs` into the model.
Model with_constant(const Model& model, const std::string& name, std::vector<NamedValue>& inputs) {
    const auto input = std::ranges::find(inputs, name, &NamedValue::name);
    if (input == inputs.end()) {
        std::vector<std::string> names(inputs.size());
        std::ranges::transform(inputs, names.begin(), &NamedValue::name);
        fail(ErrorCode::not_found, "--constant names '", name, "', which is no input tensor of the model. ",
             choices_text(name, names));
    }
    if (input->value.kind() != PortValue::Kind::tensor)
        fail(ErrorCode::invalid_argument, "--constant names '", name, "', which is no tensor");
    Model fixed = model.fixing(name, input->value.tensors().front());
    inputs.erase(input);
    return fixed;
}

}  // namespace

double Caller::run() {
    bind_inputs(context, first_state);
    const Stopwatch running;
    context.run();
    return running.milliseconds();
}

void Caller::settle(const RepeatArguments& arguments) {
    if (arguments.runs) return;
    for (const Stopwatch settling; settling.milliseconds() < arguments.seconds * 1000 * settling_share;)
        run();
}

Timings Caller::time_runs(const RepeatArguments& arguments, Progress* progress) {
    const double budget_ms = arguments.seconds * 1000;
    std::vector<double> times;
    const Stopwatch timing;
    const auto share_done = [&] {
        const auto share_of = [&](std::size_t runs) {
            return static_cast<double>(times.size()) / static_cast<double>(runs);
        };
        if (arguments.runs) return share_of(*arguments.runs);
        const double spent = budget_ms > 0 ? timing.milliseconds() / budget_ms : 1;
        return std::clamp(spent, share_of(most_runs), share_of(least_runs));
    };
    while (share_done() < 1) {
        if (progress != nullptr) progress->show("timing", share_done());
        times.push_back(run());
    }
    const double rate = static_cast<double>(times.size()) * 1000 / timing.milliseconds();
    return {std::move(times), rate};
}

// The model is let go of: it holds folded weights, which a server would not keep.
Workload::Workload(Session& session, Subject subject, const RepeatArguments& arguments)
    : session_(session),
      subject_(std::move(subject)),
      arguments_(arguments),
      compiled_(session.compile(prepare())) {}

Model Workload::prepare() {
    Model model = session_.load(subject_.model);
    signature_ = model.signature();
    const Stopwatch reading;
    inputs_ = subject_.data_sets.empty()
                  ? random_inputs(signature_.inputs, arguments_.random)
                  : read_data_set(subject_.data_sets.front(), "input", signature_.inputs);
    inputs_ms_ = reading.milliseconds();
    for (const std::string& name : arguments_.constants) model = with_constant(model, name, inputs_);
    return model;
}

Caller Workload::make_caller() {
    Caller caller{session_.context_for(compiled_)};
    bind_inputs(caller.context, inputs_);
    std::ranges::copy_if(inputs_, std::back_inserter(caller.first_state), [&](const NamedValue& input) {
        return std::ranges::find(signature_.inputs, input.name, &Port::name)->carried;
    });
    session_.progress().show("warming up");
    if (subject_.data_sets.empty())
        warm_up_on_random_inputs(caller.context, signature_.inputs, arguments_.random, session_);
    caller.context.run();
    return caller;
}

void Workload::place_tensors(Caller& caller) const {
    const std::vector<std::string> devices = devices_of(compiled_);
    if (!arguments_.resident || devices.empty()) return;
    const Device device = session_.runtime().open(devices.front());
    std::vector<NamedValue> outputs;
    for (const Port& port : signature_.outputs) {
        const PortValue value = caller.context.output_value(port.name);
        if (!port.carried && value.kind() == PortValue::Kind::tensor)
            outputs.push_back({port.name, PortValue::tensor(value.tensors().front().to(device))});
    }
    for (const auto& [name, value] : outputs) caller.context.bind_output(name, value.tensors().front());
    for (const auto& [name, value] : inputs_) {
        if (value.kind() == PortValue::Kind::tensor)
            caller.context.bind_input(name, value.tensors().front().to(device));
    }
    caller.run();
}

std::string Workload::inputs_text() const {
    return subject_.data_sets.empty() ? random_inputs_text(signature_.inputs, arguments_.random)
                                      : subject_.data_sets.front().string();
}

std::vector<NamedValue> Workload::expected_outputs() const {
    if (subject_.data_sets.empty() || !std::filesystem::exists(subject_.data_sets.front() / "output_0.pb"))
        return {};
    return read_data_set(subject_.data_sets.front(), "output", signature_.outputs);
}

}  // namespace backplane::cli
