#include <bit>

#include <backplane/graph/operations.hpp>

#include "codegen/arithmetic.hpp"
#include "codegen/cpu/schedule.hpp"
#include "codegen/loop_order.hpp"
#include "codegen/segments.hpp"

// Pointwise work and reductions. Outer loops visit rows; inside, each reduction takes a pass over the
// row, and a last pass writes the root. Either kind of loop may be the one that runs over vectors.

namespace backplane::codegen::cpu {
namespace {

using ir::Value;

/// About how many elements one task covers, so that finding its position costs little.
constexpr std::int64_t task_elements = 4096;
/// Rounding errors grow with the length of an f32 sum, so a longer one is carried over into f64 in blocks.
constexpr std::int64_t most_f32_additions = 256;
/// A guess at the length of a segment.
constexpr std::int64_t likely_edges = 16;
/// Each element of a segment reduction stays in a register while the edges go by.
constexpr int most_segment_vectors = 8;
/// A larger constant is read where it is rather than copied into a better order.
constexpr std::int64_t largest_reordered_constant = 1 << 20;

struct Loop {
    Coordinates indices;  ///< The axes of the frame that it runs over as one.
    int lanes = 1;

    [[nodiscard]] Dim extent() const { return extent_of(indices); }
    [[nodiscard]] Dim trips() const { return ceil_div(extent(), lanes); }
};

Dim trips_of(std::span<const Loop> nest) {
    Dim trips = 1;
    for (const Loop& loop : nest) trips = trips * loop.trips();
    return trips;
}

/// Whether the lanes of a vector along `loop` find their elements side by side, or all in one place.
bool is_dense_along(const Dim& offset, const Loop& loop, int lanes) {
    const Dim& index = loop.indices.back();
    const Dim lane = Dim::index("lane", lanes);
    const Dim element = (Dim::index("vector", ceil_div(extent_of({&index, 1}), lanes)) * lanes) + lane;
    const std::optional<Dim> stride = stride_along(substitute(offset, {{*index.as_symbol(), element}}), lane);
    return stride == Dim(0) || stride == Dim(1);
}

class LoopSchedule {
public:
    explicit LoopSchedule(const Workbench& bench)
        : bench_(bench),
          graph_(bench.map.graph()),
          group_(bench.group),
          code_(bench.code),
          cursor_(bench.cursor),
          elements_(bench.elements),
          footprint_(footprint_of(bench.map, bench.plan, bench.group)) {}

    Workload write() {
        arrange_loops();
        if (bench_.tuning.vectorizes()) vectorize();
        if (bench_.tuning.unrolls()) choose_kept_values();
        const auto steps =
            static_cast<std::int64_t>(1 + group_.reductions.size() + (group_.nodes.size() / 4));
        Dim elements = product(group_.frame);
        for (const Node* node : group_.nodes) {
            if (SegmentReduction::is(*node))
                elements = elements + graph_.type(SegmentReduction::of(*node).terms).element_count();
        }
        std::string kind = group_.reductions.empty() ? "pointwise" : "reduction";
        if (group_.reduces_segments) kind = "segments";
        return {bench_.strip ? write_strip() : write_tasks(), ceil_div(elements * steps, std::min(lanes_, 4)),
                concatenate(kind, ", ", lanes_, lanes_ == 1 ? " lane" : " lanes")};
    }

private:
    [[nodiscard]] bool can_reorder(const Access& element) const {
        const bool reads_only_constants = std::ranges::all_of(
            footprint_.loads, [&](const Access& load) { return bench_.map.is_constant(load.value); });
        return bench_.map.is_constant(element.value) && !is_indirect(element) && !reads_only_constants &&
               graph_.type(element.value).element_count().offset() <= largest_reordered_constant;
    }

