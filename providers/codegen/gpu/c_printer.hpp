#pragma once

#include "codegen/loop_ir.hpp"

// The statements of a shader in the C-like language that GPUs share. Integers narrower than 32 bits are held
// in 32.

namespace backplane::codegen::gpu {

/// What a language spells in its own way. Patterns are fmt's, with the arguments that their comments list.
struct Dialect {
    struct TypeSpelling {
        DataType type;
        std::string_view held;
        std::string_view stored;          ///< In a buffer parameter.
        std::string_view suffix;          ///< Of a literal.
        std::string_view from_bits = {};  ///< Of a float. (an unsigned integer)
        std::string_view to_bits = {};    ///< (the float)
    };

    std::span<const TypeSpelling> types;
    std::string_view cast;         ///< (type, value)
    std::string_view exact_float;  ///< Before a float's type: it must be computed as it is written.
    std::string_view element;      ///< Of a buffer parameter. (buffer, offset)
    std::string_view round;        ///< Ties to even. (value)
    std::string_view unrolled;     ///< Before a loop.
    std::string_view barrier;
    std::string_view shuffle_xor;                    ///< (value, distance)
    std::array<std::string_view, 5> fragment_steps;  ///< By `FragmentStep`. (result, operands...)
    std::string_view rolled = {};                    ///< Before a loop that has a barrier.
    std::string_view helper = {};                    ///< Before a helper's type.
    bool wraps_signed_integers = true;               ///< If not, they are computed as unsigned ones.
    std::string_view wide_integer = "{}";            ///< (a literal of 64 bits)

    [[nodiscard]] const TypeSpelling& of(DataType type) const;
};

struct Declared {
    std::string name;
    DataType element;
    std::uint64_t count = 0;  ///< Of a shared buffer.
};

/// The dialect declares the rest around the statements, and the integers `thread` and `workgroup` before
/// them.
struct PrintedBody {
    std::vector<Declared> buffers;
    std::vector<Declared> scalars;
    std::vector<Declared> shared;
    std::string helpers;  ///< Whole functions.
    std::string statements;
};

PrintedBody print_body(const ir::Function& function, const Dialect& dialect);

}  // namespace backplane::codegen::gpu
