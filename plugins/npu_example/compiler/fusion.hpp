#pragma once

#include <backplane/sdk/patterns.hpp>

namespace npu {

/// The nodes that one instruction computes. The match's variables are named after the instruction's operands.
struct Selection {
    backplane::Match match;
    std::string rule;
};

/// Covers every node but constants and views, in an order in which the instructions can run.
std::vector<Selection> select_instructions(const backplane::Graph& graph, bool fuse);

}  // namespace npu
