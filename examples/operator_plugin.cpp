// A plugin without a device. It defines com.example.SquaredRelu by a decomposition, so every device runs it.

#include <backplane/sdk.hpp>
#include <backplane/sdk/operators.hpp>

namespace {

using namespace backplane;

std::vector<ValueId> squared_relu(GraphBuilder& build, const OperatorCall& call) {
    const ValueId positive = build.pointwise(Op::relu, {call.operand(0)});
    return {build.mul(positive, positive)};
}

Operators make_operators() {
    Operators operators;
    operators.add({.name = "com.example.SquaredRelu", .decomposition = squared_relu});
    operators.add_rule(
        {.name = "squared relu", .op = "com.example.SquaredRelu", .pattern = "mul(relu(x), relu(x))"});
    return operators;
}

}  // namespace

BACKPLANE_EXPORT_PLUGIN(OperatorsOnly<make_operators>);
