#pragma once

#include <cmath>

#include "runtime/async_context.hpp"

namespace backplane::testing {

/// How a probe device behaves, and what it has seen.
struct Probe {
    std::set<Op> taken{Op::sqrt};
    bp_memory_space space = BP_MEMORY_HOST;
    bool has_stream = false;
    bool static_shapes_only = false;
    std::uint64_t scratch_bytes = 0;
    std::optional<std::uint64_t> memory_use;
    std::vector<std::string> declared_options;
    CompilationOptions compiled_with;
    std::function<void(const Services&)> on_compile;
    std::function<void(const Execution&)> on_execute;
    std::atomic<int> prepared = 0;
    std::atomic<int> warmed_up = 0;
};

/// Takes the square root of its first input once for each node, and allocates nothing.
class ProbeKernel : public CustomKernel {
public:
    ProbeKernel(Probe& probe, std::size_t nodes) : probe_(probe), nodes_(nodes) {}

    std::unique_ptr<KernelState> prepare(std::span<const std::int64_t>, const Services&) override {
        ++probe_.prepared;
        auto state = std::make_unique<KernelState>();
        state->scratch_bytes = probe_.scratch_bytes;
        return state;
    }
    void warm_up(std::span<const std::int64_t>, const Services&) override { ++probe_.warmed_up; }
    [[nodiscard]] std::optional<std::uint64_t> memory_use() const override { return probe_.memory_use; }
    void execute(const Execution& execution) override {
        if (probe_.on_execute) probe_.on_execute(execution);
        for (std::size_t index = 0; index < execution.outputs[0].size / sizeof(float); ++index) {
            float value = host_address<float>(execution.inputs[0])[index];
            for (std::size_t node = 0; node < nodes_; ++node) value = std::sqrt(value);
            host_address<float>(execution.outputs[0])[index] = value;
        }
    }

private:
    Probe& probe_;
    std::size_t nodes_;
};

class ProbeProvider : public CustomHardwareProvider {
public:
    explicit ProbeProvider(Probe& probe) : probe_(probe), memory_(probe.space) {}

    [[nodiscard]] std::string name() const override { return "probe"; }
    [[nodiscard]] HardwareCapability capability() const override {
        return {.options = probe_.declared_options, .static_shapes_only = probe_.static_shapes_only};
    }
    [[nodiscard]] Support supports(const Graph&, const Node& node, const CompilationOptions&) const override {
        return probe_.taken.contains(node.op) ? Support::native() : Support::no("not a probe's job");
    }
    std::unique_ptr<CustomKernel> compile(const Graph& subgraph, const CompilationOptions& options,
                                          const Services& services) override {
        probe_.compiled_with = options;
        if (probe_.on_compile) probe_.on_compile(services);
        return std::make_unique<ProbeKernel>(probe_, subgraph.nodes.size());
    }
    DeviceMemory& memory() override { return memory_; }
    std::unique_ptr<Stream> create_stream() override {
        return probe_.has_stream ? std::make_unique<EagerStream>() : nullptr;
    }

private:
    struct Memory : HostMemory {
        explicit Memory(bp_memory_space claimed) : claimed_space(claimed) {}
        [[nodiscard]] bp_memory_space space() const override { return claimed_space; }
        bp_memory_space claimed_space;
    };
    struct EagerStream : Stream {
        std::unique_ptr<Event> record() override { return nullptr; }
        void synchronize() override {}
    };

    Probe& probe_;
    Memory memory_;
};

class ProbeDiscovery : public HardwareDiscovery {
public:
    ProbeDiscovery(Probe& probe, DeviceType type) : probe_(probe), type_(type) {}

    std::vector<HardwareDevice> discover_devices() override { return {{.name = "probe", .type = type_}}; }
    std::unique_ptr<CustomHardwareProvider> create_provider(std::uint32_t) override {
        return std::make_unique<ProbeProvider>(probe_);
    }

private:
    Probe& probe_;
    DeviceType type_;
};

/// A runtime with the probe devices `card`, an accelerator, and `socket`, a processor.
struct ProbeMachine {
    Probe card;
    Probe socket;
    std::vector<std::string> warnings;
    std::shared_ptr<core::Runtime> runtime = make_runtime({});

    std::shared_ptr<core::Runtime> make_runtime(const core::HostSettings& settings) {
        return std::make_shared<core::Runtime>(core::RuntimeSetup{
            .settings = settings,
            .log = [this](LogLevel, std::string_view message) { warnings.emplace_back(message); },
            .threads = 2,
            .built_ins = {{"card", std::make_shared<ProbeDiscovery>(card, DeviceType::gpu)},
                          {"socket", std::make_shared<ProbeDiscovery>(socket, DeviceType::cpu)}}});
    }

    /// A model that applies ONNX operators, one after another, to `x: f32[n]`, and gives `y`.
    [[nodiscard]] std::shared_ptr<const core::CompiledModel> compile(
        const std::vector<std::string>& ops, const core::CompileRequest& request = {}) const {
        core::SourceModel source{{{{"x", DataType::f32, Shape{Dim::symbol("n")}}}, {{"y"}}}, {{"", 17}}};
        std::string value = "x";
        for (const std::string& op : ops) {
            const std::string result = &op == &ops.back() ? "y" : value + "'";
            source.nodes.push_back(
                {.op_type = op, .inputs = {std::exchange(value, result)}, .outputs = {result}});
        }
        return std::make_shared<const core::CompiledModel>(runtime, core::Model(source), request,
                                                           core::CompileTerms{});
    }
};

inline core::SharedTensor filled(std::int64_t size, float value) {
    auto tensor =
        std::make_shared<const core::UserTensor>(core::allocate_tensor(nullptr, DataType::f32, {size}));
    std::fill_n(host_address<float>(tensor->buffer), size, value);
    return tensor;
}

}  // namespace backplane::testing
