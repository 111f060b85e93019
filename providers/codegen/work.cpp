#include "codegen/work.hpp"

#include "codegen/contraction.hpp"

namespace backplane::codegen {
namespace {

Dim multiply_adds_of(const AccessMap& map, const Group& group) {
    if (group.kind == Group::Kind::contraction) {
        const std::span<const Dim> left = map.graph().shape(group.anchor->inputs[0]);
        const Contraction form = Contraction::of(*group.anchor);
        return product(group.frame) * product(left.last(form.depth_axes)) * form.terms;
    }
    if (group.kind == Group::Kind::attention) {
        const Dim depth = group.scores != nullptr ? map.graph().shape(group.scores->inputs[0]).back() : 0;
        return map.graph().type(group.anchor->inputs[0]).element_count() * (depth + group.frame.back());
    }
    return product(group.frame) * std::ranges::count_if(group.reductions, [&](const Node* reduction) {
               const Node* term = map.producer(reduction->inputs[0]);
               return term != nullptr && term->op == Op::mul &&
                      combiner_of(reduction->attributes) == Combiner::add;
           });
}

}  // namespace

Work work_of(const AccessMap& map, const FusionPlan& plan, std::span<const Group* const> groups) {
    const Graph& graph = map.graph();
    Work work{0, graph.type(groups.back()->root).byte_size()};
    std::set<ValueId> counted;
    for (const Group* group : groups) {
        counted.insert(group->root);
        work.multiply_adds = work.multiply_adds + multiply_adds_of(map, *group);
        for (const Node* node : group->nodes) {
            for (const ValueId input : node->inputs) {
                if (!plan.stored[input] || !counted.insert(input).second) continue;
                const Dim size = graph.type(input).byte_size();
                const bool picks = node->op == Op::gather || node->op == Op::slice;
                work.bytes = work.bytes + (picks ? min(size, graph.type(node->output()).byte_size()) : size);
            }
        }
    }
    return work;
}

}  // namespace backplane::codegen
