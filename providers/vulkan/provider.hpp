#pragma once

#include <backplane/sdk/discovery.hpp>

#include "vulkan/backend.hpp"

namespace backplane::vulkan {

/// The libraries and the instance, which every opened device keeps alive.
struct Driver {
    SharedLibrary loader{wanted_loader()};
    /// Before the instance loads the drivers: one of them could bring a C++ runtime that is too old for
    /// shaderc.
    ShaderCompiler compiler;
    Instance instance{loader};
};

/// Compiles subgraphs to compute shaders for one device.
class VulkanProvider final : public CustomHardwareProvider {
public:
    VulkanProvider(std::shared_ptr<const Driver> driver, VkPhysicalDevice device, std::uint32_t index)
        : driver_(std::move(driver)), physical_(driver_->instance, device), index_(index) {}

    [[nodiscard]] std::string name() const override { return "vulkan"; }
    [[nodiscard]] HardwareCapability capability() const override;
    [[nodiscard]] bool is_available() const override {
        return backend_ ? !backend_->queue.is_lost() : physical_.problem.empty();
    }
    void initialize() override;
    void shutdown() noexcept override { backend_.reset(); }

    [[nodiscard]] Support supports(const Graph& graph, const Node& node,
                                   const CompilationOptions& options) const override;
    std::unique_ptr<CustomKernel> compile(const Graph& subgraph, const CompilationOptions& options,
                                          const Services& services) override;
    std::unique_ptr<CustomKernel> deserialize(std::span<const std::byte> bytes, const Graph& subgraph,
                                              const CompilationOptions& options,
                                              const Services& services) override;

    DeviceMemory& memory() override { return backend().memory; }
    std::unique_ptr<Stream> create_stream() override {
        return std::make_unique<VulkanStream>(backend().queue);
    }
    HardwareProfiler* profiler() override {
        return physical_.timestamp_bits != 0 ? &backend().profiler : nullptr;
    }
    [[nodiscard]] ProviderStats statistics() const override;
    void reset_statistics() override;

private:
    [[nodiscard]] Backend& backend() const;

    std::shared_ptr<const Driver> driver_;
    PhysicalDevice physical_;
    std::uint32_t index_;
    std::unique_ptr<Backend> backend_;
};

class VulkanDiscovery final : public HardwareDiscovery {
public:
    std::vector<HardwareDevice> discover_devices() override;
    std::unique_ptr<CustomHardwareProvider> create_provider(std::uint32_t index) override;
    Telemetry telemetry(std::uint32_t index) override;
    std::vector<Lookup> diagnose() override;

private:
    std::vector<VkPhysicalDevice> list_devices();

    std::shared_ptr<const Driver> driver_;
    std::map<std::uint32_t, std::string> pci_addresses_;
};

}  // namespace backplane::vulkan
