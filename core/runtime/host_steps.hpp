#pragma once

#include "runtime/activation.hpp"

namespace backplane::core {

struct StepCall {
    const HostStep& step;
    std::span<UserValue> operands;  ///< The step may use them up.
    std::span<const std::unique_ptr<Activation>> bodies;
    const SymbolValues& symbols;
    const CompileTerms& terms;
    const Payer& payer;
};

/// Gives at least as many results as the step has.
void perform(const StepCall& call, std::vector<UserValue>& results);

}  // namespace backplane::core
