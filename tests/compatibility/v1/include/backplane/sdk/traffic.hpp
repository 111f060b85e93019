#pragma once

#include <backplane/graph/dim.hpp>
#include <backplane/records.hpp>

namespace backplane {

/// Says which rule made a step, and how many bytes of memory traffic that saves in each run.
inline void credit_fusion(KernelStep& step, std::string rule, const Dim& saved_bytes) {
    step.rule = std::move(rule);
    if (saved_bytes.is_constant()) {
        step.saved_bytes = static_cast<std::uint64_t>(saved_bytes.offset());
    } else {
        step.saved_bytes_formula = concatenate(saved_bytes);
    }
}

}  // namespace backplane
