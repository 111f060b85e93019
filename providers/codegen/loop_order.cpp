#include "codegen/loop_order.hpp"

namespace backplane::codegen {
namespace {

/// The tensor that varies along the most axes, or null if only constants are read.
const Access* main_load(const AccessMap& map, const Footprint& footprint) {
    const Access* best = nullptr;
    std::ptrdiff_t most_axes = 0;
    for (const Access& load : footprint.loads) {
        if (map.is_constant(load.value)) continue;
        const Dim offset = linearize(load.at, map.graph().shape(load.value));
        const auto axes = std::ranges::count_if(footprint.position,
                                                [&](const Dim& index) { return depends_on(offset, index); });
        if (axes <= most_axes) continue;
        best = &load;
        most_axes = axes;
    }
    return best;
}

}  // namespace

AxisOrder choose_loop_order(const AccessMap& map, const FusionPlan& plan, const Layouts& layouts,
                            const Footprint& footprint) {
    AxisOrder order = row_major(footprint.position.size());
    const Access* guide = plan.row_major[footprint.root.value] ? &footprint.root : main_load(map, footprint);
    if (guide == nullptr) return order;

    // Axes along which the guide does not move evenly keep their places.
    const Dim offset = offset_in(guide->at, map.graph().shape(guide->value), layouts[guide->value]);
    std::vector<std::int64_t> strides;
    for (const Dim& index : footprint.position)
        strides.push_back(std::abs(typical_value(stride_along(offset, index).value_or(0))));
    AxisOrder places = order;
    std::erase_if(places, [&](std::size_t axis) { return strides[axis] == 0; });
    AxisOrder by_stride = places;
    std::ranges::stable_sort(by_stride, std::greater(), [&](std::size_t axis) { return strides[axis]; });
    for (std::size_t i = 0; i < places.size(); ++i) order[places[i]] = by_stride[i];
    return order;
}

AxisOrder layout_following(const Footprint& footprint, const AxisOrder& order) {
    const Coordinates& at = footprint.root.at;
    std::vector<std::size_t> innermost_loop(at.size(), 0);
    for (std::size_t axis = 0; axis < at.size(); ++axis) {
        for (std::size_t loop = 0; loop < order.size(); ++loop) {
            if (depends_on(at[axis], footprint.position[order[loop]])) innermost_loop[axis] = loop;
        }
    }
    AxisOrder layout = row_major(at.size());
    std::ranges::stable_sort(layout, {}, [&](std::size_t axis) { return innermost_loop[axis]; });
    return layout;
}

std::vector<Coordinates> merge_axes(const Coordinates& indices, const std::vector<Dim>& expressions) {
    std::vector<Coordinates> runs;
    for (const Dim& index : indices) {
        if (index == 0) continue;
        const auto continues_run = [&](const Dim& expression) {
            const std::optional<Dim> outer = stride_along(expression, runs.back().back());
            const std::optional<Dim> inner = stride_along(expression, index);
            return outer && inner && *outer == *inner * extent_of({&index, 1});
        };
        if (runs.empty() || !std::ranges::all_of(expressions, continues_run)) runs.emplace_back();
        runs.back().push_back(index);
    }
    return runs;
}

}  // namespace backplane::codegen
