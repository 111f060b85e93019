#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

// What the plugin uses of Level Zero, so that it builds without the headers. A test checks it against them.

// The name here, Level Zero's, and the parameters.
// clang-format off
#define BACKPLANE_ZE_FUNCTIONS(X) \
    X(initialize, zeInit, (u32 flags)) \
    X(drivers, zeDriverGet, (u32* count, Handle*)) \
    X(api_version, zeDriverGetApiVersion, (Handle, u32*)) \
    X(driver_properties, zeDriverGetProperties, (Handle, DriverProperties*)) \
    X(devices, zeDeviceGet, (Handle driver, u32* count, Handle*)) \
    X(device_properties, zeDeviceGetProperties, (Handle, DeviceProperties*)) \
    X(module_properties, zeDeviceGetModuleProperties, (Handle, ModuleProperties*)) \
    X(memory_properties, zeDeviceGetMemoryProperties, (Handle, u32* count, MemoryProperties*)) \
    X(queue_groups, zeDeviceGetCommandQueueGroupProperties, (Handle, u32* count, QueueGroupProperties*)) \
    X(device_status, zeDeviceGetStatus, (Handle)) \
    X(create_context, zeContextCreate, (Handle driver, const ContextDescription*, Handle*)) \
    X(destroy_context, zeContextDestroy, (Handle)) \
    X(allocate_on_device, zeMemAllocDevice, (Handle context, const DeviceMemoryDescription*, std::size_t size, \
      std::size_t alignment, Handle device, void**)) \
    X(allocate_on_host, zeMemAllocHost, (Handle context, const HostMemoryDescription*, std::size_t size, \
      std::size_t alignment, void**)) \
    X(free, zeMemFree, (Handle context, void*)) \
    X(create_list, zeCommandListCreateImmediate, (Handle context, Handle device, const QueueDescription*, Handle*)) \
    X(destroy_list, zeCommandListDestroy, (Handle)) \
    X(append_barrier, zeCommandListAppendBarrier, (Handle, Handle signal, u32 waits, Handle*)) \
    X(append_copy, zeCommandListAppendMemoryCopy, (Handle, void* to, const void* from, std::size_t, Handle signal, \
      u32 waits, Handle*)) \
    X(append_launch, zeCommandListAppendLaunchKernel, (Handle, Handle kernel, const GroupCount*, Handle signal, \
      u32 waits, Handle*)) \
    X(append_timestamp, zeCommandListAppendWriteGlobalTimestamp, (Handle, u64*, Handle signal, u32 waits, Handle*)) \
    X(create_event_pool, zeEventPoolCreate, (Handle context, const EventPoolDescription*, u32 devices, Handle*, \
      Handle* pool)) \
    X(destroy_event_pool, zeEventPoolDestroy, (Handle)) \
    X(create_event, zeEventCreate, (Handle pool, const EventDescription*, Handle*)) \
    X(destroy_event, zeEventDestroy, (Handle)) \
    X(reset_event, zeEventHostReset, (Handle)) \
    X(query_event, zeEventQueryStatus, (Handle)) \
    X(wait_for_event, zeEventHostSynchronize, (Handle, u64 nanoseconds)) \
    X(create_module, zeModuleCreate, (Handle context, Handle device, const ModuleDescription*, Handle*, Handle* log)) \
    X(destroy_module, zeModuleDestroy, (Handle)) \
    X(create_kernel, zeKernelCreate, (Handle module, const KernelDescription*, Handle*)) \
    X(destroy_kernel, zeKernelDestroy, (Handle)) \
    X(kernel_properties, zeKernelGetProperties, (Handle, KernelProperties*)) \
    X(set_group_size, zeKernelSetGroupSize, (Handle, u32 x, u32 y, u32 z)) \
    X(set_argument, zeKernelSetArgumentValue, (Handle, u32 index, std::size_t, const void*))

// A loader may be too old to have these.
#define BACKPLANE_ZE_OPTIONAL_FUNCTIONS(X) \
    X(pci_properties, zeDevicePciGetPropertiesExt, (Handle, PciProperties*)) \
    X(sysman_properties, zesDeviceGetProperties, (Handle, SysmanProperties*)) \
    X(firmwares, zesDeviceEnumFirmwares, (Handle, u32* count, Handle*)) \
    X(firmware_properties, zesFirmwareGetProperties, (Handle, FirmwareProperties*)) \
    X(power_domains, zesDeviceEnumPowerDomains, (Handle, u32* count, Handle*)) \
    X(power_properties, zesPowerGetProperties, (Handle, PowerProperties*)) \
    X(energy, zesPowerGetEnergyCounter, (Handle, Counter*)) \
    X(thermometers, zesDeviceEnumTemperatureSensors, (Handle, u32* count, Handle*)) \
    X(temperature, zesTemperatureGetState, (Handle, double* celsius)) \
    X(engines, zesDeviceEnumEngineGroups, (Handle, u32* count, Handle*)) \
    X(engine_properties, zesEngineGetProperties, (Handle, EngineProperties*)) \
    X(activity, zesEngineGetActivity, (Handle, Counter*)) \
    X(memories, zesDeviceEnumMemoryModules, (Handle, u32* count, Handle*)) \
    X(memory_state, zesMemoryGetState, (Handle, MemoryState*))

// These came with version 1.5.
#define BACKPLANE_ZE_NEWER_FUNCTIONS(X) \
    X(start_sysman, zesInit, (u32 flags)) \
    X(sysman_drivers, zesDriverGet, (u32* count, Handle*)) \
    X(sysman_devices, zesDeviceGet, (Handle driver, u32* count, Handle*))
