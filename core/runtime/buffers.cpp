#include "runtime/buffers.hpp"

#include "interpreter/tensor.hpp"
#include "runtime/setback.hpp"
#include "support/blame.hpp"
#include "support/limits.hpp"

namespace backplane::core {
namespace {

DeviceMemory& memory_of(const Device* device) {
    static HostMemory& host = *new HostMemory();  // Outlives the static objects of callers.
    return device != nullptr ? device->memory() : host;
}

DeviceBuffer allocate_on(const Device* device, std::uint64_t size) {
    const auto allocate = [&] { return memory_of(device).allocate(size, buffer_alignment); };
    return device != nullptr ? noting_setbacks(*device, {}, allocate) : allocate();
}

/// The caller's memory, for as long as a device knows it.
class Import {
public:
    Import(std::shared_ptr<const Device> device, std::span<std::byte> memory,
           std::shared_ptr<const void> owner)
        : owner_(std::move(owner)),
          device_(std::move(device)),
          buffer_(blaming("importing memory to", device_->id(),
                          [&] { return device_->memory().import_host_memory(memory); })) {}
    Import(const Import&) = delete;
    Import& operator=(const Import&) = delete;
    ~Import() { device_->memory().free(buffer_); }

    [[nodiscard]] const DeviceBuffer& buffer() const { return buffer_; }

private:
    std::shared_ptr<const void> owner_;
    std::shared_ptr<const Device> device_;
    DeviceBuffer buffer_;
};

std::string_view name_of(Place place) {
    return place != nullptr ? std::string_view(place->id()) : host_name;
}

std::uintptr_t address_of(const DeviceBuffer& buffer) {
    return reinterpret_cast<std::uintptr_t>(buffer.handle) + buffer.offset;
}

}  // namespace

// A loop may keep millions of tiny tensors, and each takes up its alignment.
Allocation::Allocation(const std::shared_ptr<const Device>& device, std::uint64_t size, const Payer& payer)
    : device_(device),
      payer_(device ? device : payer),
      charge_(payer_.get(), device ? size : size + buffer_alignment),
      buffer_(allocate_on(device_.get(), size)) {}

Allocation::~Allocation() {
    memory_of(device_.get()).free(buffer_);
}

std::string type_text(DataType element, const Integers& shape) {
    return concatenate(element, list_text(shape));
}

std::uint64_t byte_size(DataType element, const Integers& shape) {
    if (std::ranges::any_of(shape, [](std::int64_t size) { return size < 0; }))
        fail(ErrorCode::invalid_argument, type_text(element, shape), " has a negative dimension");
    expect_addressable(element, shape);
    const std::int64_t bytes = element_count(shape) * static_cast<std::int64_t>(size_of(element));
    if (bytes == 0) return 0;
    return ((bytes - 1) / elements_per_byte(element)) + 1;
}

DeviceBuffer host_buffer(const void* data, std::uint64_t size) {
    const std::uint64_t bits = reinterpret_cast<std::uintptr_t>(data) | buffer_alignment;
    return {const_cast<void*>(data), 0, size, std::uint64_t{1} << std::countr_zero(bits), 0, BP_MEMORY_HOST};
}

UserTensor allocate_tensor(std::shared_ptr<const Device> device, DataType element, Integers shape,
                           const Payer& payer) {
    const std::uint64_t size = byte_size(element, shape);
    const auto allocation = std::make_shared<const Allocation>(device, size, payer);
    UserTensor tensor{element, std::move(shape), allocation->buffer(), std::move(device), allocation, {}};
    tensor.buffer.size = size;
    return tensor;
}

SharedTensor filled_on_host(DataType element, Integers shape, double value) {
    auto tensor = std::make_shared<const UserTensor>(allocate_tensor(nullptr, element, std::move(shape)));
    if (value == 0) {
        std::fill_n(host_address(tensor->buffer), tensor->buffer.size, std::byte{0});
    } else {
        const std::vector<double> values(static_cast<std::size_t>(element_count(tensor->shape)), value);
        store<double>(values, {element, tensor->shape, host_address(tensor->buffer)});
    }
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
    if ((is_host_accessible(buffer) || device->capability().handles_are_addresses) && size > 0) {
        if (buffer.handle == nullptr) fail(ErrorCode::invalid_argument, "the tensor's memory is null");
        if (address_of(buffer) % size_of(element) != 0) {
            fail(ErrorCode::invalid_argument, "memory for ", element, " must be aligned to ",
                 size_of(element), " bytes");
        }
    }
    return {element, std::move(shape), buffer, std::move(device), std::move(owner), {}};
}

UserTensor import_tensor(const std::shared_ptr<const Device>& device, DataType element, Integers shape,
                         std::span<std::byte> memory, std::shared_ptr<const void> owner) {
    UserTensor tensor = wrap_tensor(nullptr, element, std::move(shape),
                                    host_buffer(memory.data(), memory.size()), std::move(owner));
    if (device->is_on_host()) return tensor;
    if (memory.empty()) return allocate_tensor(device, element, tensor.shape);
    const auto import = std::make_shared<const Import>(device, memory, tensor.owner);
    DeviceBuffer buffer = import->buffer();
    if (buffer.space != BP_MEMORY_SHARED || host_address(buffer) != memory.data() ||
        buffer.size < memory.size())
        fail(ErrorCode::internal, device->id(), " gave other memory than it was asked to import");
    buffer.size = memory.size();
    return wrap_tensor(device, element, tensor.shape, buffer, import);
}

bool overlap(const UserTensor& first, const UserTensor& second) {
    const DeviceBuffer& one = first.buffer;
    const DeviceBuffer& other = second.buffer;
    const auto intersect = [&](std::uint64_t start, std::uint64_t other_start) {
        return std::max(start, other_start) < std::min(start + one.size, other_start + other.size);
    };
    if (is_host_accessible(one) && is_host_accessible(other))
        return intersect(address_of(one), address_of(other));
    if (first.place() != second.place()) return false;
    if (first.place()->capability().handles_are_addresses)
        return intersect(address_of(one), address_of(other));
    return one.handle == other.handle && intersect(one.offset, other.offset);
}

void expect_fit(std::string_view output, const UserTensor& bound, DataType element, const Integers& shape) {
    if (bound.element == element && bound.shape == shape) return;
    fail(ErrorCode::invalid_argument, "output '", output, "' is bound to ",
         type_text(bound.element, bound.shape), ", but for these inputs it is ", type_text(element, shape));
}

void copy_buffer(Place source, const DeviceBuffer& from, Place target, const DeviceBuffer& to,
                 Stream* stream) {
    if (from.size == 0) return;
    const Place device = target != nullptr ? target : source;
    const Span span(device != nullptr ? device->host_log.get() : nullptr, OperationKind::copy, "copy from ",
                    name_of(source), " to ", name_of(target));
    if (OperationProfile* copy = span.operation()) copy->moved_bytes = static_cast<double>(from.size);
    if (source == nullptr && target == nullptr) {
        std::memmove(host_address(to), host_address(from), from.size);
    } else if (source == nullptr) {
        target->memory().copy_to_device({host_address(from), from.size}, to, stream);
        target->bytes_received.fetch_add(from.size, std::memory_order_relaxed);
    } else if (target == nullptr) {
        source->memory().copy_from_device(from, {host_address(to), to.size}, stream);
        source->bytes_sent.fetch_add(from.size, std::memory_order_relaxed);
    } else {
        target->memory().copy_between(from, to, stream);
        if (source == target) return;
        source->bytes_sent.fetch_add(from.size, std::memory_order_relaxed);
        target->bytes_received.fetch_add(from.size, std::memory_order_relaxed);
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
        (from.place() == to.place() ? !overlap(from, to) : to.place()->copies_from(*from.place()))) {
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
