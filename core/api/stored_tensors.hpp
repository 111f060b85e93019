#pragma once

#include "import/tensor_file.hpp"
#include "runtime/buffers.hpp"

// Between the tensors of files and those of callers. Both directions copy the elements.

namespace backplane::core {

inline SharedTensor from_stored(const NamedTensor& stored) {
    const auto& [type, elements] = stored.tensor;
    UserTensor loaded = allocate_tensor(nullptr, type.element, evaluate(type.shape, {}));
    std::ranges::copy(elements->bytes(), host_address(loaded.buffer));
    loaded.name = stored.name;
    return std::make_shared<const UserTensor>(std::move(loaded));
}

inline ConstantTensor to_stored(const UserTensor& tensor) {
    return {{tensor.element, {tensor.shape.begin(), tensor.shape.end()}}, snapshot(tensor)};
}

}  // namespace backplane::core
