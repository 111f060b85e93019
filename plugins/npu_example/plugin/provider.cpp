// The root of the plugin: its discovery and its provider.

#include <charconv>

#include <backplane/sdk.hpp>

#include "compiler/compiler.hpp"
#include "compiler/support.hpp"
#include "plugin/kernel.hpp"
#include "plugin/operators.hpp"

namespace npu {
namespace {

using namespace backplane;

/// A provider option or a setting. All of the NPU's are whole numbers.
struct Parameter {
    const char* key;
    std::uint64_t least;
    std::uint64_t most;
    std::uint64_t preset;

    [[nodiscard]] std::uint64_t parse(std::string_view text) const {
        std::uint64_t number = 0;
        const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
        if (error != std::errc() || end != text.data() + text.size() || number < least || number > most) {
            fail(ErrorCode::invalid_argument, key, " must be a whole number from ", least, " to ", most,
                 ", not '", text, "'");
        }
        return number;
    }

    [[nodiscard]] std::uint64_t in(const CompilationOptions& options) const {
        const auto found = options.provider_options.find(key);
        return found != options.provider_options.end() ? parse(found->second) : preset;
    }
};

// What changes a compilation is an option. What changes the open device is a setting.
constexpr Parameter most_nodes_option{"most_nodes", 1, 32, 32};
constexpr Parameter compile_delay_option{"compile_delay_ms", 0, 60'000, 0};
constexpr Parameter watchdog_setting{"watchdog_cycles", 0, UINT64_MAX, 0};

class Provider final : public CustomHardwareProvider {
public:
    /// A real plugin opens its driver's library here, and fails with `unavailable` if that is missing.
    static HardwareDevice describe() {
        return {.name = "Example NPU (simulated)",
                .vendor = "Example",
                .type = DeviceType::npu,
                .realization = Realization::software,
                .driver_version = BACKPLANE_PLUGIN_VERSION};
    }

    [[nodiscard]] std::string name() const override { return BACKPLANE_PLUGIN_NAME; }

    /// It has no figures for speed or power, since there is no hardware to measure.
    [[nodiscard]] HardwareCapability capability() const override {
        HardwareCapability described{
            .vendor = "Example",
            .model = "Simulated NPU",
            .data_types = {DataType::f16, DataType::i8, DataType::u8, DataType::i32},
            .memory_bytes = Device::memory_bytes,
            .features = {"simulated", "i32 only for products of 8-bit tensors"},
            .exact = true,
            .deterministic = true,
            .options = {"precision=fp16", most_nodes_option.key, compile_delay_option.key},
            .precision_losses =
                {"With precision=fp16, f32 tensors are rounded to fp16: 11 significant bits, and "
                 "infinity beyond 65504. Sums are accumulated in f32"},
            .static_shapes_only = true,
        };
        for (const Op op : view_operations) described.operations.emplace_back(info(op).name);
        for (const Translation& translation : translations)
            described.operations.emplace_back(translation.operation);
        return described;
    }

    void initialize() override { connection_ = std::make_unique<Connection>(); }
    void shutdown() noexcept override { connection_.reset(); }

    [[nodiscard]] Support supports(const Graph& graph, const Node& node,
                                   const CompilationOptions& options) const override {
        return support_for(graph, node, options.precision);
    }

    [[nodiscard]] std::vector<Support> supports_each(const Graph& graph,
                                                     const CompilationOptions& options) const override {
        return support_for_each(graph, options.precision);
    }

    [[nodiscard]] GroupSupport supports_group(const Graph& subgraph,
                                              const CompilationOptions& options) const override {
        return support_for_group(subgraph, most_nodes_option.in(options));
    }

    std::unique_ptr<CustomKernel> compile(const Graph& subgraph, const CompilationOptions& options,
                                          const Services& services) override {
        const CompilerOptions how{.fuse = options.optimization_level > 0,
                                  .delay = std::chrono::milliseconds(compile_delay_option.in(options))};
        return std::make_unique<Kernel>(*connection_, npu::compile(subgraph, how, services), options);
    }

    std::unique_ptr<CustomKernel> deserialize(std::span<const std::byte> bytes, const Graph& /*subgraph*/,
                                              const CompilationOptions& options,
                                              const Services& /*services*/) override {
        return std::make_unique<Kernel>(*connection_, bytes, options);
    }

    DeviceMemory& memory() override { return connection_->memory; }
    std::unique_ptr<Stream> create_stream() override { return connection_->streams.create(); }
    HardwareProfiler* profiler() override { return &connection_->profiler; }

    [[nodiscard]] ProviderStats statistics() const override {
        return connection_->runs.provider_stats(connection_->memory.info());
    }

    void reset_statistics() override { connection_->runs.reset(); }

    [[nodiscard]] Settings settings() const override {
        return {{watchdog_setting.key, std::to_string(connection_->device.watchdog_cycles)}};
    }

    void set_setting(std::string_view key, std::string_view value) override {
        if (key != watchdog_setting.key) return CustomHardwareProvider::set_setting(key, value);
        connection_->device.watchdog_cycles = watchdog_setting.parse(value);
    }

private:
    std::unique_ptr<Connection> connection_;
};

class Discovery final : public SingleDevice<Provider> {
public:
    using SingleDevice::SingleDevice;

    OperatorLibrary* operators() override { return &operators_; }

private:
    Operators operators_ = make_operators();
};

}  // namespace
}  // namespace npu

BACKPLANE_EXPORT_PLUGIN(npu::Discovery)
