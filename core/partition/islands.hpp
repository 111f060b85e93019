#pragma once

#include "partition/subgraphs.hpp"

namespace backplane::core {

/// An island is a group that lies between groups in other memories. It moves to a later device if the copies
/// that this spares take longer than all of its work would on the host.
class IslandMoves {
public:
    explicit IslandMoves(const PartitionRequest& request) : request_(request) {}

    /// Returns whether it found any.
    bool find_more(const Assignment& assignment, const std::vector<Group>& groups);
    /// Adds those that make the nodes pass over every device before their new one.
    [[nodiscard]] Refusals added_to(Refusals refusals) const;

    /// A device may turn out to decline what it was meant to get, such as a composite's pieces. Such islands
    /// go back for good. These return whether there were any.
    bool take_back_strays(const Assignment& assignment);
    bool take_back_all();

private:
    struct Move {
        std::size_t from;
        std::size_t to;
        std::size_t island;
    };

    [[nodiscard]] bool can_move(const Assignment& assignment, const Group& group, const Graph& subgraph,
                                std::size_t device) const;
    bool take_back(const std::function<bool(const Move&)>& is_wrong);

    const PartitionRequest& request_;
    std::map<std::size_t, Move> moves_;  ///< By root.
    std::set<std::size_t> staying_;      ///< The roots that were taken back.
    std::size_t islands_ = 0;
};

}  // namespace backplane::core