    void arrange_loops() {
        const AxisOrder order = choose_loop_order(bench_.map, bench_.plan, bench_.layouts, footprint_);
        bench_.lay_out_root(footprint_, order);

        std::vector<Dim> expressions = footprint_.other_indices;
        expressions.push_back(elements_.offset_of(footprint_.root));
        offsets_.push_back(expressions.back());
        for (const Access& load : footprint_.loads) {
            expressions.push_back(elements_.offset_of(load));
            if (!can_reorder(load)) offsets_.push_back(expressions.back());
        }
        for (const bool in_row : {false, true}) {
            Coordinates indices;
            for (const std::size_t axis : order) {
                if (group_.is_row_axis(axis) == in_row) indices.push_back(footprint_.position[axis]);
            }
            for (Coordinates& run : merge_axes(indices, expressions))
                (in_row ? row_ : outer_).push_back({std::move(run)});
        }
    }

    [[nodiscard]] std::ptrdiff_t scattered_accesses(const Loop& loop, int lanes) const {
        return std::ranges::count_if(offsets_,
                                     [&](const Dim& offset) { return !is_dense_along(offset, loop, lanes); });
    }

    /// Moves the loop that gains most from vectors to the inside of its nest.
    void vectorize() {
        const auto widest = std::max<std::size_t>(4, size_of(graph_.type(group_.root).element));
        const int native = bench_.tuning.machine.vector_bytes / static_cast<int>(widest);
        const auto work = static_cast<double>(offsets_.size() + 2);
        double least_cost = work;
        std::vector<Loop>* nest = nullptr;
        std::size_t place = 0;
        for (std::vector<Loop>* loops : {&outer_, &row_}) {
            if (bench_.strip && loops == &outer_) continue;
            for (std::size_t i = 0; i < loops->size(); ++i) {
                const Loop& loop = (*loops)[i];
                const auto used_lanes = std::clamp<std::int64_t>(typical_value(loop.extent()), 1, native);
                const double cost = (work + static_cast<double>(scattered_accesses(loop, native) * native)) /
                                    static_cast<double>(used_lanes);
                if (cost > least_cost || used_lanes == 1) continue;
                least_cost = cost;
                nest = loops;
                place = i;
            }
        }
        if (nest == nullptr) return;
        const auto chosen = nest->begin() + static_cast<std::ptrdiff_t>(place);
        std::rotate(chosen, chosen + 1, nest->end());
        lanes_ = nest->back().lanes = choose_lanes(nest->back(), native);
        reorder_constants(nest->back());
    }

    /// Several registers at a time hide the latency of sums, and share the work on indices.
    [[nodiscard]] int choose_lanes(const Loop& loop, int native) const {
        if (!bench_.tuning.unrolls()) return native;
        const auto needed = std::bit_ceil(static_cast<std::uint64_t>(typical_value(loop.extent())));
        if (loop.extent().is_constant() && std::cmp_less(needed, native)) return static_cast<int>(needed);
        const int most_lanes = bench_.tuning.machine.most_lanes;
        // Each further vector means another walk along the segment.
        for (int lanes = std::min(most_segment_vectors * native, most_lanes);
             group_.reduces_segments && lanes > native; lanes /= 2) {
            if (std::cmp_less_equal(lanes, needed) && scattered_accesses(loop, lanes) == 0) return lanes;
        }
        for (const int lanes : {4 * native, 2 * native}) {
            const bool pays = lanes == 2 * native || !group_.reductions.empty();
            const bool fits =
                floor_mod(loop.extent(), lanes) == 0 ||
                (lanes == 2 * native && typical_value(loop.extent()) >= std::int64_t{4} * lanes);
            if (lanes <= most_lanes && pays && fits && scattered_accesses(loop, lanes) == 0) return lanes;
        }
        return native;
    }

    void reorder_constants(const Loop& vector_loop) {
        for (const Access& load : footprint_.loads) {
            if (!can_reorder(load) || is_dense_along(elements_.offset_of(load), vector_loop, lanes_))
                continue;
            AxisOrder order = row_major(load.at.size());
            std::ranges::stable_partition(order, [&](std::size_t axis) {
                return !depends_on(load.at[axis], vector_loop.indices.back());
            });
            if (is_dense_along(offset_in(load.at, graph_.shape(load.value), order), vector_loop, lanes_)) {
                elements_.reorder_constant(load.value, order);
            }
        }
    }

    [[nodiscard]] bool writes_whole_rows() const { return group_.anchor == nullptr; }

