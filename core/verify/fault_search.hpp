#pragma once

#include "verify/device_run.hpp"

namespace backplane::core {

/// A subgraph that a device gets wrong.
struct Fault {
    Graph graph;
    SymbolValues symbols;
    HostTensors inputs;
    HostTensors expected;
    HostTensors actual;
    std::size_t output = 0;       ///< The first wrong one.
    bool is_right_alone = false;  ///< Each of its several nodes is, when compiled by itself.
    bool repeats = true;
};

/// Looks for the least part of `kernel` that is to blame for its having given `actual`, by compiling
/// fragments of it and running them on the reference's values. Finds nothing if rounding explains the
/// difference.
std::optional<Fault> find_fault(const Suspect& device, const Graph& kernel, const HostTensors& inputs,
                                const HostTensors& actual, const SymbolValues& symbols,
                                const Services& services);

}  // namespace backplane::core
