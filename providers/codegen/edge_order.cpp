#include "codegen/edge_order.hpp"

#include <numeric>

#include "codegen/access_map.hpp"

namespace backplane::codegen {
namespace {

/// Bounds the recursions. What lies deeper is permuted as it is, or checked where it is used.
constexpr int deepest = 64;

Dim elements_before(const Shape& shape, std::size_t axis) {
    return product(std::span(shape).first(axis));
}

}  // namespace

ValueId take(TracingBuilder& build, ValueId x, std::size_t axis, ValueId positions, Trust trust) {
    Shape shape = build.shape(x);
    Shape line(shape.size(), 1);
    shape[axis] = line[axis] = build.shape(positions).front();
    Integers sources(shape.size());
    std::iota(sources.begin(), sources.end(), 0);
    sources[axis] = -1;
    const ValueId taken = build.apply(Op::gather, {x, build.reshape(positions, line)},
                                      {{"sources", sources}, {"shape", shape}, {"in_range", 1}});
    set_trust(build.graph().nodes.back(), trust);
    return taken;
}

ValueId checked_indices(TracingBuilder& build, ValueId indices, const Dim& extent) {
    return build.apply(Op::gather, {build.iota({extent}, 0), indices},
                       {{"sources", Integers{-1}}, {"shape", build.shape(indices)}, {"in_range", 0}});
}

ValueId EdgeOrder::sorted(ValueId value, std::size_t axis) {
    if (const auto known = sorted_.find({value, axis}); known != sorted_.end()) return known->second;
    ++depth_;
    const Node node = build_.producer(value);
    const std::optional<ValueId> redone =
        depth_ <= deepest && node.op != Op::other ? redo(node, axis) : std::nullopt;
    --depth_;
    newly_sorted_.emplace(value, axis);
    return sorted_[{value, axis}] = redone ? *redone : take(build_, value, axis, order_, Trust::permutation);
}

std::optional<ValueId> EdgeOrder::redo(Node node, std::size_t axis) {
    if (node.op == Op::gather) return redo_gather(std::move(node), axis);
    if (node.op == Op::broadcast && build_.shape(node.inputs[0])[axis] == 1) return node.output();
    const std::optional<std::size_t> source = source_axis(node, axis);
    if (!source) return std::nullopt;
    for (ValueId& input : node.inputs) input = sorted(input, *source);
    return build_.append(std::move(node)).front();
}

/// The operands' axis from which each edge's elements come, if they come from that edge alone.
std::optional<std::size_t> EdgeOrder::source_axis(const Node& node, std::size_t axis) const {
    if (node.inputs.empty()) return std::nullopt;
    if (node.op == Op::transpose) return node.integers("order")[axis];
    const Shape before = build_.shape(node.inputs[0]);
    const Shape after = build_.shape(node.output());
    const auto along = static_cast<std::int64_t>(axis);
    if (node.op == Op::reshape) {
        for (std::size_t source = 0; source < before.size(); ++source) {
            if (before[source] == after[axis] &&
                elements_before(before, source) == elements_before(after, axis))
                return source;
        }
        return std::nullopt;
    }
    // One row of a list of pairs is permuted on its own, since the other may not be needed.
    const bool keeps_edges =
        is_pointwise(node.op) || node.op == Op::broadcast ||
        (node.op == Op::concat && node.integer("axis") != along) ||
        (node.op == Op::reduce && std::ranges::count(node.integers("axes"), along) == 0) ||
        (node.op == Op::slice && node.integers("steps")[axis] == 1 && !is_list(node.output()));
    const auto has_all_edges = [&](ValueId input) { return build_.shape(input)[axis] == after[axis]; };
    return keeps_edges && std::ranges::all_of(node.inputs, has_all_edges) ? std::optional(axis)
                                                                          : std::nullopt;
}

bool EdgeOrder::is_list(ValueId value) const {
    return build_.type(value).element_count() == build_.shape(order_).front();
}

std::optional<ValueId> EdgeOrder::redo_gather(Node node, std::size_t axis) {
    const Integers sources = node.integers("sources");
    if (std::ranges::count(sources, static_cast<std::int64_t>(axis)) != 0) return std::nullopt;
    const std::vector<Origin> outer_origins = build_.origins();
    const Shape data = build_.shape(node.inputs[0]);
    auto index = node.inputs.begin() + 1;
    bool is_checked = true;
    for (std::size_t data_axis = 0; data_axis < sources.size(); ++data_axis) {
        if (sources[data_axis] >= 0) continue;
        if (build_.shape(*index)[axis] != 1) *index = sorted(*index, axis);
        // Checked once, the indices cost the loop over a segment no branch.
        build_.set_origins(node.origins);
        const ValueId unchecked = std::exchange(*index, checked(*index, data[data_axis]));
        build_.set_origins(outer_origins);
        is_checked = is_checked && *index != unchecked;
        ++index;
    }
    const ValueId gathered = build_.append(std::move(node)).front();
    if (is_checked) set_trust(build_.graph().nodes.back(), Trust::in_range);
    return gathered;
}

/// Gives `indices` itself unless they are views of a list.
ValueId EdgeOrder::checked(ValueId indices, const Dim& extent, int views_crossed) {
    if (views_crossed > deepest) return indices;
    if (const auto known = checked_[indices].find(extent); known != checked_[indices].end())
        return known->second;
    ValueId result = indices;
    if (Node node = build_.producer(indices); rearranges(node.op) && node.op != Op::slice) {
        const ValueId source = node.inputs[0];
        node.inputs[0] = checked(source, extent, views_crossed + 1);
        if (node.inputs[0] != source) result = build_.append(std::move(node)).front();
    } else if (is_list(indices)) {
        result = checked_indices(build_, indices, extent);
    }
    return checked_[indices][extent] = result;
}

}  // namespace backplane::codegen
