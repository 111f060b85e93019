#pragma once

#include "import/operators/structures.hpp"

namespace backplane::core::lowering {

/// PyTorch exports an embedding bag as a loop that slices the indices, gathers rows and reduces them. This
/// gives such a loop's one result without the loop, and nothing for any other.
std::optional<Tensor> lower_loop_over_bags(const StructuralNode& node, const SourceGraph& body, Tensor trips,
                                           Tensor condition);

}  // namespace backplane::core::lowering
