// A p-adic integer of k digits is its residue modulo p^k. That is below 2^32, so a product of two fits in
// u64.

#include "exact.hpp"

namespace exact {
namespace {

using namespace backplane;
using rules::expect;

constexpr std::int64_t modulus_bound = std::int64_t{1} << 32;
constexpr int half_bits = 16;
/// This many terms below 2^48 add up within u64.
constexpr std::int64_t longest_run = 1 << 16;

bool is_prime(std::int64_t number) {
    for (std::int64_t divisor = 2; divisor * divisor <= number; ++divisor) {
        if (number % divisor == 0) return false;
    }
    return number >= 2;
}

/// p, p^2, ..., p^k.
std::vector<std::uint64_t> powers_of(const Node& node) {
    const std::int64_t p = node.integer("p");
    const std::int64_t k = node.integer("k");
    expect(k >= 1, "k is ", k, ", but must be at least 1");
    expect(p >= modulus_bound || is_prime(p), "p is ", p, ", which is not prime");
    std::vector<std::uint64_t> powers;
    for (std::uint64_t power = p; std::ssize(powers) < k; power *= p) {
        expect(power < modulus_bound, "the modulus ", p, '^', k, " is too large: it must be below 2^32");
        powers.push_back(power);
    }
    return powers;
}

/// The integers modulo one node's p^k, held as u64.
class Ring {
public:
    Ring(GraphBuilder& build, const OperatorCall& call)
        : build_(build), call_(call), powers_(powers_of(call.node())), type_(call.type(0).element) {
        for (std::size_t i = 0; i < call.operand_count(); ++i) {
            const DataType type = call.type(i).element;
            expect(!is_floating(type) && type != DataType::boolean && type == type_, "input ", i, " is ",
                   type, ", but the inputs must be integers of one type");
        }
    }

    [[nodiscard]] const std::vector<std::uint64_t>& powers() const { return powers_; }
    [[nodiscard]] std::uint64_t modulus() const { return powers_.back(); }
    [[nodiscard]] ValueId number(std::uint64_t value, DataType type = DataType::u64) const {
        return build_.scalar(type, static_cast<double>(value));
    }
    [[nodiscard]] ValueId reduced(ValueId x) const {
        return build_.pointwise(Op::rem, {x, number(modulus(), build_.element(x))});
    }

    /// Any integer stands for its residue, a negative one too.
    [[nodiscard]] ValueId operand(std::size_t index) const {
        if (!is_signed_integer(type_)) return reduced(build_.cast(call_.operand(index), DataType::u64));
        const ValueId rest = reduced(build_.cast(call_.operand(index), DataType::i64));
        const ValueId is_negative = build_.compare(Comparison::less, rest, number(0, DataType::i64));
        return build_.cast(
            build_.select(is_negative, build_.add(rest, number(modulus(), DataType::i64)), rest),
            DataType::u64);
    }

