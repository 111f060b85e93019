#pragma once

#include "import/lowering/tensor.hpp"
#include "import/source_model.hpp"
#include "passes/custom_operator.hpp"

namespace backplane::core {

/// By full name.
struct CustomOperators : std::map<std::string, OperatorSource, std::less<>> {};

inline std::string full_name_of(const SourceNode& node) {
    return node.domain + '.' + node.op_type;
}

namespace lowering {

/// Appends the node of a custom operator. An omitted operand is absent.
Tensors lower_custom(FoldingBuilder& builder, const OperatorSource& source, const SourceNode& node,
                     std::vector<std::optional<Tensor>> operands);

}  // namespace lowering
}  // namespace backplane::core
