#include "codegen/gpu/team.hpp"
#include "codegen/loop_order.hpp"

// Pointwise work takes a thread for each element, in the order of memory. With reductions a team takes each
// row: one pass for each reduction, and a last one that writes the root.

namespace backplane::codegen::gpu {
namespace {

/// Up to these, a thread's share of a row stays in registers from pass to pass.
constexpr std::int64_t most_unrolled_trips = 9;
constexpr std::int64_t most_unrolled_nodes = 256;

/// Axes of the frame that are counted through as one.
struct Nest {
    std::vector<Coordinates> runs;  ///< Within each, addresses need no division.

    [[nodiscard]] Shape extents() const {
        Shape all;
        for (const Coordinates& run : runs) all.push_back(extent_of(run));
        return all;
    }
    [[nodiscard]] Dim size() const { return product(extents()); }
    [[nodiscard]] std::span<const Dim> innermost() const {
        return runs.empty() ? std::span<const Dim>() : runs.back();
    }

    void place(Cursor& cursor, const Dim& position) const {
        const Shape sizes = extents();
        const Coordinates at = delinearize(position, sizes);
        for (std::size_t i = 0; i < runs.size(); ++i)
            cursor.place(runs[i], cursor.hold("axis", sizes[i], at[i]));
    }
};

class LoopSchedule {
public:
    explicit LoopSchedule(Workbench& bench)
        : bench_(bench),
          group_(bench.group),
          elements_(bench.elements),
          footprint_(footprint_of(bench.map, bench.plan, bench.group)) {
        arrange_axes();
    }

    Dispatch write() {
        if (!group_.reductions.empty()) return write_rows();
        const Dim workgroups = bench_.for_each_thread(outer_.size(), [&](const Dim& element) {
            outer_.place(bench_.cursor, element);
            write_root();
        });
        return {workgroups, group_.reduces_segments ? "segments" : "pointwise"};
    }

private:
    void arrange_axes() {
        const AxisOrder order = choose_loop_order(bench_.map, bench_.plan, bench_.layouts, footprint_);
        if (!bench_.plan.row_major[group_.root])
            bench_.layouts[group_.root] = layout_following(footprint_, order);
        std::vector<Dim> expressions = footprint_.other_indices;
        expressions.push_back(elements_.offset_of(footprint_.root));
        for (const Access& load : footprint_.loads) expressions.push_back(elements_.offset_of(load));
        for (const bool in_row : {false, true}) {
            Coordinates indices;
            for (const std::size_t axis : order) {
                if ((!group_.reductions.empty() && group_.is_row_axis(axis)) == in_row)
                    indices.push_back(footprint_.position[axis]);
            }
            (in_row ? row_ : outer_).runs = merge_axes(indices, expressions);
        }
    }

    /// The largest tensor decides, as the matrix does in a product with a vector.
    [[nodiscard]] bool rows_lie_in_one_piece() const {
        const auto largest = std::ranges::max_element(footprint_.loads, {}, [&](const Access& load) {
            return typical_value(bench_.graph.type(load.value).element_count());
        });
        return largest == footprint_.loads.end() ||
               bench_.stride_of(*largest, row_.innermost()) < bench_.stride_of(*largest, outer_.innermost());
    }

    void write_root() { elements_.store(footprint_.root, elements_.compute(footprint_.root)); }

    Dispatch write_rows() {
        const Dim length = row_.size();
        Team team(bench_, choose_team(bench_, outer_.size(), length, rows_lie_in_one_piece()), outer_.size());
        const std::int64_t trips = ceil_div(length, team.shape().size).offset();
        const bool unrolls = length.is_constant() && trips <= most_unrolled_trips &&
                             trips * std::ssize(group_.nodes) <= most_unrolled_nodes &&
                             !group_.reduces_segments;
        outer_.place(bench_.cursor, team.row());
        for (const Node* reduction : group_.reductions) {
            const Combiner combiner = combiner_of(reduction->attributes);
            const Access term{reduction->inputs[0], footprint_.position, {}};
            const auto accumulate = [&](ir::Value total, const Dim& position) {
                row_.place(bench_.cursor, position);
                return elements_.accumulate(combiner, total, term);
            };
            elements_.define(
                reduction->output(),
                team.reduce(length, unrolls, combiner, bench_.graph.type(term.value).element, accumulate));
        }
        if (group_.anchor != nullptr) {
            team.if_first([&] { write_root(); });
        } else {
            team.if_needed([&] {
                team.for_each(length, unrolls, [&](const Dim& position) {
                    row_.place(bench_.cursor, position);
                    write_root();
                });
            });
        }
        return {team.workgroups(), concatenate("reduction, teams of ", team.shape().size)};
    }

    Workbench& bench_;
    const Group& group_;
    ElementEmitter& elements_;
    Footprint footprint_;
    Nest outer_;
    Nest row_;
};

}  // namespace

Dispatch schedule_loops(Workbench& bench) {
    return LoopSchedule(bench).write();
}

}  // namespace backplane::codegen::gpu
