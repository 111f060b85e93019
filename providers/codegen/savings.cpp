#include "codegen/savings.hpp"

namespace backplane::codegen {
namespace {

const char* rule_of(const Group& group) {
    if (group.kind == Group::Kind::contraction) return "product with epilogue";
    if (group.kind == Group::Kind::attention) return "attention";
    if (group.kind == Group::Kind::transform) return "transform with epilogue";
    if (group.kind != Group::Kind::loops) return "operands computed in place";
    if (group.reduces_segments) return "segment reduction";
    return group.reductions.empty() ? "pointwise chain" : "row reduction";
}

}  // namespace

Saving saving_of(const Graph& graph, const Group& group, const FusionPlan& fused, const FusionPlan& unfused) {
    Saving saving;
    for (const Node* node : group.nodes) {
        const ValueId value = node->output();
        if (fused.stored[value] || !unfused.stored[value]) continue;
        saving.rule = rule_of(group);
        saving.bytes = saving.bytes + (graph.type(value).byte_size() * 2);
    }
    return saving;
}

}  // namespace backplane::codegen