    /// Finds the computed values that a later pass over the row needs again.
    void choose_kept_values() {
        std::map<ValueId, std::size_t> first_pass;
        for (std::size_t pass = 0; pass <= group_.reductions.size(); ++pass) {
            std::vector<ValueId> pending;
            if (pass < group_.reductions.size()) {
                pending = group_.reductions[pass]->inputs;
            } else if (const Node& root = *bench_.map.producer(group_.root);
                       writes_whole_rows() && is_pointwise(root.op)) {
                pending = root.inputs;
            }
            while (!pending.empty()) {
                const ValueId value = pending.back();
                pending.pop_back();
                if (!is_computed_per_element(value)) continue;
                const auto [entry, is_new] = first_pass.emplace(value, pass);
                const Node& node = *bench_.map.producer(value);
                if (is_new && is_pointwise(node.op))
                    pending.insert(pending.end(), node.inputs.begin(), node.inputs.end());
                if (entry->second == pass || kept_.contains(value)) continue;
                const Dim slots = trips_of(row_) * lanes_;
                kept_.emplace(value,
                              Kept{entry->second, elements_.local_buffer(graph_.type(value).element, slots)});
            }
        }
    }

    [[nodiscard]] bool is_computed_per_element(ValueId value) const {
        if (bench_.plan.stored[value]) return false;
        const Node& node = *bench_.map.producer(value);
        return is_pointwise(node.op) || node.op == Op::concat || SegmentReduction::is(node) ||
               (node.op == Op::gather && !bench_.map.is_view(node));
    }

    Dim write_strip() {
        const Coordinates rows(footprint_.position.begin(), footprint_.position.end() - 1);
        return bench_.for_each_row(rows, [&] { write_row(); });
    }

    /// A task covers the innermost outer loops whole, and a piece of the next one.
    Dim write_tasks() {
        if (outer_.empty()) return bench_.for_each_task({}, [&](const Coordinates&) { write_row(); });
        std::int64_t covered = group_.reduces_segments ? likely_edges : 1;
        for (const Loop& loop : row_)
            covered *= std::clamp<std::int64_t>(typical_value(loop.extent()), 1, task_elements);
        std::size_t split = outer_.size() - 1;
        for (; split > 0 && outer_[split].extent().is_constant(); --split) {
            const std::int64_t extent = outer_[split].extent().offset();
            if (extent > task_elements / covered) break;
            covered *= std::max<std::int64_t>(extent, 1);
        }
        const Loop& divided = outer_[split];
        const std::int64_t piece = std::max<std::int64_t>(task_elements / covered / divided.lanes, 1);
        Shape grid;
        for (const Loop& loop : std::span(outer_).first(split)) grid.push_back(loop.extent());
        grid.push_back(ceil_div(divided.trips(), piece));

        return bench_.for_each_task(grid, [&](const Coordinates& task) {
            for (std::size_t i = 0; i < split; ++i) cursor_.place(outer_[i].indices, task[i]);
            const Dim begin = task.back() * piece;
            write_loop(divided, begin, min(begin + piece, divided.trips()), [&](const Dim&) {
                write_nest(std::span(outer_).subspan(split + 1), 0, [&](const Dim&) { write_row(); });
            });
        });
    }

    using Body = std::function<void(const Dim& trip)>;

    void write_loop(const Loop& loop, const Dim& begin, const Dim& end, const Body& body) {
        const auto visit = [&](const Dim& trip, const Dim& element) {
            cursor_.place(loop.indices, element);
            elements_.scoped([&] { body(trip); });
        };
        if (loop.lanes > 1) {
            cursor_.vector_loop(loop.extent(), loop.lanes, begin, end, visit);
        } else {
            cursor_.loop("axis", loop.extent(), begin, end, [&](const Dim& trip) { visit(trip, trip); });
        }
    }

    using Action = std::function<void()>;

