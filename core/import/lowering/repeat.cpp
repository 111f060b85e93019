#include "import/lowering/repeat.hpp"

#include "import/lowering/axes.hpp"
#include "passes/excerpt.hpp"

namespace backplane::core::lowering {

// The step is traced into the surrounding graph, from values that nothing computes. What depends on those is
// copied into the region, and is dead outside it.
Iteration repeat(const Dim& trips, const Tensors& initial, const Step& step) {
    FoldingBuilder& builder = initial.at(0).builder();
    const Tensor always(builder, builder.scalar(DataType::boolean, 1));
    std::vector<ValueId> arguments{builder.graph().add_value({DataType::i64, {}})};
    for (const Tensor& value : initial) arguments.push_back(builder.graph().add_value(value.type()));
    const Iteration traced =
        step({builder, arguments.front()}, tensors_of(builder, std::span(arguments).subspan(1)));

    Tensors outputs{traced.go_on ? as_scalar(*traced.go_on) : always};
    outputs.insert(outputs.end(), traced.state.begin(), traced.state.end());
    outputs.insert(outputs.end(), traced.rows.begin(), traced.rows.end());
    const std::vector<bool> varies = values_after(builder.graph(), arguments);
    Excerpt body = excerpt(builder, ids_of(outputs), arguments,
                           [&](ValueId value) { return !varies[value] && builder.needs_a_run(value); });

    Node loop{.op = Op::loop,
              .inputs = std::move(body.inputs),
              .attributes = {{"trips", Shape{trips}}, {"carried", std::ssize(initial)}}};
    loop.inputs.front() = always.id();
    std::ranges::transform(initial, loop.inputs.begin() + 1, &Tensor::id);
    loop.regions.push_back(std::move(body.graph));
    const std::vector<ValueId> results = builder.append(std::move(loop));
    return {tensors_of(builder, std::span(results).first(initial.size())),
            tensors_of(builder, std::span(results).subspan(initial.size())), std::nullopt};
}

}  // namespace backplane::core::lowering
