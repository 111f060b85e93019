#pragma once

#include <backplane/graph/type_rules.hpp>

// Type rules of the operations that have regions. The regions' own nodes were checked when they were built.

namespace backplane::rules {

/// Checks the condition, and that each region takes `leading` and then the other operands.
inline void regions(Check& check, std::size_t count, Types leading) {
    const TensorType truth{DataType::boolean, {}};
    expect(check.operand(0) == truth, "the condition is ", check.operand(0), ", not ", truth);
    expect(check.node.regions.size() == count, "it has ", check.node.regions.size(), " regions, not ", count);
    for (std::size_t i = 1; i < check.node.inputs.size(); ++i) leading.push_back(check.operand(i));
    for (const Graph& region : check.node.regions) {
        expect(region.inputs.size() == leading.size(), "a region has ", region.inputs.size(), " inputs, not ",
               leading.size());
        for (std::size_t i = 0; i < leading.size(); ++i)
            check.merge(leading[i], region.type(region.inputs[i]));
    }
}

inline Types branch(Check& check) {
    regions(check, 2, {});
    const Graph& first = check.node.regions[0];
    const Graph& second = check.node.regions[1];
    expect(!first.outputs.empty() && first.outputs.size() == second.outputs.size(), "the regions have ",
           first.outputs.size(), " and ", second.outputs.size(), " outputs");
    Types results;
    for (std::size_t i = 0; i < first.outputs.size(); ++i) {
        check.merge(results.emplace_back(first.type(first.outputs[i])), second.type(second.outputs[i]));
    }
    return results;
}

inline Types loop(Check& check) {
    regions(check, 1, {{DataType::i64, {}}});
    const Graph& body = check.node.regions[0];
    const Dim trips = check.sizes<Shape>("trips", 1, 0).front();
    const auto carried = static_cast<std::size_t>(check.node.integer("carried"));
    expect(carried < check.node.inputs.size() && carried < body.outputs.size() && body.outputs.size() > 1,
           "the loop cannot carry ", check.node.integer("carried"), " values");
    expect(body.type(body.outputs[0]) == check.operand(0), "the region's first output is no condition");
    Types results;
    for (std::size_t i = 1; i < body.outputs.size(); ++i) {
        TensorType& result = results.emplace_back(body.type(body.outputs[i]));
        if (i <= carried) {
            check.merge(result, check.operand(i));
        } else {
            result.shape.insert(result.shape.begin(), trips);
        }
    }
    return results;
}

}  // namespace backplane::rules
