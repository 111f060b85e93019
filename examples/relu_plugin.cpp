// A whole plugin: a device that computes f32 relu in host memory. Every other node falls back.

#include <backplane/sdk.hpp>

namespace {

using namespace backplane;

class ReluKernel final : public CustomKernel {
public:
    void execute(const Execution& execution) override {
        const float* x = host_address<float>(execution.inputs[0]);
        float* y = host_address<float>(execution.outputs[0]);
        for (std::size_t i = 0; i < execution.outputs[0].size / sizeof(float); ++i)
            y[i] = x[i] < 0 ? 0 : x[i];
    }
};

class ReluProvider final : public CustomHardwareProvider {
public:
    [[nodiscard]] std::string name() const override { return "relu"; }
    [[nodiscard]] HardwareCapability capability() const override {
        return {.data_types = {DataType::f32}, .operations = {"relu"}};
    }

    [[nodiscard]] Support supports(const Graph& graph, const Node& node,
                                   const CompilationOptions&) const override {
        const bool is_relu = node.op == Op::relu && graph.type(node.output()).element == DataType::f32;
        return is_relu ? Support::native() : Support::no("it computes only f32 relu");
    }
    [[nodiscard]] GroupSupport supports_group(const Graph& subgraph,
                                              const CompilationOptions&) const override {
        if (subgraph.inputs.empty()) return {0, "it reads no constants"};
        return {1, "it runs one node at a time"};
    }
    std::unique_ptr<CustomKernel> compile(const Graph&, const CompilationOptions&, const Services&) override {
        return std::make_unique<ReluKernel>();
    }
};

class ReluDiscovery final : public HardwareDiscovery {
public:
    std::vector<HardwareDevice> discover_devices() override {
        return {{.name = "Example",
                 .realization = Realization::software,
                 .capability = ReluProvider().capability()}};
    }
    std::unique_ptr<CustomHardwareProvider> create_provider(std::uint32_t) override {
        return std::make_unique<ReluProvider>();
    }
};

}  // namespace

BACKPLANE_EXPORT_PLUGIN(ReluDiscovery);
