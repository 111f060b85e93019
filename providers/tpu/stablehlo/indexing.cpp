#include <fmt/format.h>
#include <fmt/ranges.h>

#include "tpu/stablehlo/context.hpp"

namespace backplane::tpu::stablehlo {
namespace {

/// Makes an index count from the start, and notes a fault if it is then still out of range.
Tensor checked(Context& context, const Node& node, const Tensor& index, std::int64_t extent) {
    Writer& write = context.write;
    const Tensor zero = write.bits(index, 0);
    const Tensor end = write.bits(index, static_cast<std::uint64_t>(extent));
    Tensor position =
        write.map("select", {write.compare("LT", index, zero), write.map("add", {index, end}), index});
    const Tensor is_outside =
        write.map("or", {write.compare("LT", position, zero), write.compare("GE", position, end)});

    context.module.checks.push_back({node.origins, extent});
    const auto greatest_outside = [&](const Tensor& values, double otherwise) {
        const Tensor chosen = write.map("select", {is_outside, values, write.number(index, otherwise)});
        const Tensor identity = write.number({index.element, {}}, otherwise);
        return write.reshape(write.reduce("maximum", chosen, identity, counting(index.shape.size())), {1});
    };
    const Tensor own =
        write.concatenate({greatest_outside(write.bits(index, context.module.checks.size()), 0),
                           greatest_outside(index, -HUGE_VAL)},
                          0);
    const Tensor earlier =
        write.apply("slice", {context.fault}, {DataType::i64, {1}},
                    "start_indices = array<i64: 0>, limit_indices = array<i64: 1>, strides = array<i64: 1>");
    const Tensor is_first = write.broadcast(write.compare("EQ", earlier, write.bits(earlier, 0)), own.shape);
    context.fault = write.map("select", {is_first, own, context.fault});
    return position;
}

/// How the positions of a gather's result, or of a scatter's updates, address the data. Axes along which no
/// index varies become a **window**, so that an embedding has one index for a row and not for each element.
class Addressing {
public:
    /// The index operands are those from `first_index` on.
    Addressing(Context& context, const Call& call, std::size_t first_index, Integers positions,
               bool is_in_range)
        : write_(context.write), data_(call.x().shape), positions_(std::move(positions)), cells_(positions_) {
        const Integers& sources = call.node.integers("sources");
        const std::span<const Tensor> indices = std::span(call.operands).subspan(first_index);
        for (std::size_t axis = 0; axis < sources.size(); ++axis) {
            const std::int64_t source = sources[axis];
            const auto varies = [&](const Tensor& index) {
                return index.shape[static_cast<std::size_t>(source)] != 1;
            };
            const bool is_window = source >= 0 && std::ranges::count(sources, source) == 1 &&
                                   std::ranges::none_of(indices, varies) &&
                                   (window.empty() || window.back() < source);
            if (is_window) {
                window.push_back(source);
                cells_[static_cast<std::size_t>(source)] = 1;
            } else {
                indexed.push_back(static_cast<std::int64_t>(axis));
            }
            slice.push_back(is_window ? positions_[static_cast<std::size_t>(source)] : 1);
        }
        for (std::size_t axis = 0; axis < cells_.size(); ++axis) {
            if (std::ranges::count(window, static_cast<std::int64_t>(axis)) == 0)
                batch.push_back(cells_[axis]);
        }
        for (auto index = indices.begin(); const std::int64_t axis : indexed) {
            const std::int64_t source = sources[static_cast<std::size_t>(axis)];
            const std::int64_t extent = data_[static_cast<std::size_t>(axis)];
            Tensor start = source >= 0 ? write_.iota({DataType::i64, cells_}, source) : *index++;
            if (source < 0 && !is_in_range) start = checked(context, call.node, start, extent);
            starts_.push_back(write_.reshape(write_.broadcast(start, cells_), batch));
        }
    }

    /// Of the shape `batch`, with one more axis that has a start for each of the `indexed` axes.
    [[nodiscard]] Tensor starts() const {
        Integers shape = batch;
        shape.push_back(starts_.empty() ? 0 : 1);
        if (starts_.empty()) return write_.bits({DataType::i64, shape}, 0);
        Tensors columns;
        for (const Tensor& start : starts_) columns.push_back(write_.reshape(start, shape));
        return write_.concatenate(columns, batch.size());
    }

