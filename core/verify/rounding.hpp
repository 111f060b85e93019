#pragma once

#include <random>

#include <backplane/options.hpp>

#include "interpreter/host_tensor.hpp"
#include "interpreter/interpreter.hpp"

// What a correct device may do to the last bits.

namespace backplane::core {

/// The largest difference that passes, over a tensor's largest magnitude. 0 for integers and booleans.
double tolerance_for(DataType type, const CompilationOptions& options);

/// The largest difference from an element of `expected` that passes.
double allowance_for(const HostTensor& expected, const CompilationOptions& options);

/// How many terms are combined into one element of a result that is not empty. 0 for pointwise operations.
std::int64_t terms_per_element(const Evaluation& call);

/// The interpreter's arithmetic with a random error in each inexact result, somewhat larger than a correct
/// device's. How far a graph's outputs move under it shows how much the graph amplifies rounding, be it
/// through depth, cancellation or a discontinuity.
class RoughArithmetic {
public:
    /// Trials 2n and 2n + 1 make opposite errors, so one of them crosses a boundary that is close by.
    RoughArithmetic(Precision precision, std::size_t trial)
        : precision_(precision), random_(trial / 2), sign_(trial % 2 == 0 ? 1 : -1) {}

    void operator()(const Evaluation& call);

private:
    /// Uniform from -1 to 1.
    double draw();

    Precision precision_;
    std::mt19937_64 random_;
    double sign_;
};

}  // namespace backplane::core
