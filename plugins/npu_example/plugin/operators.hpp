#pragma once

#include <backplane/sdk/operators.hpp>

#include "compiler/translation.hpp"

namespace npu {

/// Swish, which the NPU has as an activation. A model may use it by name, and then runs on other devices
/// through the decomposition. The rule finds it in models that spell it out.
inline backplane::Operators make_operators() {
    using namespace backplane;
    const auto shape_rule = [](OperatorCall& call) {
        rules::expect(is_floating(call.type(0).element), "its input must be a float, but is ", call.type(0));
        return std::vector{call.type(0)};
    };
    const auto decomposition = [](GraphBuilder& builder, const OperatorCall& call) {
        const ValueId x = call.operand(0);
        return std::vector{builder.mul(x, builder.apply(Op::sigmoid, {x}))};
    };
    Operators operators;
    operators.add({.name = swish_name, .shape_rule = shape_rule, .decomposition = decomposition});
    operators.add_rule({.name = "npu_swish", .op = swish_name, .pattern = "mul(x, sigmoid(x))"});
    return operators;
}

}  // namespace npu
