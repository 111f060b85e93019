#pragma once

#include <cstdint>

namespace backplane::codegen {

/// When a step runs. What it gives before the runs is kept.
enum class Phase : std::uint8_t {
    setup,   ///< Once. It depends on constants alone, as packing weights does.
    sizing,  ///< When a caller's sizes change. It depends on constants and symbols.
    run,
};

}  // namespace backplane::codegen
