#include <cmath>

#include "codegen/arithmetic.hpp"
#include "codegen/gpu/team.hpp"
#include "codegen/gpu/tiles.hpp"
#include "codegen/math.hpp"

// A workgroup takes some rows through all the keys, a tile at a time. It keeps each row's greatest logit so
// far, and rescales its sums whenever that grows.

namespace backplane::codegen::gpu {
namespace {

using ir::Value;

constexpr std::int64_t tile_rows = 32;
constexpr std::int64_t tile_keys = 64;
constexpr std::int64_t slice_depth = 16;
/// With more columns than this, several workgroups work out the same logits.
constexpr std::int64_t most_columns = 128;
/// The threads that have the same rows.
constexpr TeamShape row_team{ThreadGrid::side, 1};

std::int64_t tile_columns_for(const Dim& columns) {
    const Dim padded = ceil_div(columns, ThreadGrid::side) * ThreadGrid::side;
    return columns.is_constant() ? std::min(padded.offset(), most_columns) : most_columns / 2;
}

class AttentionSchedule {
public:
    explicit AttentionSchedule(Workbench& bench)
        : bench_(bench),
          code_(bench.code),
          node_(*bench.group.anchor),
          result_(bench, bench.group.frame.size() - 2),
          logit_(logit_position(bench.graph, node_)),
          keys_(bench.graph.shape(node_.inputs[0]).back()),
          tile_columns_(tile_columns_for(result_.columns())),
          threads_(ThreadGrid::of(bench, false)),
          sums_(bench, threads_, DataType::f32, tile_rows, tile_columns_),
          weights_(bench, DataType::f32, tile_rows, tile_keys) {}

    Dispatch write() {
        const Shape grid{result_.batches(), ceil_div(result_.rows(), tile_rows),
                         ceil_div(result_.columns(), tile_columns_)};
        const Coordinates place = bench_.workgroup_in(grid);
        bench_.cursor.place(result_.batch(), place[0]);
        bench_.cursor.place({logit_.begin(), logit_.end() - 2}, place[0]);
        first_row_ = place[1] * tile_rows;
        const Dim first_column = place[2] * tile_columns_;
        for (std::int64_t own = 0; own < sums_.own_rows(); ++own)
            rows_.push_back({own, variable("greatest", -HUGE_VAL), variable("total", 0)});

        bench_.cursor.loop("keys", ceil_div(keys_, tile_keys), [&](const Dim& tile) {
            const RegisterTile scores = score(tile * tile_keys);
            for (const Row& row : rows_) weigh(row, logits_of(row, scores, tile * tile_keys));
            add_values(tile * tile_keys, first_column);
        });
        for (const Row& row : rows_) {
            const Value total = combine_across(bench_, row_team, Combiner::add, code_.read(row.total));
            scale_sums(row, select(bench_.is_below(0, keys_), total.like(1) / total, total));
        }
        sums_.drain([&](const Dim& row, const Dim& column, Value sum) {
            result_.write(first_row_ + row, first_column + column, sum);
        });
        return {product(grid), concatenate("attention, tiles of ", tile_rows, " x ", tile_keys)};
    }

private:
    /// One of this thread's rows, and its variables.
    struct Row {
        std::int64_t own;
        Value greatest;
        Value total;  ///< Of this thread's weights alone.
    };

    Value variable(std::string name, double initial) {
        const Value made = code_.variable(std::move(name), {DataType::f32});
        code_.write(made, made.like(initial));
        return made;
    }

    RegisterTile score(const Dim& first_key) {
        RegisterTile scores(bench_, threads_, DataType::f32, tile_rows, tile_keys);
        const Node* product = bench_.group.scores;
        if (product == nullptr) return scores;
        const Coordinates batch(bench_.group.scores_at.begin(), bench_.group.scores_at.end() - 2);
        const Factor queries = Factor::left(bench_.graph, product->inputs[0], batch, 1);
        const Factor keys = Factor::right(bench_.graph, product->inputs[1], batch);
        const Panel left(bench_, DataType::f32, tile_rows, slice_depth);
        const Panel right(bench_, DataType::f32, tile_keys, slice_depth);
        const auto fill = [&](const Dim& first) {
            left.fill(queries, first_row_, first);
            right.fill(keys, first_key, first);
        };
        for_each_slice(bench_, extent_of(keys.depth), slice_depth, fill,
                       [&](const Dim&) { scores.add_products(left, 0, right); });
        return scores;
    }

    std::vector<Value> logits_of(const Row& row, const RegisterTile& scores, const Dim& first_key) {
        std::vector<Value> logits;
        bench_.cursor.place({logit_.end()[-2]},
                            bench_.clamp(first_row_ + scores.row(row.own), result_.rows()));
        for (std::int64_t own = 0; own < scores.own_columns(); ++own) {
            const Dim key = first_key + scores.column(own);
            bench_.cursor.place({logit_.back()}, bench_.clamp(key, keys_));
            bench_.elements.scoped([&] {
                if (const Node* product = bench_.group.scores)
                    bench_.elements.define(product->output(), code_.read(scores.sum(row.own, own)));
                const Value logit = bench_.elements.evaluate({node_.inputs[0], logit_, {}});
                logits.push_back(select(bench_.is_below(key, keys_), logit, logit.like(-HUGE_VAL)));
            });
        }
        return logits;
    }

    void weigh(const Row& row, const std::vector<Value>& logits) {
        const Value before = code_.read(row.greatest);
        Value greatest = before;
        for (const Value& logit : logits) greatest = combine(Combiner::max, greatest, logit);
        greatest = combine_across(bench_, row_team, Combiner::max, greatest);
        code_.write(row.greatest, greatest);
        // While all keys so far are masked, their weights must be 0 and not NaN.
        const Value base = select(equal(greatest, greatest.like(-HUGE_VAL)), greatest.like(0), greatest);
        const Value fading = exp_of_nonpositive_f32(before - base);
        scale_sums(row, fading);
        Value total = code_.read(row.total) * fading;
        for (std::int64_t own = 0; const Value& logit : logits) {
            const Value weight = exp_of_nonpositive_f32(logit - base);
            bench_.store(weights_.memory(), weights_.offset_of(sums_.row(row.own), sums_.column(own++)),
                         weight);
            total = total + weight;
        }
        code_.write(row.total, total);
    }

    void scale_sums(const Row& row, Value factor) {
        for (std::int64_t own = 0; own < sums_.own_columns(); ++own) {
            const Value sum = sums_.sum(row.own, own);
            code_.write(sum, code_.read(sum) * factor);
        }
    }

    void add_values(const Dim& first_key, const Dim& first_column) {
        const Factor values = Factor::right(bench_.graph, node_.inputs[1], result_.batch());
        const Panel panel(bench_, DataType::f32, tile_columns_, slice_depth);
        for_each_slice(
            bench_, tile_keys, slice_depth,
            [&](const Dim& first) { panel.fill(values, first_column, first_key + first); },
            [&](const Dim& first) { sums_.add_products(weights_, first, panel); });
    }

    Workbench& bench_;
    ir::Builder& code_;
    const Node& node_;
    TiledResult result_;
    Coordinates logit_;
    Dim keys_;
    std::int64_t tile_columns_;
    ThreadGrid threads_;
    RegisterTile sums_;
    Panel weights_;
    Dim first_row_;
    std::vector<Row> rows_;
};

}  // namespace

Dispatch schedule_attention(Workbench& bench) {
    return AttentionSchedule(bench).write();
}

}  // namespace backplane::codegen::gpu
