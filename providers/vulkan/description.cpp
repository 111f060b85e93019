#include "vulkan/description.hpp"

#include <fmt/format.h>

#include "codegen/gpu/support.hpp"
#include "common/identity.hpp"
#include "vulkan/options.hpp"

namespace backplane::vulkan {
namespace {

std::string vendor_name(std::uint32_t id) {
    constexpr std::array<std::pair<std::uint32_t, const char*>, 9> vendors{{{0x1002, "AMD"},
                                                                            {0x1010, "Imagination"},
                                                                            {0x106B, "Apple"},
                                                                            {0x10DE, "NVIDIA"},
                                                                            {0x13B5, "Arm"},
                                                                            {0x14E4, "Broadcom"},
                                                                            {0x5143, "Qualcomm"},
                                                                            {0x8086, "Intel"},
                                                                            {VK_VENDOR_ID_MESA, "Mesa"}}};
    const auto* const found = std::ranges::find(vendors, id, [](const auto& vendor) { return vendor.first; });
    return found != vendors.end() ? found->second : fmt::format("vendor {:#x}", id);
}

std::vector<std::string> features_of(const PhysicalDevice& physical) {
    const codegen::gpu::Target& target = physical.shaders.target;
    std::vector<std::string> features{concatenate("workgroups of ", target.threads),
                                      concatenate(target.shared_bytes >> 10, " KiB of shared memory")};
    const auto add_if = [&](bool holds, std::string feature) {
        if (holds) features.push_back(std::move(feature));
    };
    add_if(target.subgroup > 1, concatenate("subgroups of ", target.subgroup));
    add_if(target.has_int64, "int64");
    add_if(target.has_fp64, "fp64");
    add_if(target.stores_8_bits, "8-bit storage");
    add_if(target.stores_16_bits, "16-bit storage");
    add_if(physical.timestamp_bits != 0, "timestamps");
    add_if(physical.import_alignment != 0, "import of host memory");
    for (const auto& [precision, shape] : target.fragments)
        features.push_back(
            concatenate("cooperative matrices of ", shape.rows, 'x', shape.columns, 'x', shape.depth));
    const VkPhysicalDeviceMemoryProperties memory = physical.memory_types();
    for (const VkMemoryHeap& heap : std::span(memory.memoryHeaps).first(memory.memoryHeapCount))
        features.push_back(
            concatenate((heap.flags & VK_MEMORY_HEAP_DEVICE_LOCAL_BIT) != 0 ? "device" : "host", " heap of ",
                        heap.size >> 20U, " MiB"));
    return features;
}

void describe_abilities(HardwareCapability& capability, const PhysicalDevice& physical) {
    const codegen::gpu::GlslTarget& shaders = physical.shaders;
    capability.features = features_of(physical);
    capability.options.emplace_back(subnormals_key);
    if (!shaders.f32.subnormals)
        capability.precision_losses.emplace_back(
            "sums and products of many terms may take subnormal f32 for zero");
    if (!shaders.f32.nearest)
        capability.precision_losses.emplace_back("the driver need not round to nearest");
    if (!shaders.f32.special_values)
        capability.precision_losses.emplace_back(
            "the driver need not keep NaN, infinities and the sign of zero");
}

}  // namespace

HardwareDevice describe_device(const PhysicalDevice& physical) {
    const VkPhysicalDeviceProperties& properties = physical.properties;
    HardwareDevice device;
    if (physical.problem.empty()) device.capability = capability_of(physical.shaders.target);
    device.capability.model = device.name = properties.deviceName;
    device.capability.vendor = device.vendor = vendor_name(properties.vendorID);
    device.capability.architecture = concatenate("Vulkan ", VK_API_VERSION_MAJOR(properties.apiVersion), '.',
                                                 VK_API_VERSION_MINOR(properties.apiVersion));
    device.type = DeviceType::gpu;
    device.native_api = false;
    const bool is_software = properties.deviceType == VK_PHYSICAL_DEVICE_TYPE_CPU;
    device.realization = is_software ? Realization::software : Realization::hardware;
    device.integrated = is_software || properties.deviceType == VK_PHYSICAL_DEVICE_TYPE_INTEGRATED_GPU;
    if (!physical.problem.empty()) {
        device.status = DeviceStatus::error;
        device.status_reason = physical.problem;
        return device;
    }
    device.uuid = uuid_text(physical.uuid);
    if (const auto& pci = physical.pci)
        device.pci_address = pci_address_text(pci->pciDomain, pci->pciBus, pci->pciDevice, pci->pciFunction);
    device.driver_version = physical.driver;
    const Heap heap = physical.largest_heap();
    device.capability.memory_bytes = heap.bytes;
    device.free_memory_bytes = heap.free_bytes;
    describe_abilities(device.capability, physical);
    return device;
}

}  // namespace backplane::vulkan
