#pragma once

#include <backplane/sdk/provider.hpp>

// What the compiler takes. A refusal's reason is what users read in `explain` and in errors.

namespace npu {

backplane::Support support_for(const backplane::Graph& graph, const backplane::Node& node,
                               backplane::Precision precision);

/// For all nodes, in order. It also declines those that would round a part of a declined operator.
std::vector<backplane::Support> support_for_each(const backplane::Graph& graph,
                                                 backplane::Precision precision);

/// For a subgraph of more than `most_nodes`, says where to split it so that fused operations stay together.
backplane::GroupSupport support_for_group(const backplane::Graph& subgraph, std::size_t most_nodes);

}  // namespace npu
