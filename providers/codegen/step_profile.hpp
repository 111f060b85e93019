#pragma once

#include <backplane/records.hpp>

#include "codegen/work.hpp"

namespace backplane::codegen {

/// One call of a step, but for its time. Only products' arithmetic is counted, so another step's is unknown.
inline OperationProfile profile_of(const KernelStep& step, const Work& work, const SymbolValues& symbols) {
    const auto multiply_adds = static_cast<double>(evaluate(work.multiply_adds, symbols));
    return {.name = step.name,
            .nodes = step.nodes,
            .description = step.description,
            .flops = multiply_adds > 0 ? std::optional(2 * multiply_adds) : std::nullopt,
            .moved_bytes = static_cast<double>(evaluate(work.bytes, symbols))};
}

}  // namespace backplane::codegen