    [[nodiscard]] std::vector<ValueId> result(ValueId x) const {
        const std::size_t bits = (8 * size_of(type_)) - (is_signed_integer(type_) ? 1 : 0);
        expect(std::cmp_less_equal(std::bit_width(modulus() - 1), bits), type_,
               " cannot hold every residue of ", modulus());
        return {build_.cast(reduced(x), type_)};
    }

private:
    GraphBuilder& build_;
    const OperatorCall& call_;
    std::vector<std::uint64_t> powers_;
    DataType type_;
};

template <Op op>
std::vector<ValueId> pointwise(GraphBuilder& build, const OperatorCall& call) {
    const Ring ring(build, call);
    return ring.result(build.pointwise(op, {ring.operand(0), ring.operand(1)}));
}

/// How many of p, ..., p^k divide it.
std::vector<ValueId> valuation(GraphBuilder& build, const OperatorCall& call) {
    const Ring ring(build, call);
    const ValueId x = ring.operand(0);
    ValueId count = ring.number(0, DataType::i64);
    for (const std::uint64_t power : ring.powers()) {
        const ValueId rest = build.pointwise(Op::rem, {x, ring.number(power)});
        count = build.add(count,
                          build.cast(build.compare(Comparison::equal, rest, ring.number(0)), DataType::i64));
    }
    return {count};
}

Shape followed_by(Shape first, const Shape& more) {
    first.insert(first.end(), more.begin(), more.end());
    return first;
}

/// `[batch, rows, depth]` times `[batch, depth, columns]`, where every term is below 2^48. The depth is cut
/// into runs whose sums are reduced before they are added, so the result is below 2^32 for each run.
ValueId product_in_runs(GraphBuilder& build, const Ring& ring, ValueId left, ValueId right) {
    const Dim batch = build.shape(left)[0];
    const Dim rows = build.shape(left)[1];
    const Dim depth = build.shape(left)[2];
    const Dim columns = build.shape(right)[2];
    const Dim runs = max(ceil_div(depth, longest_run), 1);
    const Dim length = ceil_div(depth, runs);
    const Dim padding = (runs * length) - depth;
    left = build.reshape(build.pad(left, ring.number(0), {0, 0, 0}, {0, 0, padding}),
                         {batch, rows, runs, length});
    right = build.reshape(build.pad(right, ring.number(0), {0, 0, 0}, {0, padding, 0}),
                          {batch, runs, length, columns});
    const ValueId sums = build.apply(Op::dot, {build.transpose(left, {0, 2, 1, 3}), right});
    return ring.reduced(build.reduce(ring.reduced(sums), {1}, Combiner::add));
}

/// The sizes of `[batch..., rows, depth]` times `[batch..., depth, columns]`.
struct ProductShape {
    Shape batch;
    Dim rows;
    Dim depth;
    Dim columns;

    [[nodiscard]] Shape result() const { return followed_by(batch, {rows, columns}); }
};

ProductShape product_shape(const Shape& left, const Shape& right) {
    return {GraphBuilder::common_shape({left.begin(), left.end() - 2}, {right.begin(), right.end() - 2}),
            left[left.size() - 2], left.back(), right.back()};
}

std::vector<TensorType> matmul_shape(OperatorCall& call) {
    const Shape left = call.type(0).shape;
    const Shape right = call.type(1).shape;
    expect(left.size() >= 2 && right.size() >= 2, "the inputs are ", call.type(0), " and ", call.type(1),
           ", but must be matrices, or batches of them");
    call.require_equal(left.back(), right[right.size() - 2], "the inner lengths");
    return {{call.type(0).element, product_shape(left, right).result()}};
}

std::vector<ValueId> matmul(GraphBuilder& build, const OperatorCall& call) {
    const Ring ring(build, call);
    const ProductShape shape = product_shape(call.type(0).shape, call.type(1).shape);
    const auto stacked = [&](std::size_t index, const Shape& matrix) {
        return build.reshape(build.broadcast(ring.operand(index), followed_by(shape.batch, matrix)),
                             followed_by({product(shape.batch)}, matrix));
    };
    const ValueId left = stacked(0, {shape.rows, shape.depth});
    const ValueId right = stacked(1, {shape.depth, shape.columns});
    const auto result = [&](ValueId x) { return ring.result(build.reshape(x, shape.result())); };
    if (ring.modulus() <= 1U << 24U) return result(product_in_runs(build, ring, left, right));

    const ValueId high = build.pointwise(Op::shift_right, {left, ring.number(half_bits)});
    const ValueId low = build.pointwise(Op::bit_and, {left, ring.number((1U << half_bits) - 1)});
    const ValueId upper = build.mul(product_in_runs(build, ring, high, right), ring.number(1U << half_bits));
    return result(build.add(upper, product_in_runs(build, ring, low, right)));
}

}  // namespace

void add_padic_operators(Operators& operators) {
    operators.add(
        {.name = "backplane.exact.PadicAdd", .least_operands = 2, .decomposition = pointwise<Op::add>});
    operators.add(
        {.name = "backplane.exact.PadicMul", .least_operands = 2, .decomposition = pointwise<Op::mul>});
    operators.add({.name = "backplane.exact.PadicMatMul",
                   .least_operands = 2,
                   .shape_rule = matmul_shape,
                   .decomposition = matmul});
    operators.add({.name = "backplane.exact.PadicValuation", .decomposition = valuation});
}

}  // namespace exact
