#include "vulkan/instance.hpp"

#include "common/device_loss.hpp"

namespace backplane::vulkan {

void check(VkResult result, std::string_view action) {
    const auto fail_with = [&](ErrorCode code, const auto&... cause) {
        fail(code, "Vulkan could not ", action, ": ", cause...);
    };
    switch (result) {
        case VK_ERROR_OUT_OF_HOST_MEMORY:
            return fail_with(ErrorCode::out_of_memory, "the host is out of memory");
        case VK_ERROR_OUT_OF_DEVICE_MEMORY:
        case VK_ERROR_OUT_OF_POOL_MEMORY:
        case VK_ERROR_TOO_MANY_OBJECTS:
            return fail_with(ErrorCode::out_of_memory, "the device is out of memory");
        case VK_ERROR_DEVICE_LOST: fail_as_lost("Vulkan could not ", action);
        case VK_ERROR_INVALID_EXTERNAL_HANDLE:
            return fail_with(ErrorCode::unsupported, "the driver does not take this memory");
        case VK_ERROR_INCOMPATIBLE_DRIVER:
            return fail_with(ErrorCode::unavailable,
                             "no driver was found. Install the Vulkan driver of your GPU");
        case VK_ERROR_INITIALIZATION_FAILED:
            return fail_with(ErrorCode::unavailable, "the driver did not start");
        case VK_ERROR_LAYER_NOT_PRESENT:
            return fail_with(ErrorCode::unavailable, "a layer that the environment asks for is missing");
        default:
            if (result < 0)
                fail_with(ErrorCode::internal, "the driver gave VkResult ", static_cast<int>(result));
    }
}

WantedLibrary wanted_loader() {
    return {"Vulkan's loader", "BACKPLANE_VULKAN_LOADER", {"libvulkan.so.1"}, "Install the Vulkan loader"};
}

Instance::Instance(const SharedLibrary& loader) {
    loader.find(vkGetInstanceProcAddr, "vkGetInstanceProcAddr");
    const auto find = [&]<typename Function>(Function*& function, const char* name) {
        function = reinterpret_cast<Function*>(vkGetInstanceProcAddr(handle, name));
    };
    PFN_vkEnumerateInstanceVersion get_version = nullptr;
    find(get_version, "vkEnumerateInstanceVersion");
    std::uint32_t version = VK_API_VERSION_1_0;
    if (get_version != nullptr) check(get_version(&version), "tell its version");
    if (version < VK_API_VERSION_1_3)
        fail(ErrorCode::unavailable, "the Vulkan loader is older than 1.3. Install a newer one.");

    PFN_vkCreateInstance create = nullptr;
    find(create, "vkCreateInstance");
    const VkApplicationInfo application{.sType = VK_STRUCTURE_TYPE_APPLICATION_INFO,
                                        .pEngineName = "Backplane",
                                        .apiVersion = VK_API_VERSION_1_3};
    const VkInstanceCreateInfo info{.sType = VK_STRUCTURE_TYPE_INSTANCE_CREATE_INFO,
                                    .pApplicationInfo = &application};
    check(create(&info, nullptr, &handle), "start");
#define BACKPLANE_FIND(name) find(name, #name);
    BACKPLANE_VULKAN_FUNCTIONS(BACKPLANE_FIND)
#undef BACKPLANE_FIND
}

Instance::~Instance() {
    vkDestroyInstance(handle, nullptr);
}

}  // namespace backplane::vulkan