    /// `body` gets the number of the trip, counted over the whole nest. `after_block`, if any, comes after
    /// every `most_f32_additions` trips at the latest, and after the last.
    void write_nest(std::span<const Loop> loops, const Dim& trips_so_far, const Body& body,
                    const Action& after_block = {}) {
        if (after_block && provably_at_most(trips_of(loops), most_f32_additions)) {
            write_nest(loops, trips_so_far, body);
            after_block();
            return;
        }
        if (loops.empty()) {
            body(trips_so_far);
            return;
        }
        const Loop& loop = loops.front();
        const bool in_blocks = after_block && loops.size() == 1;
        const Body inside = [&](const Dim& trip) {
            write_nest(loops.subspan(1), (trips_so_far * loop.trips()) + trip, body,
                       in_blocks ? Action() : after_block);
        };
        if (!in_blocks) {
            write_loop(loop, 0, loop.trips(), inside);
            return;
        }
        cursor_.loop("block", ceil_div(loop.trips(), most_f32_additions), [&](const Dim& block) {
            const Dim begin = block * most_f32_additions;
            write_loop(loop, begin, min(begin + most_f32_additions, loop.trips()), inside);
            after_block();
        });
    }

    void write_pass(std::size_t pass, const Action& body, const Action& after_block = {}) {
        const Body visit = [&](const Dim& trip) {
            const auto slot = [&] { return ir::Address{cursor_.value(trip * lanes_), lanes_}; };
            for (const auto& [value, kept] : kept_) {
                if (kept.pass < pass) elements_.define(value, code_.load(kept.buffer, slot()));
            }
            for (const auto& [value, kept] : kept_) {
                if (kept.pass != pass) continue;
                const Value element = evaluate(value);
                code_.store(kept.buffer, slot(), element);
            }
            body();
        };
        write_nest(row_, 0, visit, after_block);
    }

    Value evaluate(ValueId value) { return elements_.evaluate({value, footprint_.position, {}}); }

    void write_row() {
        for (std::size_t pass = 0; pass < group_.reductions.size(); ++pass) write_reduction(pass);
        const auto write_root = [&] { elements_.store(footprint_.root, elements_.compute(footprint_.root)); };
        if (writes_whole_rows()) {
            write_pass(group_.reductions.size(), write_root);
        } else {
            write_root();
        }
    }

    void write_reduction(std::size_t pass) {
        const Node& node = *group_.reductions[pass];
        const ValueId input = node.inputs[0];
        const Combiner combiner = combiner_of(node.attributes);
        const bool across_lanes = !row_.empty() && row_.back().lanes > 1;

        const Value total = code_.variable("total", {graph_.type(input).element, lanes_});
        code_.write(total, identity_of(code_, combiner, total.type.element));
        const Action accumulate = [&] {
            const Value before = code_.read(total);
            const Value after = elements_.accumulate(combiner, before, {input, footprint_.position, {}});
            code_.write(total,
                        across_lanes && cursor_.mask() ? select(*cursor_.mask(), after, before) : after);
        };
        if (combiner == Combiner::add && total.type.element == DataType::f32 &&
            !provably_at_most(trips_of(row_), most_f32_additions)) {
            write_long_sum(pass, total, accumulate);
        } else {
            write_pass(pass, accumulate);
        }
        const Value result = code_.read(total);
        elements_.define(node.output(), across_lanes ? combine_lanes(combiner, result) : result);
    }

    void write_long_sum(std::size_t pass, Value total, const Action& accumulate) {
        const Value carried = code_.variable("carried", {DataType::f64, lanes_});
        code_.write(carried, carried.like(0));
        write_pass(pass, accumulate, [&] {
            code_.write(carried, code_.read(carried) + code_.cast(code_.read(total), DataType::f64));
            code_.write(total, total.like(0));
        });
        code_.write(total, code_.cast(code_.read(carried), DataType::f32));
    }

    /// A row of some value, saved by the pass that computes it.
    struct Kept {
        std::size_t pass;
        Value buffer;
    };

    const Workbench& bench_;
    const Graph& graph_;
    const Group& group_;
    ir::Builder& code_;
    Cursor& cursor_;
    ElementEmitter& elements_;
    Footprint footprint_;
    std::vector<Dim> offsets_;  ///< Of the accesses whose layouts are settled.
    std::vector<Loop> outer_;
    std::vector<Loop> row_;
    int lanes_ = 1;
    std::map<ValueId, Kept> kept_;
};

}  // namespace

Workload schedule_loops(const Workbench& bench) {
    return LoopSchedule(bench).write();
}

}  // namespace backplane::codegen::cpu
