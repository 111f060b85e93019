#include "codegen/arithmetic.hpp"

#include <limits>

#include <backplane/graph/operations.hpp>

#include "codegen/elementary.hpp"
#include "codegen/float_bits.hpp"
#include "codegen/halves.hpp"
#include "codegen/math.hpp"
#include "codegen/subnormals.hpp"

namespace backplane::codegen {
namespace {

using ir::Value;

Value convert(Value x, DataType from, DataType to) {
    if (is_half(from)) x = half_to_f32(x, from);
    return is_half(to) ? round_to_half(x, to) : gradual_cast(x, to);
}

Value extreme(bool greatest, Value left, Value right) {
    ir::Builder& code = *left.builder;
    if (flushes(left)) {
        return code.call(greatest ? "max" : "min", {left, right}, [&](const std::vector<Value>& pair) {
            const Value wins =
                gradual_compare(Comparison::less, pair[greatest ? 0 : 1], pair[greatest ? 1 : 0]);
            return select(wins | is_nan(pair[1]), pair[1], pair[0]);
        });
    }
    // This keeps a NaN on the left. The test for one on the right folds away if that is a constant.
    const Value winner = greatest ? greater(right, left) : lesser(right, left);
    if (!is_floating(left.type.element)) return winner;
    // A NaN with every bit set takes an `or`, where any other takes a slower blend.
    const DataType bits = left.type.element == DataType::f32 ? DataType::i32 : DataType::i64;
    const Value none = code.number(bits, 0);
    const Value flood = select(code.compare(Comparison::not_equal, right, right), none.like(-1), none);
    return code.bitcast(code.bitcast(winner, bits) | flood, left.type.element);
}

Value integer_division(Op op, Value dividend, Value divisor) {
    const Value zero = dividend.like(0);
    const Value by_zero = equal(divisor, zero);
    // Dividing the least integer by -1 traps on x86.
    const Value by_minus_one =
        is_signed_integer(divisor.type.element) ? equal(divisor, divisor.like(-1)) : by_zero;
    const Value result =
        dividend.builder->compute(op, {dividend, select(by_zero | by_minus_one, zero.like(1), divisor)});
    if (op == Op::rem) return result;
    return select(by_zero, zero, select(by_minus_one, zero - dividend, result));
}

Value shift(Op op, Value x, Value count) {
    const Value last_bit = count.like((8.0 * static_cast<double>(size_of(x.type.element))) - 1);
    const Value in_range = (count.like(0) <= count) & (count <= last_bit);
    const Value shifted = x.builder->compute(op, {x, select(in_range, count, last_bit)});
    const bool fills_with_sign = op == Op::shift_right && is_signed_integer(x.type.element);
    return fills_with_sign ? shifted : select(in_range, shifted, x.like(0));
}

/// Whether it is `x - max(x)`, as in softmax.
bool is_below_own_maximum(const AccessMap& map, ValueId value) {
    const auto made_by = [&](ValueId result, Op op) {
        const Node* node = map.producer(result);
        return node != nullptr && node->op == op ? node : nullptr;
    };
    const Node* difference = made_by(value, Op::sub);
    const Node* spread = difference != nullptr ? made_by(difference->inputs[1], Op::broadcast) : nullptr;
    const Node* maximum = spread != nullptr ? made_by(spread->inputs[0], Op::reduce) : nullptr;
    return maximum != nullptr && combiner_of(maximum->attributes) == Combiner::max &&
           maximum->inputs[0] == difference->inputs[0];
}

std::optional<Value> without_library(Op op, Value x, Value y) {
    switch (op) {
        case Op::round: return nearest_whole(x);
        case Op::div: return elementary::divide(x, y);
        case Op::sqrt: return elementary::sqrt(x);
        case Op::rem: return elementary::remainder(x, y);
        case Op::exp: return elementary::exp(x);
        case Op::tanh: return elementary::tanh(x);
        case Op::erf: return elementary::erf(x);
        case Op::log: return elementary::log(x);
        case Op::pow: return elementary::pow(x, y);
        case Op::sin: return elementary::sin(x);
        case Op::cos: return elementary::cos(x);
        case Op::atan2: return elementary::atan2(x, y);
        default: return std::nullopt;
    }
}

/// For a function that branches on its operands.
Value lane_by_lane(Op op, Value x, Value y) {
    ir::Builder& code = *x.builder;
    const int lanes = std::max(x.type.lanes, y.type.lanes);
    const Value both = code.array("lanes", x.type.element, std::int64_t{2} * lanes);
    code.store(both, {code.index(0), lanes}, code.splat(x, lanes));
    code.store(both, {code.index(lanes), lanes}, code.splat(y, lanes));
    code.loop("lane", code.index(0), code.index(lanes), [&](Value lane) {
        const Value first = code.load(both, {lane});
        const Value second = code.load(both, {lane + code.index(lanes)});
        code.store(both, {lane}, without_library(op, first, second).value_or(first));
    });
    return code.load(both, {code.index(0), lanes});
}

Value float_function(Op op, const std::vector<Value>& operands) {
    const Value x = operands.front();
    const Value y = operands.back();
    const ir::Abilities& abilities = x.builder->abilities();
    if (abilities.has_ieee_arithmetic && (op == Op::div || op == Op::sqrt || op == Op::round))
        return x.builder->compute(op, operands);
    // These three work on whole vectors in f32, which a library's do not.
    const bool is_vectorised =
        x.type.element == DataType::f32 && (op == Op::exp || op == Op::tanh || op == Op::erf);
    if (!is_vectorised && !abilities.has_math_library && std::max(x.type.lanes, y.type.lanes) > 1)
        return lane_by_lane(op, x, y);
    std::optional<Value> result;
    if (is_vectorised || !abilities.has_math_library) result = without_library(op, x, y);
    if (!result && flushes(x)) result = emit_gradual(op, x, y);
    if (!result) result = x.builder->compute(op, operands);
    if (op != Op::floor || abilities.rounds_reliably) return *result;
    return x.builder->bitcast(bits_of(*result) | sign_of(x), x.type.element);
}

bool is_one_instruction(Op op, Value x) {
    constexpr std::array simple{Op::add, Op::sub, Op::mul, Op::floor};
    if (op == Op::floor && !x.builder->abilities().rounds_reliably) return false;
    return !flushes(x) && std::ranges::count(simple, op) != 0;
}

}  // namespace

Value emit_pointwise(const AccessMap& map, const Node& node, const std::vector<Value>& operands) {
    const Value x = operands.front();
    const Value y = operands.back();
    ir::Builder& code = *x.builder;
    switch (node.op) {
        case Op::cast: {
            const DataType from = map.graph().type(node.inputs[0]).element;
            const DataType to = data_type_in(node.attributes);
            if (!is_floating(from) && !is_half(to)) return code.cast(x, to);
            return code.call(concatenate(from, "_to_", to), operands,
                             [&](const std::vector<Value>& own) { return convert(own[0], from, to); });
        }
        case Op::bitcast: return code.bitcast(x, held_as(data_type_in(node.attributes)));
        case Op::compare: return gradual_compare(comparison_of(node.attributes), x, y);
        case Op::min:
        case Op::max: return extreme(node.op == Op::max, x, y);
        case Op::shift_left:
        case Op::shift_right: return shift(node.op, x, y);
        default: break;
    }
    if (!is_floating(x.type.element))
        return node.op == Op::div || node.op == Op::rem ? integer_division(node.op, x, y)
                                                        : code.compute(node.op, operands);
    if (is_one_instruction(node.op, x)) return code.compute(node.op, operands);
    if (node.op == Op::exp && x.type.element == DataType::f32 && is_below_own_maximum(map, node.inputs[0]))
        return exp_of_nonpositive_f32(x);
    return code.call(name_of(node), operands,
                     [&](const std::vector<Value>& own) { return float_function(node.op, own); });
}

Value combine(Combiner combiner, Value accumulated, Value next) {
    if (combiner == Combiner::replace) return next;
    const bool grows = combiner == Combiner::add || combiner == Combiner::max;
    if (next.type.element == DataType::boolean) return grows ? accumulated | next : accumulated & next;
    if (combiner == Combiner::add) return accumulated + next;
    return combiner == Combiner::mul ? accumulated * next : extreme(grows, accumulated, next);
}

Value identity_of(ir::Builder& code, Combiner combiner, DataType element) {
    constexpr double infinity = std::numeric_limits<double>::infinity();
    if (combiner == Combiner::min) return code.number(element, infinity);
    if (combiner == Combiner::max) return code.number(element, -infinity);
    return code.number(element, combiner == Combiner::mul ? 1 : 0);
}

Value combine_lanes(Combiner combiner, Value vector) {
    ir::Builder& code = *vector.builder;
    for (int half = vector.type.lanes / 2; half > 0; half /= 2) {
        const Value low = code.pick_lanes(vector, 0, half);
        vector = combine(combiner, low, code.pick_lanes(vector, half, half));
    }
    return vector;
}

}  // namespace backplane::codegen
