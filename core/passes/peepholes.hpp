#pragma once

#include "passes/folding_builder.hpp"

namespace backplane::core {

/// A simpler way to the same bits as the checked `node`, whose only result has type `result`, if there is
/// one.
std::optional<ValueId> apply_peepholes(FoldingBuilder& builder, const Node& node, const TensorType& result);

}  // namespace backplane::core
