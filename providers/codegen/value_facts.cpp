#include "codegen/value_facts.hpp"

#include <numeric>

#include <backplane/graph/operations.hpp>

#include "codegen/access_map.hpp"

namespace backplane::codegen {
namespace {

constexpr int most_visits = 48;

bool is_small_integer(DataType type) {
    return is_integer(type) && size_of(type) <= 4;
}

Range range_of_type(DataType type) {
    const std::int64_t span = std::int64_t{1} << (8 * size_of(type));
    return is_signed_integer(type) ? Range{-span / 2, (span / 2) - 1} : Range{0, span - 1};
}

/// Of a constant with one integer.
std::int64_t number_in(const Node& constant) {
    const DataType type = data_type_in(constant.attributes);
    const std::size_t unused = is_signed_integer(type) ? 64 - (8 * size_of(type)) : 0;
    return static_cast<std::int64_t>(scalar_bits(constant) << unused) >> unused;
}

template <typename Byte>
Range extremes_of(std::span<const std::byte> bytes) {
    // Compilers vectorise a loop of a fixed length.
    constexpr std::size_t block = 1024;
    Byte least = std::numeric_limits<Byte>::max();
    Byte greatest = std::numeric_limits<Byte>::min();
    const auto scan = [&](auto part) {
        for (const std::byte byte : part) {
            least = std::min(least, static_cast<Byte>(byte));
            greatest = std::max(greatest, static_cast<Byte>(byte));
        }
    };
    for (; bytes.size() >= block; bytes = bytes.subspan(block)) scan(bytes.first<block>());
    scan(bytes);
    return {least, greatest};
}

class Tracer {
public:
    /// With `measured`, it reads the constants of bytes that are not listed there, and adds them.
    explicit Tracer(TracingBuilder& build, std::vector<WeightRange>* measured = nullptr)
        : build_(build), measured_(measured) {}

    Range range(ValueId value) {
        const Range whole = range_of_type(build_.element(value));
        const std::optional<Range> found = ++visits_ <= most_visits ? unwrapped_range(value) : std::nullopt;
        return found && whole.contains(*found) ? *found : whole;
    }

    /// 0 stands for a whole axis.
    Integers blocks(ValueId value) {
        const Shape shape = build_.shape(value);
        Integers found = ++visits_ <= most_visits ? blocks_made_by(build_.producer(value), shape)
                                                  : Integers(shape.size(), 1);
        for (std::size_t axis = 0; axis < shape.size(); ++axis) {
            if (shape[axis] == 1) found[axis] = 0;
        }
        return found;
    }

private:
    std::optional<Range> unwrapped_range(ValueId value) {
        if (const std::optional<Node> constant = repeated_constant(build_, value))
            return Range{number_in(*constant), number_in(*constant)};
        const Node node = build_.producer(value);
        if (measured_ != nullptr && node.op == Op::constant && size_of(build_.element(value)) == 1) {
            const auto known = std::ranges::find(*measured_, value, &WeightRange::constant);
            return known != measured_->end()
                       ? known->range
                       : measured_->emplace_back(WeightRange{value, measure_bytes(node)}).range;
        }
        if (node.inputs.empty() || !is_small_integer(build_.element(node.inputs[0]))) return std::nullopt;
        const Range first = range(node.inputs[0]);
        if (rearranges(node.op) || node.op == Op::gather || node.op == Op::cast) return first;
        if (node.inputs.size() != 2) return std::nullopt;
        const Range second = range(node.inputs[1]);
        if (node.op == Op::add) return Range{first.least + second.least, first.greatest + second.greatest};
        if (node.op == Op::sub) return Range{first.least - second.greatest, first.greatest - second.least};
        if (node.op == Op::min)
            return Range{std::min(first.least, second.least), std::min(first.greatest, second.greatest)};
        if (node.op == Op::max)
            return Range{std::max(first.least, second.least), std::max(first.greatest, second.greatest)};
        if (node.op == Op::bit_and && second.least >= 0) return Range{0, second.greatest};
        if (node.op == Op::shift_right && second.least == second.greatest && second.least >= 0 &&
            second.least < 32)
            return Range{first.least >> second.least, first.greatest >> second.least};
        return std::nullopt;
    }

