#include "verify/rounding.hpp"

#include <cmath>

#include "interpreter/evaluators.hpp"
#include "verify/distance.hpp"

namespace backplane::core {
namespace {

struct Format {
    double tolerance;
    double roughness;  ///< The most relative error that `RoughArithmetic` gives one operation.
    double least_normal;
};

// f32 and f64 get eight units in the last place, for their libraries' functions. Narrower types are computed
// in f32 and get one.
constexpr Format f64_format{1e-13, 0x1p-49, 0x1p-1022};
constexpr Format f32_format{1e-5, 0x1p-20, 0x1p-126};
constexpr Format tf32_format{2e-3, 0x1p-10, 0x1p-126};
constexpr Format bf16_format{1.6e-2, 0x1p-7, 0x1p-126};
constexpr Format f16_format{2e-3, 0x1p-10, 0x1p-14};
constexpr Format int8_format{5e-2, 0x1p-5, 0x1p-126};

/// How f32 is computed, by `Precision`.
constexpr std::array f32_formats{f32_format, tf32_format, bf16_format, f16_format, int8_format};

Format format_of(DataType type, Precision precision) {
    switch (type) {
        case DataType::f64: return f64_format;
        case DataType::f32: return f32_formats.at(static_cast<std::size_t>(precision));
        case DataType::bf16: return bf16_format;
        case DataType::f16: return f16_format;
        default: return {};
    }
}

bool is_inexact(const Evaluation& call) {
    using enum Op;
    constexpr std::array always{add,     sub,        mul,  div,         sqrt,         exp,    log,
                                sin,     cos,        tanh, erf,         pow,          atan2,  dot,
                                sigmoid, layer_norm, gelu, convolution, average_pool, softmax};
    const Node& node = call.node;
    const DataType type = call.result().element;
    if (!is_floating(type) || call.result().count() == 0) return false;
    if (node.op == cast) {
        const DataType from = call.operands[0].element;
        return is_floating(from) && size_of(from) >= size_of(type);
    }
    if (node.op == reduce || node.op == scan) {
        const Combiner combiner = combiner_of(node.attributes);
        return combiner == Combiner::add || combiner == Combiner::mul;
    }
    return std::ranges::find(always, node.op) != always.end();
}

Result as_tensor(std::vector<double>& elements, const Integers& sizes) {
    return {DataType::f64, sizes, std::as_writable_bytes(std::span(elements)).data()};
}

}  // namespace

double tolerance_for(DataType type, const CompilationOptions& options) {
    const bool is_given = options.verify_tolerance > 0 && is_floating(type);
    return is_given ? options.verify_tolerance : format_of(type, options.precision).tolerance;
}

double allowance_for(const HostTensor& expected, const CompilationOptions& options) {
    const double least_normal = format_of(expected.element, options.precision).least_normal;
    return tolerance_for(expected.element, options) * std::max(largest_magnitude(expected), least_normal);
}

std::int64_t terms_per_element(const Evaluation& call) {
    switch (call.node.op) {
        case Op::dot: return call.operands[0].sizes.back();
        case Op::convolution: return call.operands[1].count() / call.operands[1].sizes[0];
        case Op::average_pool: return element_count(call.node.integers("window"));
        case Op::reduce: return call.operands[0].count() / call.result().count();
        case Op::layer_norm: return call.operands[1].count();
        case Op::scan:
        case Op::softmax: return call.operands[0].sizes[call.node.integer("axis")];
        default: return 0;
    }
}

void RoughArithmetic::operator()(const Evaluation& call) {
    if (call.node.op == Op::other) return evaluators::custom(call, std::ref(*this));
    if (!is_inexact(call)) return interpret(call);
    const Result& result = call.result();
    const bool is_double = result.element == DataType::f64;
    const std::int64_t term_count = terms_per_element(call);
    // The errors of a long sum add up like a random walk.
    const double summing = (is_double ? 0x1p-52 : 0x1p-23) * std::sqrt(static_cast<double>(term_count));

    // An error in a sum is in proportion to its terms, which may cancel. So those are disturbed too.
    Evaluation wide = call;
    std::vector<double> operand;
    if (term_count > 0 || call.node.op == Op::gelu) operand = load_all<double>(call.operands[0]);
    if (term_count > 0) {
        const Format accumulator = format_of(is_double ? DataType::f64 : DataType::f32, precision_);
        for (double& term : operand) term *= 1 + (draw() * (accumulator.roughness + summing));
        wide.operands[0].element = DataType::f64;
        wide.operands[0].data = std::as_bytes(std::span(operand)).data();
    }
    std::vector<double> elements(result.count());
    wide.results[0] = as_tensor(elements, result.sizes);
    interpret(wide);

    const Format format = format_of(result.element, precision_);
    for (std::size_t i = 0; i < elements.size(); ++i) {
        const double error = draw() * (format.roughness + summing);
        // Far below zero, gelu's 1 + erf(x) cancels.
        const double magnitude = std::abs(call.node.op == Op::gelu ? operand[i] : elements[i]);
        if (magnitude == 0 || !std::isfinite(magnitude)) continue;
        elements[i] += error * std::max(magnitude, format.least_normal);
    }
    store<double>(elements, result);
}

double RoughArithmetic::draw() {
    return sign_ * ((static_cast<double>(random_() >> 11U) * 0x1p-52) - 1);
}

}  // namespace backplane::core
