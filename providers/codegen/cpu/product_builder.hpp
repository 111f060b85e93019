#pragma once

#include "codegen/cpu/tile_choice.hpp"
#include "codegen/tracing_builder.hpp"
#include "codegen/windows.hpp"

namespace backplane::codegen::cpu {

/// The right operand of a `Contraction`.
struct Panels {
    ValueId value;
    std::vector<ValueId> encoded = {};  ///< If not empty, these are stored in its place.
};

/// What a product's operands are like.
struct ProductForm {
    std::size_t batch_axes = 0;
    std::int64_t terms = 1;       ///< See `Contraction`.
    bool keeps_encoding = false;  ///< The right one is a matrix of weights, which stays narrow if it is.
};

/// Builds tiled products, and the views that they read.
class ProductBuilder : public TracingBuilder {
public:
    ProductBuilder(Graph& graph, const Machine& machine) : TracingBuilder(graph), machine_(machine) {}

    [[nodiscard]] const Machine& machine() const { return machine_; }

    /// From [batch..., depth..., columns] to [batch..., panels, depth..., width], padded with zeros.
    ValueId pack(ValueId right, std::size_t batch_axes, std::int64_t width);
    /// A `Contraction`, of whose panels the first `columns` count.
    ValueId multiply(ValueId left, const Panels& panels, const ProductForm& form, std::int64_t tile_rows,
                     const Dim& columns);
    /// Chooses a tile, packs `right` and multiplies.
    ValueId contract(ValueId left, ValueId right, const ProductForm& form);
    /// The same for a matrix of words: of four bytes if `result` is i32, and of two bf16 if it is f32.
    ValueId contract_on_matrix_unit(ValueId left, ValueId right, DataType result);

private:
    /// The same for every product that has this right operand, as in an unrolled recurrent network.
    ValueId packed_once(ValueId right, std::size_t batch_axes, std::int64_t width);

    Machine machine_;
    std::map<ValueId, ValueId> padded_rows_;  ///< Several products often share their left operand.
    std::map<std::tuple<ValueId, std::size_t, std::int64_t>, ValueId> packed_;
};

}  // namespace backplane::codegen::cpu
