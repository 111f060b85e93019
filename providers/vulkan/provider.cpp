#include "vulkan/provider.hpp"

#include "codegen/gpu/support.hpp"
#include "vulkan/description.hpp"
#include "vulkan/kernel.hpp"

namespace backplane::vulkan {

VulkanProvider::VulkanProvider(std::shared_ptr<const Driver> driver, PhysicalDevice physical,
                               std::uint32_t index)
    : DeviceProvider("vulkan", describe_device(physical).capability),
      driver_(std::move(driver)),
      physical_(std::move(physical)),
      index_(index) {}

Support VulkanProvider::supports(const Graph& graph, const Node& node,
                                 const CompilationOptions& /*options*/) const {
    return support_for(physical_.shaders.target, graph, node);
}

std::unique_ptr<CustomKernel> VulkanProvider::compile(const Graph& subgraph,
                                                      const CompilationOptions& options,
                                                      const Services& services) {
    KernelImage image = generate_image(subgraph, physical_.shaders, options);
    return std::make_unique<VulkanKernel>(next_kernel_name(), backend(), std::move(image), options.debug,
                                          services);
}

std::unique_ptr<CustomKernel> VulkanProvider::deserialize(std::span<const std::byte> bytes,
                                                          const Graph& subgraph,
                                                          const CompilationOptions& options,
                                                          const Services& services) {
    KernelImage image = deserialize_image(bytes, subgraph, physical_.shaders);
    return std::make_unique<VulkanKernel>(next_kernel_name(), backend(), std::move(image), options.debug,
                                          services);
}

}  // namespace backplane::vulkan
