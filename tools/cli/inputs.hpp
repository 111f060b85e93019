#pragma once

#include "session.hpp"
#include "values.hpp"

namespace backplane::cli {

/// A size for every symbol of the inputs: the given one, or else 1. An unknown name is an error.
SymbolSizes symbol_sizes(const std::vector<Port>& inputs, const SymbolSizes& given);

/// Floats are uniform in [-1, 1). Integers are 0 or 1, so that they can be indices, and are all 1 in
/// an input whose name contains "mask". A sequence has two tensors, and an optional is present.
/// A seed gives the same values on every machine.
std::vector<NamedValue> random_inputs(const std::vector<Port>& inputs, const RandomArguments& arguments);

/// Says what random inputs were made, such as "random, with --seed 0 --dim batch=1".
std::string random_inputs_text(const std::vector<Port>& inputs, const RandomArguments& arguments);

/// If the model rejects the sizes that were made up for it, the error says how to choose others.
void warm_up_on_random_inputs(Context& context, const std::vector<Port>& inputs,
                              const RandomArguments& arguments, Session& session);

void bind_inputs(Context& context, const std::vector<NamedValue>& inputs);

}  // namespace backplane::cli
