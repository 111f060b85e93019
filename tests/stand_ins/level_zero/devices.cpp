// The driver, its devices, contexts and memory.

#include <atomic>
#include <cstring>
#include <map>

#include "machine.hpp"

namespace stand_in {
namespace {

struct Allocation {
    std::size_t size;
    bool is_on_device;
};

std::map<const char*, Allocation>& allocations() {
    static auto& all = *new std::map<const char*, Allocation>();
    return all;
}

std::atomic<std::uint64_t> device_bytes = 0;

ze_result_t allocate(std::size_t size, std::size_t alignment, bool is_on_device, void** memory) {
    const std::scoped_lock lock(machine_mutex());
    if (size == 0 || size > memory_bytes / 2) return ZE_RESULT_ERROR_UNSUPPORTED_SIZE;
    if (is_on_device && device_bytes + size > memory_bytes) return ZE_RESULT_ERROR_OUT_OF_DEVICE_MEMORY;
    *memory = allocate_shared(size, alignment);
    if (*memory == nullptr) return ZE_RESULT_ERROR_OUT_OF_HOST_MEMORY;
    allocations()[static_cast<char*>(*memory)] = {size, is_on_device};
    if (is_on_device) device_bytes += size;
    return ZE_RESULT_SUCCESS;
}

ze_result_t release(ze_context_handle_t /*context*/, void* memory) {
    const std::scoped_lock lock(machine_mutex());
    const auto freed = allocations().extract(static_cast<char*>(memory));
    if (!freed) return ZE_RESULT_ERROR_INVALID_ARGUMENT;
    if (freed.mapped().is_on_device) device_bytes -= freed.mapped().size;
    free_shared(memory);
    return ZE_RESULT_SUCCESS;
}

}  // namespace

std::recursive_mutex& machine_mutex() {
    static auto& mutex = *new std::recursive_mutex();
    return mutex;
}

std::uint64_t used_bytes() {
    return device_bytes;
}

bool is_allocated(const void* start, std::size_t size) {
    const std::scoped_lock lock(machine_mutex());
    const auto after = allocations().upper_bound(static_cast<const char*>(start));
    if (after == allocations().begin()) return false;
    const auto& [first, allocation] = *std::prev(after);
    return static_cast<const char*>(start) + size <= first + allocation.size;
}

ze_result_t list_devices(std::uint32_t* count, ze_device_handle_t* devices) {
    auto* const gpu = numbered<ze_device_handle_t>(0);
    auto* const npu = numbered<ze_device_handle_t>(1);
    return is("only_npu") ? give_list({npu}, count, devices) : give_list({gpu, npu}, count, devices);
}

bool is_gpu(ze_device_handle_t device) {
    return device == numbered<ze_device_handle_t>(0);
}

ze_result_t describe(ze_device_handle_t device, ze_device_properties_t* properties) {
    const bool counts_ticks = properties->stype == ZE_STRUCTURE_TYPE_DEVICE_PROPERTIES_1_2;
    *properties = {.stype = properties->stype,
                   .pNext = properties->pNext,
                   .type = is_gpu(device) ? ZE_DEVICE_TYPE_GPU : ZE_DEVICE_TYPE_VPU,
                   .vendorId = 0x8086,
                   .deviceId = is_gpu(device) ? gpu_id : gpu_id + 1,
                   .flags = is_gpu(device) ? 0U : unsigned{ZE_DEVICE_PROPERTY_FLAG_INTEGRATED},
                   .maxMemAllocSize = memory_bytes / 2,
                   .numSubslicesPerSlice = 3,
                   .numSlices = 2,
                   .timerResolution = counts_ticks ? ticks_per_second : 1'000'000'000 / ticks_per_second,
                   .timestampValidBits = timestamp_bits,
                   .uuid = {{0x5e, static_cast<std::uint8_t>(is_gpu(device) ? 1 : 2)}}};
    std::strcpy(properties->name, is_gpu(device) ? "Level Zero stand-in GPU" : "Level Zero stand-in NPU");
    return ZE_RESULT_SUCCESS;
}

}  // namespace stand_in

using namespace stand_in;

STAND_IN_EXPORT ze_result_t zeGetGlobalProcAddrTable(ze_api_version_t /*version*/,
                                                     ze_global_dditable_t* table) {
    table->pfnInit = [](ze_init_flags_t) { return ZE_RESULT_SUCCESS; };
    return ZE_RESULT_SUCCESS;
}

