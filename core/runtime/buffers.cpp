#include "runtime/buffers.hpp"

namespace backplane::core {
namespace {

DeviceMemory& memory_of(const Device* device) {
    static HostMemory& host = *new HostMemory();  // Outlives the static objects of callers.
    return device != nullptr ? device->memory() : host;
}

std::uintptr_t address_of(const DeviceBuffer& buffer) {
    return reinterpret_cast<std::uintptr_t>(buffer.handle) + buffer.offset;
}

}  // namespace

Allocation::Allocation(std::shared_ptr<const Device> device, std::uint64_t size)
    : device_(std::move(device)), buffer_(memory_of(device_.get()).allocate(size, buffer_alignment)) {}

Allocation::~Allocation() {
    memory_of(device_.get()).free(buffer_);
}

std::string type_text(DataType element, const Integers& shape) {
    return concatenate(element, list_text(shape));
}

std::uint64_t byte_size(DataType element, const Integers& shape) {
    // Zeros are left out, so that an empty tensor's other dimensions cannot overflow its strides either.
    auto bytes = static_cast<std::int64_t>(size_of(element));
    for (const std::int64_t size : shape) {
        if (size < 0)
            fail(ErrorCode::invalid_argument, type_text(element, shape), " has a negative dimension");
        if (size > 0 && __builtin_mul_overflow(bytes, size, &bytes)) {
            fail(ErrorCode::invalid_argument, type_text(element, shape), " is too large to address");
        }
    }
    if (std::ranges::find(shape, 0) != shape.end()) return 0;
    return ((bytes - 1) / elements_per_byte(element)) + 1;
}

DeviceBuffer host_buffer(const void* data, std::uint64_t size) {
    const std::uint64_t bits = reinterpret_cast<std::uintptr_t>(data) | buffer_alignment;
    return {const_cast<void*>(data), 0, size, std::uint64_t{1} << std::countr_zero(bits), 0, BP_MEMORY_HOST};
}

UserTensor allocate_tensor(std::shared_ptr<const Device> device, DataType element, Integers shape) {
    const std::uint64_t size = byte_size(element, shape);
    const auto allocation = std::make_shared<const Allocation>(device, size);
    UserTensor tensor{element, std::move(shape), allocation->buffer(), std::move(device), allocation, {}};
    tensor.buffer.size = size;
    return tensor;
}

UserTensor wrap_tensor(std::shared_ptr<const Device> device, DataType element, Integers shape,
                       const DeviceBuffer& buffer, std::shared_ptr<const void> owner) {
    const std::uint64_t size = byte_size(element, shape);
    if (buffer.size != size) {
        fail(ErrorCode::invalid_argument, type_text(element, shape), " takes ", size,
             " bytes, but the memory has ", buffer.size);
    }
    if ((buffer.space == BP_MEMORY_HOST) != (place_of(device.get()) == nullptr)) {
        fail(ErrorCode::invalid_argument, "the buffer is not in the memory space of its device");
    }
    if (buffer.space != BP_MEMORY_HOST && buffer.device != device->details().index) {
        fail(ErrorCode::invalid_argument, "the buffer is of device index ", buffer.device, ", not of ",
             device->id());
    }
    if (is_host_accessible(buffer) && size > 0) {
        if (buffer.handle == nullptr) fail(ErrorCode::invalid_argument, "the tensor's memory is null");
        if (address_of(buffer) % size_of(element) != 0) {
            fail(ErrorCode::invalid_argument, "memory for ", element, " must be aligned to ",
                 size_of(element), " bytes");
        }
    }
    return {element, std::move(shape), buffer, std::move(device), std::move(owner), {}};
}

bool overlap(const UserTensor& first, const UserTensor& second) {
    const DeviceBuffer& one = first.buffer;
    const DeviceBuffer& other = second.buffer;
    const auto intersect = [&](std::uint64_t start, std::uint64_t other_start) {
        return std::max(start, other_start) < std::min(start + one.size, other_start + other.size);
    };
    if (is_host_accessible(one) && is_host_accessible(other))
        return intersect(address_of(one), address_of(other));
    return first.place() == second.place() && one.handle == other.handle &&
           intersect(one.offset, other.offset);
}

void expect_fit(std::string_view output, const UserTensor& bound, DataType element, const Integers& shape) {
    if (bound.element == element && bound.shape == shape) return;
    fail(ErrorCode::invalid_argument, "output '", output, "' is bound to ",
         type_text(bound.element, bound.shape), ", but for these inputs it is ", type_text(element, shape));
}

void copy_buffer(Place source, const DeviceBuffer& from, Place target, const DeviceBuffer& to,
                 Stream* stream) {
    if (from.size == 0) return;
    if (source == nullptr && target == nullptr) {
        std::memmove(host_address(to), host_address(from), from.size);
    } else if (source == nullptr) {
        target->memory().copy_to_device({host_address(from), from.size}, to, stream);
    } else if (target == nullptr) {
        source->memory().copy_from_device(from, {host_address(to), to.size}, stream);
    } else {
        source->memory().copy_between(from, to, stream);
    }
}

void copy_to_host(const UserTensor& from, std::span<std::byte> to) {
    copy_buffer(from.place(), from.buffer, nullptr, host_buffer(to.data(), to.size()), nullptr);
}

void copy_tensor(const UserTensor& from, const UserTensor& to) {
    if (from.element != to.element || from.shape != to.shape) {
        fail(ErrorCode::invalid_argument, "cannot copy ", type_text(from.element, from.shape), " into ",
             type_text(to.element, to.shape));
    }
    if (from.place() == nullptr || to.place() == nullptr ||
        (from.place() == to.place() && !overlap(from, to))) {
        copy_buffer(from.place(), from.buffer, to.place(), to.buffer, nullptr);
        return;
    }
    const Weight staged = snapshot(from);
    copy_buffer(nullptr, host_buffer(staged->bytes().data(), from.buffer.size), to.place(), to.buffer,
                nullptr);
}

SharedTensor copy_on_host(const UserTensor& tensor) {
    auto copy = std::make_shared<const UserTensor>(allocate_tensor(nullptr, tensor.element, tensor.shape));
    copy_tensor(tensor, *copy);
    return copy;
}

Weight snapshot(const UserTensor& tensor) {
    std::vector<std::byte> bytes(tensor.buffer.size);
    copy_to_host(tensor, bytes);
    return make_weight(std::move(bytes));
}

}  // namespace backplane::core
