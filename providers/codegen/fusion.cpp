#include "codegen/fusion.hpp"

#include <ranges>

#include <backplane/graph/operations.hpp>

#include "codegen/attention.hpp"
#include "codegen/contraction.hpp"
#include "codegen/ranking.hpp"
#include "codegen/segments.hpp"
#include "codegen/tile_transform.hpp"
#include "codegen/weights.hpp"

namespace backplane::codegen {
namespace {

// These bound the generator's recursion and the time that one function takes to compile.
constexpr int deepest_group = 96;
constexpr std::size_t largest_group = 384;  // Nodes, and parts of concatenations.
constexpr std::size_t largest_coordinate = 64;
constexpr int most_copies = 8;
/// With this many elements to an edge, computing them again is quicker than storing them.
constexpr std::int64_t least_recomputed_features = 16;

/// A group's need for one element of a value at each position of its frame.
struct Demand {
    std::size_t group;
    Coordinates at;
    /// The views crossed since the root, as long as they map elements one to one.
    std::optional<std::vector<const Node*>> path;
    bool repeated = false;  ///< Several positions need the same element.
    bool reduced = false;   ///< A reduction takes the value directly.
    /// Set for a contraction's left operand: it must be in memory, evenly spaced along these indices.
    std::optional<Coordinates> depth_indices;
    int depth = 0;
    /// Set inside the loop over a segment's edges: the terms that it reduces.
    std::optional<ValueId> terms = {};
    bool staged = false;  ///< For a tile of a staged product, which is converted as it is copied.
    bool of_logits = false;
    bool is_conditional = false;  ///< Below a `pad` or `concat`, so that `at` may lie outside the value.
    /// Each operand of a `pad` or `concat` is a branch, and branches share no code. So the copies of an
    /// element's code multiply along a chain of them.
    std::size_t branch = 0;
    int copies = 1;

    [[nodiscard]] bool is_too_remote() const {
        return depth > deepest_group || copies > most_copies || std::ranges::any_of(at, [](const Dim& dim) {
                   return is_larger_than(dim, largest_coordinate);
               });
    }
};

/// The distinct demands for one value, in the order in which they came.
struct Demands {
    std::vector<Demand> all;
    std::multimap<std::size_t, std::size_t> by_group;  ///< Positions in `all`.

    Demand* find_equal(const Demand& demand) {
        for (auto [entry, end] = by_group.equal_range(demand.group); entry != end; ++entry) {
            if (all[entry->second].at == demand.at) return &all[entry->second];
        }
        return nullptr;
    }

    void add(const Demand& demand) {
        by_group.emplace(demand.group, all.size());
        all.push_back(demand);
    }
};

Integers sorted(Integers axes) {
    std::ranges::sort(axes);
    return axes;
}

/// Whether it keeps each element where it is, and drops some.
bool is_crop(const Node& node) {
    if (node.op != Op::slice) return false;
    const std::size_t rank = node.integers("steps").size();
    return node.dims("starts") == Shape(rank, 0) && node.integers("steps") == Integers(rank, 1);
}

/// Visits nodes from the last to the first, so that every use of a value is known when it is reached.
class Planner {
public:
    Planner(const AccessMap& map, bool fuse)
        : map_(map),
          graph_(map.graph()),
          fuse_(fuse),
          is_weight_(find_weights(graph_)),
          demands_(graph_.values.size()) {
        plan_.stored.assign(graph_.values.size(), false);
        for (const ValueId value : graph_.inputs) plan_.stored[value] = true;
        for (const ValueId value : graph_.outputs) plan_.stored[value] = true;
        for (const Node& node : graph_.nodes) {
            if (node.op == Op::constant || node.attributes.contains("in_memory"))
                plan_.stored[node.output()] = true;
            if (!Contraction::is(node) || Contraction::of(node).staged) continue;
            if (Contraction::of(node).on_matrix_unit) plan_.stored[node.inputs[0]] = true;
            for (const ValueId packed :
                 std::span(node.inputs).subspan(Contraction::decodes_panels(node) ? 2 : 1))
                plan_.stored[packed] = true;
        }
        plan_.row_major = plan_.stored;
        find_row_sources();
    }

    FusionPlan run() && {
        for (const Node& node : std::views::reverse(graph_.nodes)) place(node);
        std::ranges::reverse(plan_.groups);
        for (Group& group : plan_.groups) {
            std::ranges::reverse(group.reductions);
            std::ranges::reverse(group.nodes);
        }
        return std::move(plan_);
    }

private:
    void find_row_sources() {
        row_source_.assign(graph_.values.size(), nullptr);
        for (const Node& node : graph_.nodes) {
            const Node*& source = row_source_[node.output()];
            if (node.op == Op::reduce) source = &node;
            if (!is_pointwise(node.op)) continue;
            for (const ValueId input : node.inputs) source = std::max(source, row_source_[input]);
        }
    }

