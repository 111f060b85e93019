#pragma once

#include <backplane/graph/graph.hpp>

namespace backplane::core {

/// A tensor of fixed shape whose elements are expressions.
struct SymbolicTensor {
    Integers sizes;
    std::vector<Dim> elements;
};

struct FoldedShape {
    std::vector<Dim> elements;
    std::vector<Dim> requirements;  ///< Under which `elements` are the node's result.
};

/// The types that exporters compute shapes in.
bool is_shape_type(DataType type);

/// Computes a node whose attributes hold no symbols on expressions, where its result can be written as
/// expressions too. Throws if a size overflows or an index is out of range.
std::optional<FoldedShape> fold_shape(const Node& node, const std::vector<SymbolicTensor>& operands,
                                      const TensorType& result);

}  // namespace backplane::core
