#pragma once

#include <cstddef>
#include <cstdint>

// HIP mirrors CUDA's driver API, so one table serves both: the name here, CUDA's, HIP's, and the parameters.
// The plugins build without either vendor's headers. The stand-in driver checks the table against CUDA's.
// The `level_zero` plugin fills it with functions of its own.

// clang-format off
#define BACKPLANE_GPU_FUNCTIONS(X) \
    X(initialize, cuInit, hipInit, (unsigned flags)) \
    X(driver_version, cuDriverGetVersion, hipDriverGetVersion, (int*)) \
    X(count_devices, cuDeviceGetCount, hipGetDeviceCount, (int*)) \
    X(get_device, cuDeviceGet, hipDeviceGet, (int* device, int index)) \
    X(device_name, cuDeviceGetName, hipDeviceGetName, (char*, int size, int device)) \
    X(device_uuid, cuDeviceGetUuid_v2, hipDeviceGetUuid, (void* bytes, int device)) \
    X(pci_address, cuDeviceGetPCIBusId, hipDeviceGetPCIBusId, (char*, int size, int device)) \
    X(total_memory, cuDeviceTotalMem_v2, hipDeviceTotalMem, (Size*, int device)) \
    X(attribute, cuDeviceGetAttribute, hipDeviceGetAttribute, (int*, int which, int device)) \
    X(memory_info, cuMemGetInfo_v2, hipMemGetInfo, (Size* free, Size* total)) \
    X(allocate, cuMemAlloc_v2, hipMalloc, (Address*, Size)) \
    X(free, cuMemFree_v2, hipFree, (Address)) \
    X(create_pool, cuMemPoolCreate, hipMemPoolCreate, (Handle*, const void* properties)) \
    X(destroy_pool, cuMemPoolDestroy, hipMemPoolDestroy, (Handle)) \
    X(set_pool_attribute, cuMemPoolSetAttribute, hipMemPoolSetAttribute, (Handle, int which, void*)) \
    X(allocate_from_pool, cuMemAllocFromPoolAsync, hipMallocFromPoolAsync, (Address*, Size, Handle pool, \
      Handle stream)) \
    X(free_to_pool, cuMemFreeAsync, hipFreeAsync, (Address, Handle stream)) \
    X(allocate_pinned, cuMemHostAlloc, hipHostMalloc, (void**, Size, unsigned flags)) \
    X(free_pinned, cuMemFreeHost, hipHostFree, (void*)) \
    X(address_of_pinned, cuMemHostGetDevicePointer_v2, hipHostGetDevicePointer, (Address*, void*, \
      unsigned flags)) \
    X(upload, cuMemcpyHtoDAsync_v2, hipMemcpyHtoDAsync, (Address to, const void* from, Size, Handle \
      stream)) \
    X(download, cuMemcpyDtoHAsync_v2, hipMemcpyDtoHAsync, (void* to, Address from, Size, Handle stream)) \
    X(copy, cuMemcpyDtoDAsync_v2, hipMemcpyDtoDAsync, (Address to, Address from, Size, Handle stream)) \
    X(reaches_peer, cuDeviceCanAccessPeer, hipDeviceCanAccessPeer, (int*, int device, int peer)) \
    X(create_stream, cuStreamCreate, hipStreamCreateWithFlags, (Handle*, unsigned flags)) \
    X(destroy_stream, cuStreamDestroy_v2, hipStreamDestroy, (Handle)) \
    X(wait_for_stream, cuStreamSynchronize, hipStreamSynchronize, (Handle)) \
    X(create_event, cuEventCreate, hipEventCreateWithFlags, (Handle*, unsigned flags)) \
    X(destroy_event, cuEventDestroy_v2, hipEventDestroy, (Handle)) \
    X(record_event, cuEventRecord, hipEventRecord, (Handle event, Handle stream)) \
    X(query_event, cuEventQuery, hipEventQuery, (Handle)) \
    X(wait_for_event, cuEventSynchronize, hipEventSynchronize, (Handle)) \
    X(time_between, cuEventElapsedTime, hipEventElapsedTime, (float* ms, Handle start, Handle end)) \
    X(load_module, cuModuleLoadData, hipModuleLoadData, (Handle*, const void* image)) \
    X(unload_module, cuModuleUnload, hipModuleUnload, (Handle)) \
    X(find_function, cuModuleGetFunction, hipModuleGetFunction, (Handle*, Handle module, const char*)) \
    X(launch, cuLaunchKernel, hipModuleLaunchKernel, (Handle, unsigned, unsigned, unsigned, unsigned, \
      unsigned, unsigned, unsigned, Handle, void**, void**)) \
    X(begin_capture, cuStreamBeginCapture_v2, hipStreamBeginCapture, (Handle stream, int mode)) \
    X(end_capture, cuStreamEndCapture, hipStreamEndCapture, (Handle stream, Handle* graph)) \
    X(destroy_graph, cuGraphDestroy, hipGraphDestroy, (Handle)) \
    X(instantiate, cuGraphInstantiateWithFlags, hipGraphInstantiateWithFlags, (Handle*, Handle graph, \
      unsigned long long flags)) \
    X(replay, cuGraphLaunch, hipGraphLaunch, (Handle executable, Handle stream)) \
    X(destroy_executable, cuGraphExecDestroy, hipGraphExecDestroy, (Handle))
// clang-format on

namespace backplane::gpu_runtime {

using Result = int;
using Handle = void*;
using Address = std::uint64_t;
using Size = std::size_t;

struct Functions {
// NOLINTNEXTLINE(bugprone-macro-parentheses): these are a name and a parameter list.
#define BACKPLANE_DECLARE(name, cuda, hip, parameters) Result(*name) parameters = nullptr;
    BACKPLANE_GPU_FUNCTIONS(BACKPLANE_DECLARE)
#undef BACKPLANE_DECLARE
};

// These have the same values in both.
inline constexpr Result success = 0;
inline constexpr Result out_of_memory = 2;
inline constexpr Result no_device = 100;
inline constexpr Result not_ready = 600;
inline constexpr Result context_lost = 709;
inline constexpr unsigned non_blocking_stream = 1;
inline constexpr unsigned untimed_event = 2;
inline constexpr unsigned mapped_memory = 2;
inline constexpr int thread_local_capture = 1;
inline constexpr int pool_release_threshold = 4;

struct PoolProperties {
    int allocation_type = 1;  ///< Pinned: it stays where it is.
    int handle_types = 0;
    int location_type = 1;  ///< A device.
    int device = 0;
    std::uint64_t unused[9] = {};
};

}  // namespace backplane::gpu_runtime
