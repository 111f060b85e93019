#pragma once

#include <functional>
#include <memory>

#include "vulkan/physical_device.hpp"

struct VmaAllocator_T;

namespace backplane::vulkan {

/// An object of a device, which it destroys.
template <typename Handle>
using Owned = std::unique_ptr<std::remove_pointer_t<Handle>, std::function<void(Handle)>>;

/// An opened device and its allocator.
class Device {
public:
    explicit Device(const PhysicalDevice& physical_device);

    [[nodiscard]] VkDevice handle() const { return device_.get(); }
    [[nodiscard]] VmaAllocator_T* allocator() const { return allocator_.get(); }

    template <typename Handle>
    using Destroy = void (*)(VkDevice, Handle, const VkAllocationCallbacks*);

    template <typename Handle>
    Owned<Handle> own(Handle object, Destroy<Handle> destroy) const {
        return {object, [device = handle(), destroy](Handle owned) { destroy(device, owned, nullptr); }};
    }

    template <typename Info, typename Handle>
    Owned<Handle> make(VkResult (*create)(VkDevice, const Info*, const VkAllocationCallbacks*, Handle*),
                       Destroy<Handle> destroy, const Info& info) const {
        Handle object = VK_NULL_HANDLE;
        check(create(handle(), &info, nullptr, &object), "create an object");
        return own(object, destroy);
    }

    const PhysicalDevice& physical;
    const Instance& vk;

private:
    Owned<VkDevice> device_;
    Owned<VmaAllocator_T*> allocator_;
};

}  // namespace backplane::vulkan
