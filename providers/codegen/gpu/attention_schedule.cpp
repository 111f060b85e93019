#include <bit>
#include <cmath>

#include "codegen/arithmetic.hpp"
#include "codegen/gpu/lowering.hpp"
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

Value variable_from(ir::Builder& code, std::string name, double initial) {
    const Value made = code.variable(std::move(name), {DataType::f32});
    code.write(made, made.like(initial));
    return made;
}

/// The softmax of one row so far, of whose keys each member of a team has some.
class RunningSoftmax {
public:
    RunningSoftmax(Workbench& bench, TeamShape team)
        : bench_(bench),
          team_(team),
          greatest_(variable_from(bench.code, "greatest", -HUGE_VAL)),
          total_(variable_from(bench.code, "total", 0)) {}

    /// Turns this thread's next logits into weights, and gives the factor for all that earlier ones have
    /// summed.
    Value weigh(std::vector<Value>& logits) const {
        ir::Builder& code = bench_.code;
        const Value before = code.read(greatest_);
        Value greatest = before;
        for (const Value& logit : logits) greatest = combine(Combiner::max, greatest, logit);
        greatest = combine_across(bench_, team_, Combiner::max, greatest);
        code.write(greatest_, greatest);
        // While all keys so far are masked, their weights must be 0 and not NaN.
        const Value base = select(equal(greatest, greatest.like(-HUGE_VAL)), greatest.like(0), greatest);
        const Value fading = exp_of_nonpositive_f32(before - base);
        Value total = code.read(total_) * fading;
        for (Value& logit : logits) {
            logit = exp_of_nonpositive_f32(logit - base);
            total = total + logit;
        }
        code.write(total_, total);
        return fading;
    }

    /// The last factor for the sums.
    [[nodiscard]] Value finish(const Dim& keys) const {
        const Value total = combine_across(bench_, team_, Combiner::add, bench_.code.read(total_));
        return select(bench_.is_below(0, keys), total.like(1) / total, total);
    }

private:
    Workbench& bench_;
    TeamShape team_;
    Value greatest_;
    Value total_;  ///< Of this thread's weights alone.
};

class AttentionSchedule {
public:
    explicit AttentionSchedule(Workbench& bench)
        : bench_(bench),
          code_(bench.code),
          node_(*bench.group.anchor),
          result_(bench, bench.group.frame.size() - 2),
          logit_(logit_position(bench.graph, node_)),
          keys_(bench.graph.shape(node_.inputs[0]).back()),
          values_(Factor::right(bench.graph, node_.inputs[1], result_.batch())) {
        const Node* product = bench.group.scores;
        if (product == nullptr) return;
        const Coordinates batch(bench.group.scores_at.begin(), bench.group.scores_at.end() - 2);
        scores_ = {Factor::left(bench.graph, product->inputs[0], batch, 1),
                   Factor::right(bench.graph, product->inputs[1], batch)};
    }

    Dispatch write_tiles() {
        const std::int64_t columns =
            ceil_div(Dim(columns_at_once()), ThreadGrid::side).offset() * ThreadGrid::side;
        const Dim workgroups = take_place(tile_rows, columns);
        const ThreadGrid threads = ThreadGrid::of(bench_, false);
        const RegisterTile sums(bench_, threads, DataType::f32, tile_rows, columns);
        const Panel weights(bench_, DataType::f32, tile_rows, tile_keys);
        std::vector<RunningSoftmax> rows;
        while (std::ssize(rows) < sums.own_rows()) rows.emplace_back(bench_, TeamShape{ThreadGrid::side, 1});

        bench_.cursor.loop("keys", ceil_div(keys_, tile_keys), [&](const Dim& tile) {
            const Dim first_key = tile * tile_keys;
            const RegisterTile scores = score_tile(threads, first_key);
            for (std::int64_t row = 0; const RunningSoftmax& softmax : rows) {
                std::vector<Value> logits;
                logits.reserve(static_cast<std::size_t>(scores.own_columns()));
                for (std::int64_t own = 0; own < scores.own_columns(); ++own)
                    logits.push_back(logit_at(first_row_ + scores.row(row), first_key + scores.column(own),
                                              code_.read(scores.sum(row, own))));
                scale_row(sums, row, softmax.weigh(logits));
                for (std::int64_t own = 0; const Value& weight : logits)
                    bench_.store(weights.memory(), weights.offset_of(scores.row(row), scores.column(own++)),
                                 weight);
                ++row;
            }
            const Panel panel(bench_, DataType::f32, columns, slice_depth);
            for_each_slice(
                bench_, tile_keys, slice_depth,
                [&](const Dim& first) { panel.fill(values_, first_column_, first_key + first); },
                [&](const Dim& first) { sums.add_products(weights, first, panel); });
        });
        for (std::int64_t row = 0; const RunningSoftmax& softmax : rows)
            scale_row(sums, row++, softmax.finish(keys_));
        sums.drain([&](const Dim& row, const Dim& column, Value sum) {
            result_.write(first_row_ + row, first_column_ + column, sum);
        });
        return {workgroups, concatenate("attention, tiles of ", tile_rows, " x ", tile_keys)};
    }

