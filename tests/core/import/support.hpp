#pragma once

#include "core/interpreter/running.hpp"
#include "import/tensor_file.hpp"

namespace backplane::testing {

inline Tensor copy_of(const core::ConstantTensor& constant) {
    const auto bytes = constant.elements->bytes();
    return {constant.type, {bytes.begin(), bytes.end()}};
}

inline bool meets_requirements(const Graph& graph, const SymbolValues& symbols) {
    return std::ranges::all_of(graph.requirements,
                               [&](const Dim& dim) { return evaluate(dim, symbols) >= 0; });
}

}  // namespace backplane::testing