    void place(const Node& node) {
        if (node.op == Op::constant) return;
        const ValueId value = node.output();
        const std::vector<Demand> demands = std::exchange(demands_[value], {}).all;
        if (!plan_.stored[value] && (demands.empty() || can_inline(node, demands))) {
            for (const Demand& demand : demands) absorb(node, demand);
            return;
        }
        plan_.stored[value] = true;
        if (node.op == Op::scatter) place_updates(node);
        if (Grouping::is(node)) {
            const Demand whole = start_group(Group::Kind::grouping, node, graph_.shape(node.inputs[0]));
            add_demand(node.inputs[0], {whole.group, whole.at, {}, true});
            return;
        }
        if (node.op == Op::scan || is_ranking(node)) {
            const auto kind = node.op == Op::scan ? Group::Kind::scan : Group::Kind::ranking;
            const Demand whole = start_group(kind, node, graph_.shape(value));
            add_demand(node.inputs[0], {whole.group, whole.at});
            return;
        }
        absorb(node, start_group(Group::Kind::loops, node, graph_.shape(value)));
    }

    Demand start_group(Group::Kind kind, const Node& node, const Shape& frame) {
        Group& group = plan_.groups.emplace_back();
        sizes_.push_back(0);
        group.kind = kind;
        group.root = node.output();
        group.frame = frame;
        if (kind != Group::Kind::loops) {
            group.anchor = &node;
            group.nodes = {&node};
        }
        return {plan_.groups.size() - 1, positions_.emplace_back(indices_over(frame, "i")),
                std::vector<const Node*>()};
    }

    void place_updates(const Node& scatter) {
        const Demand whole = start_group(Group::Kind::scatter, scatter, graph_.shape(scatter.inputs[1]));
        add_demand(scatter.inputs[1], {whole.group, whole.at});
        for (std::size_t i = 2; i < scatter.inputs.size(); ++i) {
            add_demand(scatter.inputs[i],
                       {whole.group, map_.index_at(scatter.inputs[i], whole.at).at, {}, true});
        }
    }

    [[nodiscard]] bool can_inline(const Node& node, const std::vector<Demand>& demands) const {
        if (node.inputs.empty() || node.op == Op::pad || map_.is_view(node) || appends_to_history(node)) {
            // These cost only index arithmetic, so every reader can redo them.
            return std::ranges::all_of(demands, [&](const Demand& demand) {
                if (!node.inputs.empty() && demand.is_too_remote()) return false;
                return !demand.depth_indices || keeps_even_spacing(node, demand);
            });
        }
        if (node.op == Op::cast && std::ranges::all_of(demands, [](const Demand& demand) {
                return demand.staged && !demand.is_too_remote();
            }))
            return true;
        if (demands.size() > 1 && !is_recomputed_by_segments(node, demands)) return false;
        return std::ranges::all_of(demands, [&](const Demand& demand) { return can_join(node, demand); });
    }

    /// The reductions of one tensor of terms share out its edges, so between them they repeat nothing.
    [[nodiscard]] bool is_recomputed_by_segments(const Node& node, const std::vector<Demand>& demands) const {
        const auto inside =
            std::ranges::find_if(demands, [](const Demand& demand) { return demand.terms.has_value(); });
        if (inside == demands.end()) return false;
        const std::int64_t edges =
            std::max<std::int64_t>(typical_value(graph_.shape(inside->terms.value())[0]), 1);
        return typical_value(graph_.type(node.output()).element_count()) / edges >=
                   least_recomputed_features ||
               std::ranges::count(demands, inside->terms, &Demand::terms) == std::ssize(demands);
    }

    [[nodiscard]] bool can_join(const Node& node, const Demand& demand) const {
        if (demand.depth_indices) return false;
        if (node.op == Op::mul && demand.reduced) return true;

        const Group& group = plan_.groups[demand.group];
        if (!fuse_ || demand.is_too_remote() || sizes_[demand.group] > largest_group) return false;
        if (node.op == Op::scatter || node.op == Op::scan || is_ranking(node) || Grouping::is(node))
            return false;
        // In a tile's epilogue, it would walk a segment again for every vector.
        if (SegmentReduction::is(node))
            return group.kind == Group::Kind::loops && !demand.repeated && !demand.terms;
        const bool is_tiled = Contraction::is(node) || TileTransform::is(node) || is_attention(node);
        if (group.reduces_segments && is_tiled) return false;
        if (demand.of_logits && Contraction::is(node)) return can_be_scores(node, demand);
        // On its own, it is done once rather than in every run.
        if (node.op == Op::reduce && is_weight_[node.output()] && !is_weight_[group.root]) return false;
        if (is_row_value(node, demand)) return true;
        if (node.op != Op::reduce && !is_tiled) return !demand.repeated;
        if (!demand.path || group.anchor != nullptr || !group.row_axes.empty()) return false;
        return TileTransform::is(node) || std::ranges::count(*demand.path, Op::slice, &Node::op) == 0;
    }

