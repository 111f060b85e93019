#pragma once

#include <functional>
#include <numeric>
#include <span>
#include <string>
#include <vector>

#include <backplane/data_type.hpp>

// The instruction set of the simulated accelerator.

namespace npu {

using backplane::DataType;
using backplane::ErrorCode;
using backplane::fail;

using Sizes = std::vector<std::int64_t>;

inline std::int64_t count_of(std::span<const std::int64_t> shape) {
    return std::accumulate(shape.begin(), shape.end(), std::int64_t{1}, std::multiplies());
}

/// A program sees memory as numbered areas. Its inputs, then its outputs, follow these two.
constexpr std::uint32_t weights_area = 0;
constexpr std::uint32_t scratch_area = 1;
constexpr std::uint32_t first_argument_area = 2;
constexpr std::uint32_t no_area = UINT32_MAX;

/// A strided view of an area. Loading widens its elements, so neither a broadcast, a transposition nor a
/// widening cast takes an instruction.
struct Operand {
    std::uint32_t area = no_area;
    DataType type = DataType::f16;  ///< f16, i8, u8 or i32. An argument may also be f32.
    std::uint64_t offset = 0;       ///< In bytes.
    Sizes shape = {};
    Sizes strides = {};  ///< In elements.

    explicit operator bool() const { return area != no_area; }

    /// From its first element to its last. A view has no gaps, so this is also what loading it moves.
    [[nodiscard]] std::uint64_t bytes() const {
        std::uint64_t last = 0;
        for (std::size_t axis = 0; axis < shape.size(); ++axis) last += (shape[axis] - 1) * strides.at(axis);
        return count_of(shape) == 0 ? 0 : (last + 1) * size_of(type);
    }
};

enum class Opcode : std::uint8_t {
    // clang-format off
    copy, add, subtract, multiply, divide, minimum, maximum,
    sum_rows, max_rows,  // Each result combines a run of consecutive elements of `x`.
    max_pool, average_pool, convolve, matmul,
    // clang-format on
};
constexpr std::array opcode_names{"copy",         "add",      "subtract", "multiply", "divide",
                                  "minimum",      "maximum",  "sum_rows", "max_rows", "max_pool",
                                  "average_pool", "convolve", "matmul"};

enum class Activation : std::uint8_t { none, relu, sigmoid, swish };
constexpr std::array activation_names{"none", "relu", "sigmoid", "swish"};

/// Each has an entry for every axis after the batch and the channels.
struct Window {
    Sizes sizes;
    Sizes strides;
    Sizes dilations;
    Sizes low;
    Sizes counted_low;  ///< The padding that an average counts.
    Sizes counted_high;
};

/// Where an instruction came from, for explanations and profiles.
struct Note {
    std::string description;
    std::vector<std::string> nodes;
    std::string rule;
    std::uint64_t saved_bytes = 0;
};

/// `result = activation(opcode(x - x_zero, y - y_zero) + bias + residual)`, without the absent operands.
///
/// With a float result, operands and result are rounded to fp16, and all between them is f32. With an integer
/// result, sums wrap to its type before the activation. The result is dense.
struct Instruction {
    Opcode opcode = Opcode::copy;
    Activation activation = Activation::none;
    Operand result = {};
    Operand x = {}, x_zero = {};
    Operand y = {}, y_zero = {};
    Operand bias = {}, residual = {};
    Window window = {};
    Note note = {};
};

/// An instruction's operands, by name.
constexpr auto operand_slots = std::to_array<std::pair<const char*, Operand Instruction::*>>({
    {"result", &Instruction::result},
    {"x", &Instruction::x},
    {"x_zero", &Instruction::x_zero},
    {"y", &Instruction::y},
    {"y_zero", &Instruction::y_zero},
    {"bias", &Instruction::bias},
    {"residual", &Instruction::residual},
});

struct Program {
    std::vector<std::uint64_t> area_bytes;
    std::vector<Instruction> instructions;
};

}  // namespace npu
