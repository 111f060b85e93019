#pragma once

#include "common/provider.hpp"
#include "vulkan/backend.hpp"

namespace backplane::vulkan {

/// Compiles subgraphs to compute shaders for one device.
class VulkanProvider final : public DeviceProvider<Backend> {
public:
    VulkanProvider(std::shared_ptr<const Driver> driver, PhysicalDevice physical, std::uint32_t index);

    [[nodiscard]] Support supports(const Graph& graph, const Node& node,
                                   const CompilationOptions& options) const override;
    std::unique_ptr<CustomKernel> compile(const Graph& subgraph, const CompilationOptions& options,
                                          const Services& services) override;
    std::unique_ptr<CustomKernel> deserialize(std::span<const std::byte> bytes, const Graph& subgraph,
                                              const CompilationOptions& options,
                                              const Services& services) override;

    std::unique_ptr<Stream> create_stream() override {
        return std::make_unique<VulkanStream>(backend().queue);
    }
    HardwareProfiler* profiler() override {
        return physical_.timestamp_bits != 0 ? &backend().profiler : nullptr;
    }

private:
    [[nodiscard]] std::unique_ptr<Backend> open_backend() const override {
        return std::make_unique<Backend>(driver_, physical_, index_);
    }

    std::shared_ptr<const Driver> driver_;
    PhysicalDevice physical_;
    std::uint32_t index_;
};

}  // namespace backplane::vulkan
