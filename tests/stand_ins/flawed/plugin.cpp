// A correct device that takes add, mul, div, max and gather in f32, i32 and i64, until the variable
// STAND_IN_FAULT plants one of the faults that `has` and `pass_through` name in this folder.

#include "kernel.hpp"

namespace flawed {
namespace {

HardwareCapability capability() {
    return {.data_types = {DataType::f32, DataType::i32, DataType::i64},
            .operations = {"add", "mul", "div", "max", "gather"},
            .exact = true,
            .deterministic = true,
            .options = {"label"}};
}

class Provider final : public CustomHardwareProvider {
public:
    [[nodiscard]] std::string name() const override { return "flawed"; }
    [[nodiscard]] HardwareCapability capability() const override { return flawed::capability(); }

    void initialize() override {
        pass_through("initialize");
        static std::atomic<int> starts = 0;
        if (++starts > 1 && has("starts_only_once")) fail(ErrorCode::unavailable, "the device is busy");
    }
    void shutdown() noexcept override { pass_through("shutdown"); }

    [[nodiscard]] Support supports(const Graph& graph, const Node& node,
                                   const CompilationOptions&) const override {
        const HardwareCapability units = capability();
        if (has("claims_nothing") || std::ranges::count(units.operations, name_of(node)) == 0 ||
            std::ranges::count(units.data_types, graph.type(node.output()).element) == 0) {
            return Support::no("there is no unit for it");
        }
        return Support::native();
    }

    std::unique_ptr<CustomKernel> compile(const Graph& subgraph, const CompilationOptions& options,
                                          const Services& services) override {
        pass_through("compile");
        services.cancellation.throw_if_requested();
        if (has("fails_with_any_bytes")) {
            fail(ErrorCode::compile_failed, "<a b=\"&\">]]> \x01\x1b[2J\n\xff\xfe \xef\xbf\xbf caf\xc3\xa9");
        }
        if (has("fails_with_label") && options.provider_options.contains("label")) {
            fail(ErrorCode::compile_failed, "label ", options.provider_options.at("label"), " at level ",
                 options.optimization_level);
        }
        for (const Node& node : subgraph.nodes) {
            if (has("claims_what_it_cannot_compile") && node.op == Op::div) {
                fail(ErrorCode::compile_failed, "no instruction matches div");
            }
            if (has("leaks_weight") && node.weight) leak(node.weight);
        }
        return std::make_unique<Kernel>(memory_, subgraph, true);
    }

    std::unique_ptr<CustomKernel> deserialize(std::span<const std::byte> bytes, const Graph& subgraph,
                                              const CompilationOptions&, const Services&) override {
        const auto header = std::as_bytes(std::span(Kernel::saved_header));
        if (bytes.size() != header.size() + 1 || !std::ranges::equal(bytes.first(header.size()), header) ||
            bytes.back() > std::byte{1}) {
            pass_through("foreign_bytes");
            fail(ErrorCode::invalid_argument, "these bytes are not a saved kernel");
        }
        return std::make_unique<Kernel>(memory_, subgraph, bytes.back() == std::byte{1});
    }

    DeviceMemory& memory() override { return memory_; }
    std::unique_ptr<Stream> create_stream() override {
        return std::make_unique<QueueStream>(memory_.make_queue());
    }

private:
    static void leak(const Weight& weight) {
        static std::mutex mutex;
        static auto* const kept = new std::vector<Weight>;
        const std::scoped_lock lock(mutex);
        kept->push_back(weight);
    }

    Memory memory_;
};

class Discovery final : public HardwareDiscovery {
public:
    std::vector<HardwareDevice> discover_devices() override {
        pass_through("discovery");
        return {{.name = "Device with planted faults",
                 .vendor = "Backplane",
                 .realization = Realization::stand_in,
                 .capability = capability()}};
    }

    std::unique_ptr<CustomHardwareProvider> create_provider(std::uint32_t) override {
        return std::make_unique<Provider>();
    }
};

[[gnu::destructor]] void unload() {
    pass_through("unloading");
}

}  // namespace
}  // namespace flawed

BACKPLANE_EXPORT_PLUGIN(flawed::Discovery)