    /// For decoding. Each thread weighs one key, and then a team sums each column.
    Dispatch write_rows() {
        const std::int64_t threads = bench_.threads;
        const auto columns =
            static_cast<std::int64_t>(std::bit_ceil(static_cast<std::uint64_t>(columns_at_once())));
        const Dim workgroups = take_place(1, columns);
        const TeamShape team{threads / columns, columns};
        const Dim thread = bench_.thread();
        const Dim column = first_column_ + team.team_of(thread);
        const RunningSoftmax softmax(bench_, {threads, 1});
        const Value weights = code_.shared("weights", DataType::f32, threads);
        const Value sum = variable_from(code_, "sum", 0);

        bench_.cursor.loop("keys", ceil_div(keys_, threads), [&](const Dim& tile) {
            const Dim first_key = tile * threads;
            std::vector logits{
                logit_at(first_row_, first_key + thread, score_key(bench_.clamp(first_key + thread, keys_)))};
            code_.write(sum, softmax.weigh(logits) * code_.read(sum));
            bench_.store(weights, thread, logits.front());
            code_.barrier();
            bench_.cursor.loop("key", columns, [&](const Dim& trip) {
                const Dim own = (trip * team.size) + team.member_of(thread);
                bench_.if_below(first_key + own, keys_, [&](const Dim& key) {
                    const Value value =
                        values_.evaluate(bench_, bench_.clamp(column, result_.columns()), key);
                    code_.write(sum, code_.multiply_add(bench_.load(weights, own), value, code_.read(sum)));
                });
            });
            code_.barrier();
        });
        const Value factor = softmax.finish(keys_);
        const Value whole = combine_across(bench_, team, Combiner::add, code_.read(sum)) * factor;
        bench_.if_below(team.member_of(thread), 1,
                        [&](const Dim&) { result_.write(first_row_, column, whole); });
        return {workgroups, "attention of few rows"};
    }

private:
    [[nodiscard]] std::int64_t columns_at_once() const {
        return result_.columns().is_constant() ? std::min(result_.columns().offset(), most_columns)
                                               : most_columns / 2;
    }

    /// Finds this workgroup's part of the result, and gives the number of workgroups.
    Dim take_place(std::int64_t rows, std::int64_t columns) {
        const Shape grid{result_.batches(), ceil_div(result_.rows(), rows),
                         ceil_div(result_.columns(), columns)};
        const Coordinates place = bench_.workgroup_in(grid);
        bench_.cursor.place(result_.batch(), place[0]);
        bench_.cursor.place({logit_.begin(), logit_.end() - 2}, place[0]);
        first_row_ = place[1] * rows;
        first_column_ = place[2] * columns;
        return product(grid);
    }

    RegisterTile score_tile(const ThreadGrid& threads, const Dim& first_key) {
        RegisterTile scores(bench_, threads, DataType::f32, tile_rows, tile_keys);
        if (!scores_) return scores;
        const Panel left(bench_, DataType::f32, tile_rows, slice_depth);
        const Panel right(bench_, DataType::f32, tile_keys, slice_depth);
        const auto fill = [&](const Dim& first) {
            left.fill(scores_->queries, first_row_, first);
            right.fill(scores_->keys, first_key, first);
        };
        for_each_slice(bench_, extent_of(scores_->keys.depth), slice_depth, fill,
                       [&](const Dim&) { scores.add_products(left, 0, right); });
        return scores;
    }

    Value score_key(const Dim& key) {
        const Value score = variable_from(code_, "score", 0);
        bench_.cursor.loop("step", scores_ ? extent_of(scores_->keys.depth) : 0, [&](const Dim& step) {
            const Value query = scores_->queries.evaluate(bench_, first_row_, step);
            code_.write(score, code_.multiply_add(query, scores_->keys.evaluate(bench_, key, step),
                                                  code_.read(score)));
        });
        return code_.read(score);
    }

    /// Beyond the last key it is minus infinity. `score` counts only if the group has the scores.
    Value logit_at(const Dim& row, const Dim& key, Value score) {
        bench_.cursor.place({logit_.end()[-2]}, bench_.clamp(row, result_.rows()));
        bench_.cursor.place({logit_.back()}, bench_.clamp(key, keys_));
        Value logit = score;
        bench_.elements.scoped([&] {
            if (scores_) bench_.elements.define(bench_.group.scores->output(), score);
            logit = bench_.elements.evaluate({node_.inputs[0], logit_, {}});
        });
        return select(bench_.is_below(key, keys_), logit, logit.like(-HUGE_VAL));
    }

    void scale_row(const RegisterTile& sums, std::int64_t row, Value factor) {
        for (std::int64_t own = 0; own < sums.own_columns(); ++own)
            code_.write(sums.sum(row, own), code_.read(sums.sum(row, own)) * factor);
    }

    struct Scores {
        Factor queries;
        Factor keys;
    };

    Workbench& bench_;
    ir::Builder& code_;
    const Node& node_;
    TiledResult result_;
    Coordinates logit_;
    Dim keys_;
    Factor values_;
    std::optional<Scores> scores_;
    Dim first_row_;
    Dim first_column_;
};

}  // namespace

std::vector<Schedule> attention_schedules(const Group& group) {
    const Dim has_many_rows = exceeds(group.frame.end()[-2], few_rows);
    std::vector<Schedule> schedules;
    add_alternative(schedules, 1 - has_many_rows,
                    [](Workbench& bench) { return AttentionSchedule(bench).write_rows(); });
    add_alternative(schedules, has_many_rows,
                    [](Workbench& bench) { return AttentionSchedule(bench).write_tiles(); });
    return schedules;
}

}  // namespace backplane::codegen::gpu
