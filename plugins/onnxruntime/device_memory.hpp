#pragma once

#include <mutex>

#include "host.hpp"

// ONNX Runtime's values as tensors, on the host and in the memory of Backplane's devices.

namespace backplane::ort {

/// No PCI vendor is meant. It only tells our devices' memory from that of other providers.
inline constexpr std::uint32_t vendor_id = 0xBAC9;

/// Throws for strings, and others that Backplane lacks.
DataType element_from(ONNXTensorElementDataType element);
/// Borrows the elements, unless they are not aligned.
Tensor host_tensor_of(const Ort::ConstValue& value);

/// One device's memory, by address. ONNX Runtime adds offsets to what it allocates, so a buffer whose handle
/// is no address gets a range of the address space that nothing else can have. Any thread may use it.
class DeviceMemory {
public:
    /// The device starts when its memory is first needed. `number` tells it from the others.
    DeviceMemory(Runtime runtime, HardwareDevice device, std::uint32_t number);

    [[nodiscard]] const OrtMemoryInfo* info() const { return info_; }
    [[nodiscard]] bool is(const OrtMemoryDevice* memory) const;

    void* allocate(std::size_t size);
    void free(void* address);
    /// Borrows the elements.
    [[nodiscard]] Tensor tensor_of(const Ort::ConstValue& value);

private:
    struct Allocation {
        Tensor bytes;
        std::shared_ptr<void> reserved_addresses;
    };

    const Device& device();
    [[nodiscard]] bp_buffer buffer_at(const void* address, std::size_t size);

    Runtime runtime_;
    HardwareDevice details_;
    Ort::MemoryInfo info_;
    std::mutex mutex_;
    std::optional<Device> device_;
    std::map<std::uintptr_t, Allocation> allocations_;
};

/// Of all the devices that have their own.
class Memories {
public:
    const std::shared_ptr<DeviceMemory>& add(const Runtime& runtime, const HardwareDevice& device);
    /// Null if it is none of these.
    [[nodiscard]] std::shared_ptr<DeviceMemory> find(const OrtMemoryDevice* memory) const;
    /// For a value on the host, or in one of these. It borrows the elements.
    [[nodiscard]] Tensor tensor_of(const Ort::ConstValue& value) const;

private:
    std::vector<std::shared_ptr<DeviceMemory>> memories_;
};

OrtAllocator* make_allocator(std::shared_ptr<DeviceMemory> memory);
void release_allocator(OrtAllocator* allocator);
/// It releases itself when it is told to.
OrtDataTransferImpl* make_data_transfer(Memories memories);

}  // namespace backplane::ort
