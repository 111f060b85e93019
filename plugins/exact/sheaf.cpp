// The local sections lie one after the other, with a row for each point of each set. A pair names two rows
// that are one point.

#include "exact.hpp"

namespace exact {
namespace {

using namespace backplane;
using rules::expect;

class Cover {
public:
    Cover(GraphBuilder& build, const OperatorCall& call) : build_(build), shape_(call.type(0).shape) {
        const TensorType pairs = call.type(1);
        expect(!shape_.empty(), "the sections are ", call.type(0), ", but must have a row for each point");
        expect(pairs.element == DataType::i64 && pairs.rank() == 2 && pairs.shape[1] == 2,
               "the overlaps are ", pairs, ", but must be i64[pairs, 2]");
        rows_ = shape_[0];
        width_ = product(std::span(shape_).subspan(1));
        pairs_ = pairs.shape[0];
        sections_ = build.reshape(call.operand(0), {rows_, width_});
        for (std::size_t side = 0; side < 2; ++side)
            sides_.at(side) =
                build.slice(call.operand(1), {0, static_cast<std::int64_t>(side)}, {1, 1}, {pairs_, 1});
    }

    /// The number of the first pair whose rows differ, or -1.
    [[nodiscard]] ValueId first_conflict() const {
        const ValueId differs = build_.compare(Comparison::not_equal, rows_at(sides_[0]), rows_at(sides_[1]));
        const ValueId none = build_.dim(pairs_);
        const ValueId candidates =
            build_.select(build_.reduce(differs, {1}, Combiner::max), build_.iota({pairs_, 1}, 0), none);
        const ValueId first = build_.reshape(build_.reduce(candidates, {0}, Combiner::min), {});
        return build_.select(build_.compare(Comparison::less, first, none), first, number(-1));
    }

    [[nodiscard]] ValueId agrees(ValueId conflict) const {
        return build_.compare(Comparison::less, conflict, number(0));
    }

    /// The rows that repeat no earlier one, followed by zeros, and how many they are. None unless `wanted`.
    [[nodiscard]] std::pair<ValueId, ValueId> distinct_rows(ValueId wanted) const {
        const ValueId one = from_the_start(sides_[0]);
        const ValueId other = from_the_start(sides_[1]);
        const ValueId is_same_row = build_.cast(build_.compare(Comparison::equal, one, other), DataType::i64);
        const ValueId kept = scatter(build_.broadcast(build_.cast(wanted, DataType::i64), {rows_, 1}),
                                     is_same_row, build_.pointwise(Op::max, {one, other}), Combiner::min);
        const ValueId kept_so_far =
            build_.apply(Op::scan, {kept}, {{"axis", 0}, {"combiner", to_attribute(Combiner::add)}});
        // The others go to a spare row.
        const ValueId places = build_.select(build_.cast(kept, DataType::boolean),
                                             build_.sub(kept_so_far, number(1)), build_.dim(rows_));
        const ValueId zeros =
            build_.broadcast(build_.scalar(build_.element(sections_), 0), {rows_ + 1, width_});
        const ValueId glued = build_.slice(scatter(zeros, sections_, places, Combiner::replace), {0, 0},
                                           {1, 1}, {rows_, width_});
        return {build_.reshape(glued, shape_), build_.reshape(build_.reduce(kept, {0}, Combiner::add), {})};
    }

private:
    [[nodiscard]] ValueId number(double value) const { return build_.scalar(DataType::i64, value); }

    [[nodiscard]] ValueId rows_at(ValueId rows) const {
        return build_.apply(
            Op::gather, {sections_, rows},
            {{"sources", Integers{-1, 1}}, {"shape", Shape{pairs_, width_}}, {"in_range", 0}});
    }

    [[nodiscard]] ValueId scatter(ValueId data, ValueId updates, ValueId rows, Combiner combiner) const {
        return build_.apply(Op::scatter, {data, updates, rows},
                            {{"sources", Integers{-1, 1}}, {"combiner", to_attribute(combiner)}});
    }

    [[nodiscard]] ValueId from_the_start(ValueId rows) const {
        return build_.select(build_.compare(Comparison::less, rows, number(0)),
                             build_.add(rows, build_.dim(rows_)), rows);
    }

    GraphBuilder& build_;
    Shape shape_;
    Dim rows_;
    Dim width_;
    Dim pairs_;
    ValueId sections_ = 0;
    std::array<ValueId, 2> sides_{};
};

std::vector<ValueId> check(GraphBuilder& build, const OperatorCall& call) {
    const Cover cover(build, call);
    const ValueId conflict = cover.first_conflict();
    return {cover.agrees(conflict), conflict};
}

std::vector<ValueId> glue(GraphBuilder& build, const OperatorCall& call) {
    const Cover cover(build, call);
    const ValueId conflict = cover.first_conflict();
    const ValueId agrees = cover.agrees(conflict);
    const auto [glued, count] = cover.distinct_rows(agrees);
    return {agrees, conflict, glued, count};
}

}  // namespace

void add_sheaf_operators(Operators& operators) {
    operators.add({.name = "backplane.exact.SheafCheck", .least_operands = 2, .decomposition = check});
    operators.add({.name = "backplane.exact.SheafGlue", .least_operands = 2, .decomposition = glue});
}

}  // namespace exact
