#pragma once

#include "codegen/gpu/workbench.hpp"

namespace backplane::codegen::gpu {

/// The threads of a workgroup that work on one row together. Both numbers are powers of two.
struct TeamShape {
    std::int64_t size = 1;
    /// From one member's thread to the next one's. Neighbouring threads should touch neighbouring memory, so
    /// it is 1 where a row lies in one piece, and otherwise neighbours are of different teams.
    std::int64_t spacing = 1;

    [[nodiscard]] Dim member_of(const Dim& thread) const {
        return floor_mod(floor_div(thread, spacing), size);
    }
    [[nodiscard]] Dim team_of(const Dim& thread) const {
        return floor_mod(thread, spacing) + (floor_div(thread, size * spacing) * spacing);
    }
};

/// `lies_in_one_piece`: a row's elements are nearer each other in memory than the rows are.
TeamShape choose_team(const Workbench& bench, const Dim& rows, const Dim& length, bool lies_in_one_piece);

/// Gives every member the combination of all members' values.
ir::Value combine_across(Workbench& bench, const TeamShape& team, Combiner combiner, ir::Value value);

/// Gives each of some rows to a team.
class Team {
public:
    Team(Workbench& bench, TeamShape shape, Dim rows);

    [[nodiscard]] const TeamShape& shape() const { return shape_; }
    [[nodiscard]] const Dim& workgroups() const { return workgroups_; }
    /// Spare teams repeat the last row.
    [[nodiscard]] const Dim& row() const { return row_; }
    [[nodiscard]] const Dim& member() const { return member_; }

    /// Emits `body` unless the team is a spare one.
    void if_needed(const std::function<void()>& body);
    /// The same, for the first member alone.
    void if_first(const std::function<void()>& body);

    /// Shares out a row's positions. With `unrolls`, `length` must be a constant.
    void for_each(const Dim& length, bool unrolls, const std::function<void(const Dim& position)>& body);

    using Accumulate = std::function<ir::Value(ir::Value total, const Dim& position)>;
    /// Combines a whole row, and gives the result to every member. Unrolled, it takes no branch, so that what
    /// it computes is still at hand for the next pass.
    ir::Value reduce(const Dim& length, bool unrolls, Combiner combiner, DataType element,
                     const Accumulate& accumulate);

private:
    ir::Value reduce_in_loop(const Dim& length, Combiner combiner, ir::Value identity,
                             const Accumulate& accumulate);
    void for_trips(const Dim& length, const Dim& begin, const Dim& end,
                   const std::function<void(const Dim&)>& body);
    Dim own_trips(const Dim& length);

    Workbench& bench_;
    TeamShape shape_;
    Dim rows_;
    Dim workgroups_;
    Dim assigned_;  ///< The row before it is clamped.
    Dim row_;
    Dim member_;
};

}  // namespace backplane::codegen::gpu
