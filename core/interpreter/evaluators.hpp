#pragma once

#include <functional>

#include "interpreter/interpreter.hpp"

// What `interpret` dispatches to. Except for `scatter` and control flow, they are called only for results
// with elements.

namespace backplane::core::evaluators {

// pointwise.cpp
void cast(const Evaluation& call);
void select(const Evaluation& call);
void compare(const Evaluation& call);
void unary(const Evaluation& call);
void binary(const Evaluation& call);

// movement.cpp
void constant(const Evaluation& call);
void iota(const Evaluation& call);
void dim(const Evaluation& call);
void copy(const Evaluation& call);
void transpose(const Evaluation& call);
void broadcast(const Evaluation& call);
void slice(const Evaluation& call);
void pad(const Evaluation& call);
void concat(const Evaluation& call);
void gather(const Evaluation& call);
void scatter(const Evaluation& call);

// reductions.cpp
void reduce(const Evaluation& call);
void scan(const Evaluation& call);
void sort(const Evaluation& call);
void softmax(const Evaluation& call);
void layer_norm(const Evaluation& call);

// control.cpp
void branch(const Evaluation& call);
void loop(const Evaluation& call);
/// Gives each node of the decomposition to `evaluator`.
void custom(const Evaluation& call, const std::function<void(const Evaluation&)>& evaluator = interpret);

// contractions.cpp
void dot(const Evaluation& call);
void convolution(const Evaluation& call);
void max_pool(const Evaluation& call);
void average_pool(const Evaluation& call);

}  // namespace backplane::core::evaluators