// clang-format on

namespace backplane::level_zero::ze {

using u32 = std::uint32_t;
using u64 = std::uint64_t;
using Handle = void*;
using Result = int;
using Uuid = std::array<std::uint8_t, 16>;

inline constexpr Result success = 0;
inline constexpr Result not_ready = 1;
inline constexpr Result device_lost = 0x70000001;
inline constexpr Result out_of_host_memory = 0x70000002;
inline constexpr Result out_of_device_memory = 0x70000003;
inline constexpr Result build_failure = 0x70000004;
inline constexpr Result requires_reset = 0x70000006;
inline constexpr Result insufficient_permissions = 0x70010000;
inline constexpr Result not_available = 0x70010001;
inline constexpr Result uninitialized = 0x78000001;
inline constexpr Result unsupported_feature = 0x78000003;
inline constexpr Result unsupported_size = 0x78000009;
inline constexpr Result invalid_binary = 0x7800000f;

inline constexpr u32 intel = 0x8086;
inline constexpr u32 gpu = 1;
inline constexpr u32 npu = 5;
inline constexpr u32 integrated = 1;
inline constexpr u32 has_fp64 = 2;
inline constexpr u32 computes = 1;
inline constexpr u32 all_engines = 0;
inline constexpr u32 all_compute_engines = 1;

/// Each struct begins with its kind, and a chain of extensions.
template <u32 kind>
struct Tagged {
    u32 tag = kind;
    void* next = nullptr;
};

struct DriverProperties {
    Tagged<0x1> head;
    Uuid uuid;
    u32 version;
};

struct DeviceProperties {
    Tagged<0x20006> head;  // Of version 1.2, whose timer has an exact frequency.
    u32 type;
    u32 vendor;
    u32 id;
    u32 flags;
    std::array<u32, 9> unused;
    u32 subslices_per_slice;
    u32 slices;
    u64 ticks_per_second;
    u32 timestamp_bits;
    u32 kernel_timestamp_bits;
    Uuid uuid;
    std::array<char, 256> name;
};

struct ModuleProperties {
    Tagged<0x5> head;
    u32 spirv_version;
    u32 flags;
    std::array<u32, 9> unused;
};

struct QueueGroupProperties {
    Tagged<0x6> head;
    u32 flags;
    std::array<u64, 2> unused;
};

struct MemoryProperties {
    Tagged<0x7> head;
    std::array<u32, 3> unused;
    u64 bytes;
    std::array<char, 256> name;
};

struct PciProperties {
    Tagged<0x10008> head;
    u32 domain;
    u32 bus;
    u32 device;
    u32 function;
    std::array<u64, 2> unused;
};

struct KernelProperties {
    Tagged<0x1e> head;
    u32 arguments;
    std::array<u32, 18> unused;
};

struct ContextDescription {
    Tagged<0xd> head;
    u32 flags = 0;
};

struct QueueDescription {
    Tagged<0xe> head;
    u32 group = 0;
    u32 index = 0;
    u32 flags = 0;
    u32 mode = 2;  ///< Asynchronous.
    u32 priority = 0;
};

struct EventPoolDescription {
    Tagged<0x10> head;
    u32 flags = 1;  ///< The host sees them.
    u32 count = 0;
};

struct EventDescription {
    Tagged<0x11> head;
    u32 index = 0;
    u32 signal_scope = 4;  ///< What the device has written reaches the host.
    u32 wait_scope = 4;
};

struct DeviceMemoryDescription {
    Tagged<0x15> head;
    u32 flags = 0;
    u32 memory = 0;
};

struct HostMemoryDescription {
    Tagged<0x16> head;
    u32 flags = 0;
};

struct ModuleDescription {
    Tagged<0x1b> head;
    u32 format = 1;  ///< A native binary.
    std::size_t size = 0;
    const void* bytes = nullptr;
    const char* flags = "";
    const void* constants = nullptr;
};

struct KernelDescription {
    Tagged<0x1d> head;
    u32 flags = 0;
    const char* name = nullptr;
};

struct GroupCount {
    u32 x;
    u32 y;
    u32 z;
};

// Sysman's.

struct SysmanProperties {
    Tagged<0x1> head;
    DeviceProperties core;
    u32 subdevices;
    std::array<char, 384> unused;
};

struct EngineProperties {
    Tagged<0x5> head;
    u32 group;
    std::uint8_t is_of_a_subdevice;
    u32 subdevice;
};

struct FirmwareProperties {
    Tagged<0x8> head;
    std::array<char, 9> unused;
    std::array<char, 64> name;
    std::array<char, 64> version;
};

struct PowerProperties {
    Tagged<0xd> head;
    std::uint8_t is_of_a_subdevice;
    std::array<u32, 5> unused;
};

struct MemoryState {
    Tagged<0x1e> head;
    u32 health;
    u64 free_bytes;
    u64 bytes;
};

/// Microjoules, or the time that an engine was active in the units of `time`.
struct Counter {
    u64 value;
    u64 time;
};

struct Functions {
// NOLINTNEXTLINE(bugprone-macro-parentheses): these are a name and a parameter list.
#define BACKPLANE_DECLARE(name, theirs, parameters) Result(*name) parameters = nullptr;
    BACKPLANE_ZE_FUNCTIONS(BACKPLANE_DECLARE)
    BACKPLANE_ZE_OPTIONAL_FUNCTIONS(BACKPLANE_DECLARE)
    BACKPLANE_ZE_NEWER_FUNCTIONS(BACKPLANE_DECLARE)
#undef BACKPLANE_DECLARE
};

}  // namespace backplane::level_zero::ze
