#pragma once

#include "conformance/fill.hpp"

// The ways in which each operation is tried.

namespace backplane::core::conformance {

/// An operand of a variant.
struct Source {
    enum class Kind : std::uint8_t { input, constant, the_first_again };

    Kind kind = Kind::input;
    Shape shape;
    Fill fill;
    std::optional<DataType> type;  ///< Unless it is the type that is being checked.
};

Source input(Shape shape, Fill fill = {}, std::optional<DataType> type = {});
Source constant(Shape shape, Fill fill = {}, std::optional<DataType> type = {});

/// One node. Its shapes may use the symbols `n` and `m`, and then fit whatever those are.
struct Variant {
    std::string name;
    std::vector<Source> operands;
    Attributes attributes;
    std::vector<Graph> regions;
    bool must_fail = false;
    std::optional<Op> op;  ///< Unless it is the operation that is being checked.
};

using Variants = std::vector<Variant>;

inline const Dim n = Dim::symbol("n");
inline const Dim m = Dim::symbol("m");

/// The first is the plainest, and has the most general shapes. Empty if `op` does not take `type`.
Variants variants_of(Op op, DataType type);

// The parts of `variants_of`.

Variants elementwise_variants(Op op, DataType type);

Variants constant_variants(DataType type);
Variants iota_variants(DataType type);
Variants dim_variants(DataType type);
Variants reshape_variants(DataType type);
Variants transpose_variants(DataType type);
Variants broadcast_variants(DataType type);
Variants slice_variants(DataType type);
Variants pad_variants(DataType type);
Variants concat_variants(DataType type);

Variants gather_variants(DataType type);
Variants scatter_variants(DataType type);

Variants reduce_variants(DataType type);
Variants scan_variants(DataType type);
Variants sort_variants(DataType type);
Variants softmax_variants(DataType type);
Variants layer_norm_variants(DataType type);

Variants dot_variants(DataType type);
Variants convolution_variants(DataType type);
Variants max_pool_variants(DataType type);
Variants average_pool_variants(DataType type);

Variants branch_variants(DataType type);
Variants loop_variants(DataType type);

/// The attributes of a window with equal strides and padding on `axes` axes, and no dilation.
Attributes sliding(std::size_t axes, std::int64_t stride, std::int64_t padding);
/// `base`, with `changes` added or replaced.
Attributes with(Attributes base, const Attributes& changes);

}  // namespace backplane::core::conformance
