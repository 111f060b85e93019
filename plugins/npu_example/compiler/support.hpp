#pragma once

#include <backplane/sdk/provider.hpp>

// What the compiler takes. A refusal's reason is what users read in `explain` and in errors.

namespace npu {

backplane::Support support_for(const backplane::Graph& graph, const backplane::Node& node,
                               backplane::Precision precision);

/// The operations that one of the user's nodes is lowered to may rely on each other to the last bit: ArgMax
/// looks for the element that equals the maximum. So where a part is declined, this declines those that would
/// round.
void decline_rounded_parts(const backplane::Graph& graph, std::span<backplane::Support> answers);

/// For a subgraph of more than `most_nodes`, says where to split it so that fused operations stay together.
backplane::GroupSupport support_for_group(const backplane::Graph& subgraph, std::size_t most_nodes);

}  // namespace npu
