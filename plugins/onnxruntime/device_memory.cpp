#include "device_memory.hpp"

#include <bit>

#include <sys/mman.h>

namespace backplane::ort {
namespace {

constexpr std::size_t alignment = 256;

struct Elements {
    DataType element;
    Sizes shape;
    std::span<std::byte> bytes;
};

Elements elements_of(const Ort::ConstValue& value) {
    ONNXTensorElementDataType element{};
    const std::int64_t* shape = nullptr;
    std::size_t rank = 0;
    Ort::ThrowOnError(
        Ort::GetApi().GetTensorElementTypeAndShapeDataReference(value, &element, &shape, &rank));
    return {
        element_from(element),
        {shape, shape + rank},
        {static_cast<std::byte*>(const_cast<void*>(value.GetTensorRawData())), value.GetTensorSizeInBytes()}};
}

bool is_on_host(const OrtMemoryDevice* memory) {
    const OrtEpApi& api = Ort::GetEpApi();
    return api.MemoryDevice_GetDeviceType(memory) == OrtMemoryInfoDeviceType_CPU ||
           api.MemoryDevice_GetMemoryType(memory) == OrtDeviceMemoryType_HOST_ACCESSIBLE;
}

std::shared_ptr<void> reserve_addresses(std::size_t size) {
    void* start = mmap(nullptr, size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (start == MAP_FAILED) fail(ErrorCode::out_of_memory, "cannot reserve ", size, " bytes of addresses");
    return {start, [size](void* reserved) { munmap(reserved, size); }};
}

struct Allocator : OrtAllocator {
    explicit Allocator(std::shared_ptr<DeviceMemory> served) : OrtAllocator{}, memory(std::move(served)) {
        version = ORT_API_VERSION;
        Alloc = Reserve = [](OrtAllocator* self, std::size_t size) noexcept {
            void* address = nullptr;
            logging_failure([&] { address = static_cast<Allocator*>(self)->memory->allocate(size); });
            return address;
        };
        Free = [](OrtAllocator* self, void* address) noexcept {
            logging_failure([&] { static_cast<Allocator*>(self)->memory->free(address); });
        };
        Info = [](const OrtAllocator* self) noexcept {
            return static_cast<const Allocator*>(self)->memory->info();
        };
    }

    /// These entries cannot return one.
    template <typename Body>
    static void logging_failure(const Body& body) noexcept {
        StringSink failure;
        if (guarded(failure.sink(), body) != BP_OK)
            guarded(nullptr, [&] { log(LogLevel::error, failure.take()); });
    }

    std::shared_ptr<DeviceMemory> memory;
};

struct DataTransfer : OrtDataTransferImpl {
    explicit DataTransfer(Memories served) : OrtDataTransferImpl{}, memories(std::move(served)) {
        ort_version_supported = ORT_API_VERSION;
        Release = [](OrtDataTransferImpl* self) noexcept { delete static_cast<DataTransfer*>(self); };
        CanCopy = [](const OrtDataTransferImpl* self, const OrtMemoryDevice* from,
                     const OrtMemoryDevice* to) noexcept {
            bool can = false;
            guarded(nullptr, [&] {
                const Memories& known = static_cast<const DataTransfer*>(self)->memories;
                can =
                    known.find(from) ? known.find(to) || is_on_host(to) : is_on_host(from) && known.find(to);
            });
            return can;
        };
        CopyTensors = [](OrtDataTransferImpl* self, const OrtValue** from, OrtValue** to, OrtSyncStream**,
                         std::size_t count) noexcept {
            return as_status([&] {
                const Memories& known = static_cast<DataTransfer*>(self)->memories;
                for (std::size_t index = 0; index < count; ++index)
                    known.tensor_of(Ort::ConstValue(from[index]))
                        .copy_to(known.tensor_of(Ort::ConstValue(to[index])));
            });
        };
    }

    Memories memories;
};

}  // namespace

DataType element_from(ONNXTensorElementDataType element) {
    // Its numbers are ONNX's, as ours are, only as far as the 4-bit float. These follow that.
    constexpr std::array later{DataType::u2, DataType::i2, DataType::f8e8m0};
    const int number = static_cast<int>(element);
    const int beyond = number - ONNX_TENSOR_ELEMENT_DATA_TYPE_UINT2;
    if (beyond >= 0 && beyond < std::ssize(later)) return later.at(beyond);
    if (element == ONNX_TENSOR_ELEMENT_DATA_TYPE_STRING)
        fail(ErrorCode::unsupported, "strings are not supported");
    return info(static_cast<DataType>(number)).type;
}

Tensor host_tensor_of(const Ort::ConstValue& value) {
    const auto [element, shape, bytes] = elements_of(value);
    if (reinterpret_cast<std::uintptr_t>(bytes.data()) % size_of(element) == 0)
        return Tensor::wrap(element, shape, bytes);
    Tensor aligned = Tensor::allocate(element, shape);
    std::ranges::copy(bytes, aligned.bytes().begin());
    return aligned;
}

DeviceMemory::DeviceMemory(Runtime runtime, HardwareDevice device, std::uint32_t number)
    : runtime_(std::move(runtime)),
      details_(std::move(device)),
      info_(details_.id.c_str(),
            details_.type == DeviceType::gpu ? OrtMemoryInfoDeviceType_GPU : OrtMemoryInfoDeviceType_NPU,
            vendor_id, number, OrtDeviceMemoryType_DEFAULT, alignment, OrtDeviceAllocator) {}

bool DeviceMemory::is(const OrtMemoryDevice* memory) const {
    const OrtEpApi& api = Ort::GetEpApi();
    const OrtMemoryDevice* own = api.MemoryInfo_GetMemoryDevice(info_);
    // Comparing them whole would compare alignments too, which callers cannot state.
    return !is_on_host(memory) && api.MemoryDevice_GetVendorId(memory) == vendor_id &&
           api.MemoryDevice_GetDeviceId(memory) == api.MemoryDevice_GetDeviceId(own);
}

const Device& DeviceMemory::device() {
    const std::scoped_lock lock(mutex_);
    if (!device_) device_ = runtime_.open(details_.id);
    return *device_;
}

void* DeviceMemory::allocate(std::size_t size) {
    const std::size_t bytes = std::max<std::size_t>(size, 1);  // Each has an address of its own.
    Allocation allocation{Tensor::allocate(device(), DataType::u8, {static_cast<std::int64_t>(bytes)}),
                          nullptr};
    const bp_buffer buffer = allocation.bytes.buffer();
    if (buffer.space == BP_MEMORY_DEVICE && !details_.capability.handles_are_addresses)
        allocation.reserved_addresses = reserve_addresses(bytes);
    void* address = allocation.reserved_addresses ? allocation.reserved_addresses.get()
                                                  : static_cast<std::byte*>(buffer.handle) + buffer.offset;
    const std::scoped_lock lock(mutex_);
    allocations_.emplace(reinterpret_cast<std::uintptr_t>(address), std::move(allocation));
    return address;
}

void DeviceMemory::free(void* address) {
    const std::scoped_lock lock(mutex_);
    allocations_.erase(reinterpret_cast<std::uintptr_t>(address));
}

bp_buffer DeviceMemory::buffer_at(const void* address, std::size_t size) {
    const auto number = reinterpret_cast<std::uintptr_t>(address);
    const std::uint64_t aligned_to = std::uint64_t{1} << std::countr_zero(number | alignment);
    const std::scoped_lock lock(mutex_);
    if (const auto after = allocations_.upper_bound(number); after != allocations_.begin()) {
        const auto& [start, allocation] = *std::prev(after);
        const bp_buffer whole = allocation.bytes.buffer();
        if (number - start + size <= whole.size)
            return {whole.handle, whole.offset + (number - start), size, aligned_to, whole.device,
                    whole.space};
    }
    if (address == nullptr) fail(ErrorCode::out_of_memory, "a tensor has no memory on ", details_.id);
    if (!details_.capability.handles_are_addresses)
        fail(ErrorCode::invalid_argument, "a tensor's memory was not allocated on ", details_.id);
    return {const_cast<void*>(address), 0, size, aligned_to, details_.index, BP_MEMORY_DEVICE};
}

Tensor DeviceMemory::tensor_of(const Ort::ConstValue& value) {
    const auto [element, shape, bytes] = elements_of(value);
    if (bytes.empty()) return Tensor::allocate(element, shape);
    return Tensor::wrap(device(), element, shape, buffer_at(bytes.data(), bytes.size()));
}

const std::shared_ptr<DeviceMemory>& Memories::add(const Runtime& runtime, const HardwareDevice& device) {
    const auto number = static_cast<std::uint32_t>(memories_.size());
    return memories_.emplace_back(std::make_shared<DeviceMemory>(runtime, device, number));
}

std::shared_ptr<DeviceMemory> Memories::find(const OrtMemoryDevice* memory) const {
    const auto found = std::ranges::find_if(memories_, [&](const auto& each) { return each->is(memory); });
    return found != memories_.end() ? *found : nullptr;
}

Tensor Memories::tensor_of(const Ort::ConstValue& value) const {
    const OrtMemoryDevice* place = Ort::GetEpApi().Value_GetMemoryDevice(value);
    if (place == nullptr) fail(ErrorCode::unsupported, "only tensors can be exchanged with ONNX Runtime");
    if (is_on_host(place)) {
        const auto [element, shape, bytes] = elements_of(value);
        return Tensor::wrap(element, shape, bytes);
    }
    if (const std::shared_ptr<DeviceMemory> memory = find(place)) return memory->tensor_of(value);
    fail(ErrorCode::invalid_argument, "a tensor is in the memory of another provider");
}

OrtAllocator* make_allocator(std::shared_ptr<DeviceMemory> memory) {
    return new Allocator(std::move(memory));
}

void release_allocator(OrtAllocator* allocator) {
    delete static_cast<Allocator*>(allocator);
}

OrtDataTransferImpl* make_data_transfer(Memories memories) {
    return new DataTransfer(std::move(memories));
}

}  // namespace backplane::ort