    Integers blocks_made_by(const Node& node, const Shape& shape) {
        Integers found(shape.size(), 0);
        const auto limit = [&](std::size_t axis, std::int64_t length) {
            found[axis] = std::gcd(found[axis], length);
        };
        const auto limit_by = [&](ValueId operand) {
            const Integers own = blocks(operand);
            for (std::size_t axis = 0; axis < own.size(); ++axis) limit(axis, own[axis]);
        };
        if (const std::optional<Integers> quotients = blocks_of_quotient(node)) return *quotients;
        if (node.op == Op::broadcast || (node.op != Op::other && is_pointwise(node.op))) {
            std::ranges::for_each(node.inputs, limit_by);
        } else if (node.op == Op::gather) {
            std::ranges::for_each(std::span(node.inputs).subspan(1), limit_by);
            for (const std::int64_t source : node.integers("sources")) {
                if (source >= 0) limit(source, 1);
            }
        } else if (node.op == Op::transpose) {
            const Integers own = blocks(node.inputs[0]);
            std::ranges::transform(node.integers("order"), found.begin(),
                                   [&](std::int64_t axis) { return own[axis]; });
        } else if (node.op == Op::slice) {
            limit_by(node.inputs[0]);
            for (std::size_t axis = 0; axis < found.size(); ++axis) {
                const Dim& start = node.dims("starts")[axis];
                if (found[axis] != 0)
                    limit(axis,
                          start.is_constant() && node.integers("steps")[axis] == 1 ? start.offset() : 1);
            }
        } else {
            return node.op == Op::reshape ? blocks_after_reshape(node.inputs[0], shape)
                                          : Integers(shape.size(), 1);
        }
        return found;
    }

    /// Positions divided by a number are how blocks find their scales.
    std::optional<Integers> blocks_of_quotient(const Node& node) {
        if (node.op != Op::div) return std::nullopt;
        const Node positions = build_.producer(node.inputs[0]);
        const std::optional<Node> divisor = repeated_constant(build_, node.inputs[1]);
        if (positions.op != Op::iota || !divisor || number_in(*divisor) <= 0) return std::nullopt;
        Integers found(build_.rank(node.output()), 0);
        found[positions.integer("axis")] = number_in(*divisor);
        return found;
    }

    /// Knows only of axes of size 1 that come and go.
    Integers blocks_after_reshape(ValueId source, const Shape& shape) {
        const Shape before = build_.shape(source);
        const Integers own = blocks(source);
        Integers found(shape.size(), 1);
        std::size_t from = 0;
        for (std::size_t axis = 0; axis < shape.size(); ++axis) {
            if (shape[axis] == 1) continue;
            while (from < before.size() && before[from] == 1) ++from;
            if (from == before.size() || before[from] != shape[axis]) break;
            found[axis] = own[from++];
        }
        return found;
    }

    TracingBuilder& build_;
    std::vector<WeightRange>* measured_;
    int visits_ = 0;
};

}  // namespace

Range range_of(TracingBuilder& build, ValueId value) {
    return Tracer(build).range(value);
}

bool is_within(TracingBuilder& build, ValueId value, const Range& wanted) {
    if (wanted.contains(range_of(build, value))) return true;
    std::vector<WeightRange> measured;
    const Range found = Tracer(build, &measured).range(value);
    if (!wanted.contains(found)) return false;
    // The less is relied on, the more models can share the code.
    std::vector<WeightRange> relaxed = measured;
    relaxed.front().range.least -= found.least - wanted.least;
    relaxed.front().range.greatest += wanted.greatest - found.greatest;
    if (wanted.contains(Tracer(build, &relaxed).range(value))) measured = relaxed;
    build.relied_on.insert(build.relied_on.end(), measured.begin(), measured.end());
    return true;
}

Range measure_bytes(const Node& constant) {
    const std::span<const std::byte> bytes = constant.weight->bytes();
    const Range range = data_type_in(constant.attributes) == DataType::i8 ? extremes_of<std::int8_t>(bytes)
                                                                          : extremes_of<std::uint8_t>(bytes);
    constant.weight->release_pages();
    return range;
}

Integers equal_blocks_of(TracingBuilder& build, ValueId value) {
    Integers blocks = Tracer(build).blocks(value);
    const Shape shape = build.shape(value);
    for (std::size_t axis = 0; axis < shape.size(); ++axis)
        blocks[axis] = std::gcd(blocks[axis], shape[axis].offset());
    return blocks;
}

std::optional<Node> repeated_constant(TracingBuilder& build, ValueId value) {
    Node node = build.producer(value);
    for (int visits = 0; visits < most_visits && rearranges(node.op); ++visits)
        node = build.producer(node.inputs[0]);
    if (node.op != Op::constant || build.type(node.output()).element_count() != 1) return std::nullopt;
    return node;
}

}  // namespace backplane::codegen
