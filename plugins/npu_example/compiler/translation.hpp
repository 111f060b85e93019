#pragma once

#include <backplane/graph/operations.hpp>

#include "driver/program.hpp"

// The operations that the NPU takes, and what becomes of each.

namespace npu {

inline constexpr const char* swish_name = "com.example.npu.Swish";

/// These only change how the next instruction loads its operand.
inline constexpr std::array view_operations{backplane::Op::cast, backplane::Op::reshape,
                                            backplane::Op::transpose, backplane::Op::broadcast};

inline bool is_view(const backplane::Node& node) {
    return std::ranges::count(view_operations, node.op) != 0;
}

struct Translation {
    std::string_view operation;
    Opcode opcode;
    Activation activation = Activation::none;
};

inline constexpr auto translations = std::to_array<Translation>({
    {"add", Opcode::add},
    {"sub", Opcode::subtract},
    {"mul", Opcode::multiply},
    {"div", Opcode::divide},
    {"min", Opcode::minimum},
    {"max", Opcode::maximum},
    {"reduce", Opcode::sum_rows},
    {"dot", Opcode::matmul},
    {"convolution", Opcode::convolve},
    {"max_pool", Opcode::max_pool},
    {"average_pool", Opcode::average_pool},
    {"relu", Opcode::copy, Activation::relu},
    {"sigmoid", Opcode::copy, Activation::sigmoid},
    {swish_name, Opcode::copy, Activation::swish},
});

/// Null if no instruction does what `node` does.
inline const Translation* translation_of(const backplane::Node& node) {
    const auto found = std::ranges::find(translations, name_of(node), &Translation::operation);
    return found != translations.end() ? &*found : nullptr;
}

/// What the device keeps a tensor in, unless it is an input or an output.
inline DataType stored_type(DataType type) {
    return type == DataType::f32 ? DataType::f16 : type;
}

}  // namespace npu
