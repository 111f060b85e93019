#pragma once

#include "runtime/routine.hpp"

namespace backplane::core {

/// What has been compiled of a routine, of its bodies and of what follows it.
struct Survey {
    Placements placements;
    std::set<Origin> unreached;  ///< The nodes of the scopes for which nothing is compiled.
    std::vector<std::shared_ptr<const Program>> programs;  ///< With those of regions.
    std::vector<KernelReport> kernels;
    std::vector<RuleReport> rules;  ///< Empty, or by rule of the compiler.
};

enum class Variants : std::uint8_t { latest, all };

Survey survey(const Routine& routine, Variants which);

}  // namespace backplane::core
