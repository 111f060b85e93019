#include "codegen/cpu/anchored_schedule.hpp"
#include "codegen/tile_transform.hpp"

// A vector of channels at a time, a tile's columns are transformed into a local array, and then its rows.

namespace backplane::codegen::cpu {
namespace {

using ir::Value;

/// Whole cache lines are written, since a tile's elements may lie far apart.
constexpr int lanes_of_cache_line = 16;

Value weighted_sum(const std::vector<double>& weights, const std::vector<Value>& terms) {
    // Starting with a weight of 1 saves a multiplication.
    auto first = std::ranges::find(weights, 1.0);
    if (first == weights.end())
        first = std::ranges::find_if(weights, [](double weight) { return weight != 0; });
    const Value start = terms[first - weights.begin()];
    Value sum = start * start.like(*first);
    for (auto weight = weights.begin(); weight != weights.end(); ++weight) {
        if (weight == first || *weight == 0) continue;
        sum = sum.builder->multiply_add(terms[weight - weights.begin()], sum.like(*weight), sum);
    }
    return sum;
}

class TransformSchedule : private AnchoredSchedule {
public:
    explicit TransformSchedule(const Workbench& bench)
        : AnchoredSchedule(bench),
          matrix_(TileTransform::of(node_).matrix),
          inputs_(std::ssize(matrix_.front())),
          outputs_(std::ssize(matrix_)),
          lanes_(std::min(lanes_of_cache_line, bench.tuning.machine.most_lanes)),
          halfway_(bench.code.array("halfway", DataType::f32, inputs_ * outputs_ * lanes_)) {}

    Workload write() {
        const Coordinates& position = footprint_.position;
        // Each tile stays together.
        AxisOrder order = row_major(position.size());
        std::rotate(order.begin(), order.begin() + 2, order.end() - 1);
        bench_.lay_out_root(footprint_, order);

        const Coordinates tiles(position.begin() + 2, position.end() - 1);
        const Dim& channels = bench_.group.frame.back();
        const Dim tasks = bench_.for_each_row(tiles, [&] {
            cursor_.vector_loop(
                channels, lanes_, 0, ceil_div(channels, lanes_), [&](const Dim&, const Dim& channel) {
                    cursor_.place({position.back()}, channel);
                    cursor_.loop("column", inputs_, [&](const Dim& column) { write_column(column); });
                    cursor_.loop("row", outputs_, [&](const Dim& row) { write_row(row); });
                });
        });
        return {tasks, extent_of(tiles) * channels * inputs_ * inputs_,
                concatenate("Winograd transform, ", inputs_, 'x', inputs_, " to ", outputs_, 'x', outputs_)};
    }

private:
    ir::Address halfway_address(const Dim& row, const Dim& column) {
        return {cursor_.value(((row * inputs_) + column) * lanes_), lanes_};
    }

    void write_column(const Dim& column) {
        std::vector<Value> terms;
        Coordinates at = footprint_.position;
        at[1] = column;
        bench_.elements.scoped([&] {
            for (std::int64_t row = 0; row < inputs_; ++row) {
                at[0] = row;
                terms.push_back(bench_.elements.evaluate({node_.inputs[0], at, {}}));
            }
        });
        for (std::int64_t row = 0; row < outputs_; ++row)
            bench_.code.store(halfway_, halfway_address(row, column), weighted_sum(matrix_[row], terms));
    }

    void write_row(const Dim& row) {
        std::vector<Value> terms;
        terms.reserve(inputs_);
        for (std::int64_t column = 0; column < inputs_; ++column)
            terms.push_back(bench_.code.load(halfway_, halfway_address(row, column)));
        cursor_.place({footprint_.position[0]}, row);
        for (std::int64_t column = 0; column < outputs_; ++column) {
            cursor_.place({footprint_.position[1]}, column);
            write_element(weighted_sum(matrix_[column], terms), footprint_.root.conditions);
        }
    }

    void write_element(Value sum, std::span<const Dim> conditions) {
        if (!conditions.empty()) {
            cursor_.where(cursor_.is_nonnegative(conditions.front()),
                          [&] { write_element(sum, conditions.subspan(1)); });
            return;
        }
        write_root(sum);
    }

    std::vector<std::vector<double>> matrix_;
    std::int64_t inputs_;
    std::int64_t outputs_;
    int lanes_;
    Value halfway_;
};

}  // namespace

Workload schedule_transform(const Workbench& bench) {
    return TransformSchedule(bench).write();
}

}  // namespace backplane::codegen::cpu
