#pragma once

#include <backplane/options.hpp>

#include "cpu/processor.hpp"

namespace backplane::cpu {

inline constexpr std::string_view isa_key = "isa";
inline constexpr std::string_view winograd_key = "winograd";

/// For `HardwareCapability::options`.
inline std::vector<std::string> option_names() {
    return {std::string(isa_key), std::string(winograd_key), "precision=bf16", "precision=fp16",
            "precision=int8"};
}

inline codegen::cpu::Tuning tuning_for(const InstructionSet& instruction_set,
                                       const CompilationOptions& options) {
    codegen::cpu::Tuning tuning{.machine = instruction_set.machine,
                                .level = options.optimization_level,
                                .precision = options.precision};
    if (const auto given = options.provider_options.find(winograd_key);
        given != options.provider_options.end()) {
        if (given->second != "on" && given->second != "off")
            fail(ErrorCode::invalid_argument, "option 'winograd' is '", given->second,
                 "', not 'on' or 'off'");
        tuning.winograd = given->second == "on";
    }
    return tuning;
}

}  // namespace backplane::cpu
