#pragma once

#include <backplane/api/reports.hpp>
#include <backplane/sdk/pattern_syntax.hpp>

#include "partition/request.hpp"
#include "passes/custom_operator.hpp"

namespace backplane::core {

struct ActiveRule {
    FusionRule rule;
    Pattern pattern;
    std::optional<OperatorSource> source;  ///< Absent if nothing defines the operator: the pattern does.
};

/// A model whose requirement fails is lowered again for its shapes, but a region is not.
enum class Requirements : std::uint8_t { may_be_added, are_final };

/// Replaces each match that a wanted device takes whole with one custom node, whose decomposition is the
/// match. The report counts those as fused.
RuleReport apply_rule(Graph& graph, const ActiveRule& rule, const PartitionRequest& request,
                      Requirements requirements);

/// Takes back the count of the nodes that partitioning has since taken apart, in `placed`.
void recount_fused(std::vector<RuleReport>& reports, const Graph& placed);

/// Describes what a rule has made one node of.
KernelStep step_of_fused(const Node& node);

}  // namespace backplane::core
