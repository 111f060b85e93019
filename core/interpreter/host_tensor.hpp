#pragma once

#include <backplane/graph/weight.hpp>

#include "interpreter/tensor.hpp"

namespace backplane::core {

/// Copies share the elements, which never change.
struct HostTensor {
    DataType element = DataType::f32;
    Integers sizes;
    Weight elements;

    [[nodiscard]] Operand view() const { return {element, sizes, elements->bytes().data()}; }
};

using HostTensors = std::vector<HostTensor>;

/// The items of `all` at the given indices.
template <typename Index>
HostTensors pick(const HostTensors& all, const std::vector<Index>& indices) {
    HostTensors picked;
    picked.reserve(indices.size());
    for (const Index index : indices) picked.push_back(all[index]);
    return picked;
}

}  // namespace backplane::core
