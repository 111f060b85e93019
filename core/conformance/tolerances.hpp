#pragma once

#include "conformance/expected.hpp"

namespace backplane::core::conformance {

/// What a device must give for each output of `graph`. The result of one operation on inputs and constants is
/// held to that operation's tolerance, element by element; that of a chain, to what rounding can do to it.
std::vector<Expected> expected_outputs(const Graph& graph, const HostTensors& inputs,
                                       const SymbolValues& symbols, Precision precision);

}  // namespace backplane::core::conformance
