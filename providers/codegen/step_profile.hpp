#pragma once

#include <backplane/records.hpp>

#include "codegen/work.hpp"

namespace backplane::codegen {

/// One call of a step, but for its time.
inline OperationProfile profile_of(const KernelStep& step, const Work& work, const SymbolValues& symbols) {
    return {.name = step.name,
            .nodes = step.nodes,
            .description = step.description,
            .flops = 2 * static_cast<double>(evaluate(work.multiply_adds, symbols)),
            .moved_bytes = static_cast<double>(evaluate(work.bytes, symbols))};
}

}  // namespace backplane::codegen
