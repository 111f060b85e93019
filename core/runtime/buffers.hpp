#pragma once

#include "runtime/device.hpp"
#include "support/value_kind.hpp"

namespace backplane::core {

inline constexpr std::uint64_t buffer_alignment = 256;

/// A device that computes on the host, and whose cap counts what a run keeps there between its kernels.
using Payer = std::shared_ptr<const Device>;

/// Memory from a device, or from the host if that is null.
class Allocation {
public:
    /// The host's memory counts towards the cap of `payer`, if there is one.
    Allocation(const std::shared_ptr<const Device>& device, std::uint64_t size, const Payer& payer = nullptr);
    Allocation(const Allocation&) = delete;
    Allocation& operator=(const Allocation&) = delete;
    ~Allocation();

    [[nodiscard]] const DeviceBuffer& buffer() const { return buffer_; }

private:
    std::shared_ptr<const Device> device_;
    Payer payer_;
    Charge charge_;
    DeviceBuffer buffer_;
};

/// A tensor that callers hold. Only its elements ever change.
struct UserTensor {
    DataType element;
    Integers shape;
    DeviceBuffer buffer;  ///< Of exactly the elements' size.
    std::shared_ptr<const Device> device;
    std::shared_ptr<const void> owner;  ///< Keeps the buffer alive.
    std::string name;

    [[nodiscard]] Place place() const { return place_of(device.get()); }
};

using SharedTensor = std::shared_ptr<const UserTensor>;

/// What an input, an output or a name holds in a run.
struct UserValue {
    ValueKind kind = ValueKind::nothing;
    std::vector<SharedTensor> tensors;  ///< One for a tensor. Those of a sequence have one element type.
    /// Instead, inside a loop: the list of a sequence from outside it, which iterations then need not copy.
    const std::vector<SharedTensor>* borrowed = nullptr;

    [[nodiscard]] const std::vector<SharedTensor>& items() const {
        return borrowed != nullptr ? *borrowed : tensors;
    }
    std::vector<SharedTensor>& own_items() {
        if (borrowed != nullptr) tensors = *std::exchange(borrowed, nullptr);
        return tensors;
    }

    // These keep the list's memory.
    void clear() {
        kind = ValueKind::nothing;
        tensors.clear();
        borrowed = nullptr;
    }
    void assign(const SharedTensor& tensor) {
        tensors.assign(1, tensor);
        kind = ValueKind::tensor;
        borrowed = nullptr;
    }
};

/// Such as "f32[2, 3]".
std::string type_text(DataType element, const Integers& shape);
/// Throws if a dimension is negative or the tensor too large.
std::uint64_t byte_size(DataType element, const Integers& shape);
DeviceBuffer host_buffer(const void* data, std::uint64_t size);

UserTensor allocate_tensor(std::shared_ptr<const Device> device, DataType element, Integers shape,
                           const Payer& payer = nullptr);
SharedTensor filled_on_host(DataType element, Integers shape, double value);
/// Checks that `buffer` suits the tensor.
UserTensor wrap_tensor(std::shared_ptr<const Device> device, DataType element, Integers shape,
                       const DeviceBuffer& buffer, std::shared_ptr<const void> owner);
/// The caller's `memory` as a tensor that the device's kernels use in place. Throws if they cannot.
UserTensor import_tensor(const std::shared_ptr<const Device>& device, DataType element, Integers shape,
                         std::span<std::byte> memory, std::shared_ptr<const void> owner);
bool overlap(const UserTensor& first, const UserTensor& second);
/// Throws unless the tensor that is bound to an output has the output's type.
void expect_fit(std::string_view output, const UserTensor& bound, DataType element, const Integers& shape);

/// Copies within one place, or between the host and a device. `stream` is that device's, or null.
void copy_buffer(Place source, const DeviceBuffer& from, Place target, const DeviceBuffer& to,
                 Stream* stream);
/// These are complete on return.
void copy_to_host(const UserTensor& from, std::span<std::byte> to);
void copy_tensor(const UserTensor& from, const UserTensor& to);
Weight snapshot(const UserTensor& tensor);
SharedTensor copy_on_host(const UserTensor& tensor);

}  // namespace backplane::core
