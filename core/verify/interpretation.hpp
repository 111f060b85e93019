#pragma once

#include <functional>

#include "interpreter/interpreter.hpp"
#include "verify/host_tensor.hpp"

// Whole graphs on the interpreter, for a caller that looks at their inner values or alters the arithmetic.

namespace backplane::core {

using Evaluator = std::function<void(const Evaluation&)>;

/// Holds each value only for as long as it is needed.
HostTensors interpret_outputs(const Graph& graph, const HostTensors& inputs, const SymbolValues& symbols,
                              Cancellation cancellation, const Evaluator& evaluator = interpret);

/// Every value of the graph, by its `ValueId`.
HostTensors interpret_values(const Graph& graph, const HostTensors& inputs, const SymbolValues& symbols,
                             Cancellation cancellation);

}  // namespace backplane::core
