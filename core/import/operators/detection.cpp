#include "import/lowering/repeat.hpp"
#include "import/lowering/structured.hpp"
#include "import/operators/operators.hpp"
#include "import/operators/regions.hpp"
#include "import/operators/selections.hpp"

namespace backplane::core::lowering {
namespace {

constexpr double infinity = std::numeric_limits<double>::infinity();

/// Boxes by their least and greatest coordinates, of which the last axis has two.
struct Boxes {
    Tensor low;
    Tensor high;
};

Boxes read_boxes(NodeContext& node, Tensor given) {
    const Tensor first = slice_axis(given, 2, 0, 2);
    const Tensor second = slice_axis(given, 2, 2, 2);
    if (node.flag("center_point_box")) return {first - (second / 2), first + (second / 2)};
    return {minimum(first, second), maximum(first, second)};
}

Tensor area_of(const Boxes& boxes) {
    const Tensor sides = maximum(boxes.high - boxes.low, 0);
    const std::size_t last = sides.rank() - 1;
    return squeeze(slice_axis(sides, last, 0, 1) * slice_axis(sides, last, 1, 1), {last});
}

/// The intersection over the union of each of `[batch, count]` boxes with the one that each class has chosen.
Tensor overlap_with(const Boxes& boxes, Tensor chosen) {
    const auto of_chosen = [&](Tensor corners) {
        return gather(corners, {0, by_index, 3}, {placed(chosen, 0, 4)}, joined({chosen.shape(), {2}}),
                      Indices::in_range);
    };
    const auto of_all = [](Tensor corners) {
        return reshape(corners, {corners.dim(0), 1, corners.dim(1), 2});
    };
    const Boxes one{of_chosen(boxes.low), of_chosen(boxes.high)};
    const Boxes all{of_all(boxes.low), of_all(boxes.high)};
    const Tensor shared = area_of({maximum(one.low, all.low), minimum(one.high, all.high)});
    return shared / (area_of(one) + area_of(all) - shared);
}

/// Each iteration takes the best remaining box of every class and strikes out those that overlap it, so no
/// table of all pairs is needed.
Tensors non_max_suppression(NodeContext& node) {
    const Tensor given = node.input_of_rank(0, 3);
    const Tensor scores = node.input_of_rank(1, 3);
    const Dim count = scores.dim(2);
    node.require_equal(given.dim(0), scores.dim(0), "the batch of the boxes");
    node.require_equal(given.dim(1), count, "the number of boxes");
    node.require_equal(given.dim(2), 4, "the number of a box's coordinates");
    const Boxes boxes = read_boxes(node, given);
    const auto setting = [&](std::size_t index, DataType type) {
        return node.optional_input(index) ? as_scalar(node.input(index)) : node.scalar(type, 0);
    };
    const Tensor most = setting(2, DataType::i64);
    const Tensor most_overlap = setting(3, given.element());
    const Tensor eligible =
        node.optional_input(4) ? scores > as_scalar(node.input(4)) : equal(scores, scores);
    if (scores.type().element_count() == 0) return {broadcast(node.scalar(DataType::i64, 0), {0, 3})};

    const Tensor box = positions(scores, 2);
    const Step take_best = [&](Tensor number, const Tensors& state) -> Iteration {
        const Tensor left = state[0];
        const Tensor peak = reduce(select(left, scores, -infinity), {2}, Combiner::max);
        const Tensor last = scalar_like(box, count - 1);
        const Tensor best = reduce(select(left & equal(scores, peak), box, last), {2}, Combiner::min);
        const Tensor struck = equal(box, best) | (overlap_with(boxes, best) > most_overlap);
        const Tensor remaining = left & equal(struck, 0);
        return {{remaining},
                {select(reduce(left, {2}, Combiner::max), best + 1, 0)},
                as_scalar(reduce(remaining, {0, 1, 2}, Combiner::max)) & (number + 1 < most)};
    };
    const std::optional<Dim> known = most.known_dim();
    const Dim trips = known ? min(count, max(*known, 1)) : count;
    // [batch, class, iteration]: a box's number from 1, or 0 for none.
    const Tensor taken =
        transpose(squeeze(repeat(trips, {eligible & (most > 0)}, take_best).rows[0], {3}), {1, 2, 0});

    const Tensor in_scores =
        (((positions(taken, 0) * scalar_like(box, scores.dim(1))) + positions(taken, 1)) *
         scalar_like(box, count)) +
        (taken - 1);
    const Tensor found = placed(values_where(node, taken > 0, in_scores), 0, 2);
    return {concat(coordinates_of(found, scores.shape()), 1)};
}

}  // namespace

Family detection_operators() {
    return {
        {"MaxRoiPool", region_max_pool},
        {"NonMaxSuppression", non_max_suppression},
        {"RoiAlign", region_align},
    };
}

}  // namespace backplane::core::lowering