    /// Whether a tile of the logits comes from the same tile of this product.
    [[nodiscard]] bool can_be_scores(const Node& product, const Demand& demand) const {
        const Group& group = plan_.groups[demand.group];
        const Coordinates logit = logit_position(graph_, *group.anchor);
        const Contraction form = Contraction::of(product);
        const std::span<const Dim> tile = std::span(logit).last(2);
        const auto varies_in_tile = [&](const Dim& at) {
            return depends_on(at, tile[0]) || depends_on(at, tile[1]);
        };
        return group.scores == nullptr && !demand.repeated && !demand.is_conditional &&
               form.depth_axes == 1 && graph_.type(product.output()).element == DataType::f32 &&
               demand.at.size() == form.batch_axes + 2 &&
               std::ranges::equal(std::span(demand.at).last(2), tile) &&
               std::ranges::none_of(std::span(demand.at).first(form.batch_axes), varies_in_tile);
    }

    /// As a key/value cache does. Copying all of it would cost as much as reading it.
    [[nodiscard]] bool appends_to_history(const Node& node) const {
        if (!fuse_ || node.op != Op::concat || node.inputs.size() != 2) return false;
        const Node* history = map_.producer(node.inputs[0]);
        const auto axis = static_cast<std::size_t>(node.integer("axis"));
        const Shape& shape = graph_.shape(node.inputs[0]);
        return history != nullptr && history->op == Op::slice &&
               map_.producer(history->inputs[0]) == nullptr && axis + 1 < shape.size() &&
               !shape[axis].is_constant();
    }

    [[nodiscard]] bool keeps_even_spacing(const Node& node, const Demand& demand) const {
        if (!map_.is_view(node)) return false;
        const Access source = map_.operands_at(node, demand.at).front();
        return std::ranges::all_of(source.at, [&](const Dim& coordinate) {
            return std::ranges::all_of(*demand.depth_indices, [&](const Dim& index) {
                const std::optional<Dim> stride = stride_along(coordinate, index);
                return stride && stride->is_constant();
            });
        });
    }

    /// Whether the node's result comes from a reduction over the very row that the group is at.
    [[nodiscard]] bool is_row_value(const Node& node, const Demand& demand) const {
        const Node* reduction = row_source_[node.output()];
        const Group& group = plan_.groups[demand.group];
        if (reduction == nullptr || group.kind != Group::Kind::loops) return false;
        const Integers axes = sorted(reduction->integers("axes"));
        return graph_.shape(reduction->inputs[0]) == group.frame &&
               (group.row_axes.empty() || group.row_axes == axes) &&
               demand.at == without_axes(positions_[demand.group], axes);
    }

    void absorb(const Node& node, const Demand& demand) {
        Group& group = plan_.groups[demand.group];
        group.nodes.push_back(&node);
        sizes_[demand.group] += node.op == Op::concat ? node.inputs.size() : 1;
        const bool row_value = is_row_value(node, demand);
        if (row_value) group.row_axes = sorted(row_source_[node.output()]->integers("axes"));
        if (node.op == Op::reduce) {
            if (!row_value) anchor_at(node, demand, graph_.shape(node.inputs[0]));
            group.row_axes = sorted(node.integers("axes"));
            group.reductions.push_back(&node);
            add_demand(node.inputs[0],
                       {demand.group, positions_[demand.group], {}, false, true, {}, demand.depth + 1});
        } else if (is_attention(node)) {
            anchor_at(node, demand, graph_.shape(node.output()));
            group.kind = Group::Kind::attention;
            add_demand(node.inputs[0],
                       {.group = demand.group, .at = logit_position(graph_, node), .of_logits = true});
            demand_tiles(node.inputs[1], demand.group);
        } else if (Contraction::is(node) && Contraction::of(node).staged) {
            absorb_staged_product(node, demand);
        } else if (Contraction::is(node)) {
            anchor_at(node, demand, graph_.shape(node.output()));
            group.kind = Group::Kind::contraction;
            const Coordinates at = indices_over(graph_.shape(node.inputs[0]), "left");
            const Coordinates depth(at.end() - static_cast<std::ptrdiff_t>(Contraction::of(node).depth_axes),
                                    at.end());
            add_demand(node.inputs[0], {demand.group, at, {}, true, false, depth});
            add_demand(node.inputs[1], {demand.group, indices_over(graph_.shape(node.inputs[1]), "panel")});
        } else if (TileTransform::is(node)) {
            anchor_at(node, demand, graph_.shape(node.output()));
            group.kind = Group::Kind::transform;
            add_demand(node.inputs[0],
                       {demand.group, indices_over(graph_.shape(node.inputs[0]), "tile"), {}, true});
        } else {
            pass_to_operands(node, demand);
        }
    }

