#pragma once

#include <backplane/graph/graph.hpp>

// The generator's own node for softmax(logits) times values: [batch..., rows, keys] by [batch..., keys,
// columns]. Where the logits come pointwise from a staged `Contraction`, the **scores**, none of them goes
// through memory.

namespace backplane::codegen {

inline constexpr std::string_view attention_name = "attention";

inline bool is_attention(const Node& node) {
    return node.op == Op::other && node.other_name == attention_name;
}

}  // namespace backplane::codegen
