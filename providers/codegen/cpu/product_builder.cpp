#include "codegen/cpu/product_builder.hpp"

#include "codegen/contraction.hpp"
#include "codegen/cpu/encoded_panels.hpp"
#include "codegen/cpu/matrix_sums.hpp"

namespace backplane::codegen::cpu {

ValueId ProductBuilder::pack(ValueId right, std::size_t batch_axes, std::int64_t width) {
    Shape split = shape(right);
    const Dim panel_count = ceil_div(split.back(), width);
    Shape padding(split.size(), 0);
    padding.back() = (panel_count * width) - split.back();
    const ValueId padded = pad(right, scalar(element(right), 0), Shape(split.size(), 0), padding);
    split.back() = panel_count;
    split.emplace_back(width);
    return transpose(reshape(padded, split), moving_axis(split.size(), split.size() - 2, batch_axes));
}

ValueId ProductBuilder::packed_once(ValueId right, std::size_t batch_axes, std::int64_t width) {
    const std::tuple key{right, batch_axes, width};
    if (!packed_.contains(key)) packed_.emplace(key, pack(right, batch_axes, width));
    return packed_.at(key);
}

ValueId ProductBuilder::multiply(ValueId left, const Panels& panels, const ProductForm& form,
                                 std::int64_t tile_rows, const Dim& columns) {
    const std::size_t depth_axes = rank(panels.value) - form.batch_axes - 2;
    TensorType result = type(left);
    result.shape.resize(result.rank() - depth_axes);
    result.shape.push_back(columns);
    std::vector<ValueId> operands{left, panels.value};
    operands.insert(operands.end(), panels.encoded.begin(), panels.encoded.end());
    return add_own(Contraction{form.batch_axes, depth_axes, tile_rows, form.terms}.to_node(operands), result);
}

ValueId ProductBuilder::contract(ValueId left, ValueId right, const ProductForm& form) {
    const Shape factor = shape(left);
    const std::size_t depth_axes = rank(right) - form.batch_axes - 1;
    const Dim rows = product(std::span(factor).first(factor.size() - depth_axes).subspan(form.batch_axes));
    const Dim columns = shape(right).back();
    // Without an instruction for whole bytes, integers are multiplied into a register of their own, and then
    // added.
    Machine room = machine_;
    if (element(left) != DataType::f32 &&
        (form.terms < 4 || room.byte_products == ir::ByteSigns::unsigned_by_small))
        --room.vector_registers;
    const Tile tile = choose_tile(rows, product(std::span(factor).last(depth_axes)), columns, room);
    std::optional<Panels> panels =
        form.keeps_encoding ? pack_encoded(*this, right, tile.width) : std::nullopt;
    if (!panels) panels = {packed_once(right, form.batch_axes, tile.width)};
    return multiply(left, *panels, form, tile.rows, columns);
}

ValueId ProductBuilder::contract_on_matrix_unit(ValueId left, ValueId right, DataType result) {
    Shape sums = shape(left);
    const Dim depth = std::exchange(sums.back(), shape(right).back());
    const Dim rows = product(std::span(sums).first(sums.size() - 1));
    const auto to_fill = [](const Dim& size) {
        return (ceil_div(size, ir::matrix_side) * ir::matrix_side) - size;
    };
    const ValueId zero = scalar(DataType::i32, 0);
    if (!padded_rows_.contains(left))
        padded_rows_[left] = pad(reshape(left, {rows, depth}), zero, {0, 0}, {to_fill(rows), to_fill(depth)});
    const ValueId panels = pack(pad(right, zero, {0, 0}, {to_fill(depth), 0}), 0, matrix_tile_side);
    const Contraction form{.batch_axes = 0,
                           .depth_axes = 1,
                           .tile_rows = matrix_tile_side,
                           .terms = result == DataType::i32 ? 4 : 2,
                           .on_matrix_unit = true};
    return reshape(add_own(form.to_node({padded_rows_.at(left), panels}), {result, {rows, sums.back()}}),
                   sums);
}

}  // namespace backplane::codegen::cpu