    void absorb_staged_product(const Node& node, const Demand& demand) {
        Group& group = plan_.groups[demand.group];
        if (demand.of_logits) {
            group.scores = &node;
            group.scores_at = demand.at;
        } else {
            anchor_at(node, demand, graph_.shape(node.output()));
            group.kind = Group::Kind::contraction;
        }
        for (const ValueId operand : node.inputs) demand_tiles(operand, demand.group);
    }

    /// Weights that are still computed are encoded, and decoding every tile keeps them small.
    void demand_tiles(ValueId operand, std::size_t group) {
        add_demand(operand, {.group = group,
                             .at = indices_over(graph_.shape(operand), "tile"),
                             .repeated = !is_weight_[operand],
                             .staged = true});
    }

    void anchor_at(const Node& node, const Demand& demand, const Shape& frame) {
        Group& group = plan_.groups[demand.group];
        group.anchor = &node;
        group.path = *demand.path;
        group.frame = frame;
        positions_[demand.group] = indices_over(frame, "j");
    }

    void pass_to_operands(const Node& node, const Demand& demand) {
        Demand passed = demand;
        ++passed.depth;
        passed.reduced = false;
        const bool branches = node.op == Op::pad || node.op == Op::concat;
        passed.is_conditional |= branches;
        if (node.op == Op::reshape || node.op == Op::transpose || is_crop(node)) {
            if (passed.path) passed.path->push_back(&node);
        } else if (!is_pointwise(node.op)) {
            passed.path.reset();
        }
        const bool reduces_segments = SegmentReduction::is(node);
        if (reduces_segments) plan_.groups[demand.group].reduces_segments = true;
        for (std::size_t number = 0; Access& operand : map_.operands_at(node, demand.at)) {
            passed.at = std::move(operand.at);
            passed.repeated = demand.repeated || repeats_operand(node, number);
            passed.terms = reduces_segments && number == 1 ? operand.value : demand.terms;
            if (branches) passed.branch = ++branch_count_;
            // The border is reached from a test for the whole vector, and from one for each lane.
            if (node.op == Op::pad && number == 1) passed.copies *= 2;
            add_demand(operand.value, passed);
            ++number;
        }
    }

    /// Whether several of its elements may need the same one of that operand. Indices that it takes on trust
    /// count as such, so that the step which checks them has ended the run before they are used.
    [[nodiscard]] bool repeats_operand(const Node& node, std::size_t number) const {
        if (SegmentReduction::is(node)) return number >= 2;
        if (node.op != Op::gather) return node.op == Op::broadcast;
        if (number == 0) return trust_in(node) != Trust::permutation;
        return trust_in(node) != Trust::none ||
               graph_.shape(node.inputs[number]) != graph_.shape(node.output());
    }

    void add_demand(ValueId value, const Demand& demand) {
        if (plan_.stored[value]) return;
        Demand* known = demands_[value].find_equal(demand);
        if (known == nullptr) {
            demands_[value].add(demand);
            return;
        }
        if (!known->path) known->path = demand.path;
        if (!known->terms) known->terms = demand.terms;
        if (!known->depth_indices) known->depth_indices = demand.depth_indices;
        known->staged = known->staged && demand.staged;
        known->depth = std::max(known->depth, demand.depth);
        if (known->branch == demand.branch) {
            known->copies = std::max(known->copies, demand.copies);
        } else {
            known->copies += demand.copies;
            known->branch = ++branch_count_;
        }
    }

    const AccessMap& map_;
    const Graph& graph_;
    bool fuse_;
    std::vector<bool> is_weight_;
    FusionPlan plan_;
    std::vector<Demands> demands_;  ///< By value.
    std::size_t branch_count_ = 0;
    std::vector<std::size_t> sizes_;      ///< By group.
    std::vector<Coordinates> positions_;  ///< By group: the indices over its frame.
    /// By value: the latest reduction from which it is computed pointwise, if any.
    std::vector<const Node*> row_source_;
};

}  // namespace

FusionPlan plan_fusion(const AccessMap& map, bool fuse) {
    return Planner(map, fuse).run();
}

Access look_through_views(const AccessMap& map, const FusionPlan& plan, Access access) {
    while (!plan.stored[access.value] && map.is_view(*map.producer(access.value))) {
        access = map.operands_at(*map.producer(access.value), access.at).front();
    }
    return access;
}

}  // namespace backplane::codegen
