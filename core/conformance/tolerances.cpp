#include "conformance/tolerances.hpp"

#include <cmath>
#include <numeric>

#include "conformance/format.hpp"
#include "conformance/variants.hpp"
#include "interpreter/interpretation.hpp"
#include "passes/elementwise.hpp"
#include "verify/distance.hpp"
#include "verify/rounding.hpp"

namespace backplane::core::conformance {
namespace {

using Numbers = std::vector<double>;

/// A node with the interpreter's values.
struct Computed {
    const Node& node;
    HostTensors operands;
    const HostTensor& result;
    const SymbolValues& symbols;
};

Numbers magnitudes(const HostTensor& tensor) {
    Numbers numbers = load_all<double>(tensor.view());
    for (double& number : numbers) number = std::abs(number);
    return numbers;
}

// What the error of each element is in proportion to.

Numbers the_result(const Computed& call) {
    return magnitudes(call.result);
}

Numbers the_operand(const Computed& call) {
    return magnitudes(call.operands[0]);
}

Numbers one(const Computed& call) {
    Numbers ones(element_count(call.result.sizes), 1);
    return ones;
}

/// The same operation on the operands' magnitudes: what a sum would be if nothing cancelled.
Numbers the_terms(const Computed& call) {
    Numbers totals(element_count(call.result.sizes));
    const Result result{DataType::f64, call.result.sizes, std::as_writable_bytes(std::span(totals)).data()};
    Evaluation evaluation{call.node, {}, {result}, call.symbols, Cancellation()};
    std::vector<Numbers> terms;
    terms.reserve(call.operands.size());
    for (const HostTensor& operand : call.operands) {
        Operand& view = evaluation.operands.emplace_back(operand.view());
        if (!is_floating(operand.element)) continue;
        view.element = DataType::f64;
        view.data = std::as_bytes(std::span(terms.emplace_back(magnitudes(operand)))).data();
    }
    interpret(evaluation);
    return totals;
}

/// An error in the mean is in proportion to the row's elements, and is then normalised like them.
Numbers the_normalized_row(const Computed& call) {
    const Numbers x = load_all<double>(call.operands[0].view());
    const Numbers scale = magnitudes(call.operands[1]);
    const auto length = static_cast<double>(scale.size());
    Numbers bounds = magnitudes(call.result);
    for (std::size_t first = 0; first < x.size(); first += scale.size()) {
        const std::span row(&x[first], scale.size());
        const double mean = std::accumulate(row.begin(), row.end(), 0.0) / length;
        double variance = call.node.real("epsilon");
        double largest = 0;
        for (const double element : row) {
            variance += (element - mean) * (element - mean) / length;
            largest = std::max(largest, std::abs(element));
        }
        for (std::size_t i = 0; i < row.size(); ++i)
            bounds[first + i] += largest / std::sqrt(variance) * scale[i];
    }
    return bounds;
}

struct Tolerance {
    Op op;
    double wide_units;    ///< Units in the last place, for f32 and f64.
    double narrow_units;  ///< For narrower formats, whose functions are usually computed in f32.
    Numbers (*scale)(const Computed&) = the_result;
    Sameness sameness = Sameness::value;
};

/// An operation that is not listed moves its operands or rounds once, so it is exact, with the sign of zero.
constexpr auto tolerances = std::to_array<Tolerance>({
    {Op::bitcast, 0, 0, the_result, Sameness::bits},
    // Of two zeros, these give either.
    {Op::min, 0, 0},
    {Op::max, 0, 0},
    {Op::relu, 0, 0},
    {Op::max_pool, 0, 0},
    // Accelerators refine an estimate of the reciprocal.
    {Op::div, 3, 1, the_result, Sameness::sign},
    {Op::sqrt, 3, 1},
    // Libraries approximate these. Reducing an angle leaves an absolute error.
    {Op::exp, 8, 2},
    {Op::log, 8, 2},
    {Op::tanh, 8, 2},
    {Op::atan2, 8, 2, the_result, Sameness::sign},
    {Op::sin, 8, 2, one},
    {Op::cos, 8, 2, one},
    {Op::erf, 16, 2},
    {Op::pow, 16, 2, the_result, Sameness::sign},
    // Each of their pieces may round. Far below zero, gelu's 1 + erf(x) cancels.
    {Op::sigmoid, 16, 4},
    {Op::gelu, 16, 4, the_operand},
    {Op::softmax, 32, 8},
    {Op::layer_norm, 8, 4, the_normalized_row},
    // The terms and the result may round. The sum's own rounding comes on top.
    {Op::reduce, 1, 1, the_terms},
    {Op::scan, 1, 1, the_terms},
    {Op::dot, 2, 2, the_terms},
    {Op::convolution, 2, 2, the_terms},
    {Op::average_pool, 4, 2, the_terms},
    // Each update may round, and no variant adds or multiplies more than nine into one element.
    {Op::scatter, 5, 5, the_terms},
});

Tolerance tolerance_of(const Node& node) {
    const auto* found = std::ranges::find(tolerances, node.op, &Tolerance::op);
    if (found == tolerances.end()) return {node.op, 0, 0, the_result, Sameness::sign};
    const bool only_chooses = node.attributes.contains("combiner") &&
                              combiner_of(node.attributes) != Combiner::add &&
                              combiner_of(node.attributes) != Combiner::mul;
    return only_chooses ? Tolerance{node.op, 0, 0} : *found;
}

/// Where the definition of an approximated function names an exact value.
bool is_pinned(Op op, double x) {
    return op == Op::exp ? std::isinf(x) : std::abs(x) >= 100;
}

Numbers slack_of(const Computed& call, const Tolerance& tolerance, const Format& format) {
    const bool is_wide = format.epsilon <= 0x1p-23;
    const double units =
        std::max(is_wide ? tolerance.wide_units : tolerance.narrow_units, format.is_reduced ? 1.0 : 0.0);
    if (units == 0 || element_count(call.result.sizes) == 0) return {};

    // In any order, each addition to a sum in at least f32 is off by at most half a unit.
    Evaluation shapes{
        call.node, {}, {{call.result.element, call.result.sizes, nullptr}}, call.symbols, Cancellation()};
    for (const HostTensor& operand : call.operands) shapes.operands.push_back(operand.view());
    const double summing =
        static_cast<double>(terms_per_element(shapes)) * std::min(format.epsilon, 0x1p-23) / 2;

    Numbers slack = tolerance.scale(call);
    if (format.is_quantized) {
        double largest = std::ranges::max(slack);
        for (const HostTensor& operand : call.operands) {
            if (is_floating(operand.element)) largest = std::max(largest, largest_magnitude(operand));
        }
        std::ranges::fill(slack, largest);
    }
    // An inexact result may also be flushed to zero where it is subnormal.
    for (double& bound : slack) bound = (bound * ((units * format.epsilon) + summing)) + format.least_normal;

    if (const Op op = call.node.op; op == Op::exp || op == Op::tanh || op == Op::erf) {
        const Numbers x = load_all<double>(call.operands[0].view());
        for (std::size_t i = 0; i < x.size(); ++i) slack[i] = is_pinned(op, x[i]) ? 0 : slack[i];
    }
    return slack;
}

void allow_for_operation(const Computed& call, Precision precision, Expected& expected) {
    if (is_elementwise(call.node.op)) expected.operands = call.operands;
    if (!is_floating(call.result.element)) return;
    const Format format = format_of(call.result.element, precision);
    const Tolerance tolerance = tolerance_of(call.node);
    expected.slack = slack_of(call, tolerance, format);
    expected.sameness = tolerance.sameness;
    expected.greatest = format.greatest;
}

/// The outputs under arithmetic that is somewhat worse than a correct device's, several times over.
std::vector<HostTensors> rough_outputs(const Graph& graph, const HostTensors& inputs,
                                       const SymbolValues& symbols, Precision precision) {
    std::vector<HostTensors> runs;
    for (const std::size_t trial : {0, 2, 4})
        runs.push_back(
            interpret_outputs(graph, inputs, symbols, Cancellation(), RoughArithmetic(precision, trial)));
    return runs;
}

void allow_for_chain(const std::vector<HostTensors>& rough, std::size_t output, Precision precision,
                     Expected& expected) {
    double spread = 0;
    for (const HostTensors& run : rough)
        spread = std::max(spread, distance_between(run[output], expected.tensor, 0).largest);
    expected.slack.assign(element_count(expected.tensor.sizes),
                          allowance_for(expected.tensor, {.precision = precision}) + (2 * spread));
}

}  // namespace

std::vector<Expected> expected_outputs(const Graph& graph, const HostTensors& inputs,
                                       const SymbolValues& symbols, Precision precision) {
    const HostTensors values = interpret_values(graph, inputs, symbols, Cancellation());
    const std::vector<const Node*> producers = producers_of(graph);
    const auto is_given = [&](ValueId value) {
        return producers[value] == nullptr || producers[value]->op == Op::constant;
    };
    std::vector<HostTensors> rough;
    std::vector<Expected> all;
    for (std::size_t i = 0; i < graph.outputs.size(); ++i) {
        const Node& node = *producers[graph.outputs[i]];
        const HostTensor& result = values[graph.outputs[i]];
        Expected& expected = all.emplace_back(
            Expected{graph.outputs.size() == 1 ? "the output" : concatenate("output ", i), result});
        if (node.op != Op::other && std::ranges::all_of(node.inputs, is_given)) {
            allow_for_operation({node, pick(values, node.inputs), result, symbols}, precision, expected);
        } else if (is_floating(result.element)) {
            if (rough.empty()) rough = rough_outputs(graph, inputs, symbols, precision);
            allow_for_chain(rough, i, precision, expected);
        }
    }
    return all;
}

}  // namespace backplane::core::conformance
