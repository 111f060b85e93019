#include <backplane/graph/check.hpp>

#include "conformance/variants.hpp"

namespace backplane::core::conformance {
namespace {

constexpr Fill edges{Fill::Kind::edges};
constexpr Fill slow_edges{Fill::Kind::slow_edges};

/// Operands for which the operation has an interesting result.
std::vector<Source> ordinary_operands(Op op, const Shape& shape) {
    const Source plain = input(shape);
    const Source positive = input(shape, between(0.01, 8));
    switch (op) {
        case Op::sqrt:
        case Op::log: return {positive};
        case Op::pow: return {positive, input(shape, between(-2, 2))};
        case Op::div:
        case Op::rem: return {plain, input(shape, between(-9, 9))};
        case Op::shift_left:
        case Op::shift_right: return {input(shape, any_value), input(shape, whole(0, 7))};
        case Op::compare: return {input(shape, between(-2, 2)), input(shape, between(-2, 2))};
        case Op::select: return {input(shape, {}, DataType::boolean), plain, plain};
        default: return {detail::split_list(info(op).operands).size(), plain};
    }
}

std::vector<Source> edge_operands(Op op) {
    const Shape pairs{edge_count, edge_count};
    std::vector<Source> operands = ordinary_operands(op, pairs);
    if (operands.size() == 1) return {input({1, edge_count}, edges)};
    operands[operands.size() - 2].fill = slow_edges;
    operands.back().fill = edges;
    return operands;
}

/// Each setting of the attributes, by name.
std::vector<std::pair<std::string, Attributes>> settings_of(Op op, DataType type) {
    std::vector<std::pair<std::string, Attributes>> settings;
    const auto add = [&](std::string name, const char* key, AttributeValue value) {
        settings.emplace_back(std::move(name), Attributes{{key, std::move(value)}});
    };
    if (op == Op::cast || op == Op::bitcast) {
        for (const DataTypeInfo& to : data_types) {
            const bool fits = op == Op::cast || (to.bytes == size_of(type) && to.type != DataType::boolean);
            if (fits && to.type != type)
                add(concatenate("to ", to.name, ", "), "type", to_attribute(to.type));
        }
    } else if (op == Op::compare) {
        for (const std::string_view name : comparison_names)
            add(concatenate(name, ", "), "comparison", std::string(name));
    } else if (op == Op::gelu) {
        add("with erf, ", "approximate", 0);
        add("with tanh, ", "approximate", 1);
    } else {
        settings.emplace_back();
    }
    return settings;
}

}  // namespace

Variants elementwise_variants(Op op, DataType type) {
    const auto settings = settings_of(op, type);
    Variants variants;
    // Settings take turns at the shapes, which keeps the kernels few. Each meets every edge value.
    const auto add = [&](const std::string& name, std::vector<Source> operands) {
        const auto& [prefix, attributes] = settings[variants.size() % settings.size()];
        variants.push_back({prefix + name, std::move(operands), attributes});
    };
    add("any shape", ordinary_operands(op, {n, m}));
    for (std::size_t i = 0; i < settings.size(); ++i) add("edge values", edge_operands(op));
    add("a scalar", ordinary_operands(op, {}));

    std::vector<Source> operands = ordinary_operands(op, {2, 3, 5, 7});
    if (operands.size() == 1) {
        add("four axes", operands);
    } else {
        operands.back().kind = Source::Kind::constant;
        add("a constant last operand", operands);
        std::swap(operands.front().kind, operands.back().kind);
        add("a constant first operand", operands);
    }
    if (operands.size() == 2) {
        operands = ordinary_operands(op, {35});
        operands.back().kind = Source::Kind::the_first_again;
        add("one operand twice", operands);
    }
    if (type == DataType::f32) add("enough for several threads", ordinary_operands(op, {70001}));
    return variants;
}

}  // namespace backplane::core::conformance