STAND_IN_EXPORT ze_result_t zeGetDriverProcAddrTable(ze_api_version_t /*version*/,
                                                     ze_driver_dditable_t* table) {
    table->pfnGet = [](std::uint32_t* count, ze_driver_handle_t* drivers) {
        return give_list({numbered<ze_driver_handle_t>(0)}, count, drivers);
    };
    table->pfnGetApiVersion = [](ze_driver_handle_t, ze_api_version_t* version) {
        *version = ZE_API_VERSION_1_3;
        return ZE_RESULT_SUCCESS;
    };
    table->pfnGetProperties = [](ze_driver_handle_t, ze_driver_properties_t* properties) {
        properties->driverVersion = (9U << 24U) + (8U << 16U) + 765;
        return ZE_RESULT_SUCCESS;
    };
    table->pfnGetExtensionProperties = [](ze_driver_handle_t, std::uint32_t* count,
                                          ze_driver_extension_properties_t* out) {
        return give_list<ze_driver_extension_properties_t>({}, count, out);
    };
    return ZE_RESULT_SUCCESS;
}

STAND_IN_EXPORT ze_result_t zeGetDeviceProcAddrTable(ze_api_version_t /*version*/,
                                                     ze_device_dditable_t* table) {
    table->pfnGet = [](ze_driver_handle_t, std::uint32_t* count, ze_device_handle_t* devices) {
        return list_devices(count, devices);
    };
    table->pfnGetProperties = describe;
    table->pfnGetStatus = [](ze_device_handle_t) {
        return is("lost") ? ZE_RESULT_ERROR_DEVICE_LOST : ZE_RESULT_SUCCESS;
    };
    table->pfnGetModuleProperties = [](ze_device_handle_t, ze_device_module_properties_t* properties) {
        properties->flags = ZE_DEVICE_MODULE_FLAG_FP16 | (is("no_fp64") ? 0 : ZE_DEVICE_MODULE_FLAG_FP64);
        return ZE_RESULT_SUCCESS;
    };
    table->pfnGetMemoryProperties = [](ze_device_handle_t, std::uint32_t* count,
                                       ze_device_memory_properties_t* out) {
        return give_list<ze_device_memory_properties_t>(
            {{.stype = ZE_STRUCTURE_TYPE_DEVICE_MEMORY_PROPERTIES, .totalSize = memory_bytes}}, count, out);
    };
    table->pfnGetCommandQueueGroupProperties = [](ze_device_handle_t, std::uint32_t* count,
                                                  ze_command_queue_group_properties_t* out) {
        constexpr auto kind = ZE_STRUCTURE_TYPE_COMMAND_QUEUE_GROUP_PROPERTIES;
        constexpr std::uint32_t copies = ZE_COMMAND_QUEUE_GROUP_PROPERTY_FLAG_COPY;
        return give_list<ze_command_queue_group_properties_t>(
            {{.stype = kind, .flags = copies, .numQueues = 1},
             {.stype = kind, .flags = copies | ZE_COMMAND_QUEUE_GROUP_PROPERTY_FLAG_COMPUTE, .numQueues = 1}},
            count, out);
    };
    table->pfnPciGetPropertiesExt = [](ze_device_handle_t device, ze_pci_ext_properties_t* properties) {
        properties->address = {0xffff, 3, is_gpu(device) ? 0U : 0xbU, 0};
        return ZE_RESULT_SUCCESS;
    };
    return ZE_RESULT_SUCCESS;
}

STAND_IN_EXPORT ze_result_t zeGetContextProcAddrTable(ze_api_version_t /*version*/,
                                                      ze_context_dditable_t* table) {
    table->pfnCreate = [](ze_driver_handle_t, const ze_context_desc_t*, ze_context_handle_t* context) {
        *context = reinterpret_cast<ze_context_handle_t>(new char);
        return ZE_RESULT_SUCCESS;
    };
    table->pfnDestroy = [](ze_context_handle_t context) {
        delete reinterpret_cast<char*>(context);
        return ZE_RESULT_SUCCESS;
    };
    return ZE_RESULT_SUCCESS;
}

STAND_IN_EXPORT ze_result_t zeGetMemProcAddrTable(ze_api_version_t /*version*/, ze_mem_dditable_t* table) {
    table->pfnAllocDevice = [](ze_context_handle_t, const ze_device_mem_alloc_desc_t*, std::size_t size,
                               std::size_t alignment, ze_device_handle_t,
                               void** memory) { return allocate(size, alignment, true, memory); };
    table->pfnAllocHost = [](ze_context_handle_t, const ze_host_mem_alloc_desc_t*, std::size_t size,
                             std::size_t alignment,
                             void** memory) { return allocate(size, alignment, false, memory); };
    table->pfnFree = release;
    return ZE_RESULT_SUCCESS;
}
