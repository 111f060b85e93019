#pragma once

#include <functional>

#include "interpreter/host_tensor.hpp"
#include "interpreter/interpreter.hpp"

// Whole graphs on the interpreter: regions, and those whose inner values or arithmetic a caller examines.

namespace backplane::core {

using Evaluator = std::function<void(const Evaluation&)>;

/// Holds each value only for as long as it is needed.
HostTensors interpret_outputs(const Graph& graph, const HostTensors& inputs, const SymbolValues& symbols,
                              Cancellation cancellation, const Evaluator& evaluator = interpret);

/// Every value of the graph, by its `ValueId`.
HostTensors interpret_values(const Graph& graph, const HostTensors& inputs, const SymbolValues& symbols,
                             Cancellation cancellation);

}  // namespace backplane::core
