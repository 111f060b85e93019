#include "codegen/cpu/encoded_panels.hpp"

#include <numeric>

#include "codegen/value_facts.hpp"
#include "codegen/view_sinking.hpp"

namespace backplane::codegen::cpu {
namespace {

/// With fewer weights to each, parameters would take as much room as codes.
constexpr std::int64_t least_block = 8;
constexpr std::size_t most_operations = 48;

class Encoding {
public:
    Encoding(ProductBuilder& build, ValueId matrix, std::int64_t width)
        : build_(build),
          matrix_(sink_views(build, matrix)),
          width_(width),
          depth_(build.shape(matrix)[0].offset()),
          block_(depth_) {}

    bool is_narrow() {
        if (!classify(matrix_) || codes_.empty()) return false;
        std::size_t code_bytes = 0;
        for (const ValueId code : codes_) code_bytes += size_of(build_.element(code));
        return code_bytes <= 2 && block_ >= least_block;
    }

    std::optional<Panels> pack() {
        if (!is_narrow()) return std::nullopt;
        const Dim panel_count = ceil_div(build_.shape(matrix_)[1], width_);
        blocked_ = {panel_count, depth_ / block_, block_, width_};
        const ValueId decoded = packed(matrix_);
        return Panels{build_.reshape(decoded, {panel_count, depth_, width_}), stored_};
    }

private:
    /// Finds the parameters and the codes. False if something is neither, nor made from them.
    bool classify(ValueId value) {
        if (!seen_.insert(value).second) return true;
        if (const std::int64_t block = equal_blocks_of(build_, value)[0]; block >= least_block) {
            block_ = std::gcd(block_, block);
            parameters_.insert(value);
            return true;
        }
        const Node node = build_.producer(value);
        if (!is_decoded(node)) return codes_.insert(value).second && size_of(build_.element(value)) <= 2;
        return seen_.size() <= most_operations &&
               std::ranges::all_of(node.inputs, [&](ValueId input) { return classify(input); });
    }

    /// A wide tensor that is rounded to 16 bits is better stored so.
    bool is_decoded(const Node& node) {
        if (!widens(build_, node)) return false;
        if (size_of(build_.element(node.output())) != 2) return true;
        return comes_from_bytes(node);
    }

    /// Follows first operands, which is where the codes are in each way of spelling `(code - zero) * scale`.
    bool comes_from_bytes(Node node) {
        for (std::size_t steps = 0; steps < most_operations && widens(build_, node); ++steps) {
            if (size_of(build_.element(node.inputs[0])) == 1) return true;
            node = build_.producer(node.inputs[0]);
        }
        return false;
    }

    /// The value as [panels, blocks, block, width].
    ValueId packed(ValueId value) {
        if (const auto known = packed_.find(value); known != packed_.end()) return known->second;
        ValueId result = 0;
        if (parameters_.contains(value)) {
            result = packed_parameter(value);
        } else if (codes_.contains(value)) {
            result = packed_codes(value);
        } else {
            Node node = build_.producer(value);
            for (ValueId& input : node.inputs) input = packed(input);
            result = build_.append(std::move(node)).front();
        }
        return packed_[value] = result;
    }

    ValueId packed_parameter(ValueId value) {
        if (const std::optional<Node> number = repeated_constant(build_, value))
            return build_.broadcast(build_.reshape(number->output(), {}), blocked_);
        const ValueId firsts =
            build_.slice(value, {0, 0}, {block_, 1}, {blocked_[1], build_.shape(value)[1]});
        const ValueId stored = stored_.emplace_back(build_.pack(firsts, 0, width_));
        return build_.broadcast(build_.reshape(stored, {blocked_[0], blocked_[1], 1, width_}), blocked_);
    }

    ValueId packed_codes(ValueId value) {
        const ValueId panels = build_.pack(value, 0, width_);
        const DataType type = build_.element(value);
        if (is_integer(type) && width_ % (std::int64_t{2} * build_.machine().f32_lanes()) == 0) {
            const Range range = range_of(build_, value);
            if (range.greatest - range.least < 16)
                return build_.cast(through_nibbles(panels, range.least), type);
        }
        return build_.reshape(stored_.emplace_back(panels), blocked_);
    }

    /// A byte holds one column of each half of the panel, so a vector is unpacked by one shift.
    ValueId through_nibbles(ValueId panels, std::int64_t least) {
        const Shape halves{blocked_[0], depth_, 2, width_ / 2};
        const auto shifts = [&](DataType type) {
            const ValueId half = build_.broadcast(build_.iota({1, 1, 2, 1}, 2), halves);
            return build_.with_number(Op::mul, build_.cast(half, type), 4);
        };
        const ValueId raised = build_.with_number(Op::sub, build_.reshape(panels, halves), least);
        const ValueId nibbles = build_.with_number(Op::bit_and, build_.cast(raised, DataType::u8), 15);
        const ValueId placed = build_.pointwise(Op::shift_left, {nibbles, shifts(DataType::u8)});
        const ValueId bytes = stored_.emplace_back(build_.reduce(placed, {2}, Combiner::add));

        const ValueId words = build_.cast(build_.broadcast(bytes, halves), DataType::i32);
        const ValueId shifted = build_.pointwise(Op::shift_right, {words, shifts(DataType::i32)});
        const ValueId codes =
            build_.with_number(Op::add, build_.with_number(Op::bit_and, shifted, 15), least);
        return build_.reshape(codes, blocked_);
    }

    ProductBuilder& build_;
    ValueId matrix_;
    std::int64_t width_;
    std::int64_t depth_;
    std::int64_t block_;  ///< How many weights of a column share all parameters.
    std::set<ValueId> seen_;
    std::set<ValueId> parameters_;
    std::set<ValueId> codes_;
    Shape blocked_;
    std::map<ValueId, ValueId> packed_;
    std::vector<ValueId> stored_;
};

}  // namespace

std::optional<Panels> pack_encoded(ProductBuilder& build, ValueId matrix, std::int64_t width) {
    return Encoding(build, matrix, width).pack();
}

bool is_encoded(ProductBuilder& build, ValueId matrix) {
    return Encoding(build, matrix, 1).is_narrow();
}

}  // namespace backplane::codegen::cpu