    /// The same, but out of range for each window that a later one replaces. XLA promises no order of its
    /// own.
    [[nodiscard]] Tensor starts_of_the_last() const;

    Integers window;   ///< Axes of the positions.
    Integers batch;    ///< The sizes of their other axes.
    Integers indexed;  ///< Axes of the data.
    Integers slice;    ///< By axis of the data.

private:
    Writer& write_;
    Integers data_;
    Integers positions_;
    Integers cells_;
    Tensors starts_;
};

Tensor gather(Writer& write, const Tensor& data, const Tensor& starts, const Integers& window,
              const Integers& indexed, const Integers& slice, Integers shape) {
    return write.apply(
        "gather", {data, starts}, {data.element, std::move(shape)},
        fmt::format(
            "dimension_numbers = #stablehlo.gather<offset_dims = [{0}], collapsed_slice_dims = [{1}], "
            "start_index_map = [{1}], index_vector_dim = {2}>, slice_sizes = {3}",
            fmt::join(window, ", "), fmt::join(indexed, ", "), starts.shape.size() - 1, array_of(slice)));
}

/// It leaves out updates that are out of range.
Tensor scatter(Writer& write, const Tensors& operands, const Integers& window, const Integers& indexed,
               const std::string& combiner) {
    return write.apply(
        "scatter", operands, operands[0],
        fmt::format(
            "scatter_dimension_numbers = #stablehlo.scatter<update_window_dims = [{0}], "
            "inserted_window_dims = [{1}], scatter_dims_to_operand_dims = [{1}], index_vector_dim = {2}>",
            fmt::join(window, ", "), fmt::join(indexed, ", "), operands[1].shape.size() - 1),
        {combiner});
}

Tensor Addressing::starts_of_the_last() const {
    Tensor all = starts();
    const Type numbers{DataType::i64, batch};
    if (numbers.count() == 1) return all;
    Integers table;
    for (const std::int64_t axis : indexed) table.push_back(data_[static_cast<std::size_t>(axis)]);
    const Integers axes = counting(table.size());
    const Tensor own = write_.reshape(write_.iota({DataType::i64, {numbers.count()}}, 0), batch);
    const Tensor last = scatter(write_, {write_.bits({DataType::i64, table}, 0), all, own}, {}, axes,
                                write_.combiner("maximum", DataType::i64));
    const Tensor is_last =
        write_.compare("EQ", own, gather(write_, last, all, {}, axes, Integers(axes.size(), 1), batch));
    Integers column = batch;
    column.push_back(1);
    return write_.map("select", {write_.broadcast(write_.reshape(is_last, column), all.shape), all,
                                 write_.number(all, -1)});
}

}  // namespace

Tensor lower_gather(Context& context, const Call& call) {
    const Addressing places(context, call, 1, call.result.shape, call.node.integer("in_range") != 0);
    if (call.x().count() == 0) return context.write.bits(call.result, 0);
    return gather(context.write, call.x(), places.starts(), places.window, places.indexed, places.slice,
                  call.result.shape);
}

Tensor lower_scatter(Context& context, const Call& call) {
    Writer& write = context.write;
    const Tensor& updates = call.operands[1];
    if (updates.count() == 0) return call.x();
    const Addressing places(context, call, 2, updates.shape, false);
    if (call.x().count() == 0) return call.x();
    const Combiner combiner = combiner_of(call.node.attributes);
    if (combiner == Combiner::replace) {
        const std::string second = write.region(std::vector<Type>(2, {updates.element, {}}),
                                                [](const Tensors& pair) { return Tensors{pair[1]}; });
        return scatter(write, {call.x(), places.starts_of_the_last(), updates}, places.window, places.indexed,
                       second);
    }
    const Combining form(context, combiner, updates.element);
    const Tensors operands{form.enter(call.x()), places.starts(), form.enter(updates)};
    return form.leave(scatter(write, operands, places.window, places.indexed,
                              write.combiner(form.operation(), operands[0].element)));
}

}  // namespace backplane::tpu::stablehlo
