"""C++ that compiles only if providers/level_zero/api.hpp agrees with Level Zero's own headers."""

FUNCTIONS = """
#include <level_zero/zes_api.h>
#include "level_zero/api.hpp"
namespace ze = backplane::level_zero::ze;
#define COMPARE(name, theirs, parameters) static_assert(are_alike(ze::Functions().name, theirs), #theirs);
BACKPLANE_ZE_FUNCTIONS(COMPARE)
BACKPLANE_ZE_OPTIONAL_FUNCTIONS(COMPARE)
#define SAME(ours, theirs) static_assert(int(ze::ours) == int(theirs), #theirs);
#define STRUCT(ours, theirs, kind) static_assert(sizeof(ze::ours) == sizeof(theirs)); \
    SAME(ours().head.tag, kind)
#define FIELD(ours, mine, theirs, its) static_assert(offsetof(ze::ours, mine) == offsetof(theirs, its), #its);
"""
# By our struct: theirs without "_t", its kind if that is not named after it, and the names of the fields.
STRUCTS = {
    "DriverProperties": ("ze_driver_properties", "", "uuid=uuid version=driverVersion"),
    "DeviceProperties": (
        "ze_device_properties",
        "device_properties_1_2",
        "type=type vendor=vendorId id=deviceId flags=flags subslices_per_slice=numSubslicesPerSlice "
        "slices=numSlices ticks_per_second=timerResolution timestamp_bits=timestampValidBits "
        "uuid=uuid name=name",
    ),
    "ModuleProperties": ("ze_device_module_properties", "", "flags=flags"),
    "QueueGroupProperties": ("ze_command_queue_group_properties", "", "flags=flags"),
    "MemoryProperties": ("ze_device_memory_properties", "", "bytes=totalSize"),
    "PciProperties": (
        "ze_pci_ext_properties",
        "",
        "domain=address.domain bus=address.bus device=address.device function=address.function",
    ),
    "KernelProperties": ("ze_kernel_properties", "", "arguments=numKernelArgs"),
    "ContextDescription": ("ze_context_desc", "", "flags=flags"),
    "QueueDescription": (
        "ze_command_queue_desc",
        "",
        "group=ordinal index=index mode=mode priority=priority",
    ),
    "EventPoolDescription": ("ze_event_pool_desc", "", "flags=flags count=count"),
    "EventDescription": ("ze_event_desc", "", "index=index signal_scope=signal wait_scope=wait"),
    "DeviceMemoryDescription": ("ze_device_mem_alloc_desc", "", "flags=flags memory=ordinal"),
    "HostMemoryDescription": ("ze_host_mem_alloc_desc", "", "flags=flags"),
    "ModuleDescription": ("ze_module_desc", "", "format=format size=inputSize bytes=pInputModule"),
    "KernelDescription": ("ze_kernel_desc", "", "name=pKernelName"),
    "SysmanProperties": ("zes_device_properties", "", "core=core"),
    "EngineProperties": ("zes_engine_properties", "", "group=type is_of_a_subdevice=onSubdevice"),
    "FirmwareProperties": ("zes_firmware_properties", "", "name=name version=version"),
    "PowerProperties": ("zes_power_properties", "", "is_of_a_subdevice=onSubdevice"),
    "MemoryState": ("zes_mem_state", "", "free_bytes=free bytes=size"),
}
CONSTANTS = """
SAME(not_ready, ZE_RESULT_NOT_READY) SAME(device_lost, ZE_RESULT_ERROR_DEVICE_LOST)
SAME(out_of_host_memory, ZE_RESULT_ERROR_OUT_OF_HOST_MEMORY)
SAME(out_of_device_memory, ZE_RESULT_ERROR_OUT_OF_DEVICE_MEMORY)
SAME(build_failure, ZE_RESULT_ERROR_MODULE_BUILD_FAILURE) SAME(not_available, ZE_RESULT_ERROR_NOT_AVAILABLE)
SAME(requires_reset, ZE_RESULT_ERROR_DEVICE_REQUIRES_RESET) SAME(uninitialized, ZE_RESULT_ERROR_UNINITIALIZED)
SAME(insufficient_permissions, ZE_RESULT_ERROR_INSUFFICIENT_PERMISSIONS)
SAME(unsupported_feature, ZE_RESULT_ERROR_UNSUPPORTED_FEATURE)
SAME(unsupported_size, ZE_RESULT_ERROR_UNSUPPORTED_SIZE)
SAME(invalid_binary, ZE_RESULT_ERROR_INVALID_NATIVE_BINARY)
SAME(gpu, ZE_DEVICE_TYPE_GPU) SAME(npu, ZE_DEVICE_TYPE_VPU)
SAME(integrated, ZE_DEVICE_PROPERTY_FLAG_INTEGRATED)
SAME(has_fp64, ZE_DEVICE_MODULE_FLAG_FP64) SAME(computes, ZE_COMMAND_QUEUE_GROUP_PROPERTY_FLAG_COMPUTE)
SAME(all_engines, ZES_ENGINE_GROUP_ALL) SAME(all_compute_engines, ZES_ENGINE_GROUP_COMPUTE_ALL)
SAME(QueueDescription().mode, ZE_COMMAND_QUEUE_MODE_ASYNCHRONOUS)
SAME(EventPoolDescription().flags, ZE_EVENT_POOL_FLAG_HOST_VISIBLE)
SAME(EventDescription().signal_scope, ZE_EVENT_SCOPE_FLAG_HOST)
SAME(ModuleDescription().format, ZE_MODULE_FORMAT_NATIVE)
FIELD(Counter, time, zes_power_energy_counter_t, timestamp)
FIELD(Counter, time, zes_engine_stats_t, timestamp)
"""


def level_zero_assertions():
    lines = [FUNCTIONS, CONSTANTS]
    for ours, (theirs, kind, fields) in STRUCTS.items():
        prefix, _, name = theirs.partition("_")
        lines.append(f"STRUCT({ours}, {theirs}_t, {f'{prefix}_structure_type_{kind or name}'.upper()})")
        for mine, its in (field.split("=") for field in fields.split()):
            lines.append(f"FIELD({ours}, {mine}, {theirs}_t, {its})")
    return "\n".join(lines)
