#include "vulkan/discovery.hpp"

#include "common/sysfs.hpp"
#include "vulkan/description.hpp"
#include "vulkan/provider.hpp"

namespace backplane::vulkan {

std::vector<VkPhysicalDevice> VulkanDiscovery::list_devices() {
    if (!driver_) driver_ = std::make_shared<const Driver>();
    const Instance& vk = driver_->instance;
    return enumerate<VkPhysicalDevice>([&](std::uint32_t* count, VkPhysicalDevice* devices) {
        const VkResult result = vk.vkEnumeratePhysicalDevices(vk.handle, count, devices);
        // This is how the loader says that none of its drivers has found a device.
        if (result == VK_ERROR_INITIALIZATION_FAILED) {
            *count = 0;
        } else {
            check(result, "list its devices");
        }
    });
}

std::vector<HardwareDevice> VulkanDiscovery::discover_devices() {
    std::vector<HardwareDevice> devices;
    for (VkPhysicalDevice handle : list_devices()) {
        HardwareDevice& device =
            devices.emplace_back(describe_device(PhysicalDevice(driver_->instance, handle)));
        device.index = static_cast<std::uint32_t>(devices.size() - 1);
        device.compiler_version = driver_->compiler.version();
    }
    if (devices.empty())
        fail(ErrorCode::unavailable,
             "Vulkan's drivers found no device. Install the Vulkan driver of your GPU.");
    return devices;
}

std::unique_ptr<CustomHardwareProvider> VulkanDiscovery::create_provider(std::uint32_t index) {
    const std::vector<VkPhysicalDevice> devices = list_devices();
    if (index >= devices.size()) fail(ErrorCode::not_found, "there is no device with index ", index);
    PhysicalDevice physical(driver_->instance, devices[index]);
    if (!physical.problem.empty()) fail(ErrorCode::unavailable, physical.problem);
    return std::make_unique<VulkanProvider>(driver_, std::move(physical), index);
}

Telemetry VulkanDiscovery::telemetry(std::uint32_t index) {
    if (!pci_addresses_.contains(index)) pci_addresses_[index] = device_details(index).pci_address;
    return read_gpu_sensors(pci_addresses_[index]);
}

std::vector<Lookup> VulkanDiscovery::diagnose() {
    std::vector lookups{look_for(wanted_loader()), look_for(wanted_compiler())};
    if (lookups[0].found.empty() || lookups[1].found.empty()) return lookups;
    const char* chosen = secure_getenv("VK_DRIVER_FILES");
    Lookup& drivers = lookups.emplace_back(Lookup{.what = "Vulkan's drivers"});
    drivers.places = {chosen != nullptr ? concatenate("VK_DRIVER_FILES=", chosen)
                                        : "vulkan/icd.d under /etc, /usr/share and the XDG folders"};
    try {
        drivers.found = concatenate("those of ", discover_devices().size(), " of this machine's devices");
    } catch (const Error& error) {
        drivers.problem = error.what();
        drivers.advice = "VK_LOADER_DEBUG=driver has the loader say why it passes one over";
    }
    return lookups;
}

}  // namespace backplane::vulkan
