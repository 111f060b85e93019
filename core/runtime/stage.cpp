#include "runtime/stage.hpp"

#include <backplane/graph/operations.hpp>

#include "interpreter/reference.hpp"
#include "partition/costs.hpp"
#include "partition/fusion_rules.hpp"
#include "passes/custom_nodes.hpp"
#include "passes/passes.hpp"
#include "runtime/device_options.hpp"
#include "runtime/setback.hpp"
#include "support/blame.hpp"
#include "verify/verifier.hpp"

namespace backplane::core {
namespace {

using Clock = std::chrono::steady_clock;

Integers values_of(const std::vector<std::string>& names, const SymbolValues& symbols) {
    Integers values;
    values.reserve(names.size());
    for (const std::string& name : names) values.push_back(evaluate(Dim::symbol(name), symbols));
    return values;
}

std::vector<Origin> origins_of(const Graph& subgraph) {
    std::vector<Origin> origins;
    std::set<Origin> seen;
    for (const Node& node : subgraph.nodes) {
        if (node.op == Op::constant) continue;
        std::ranges::copy_if(node.origins, std::back_inserter(origins),
                             [&](const Origin& origin) { return seen.insert(origin).second; });
    }
    return origins;
}

KernelInfo outline(const Graph& subgraph) {
    KernelInfo info;
    std::set<std::string_view> seen;
    for (const Node& node : subgraph.nodes) {
        if (node.op == Op::constant) continue;
        if (seen.insert(name_of(node)).second) info.operations.emplace_back(name_of(node));
        if (!node.origins.empty()) info.name = node.origins.back().name;
        if (!rule_of(node).empty()) info.steps.push_back(step_of_fused(node));
    }
    for (const ValueId input : subgraph.inputs) info.inputs.push_back(concatenate(subgraph.type(input)));
    for (const ValueId output : subgraph.outputs) info.outputs.push_back(concatenate(subgraph.type(output)));
    return info;
}

/// Credits the provider's step for these nodes to the rule, or adds one if the provider tells of none.
void add_fused_step(std::vector<KernelStep>& steps, const KernelStep& fused) {
    const auto covers = [&](const KernelStep& step) {
        return std::ranges::all_of(
            fused.nodes, [&](const std::string& node) { return std::ranges::count(step.nodes, node) != 0; });
    };
    const auto step = std::ranges::find_if(steps, covers);
    if (step == steps.end()) return steps.push_back(fused);
    if (!step->rule.empty()) return;
    step->rule = fused.rule;
    step->saved_bytes = fused.saved_bytes;
    step->saved_bytes_formula = fused.saved_bytes_formula;
}

}  // namespace

Kernel::Kernel(std::shared_ptr<Device> device, const Graph& subgraph, KernelCompiler& compiler,
               const Services& services)
    : device_(std::move(device)),
      nodes_(origins_of(subgraph)),
      weight_bytes_(weight_bytes(subgraph)),
      symbols_(symbols_of(subgraph)),
      known_(outline(subgraph)) {
    const CompilationOptions options = options_for(*device_, compiler.options());
    const Clock::time_point start = Clock::now();
    load([&] {
        code_ = blaming("compiling for", device_->id(),
                        [&] { return compiler.obtain(*device_, subgraph, services); });
    });
    known_.compile_ms = std::chrono::duration<double, std::milli>(Clock::now() - start).count();
    if (options.verify && device_->provider().name() != reference_plugin_name) {
        const Suspect suspect{device_->details(), device_->provider(), options};
        verifier_ = std::make_shared<const Verifier>(suspect, subgraph, compiler.findings());
    }
}

Kernel::Kernel(std::shared_ptr<Device> device, const Graph& subgraph, std::unique_ptr<CustomKernel> code)
    : device_(std::move(device)),
      code_(std::move(code)),
      symbols_(symbols_of(subgraph)),
      known_(outline(subgraph)),
      is_the_hosts_(true) {}

Integers Kernel::arguments(const SymbolValues& symbols) const {
    return values_of(symbols_, symbols);
}

void Kernel::load(const std::function<void()>& call) const {
    if (is_the_hosts_) return call();
    noting_setbacks(*device_, nodes_, call);
    if (device_->budget() != nullptr) charge_.set(code_->memory_use().value_or(weight_bytes_));
}

void Kernel::warm_up(const SymbolValues& symbols, const Services& services) const {
    load([&] { code_->warm_up(arguments(symbols), services); });
}

std::unique_ptr<KernelState> Kernel::prepare(const Integers& arguments, const Services& services) const {
    std::unique_ptr<KernelState> state;
    load([&] { state = code_->prepare(arguments, services); });
    return state;
}

void Kernel::execute(const Execution& execution) const {
    if (!verifier_) return launch(execution);
    // The inputs are compared afterwards.
    Execution sparing = execution;
    sparing.expiring = {};
    verifier_->watch(sparing, [&] { launch(sparing); });
}

void Kernel::launch(const Execution& execution) const {
    if (is_the_hosts_) return code_->execute(execution);
    const Span span(device_->host_log.get(), OperationKind::other, "kernel on ", device_->id());
    const Clock::time_point start = Clock::now();
    noting_setbacks(*device_, nodes_, [&] {
        blaming("running on", device_->id(), [&] {
            if (device_->kernel_times.is_recording()) return launch_and_time(execution);
            code_->execute(execution);
        });
    });
    std::optional<std::chrono::nanoseconds> duration;
    if (execution.stream == nullptr) duration = Clock::now() - start;
    times_.record(duration);
    device_->times.record(duration);
}

/// The host's clock tells the time of queued work only if it waits before and after.
void Kernel::launch_and_time(const Execution& execution) const {
    KernelStep whole{.name = concatenate("kernel ", number_), .description = list_text(known_.operations)};
    for (const Origin& node : nodes_) whole.nodes.push_back(node.name);
    if (execution.stream != nullptr) execution.stream->synchronize();
    const auto timer = device_->kernel_times.time(whole);
    code_->execute(execution);
    if (execution.stream != nullptr) execution.stream->synchronize();
}

KernelReport Kernel::report() const {
    KernelInfo info = code_->info();
    if (info.name.empty()) info.name = known_.name;
    if (info.provider.empty()) info.provider = device_->provider().name();
    if (info.operations.empty()) info.operations = known_.operations;
    if (info.inputs.empty()) info.inputs = known_.inputs;
    if (info.outputs.empty()) info.outputs = known_.outputs;
    if (!info.estimated_memory_bytes) info.estimated_memory_bytes = code_->memory_use();
    for (const KernelStep& fused : known_.steps) add_fused_step(info.steps, fused);
    if (!info.compile_ms) info.compile_ms = known_.compile_ms;
    return {device_->id(), std::move(info), code_->statistics().value_or(times_.kernel_stats())};
}

Stage::Stage(std::shared_ptr<Device> device, Subgraph subgraph, std::shared_ptr<KernelCompiler> compiler,
             const Services& services)
    : device_(std::move(device)),
      compiler_(std::move(compiler)),
      nodes_(origins_of(subgraph.graph)),
      inputs_(std::move(subgraph.inputs)),
      outputs_(std::move(subgraph.outputs)) {
    if (device_->capability().static_shapes_only) symbols_ = symbols_of(subgraph.graph);
    if (!symbols_.empty()) {
        const CompilationOptions options = options_for(*device_, compiler_->options());
        for (const std::string& open : device_->provider().open_symbols(subgraph.graph, options))
            std::erase(symbols_, open);
    }
    if (symbols_.empty()) {
        for_all_shapes_ = compile(subgraph.graph, services);
    } else {
        subgraph_ = std::move(subgraph.graph);
    }
}

Stage::Stage(std::shared_ptr<Device> device, Subgraph subgraph, std::unique_ptr<CustomKernel> driver)
    : device_(std::move(device)),
      nodes_(origins_of(subgraph.graph)),
      inputs_(std::move(subgraph.inputs)),
      outputs_(std::move(subgraph.outputs)),
      for_all_shapes_(std::make_shared<const Kernel>(device_, subgraph.graph, std::move(driver))) {}

std::shared_ptr<const Kernel> Stage::kernel_for(const SymbolValues& symbols,
                                                const CompileTerms& terms) const {
    if (for_all_shapes_) return for_all_shapes_;
    return by_shape_.find_or_compile(values_of(symbols_, symbols), terms, [&] {
        Substitution fixed;
        for (const std::string& name : symbols_) fixed.emplace(name, symbols.at(name));
        return compile(substitute_symbols(subgraph_, fixed), terms.services);
    });
}

std::vector<std::shared_ptr<const Kernel>> Stage::kernels() const {
    return for_all_shapes_ ? std::vector{for_all_shapes_} : by_shape_.variants();
}

std::shared_ptr<const Kernel> Stage::compile(const Graph& subgraph, const Services& services) const {
    return std::make_shared<const Kernel>(device_, subgraph, *compiler_, services);
}

}  // namespace backplane::core
