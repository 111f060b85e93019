#pragma once

#include "api/handles.hpp"
#include "import/tensor_file.hpp"

// Between the tensors of files and models, and those of callers.

namespace backplane::core {

/// Bytes that stay valid for as long as their owner lives.
class LentWeight final : public WeightStorage {
public:
    LentWeight(std::span<const std::byte> bytes, std::shared_ptr<const void> owner)
        : bytes_(bytes), owner_(std::move(owner)) {}
    [[nodiscard]] std::span<const std::byte> bytes() const override { return bytes_; }

private:
    std::span<const std::byte> bytes_;
    std::shared_ptr<const void> owner_;
};

/// Copies the elements.
inline SharedTensor from_stored(const NamedTensor& stored) {
    const auto& [type, elements] = stored.tensor;
    UserTensor loaded = allocate_tensor(nullptr, type.element, evaluate(type.shape, {}));
    std::ranges::copy(elements->bytes(), host_address(loaded.buffer));
    loaded.name = stored.name;
    return std::make_shared<const UserTensor>(std::move(loaded));
}

/// Shares the elements, unless the host cannot address them.
inline ConstantTensor to_stored(const SharedTensor& tensor) {
    TensorType type{tensor->element, {tensor->shape.begin(), tensor->shape.end()}};
    if (!is_host_accessible(tensor->buffer)) return {std::move(type), snapshot(*tensor)};
    const std::span<const std::byte> bytes(host_address(tensor->buffer), tensor->buffer.size);
    return {std::move(type), std::make_shared<const LentWeight>(bytes, tensor)};
}

inline ConstantTensor constant_of(const bp_tensor* handle) {
    const SharedTensor& tensor = tensor_of(handle);
    if (!is_host_accessible(tensor->buffer)) {
        fail(ErrorCode::invalid_argument, "a constant must be in host memory. Copy the tensor there first");
    }
    return to_stored(tensor);
}

}  // namespace backplane::core
