#include "export/translation.hpp"

namespace backplane::core::exporting {
namespace {

constexpr std::int64_t by_index = -1;

Shape part_of(const Shape& shape, std::size_t first, std::size_t end) {
    return {shape.begin() + static_cast<std::ptrdiff_t>(first),
            shape.begin() + static_cast<std::ptrdiff_t>(end)};
}

/// How a gather or a scatter addresses its data from each position of `shape`, in the forms that ONNX has.
class Addressing {
public:
    Addressing(const Call& call, Shape shape, std::size_t first_index)
        : call_(call),
          data_(call.shape(0)),
          sources_(call.node.integers("sources")),
          shape_(std::move(shape)),
          first_index_(first_index) {}

    /// The axis of the data that the only index is for.
    [[nodiscard]] std::optional<std::size_t> only_axis() const {
        if (std::ranges::count(sources_, by_index) != 1) return std::nullopt;
        return std::ranges::find(sources_, by_index) - sources_.begin();
    }

    /// As in Gather: the index's axes take the place of `axis`, and all others are read whole.
    [[nodiscard]] bool takes_slices(std::size_t axis) const {
        if (shape_.size() + 1 < data_.size() || trailing_axes() + axis + 1 < data_.size()) return false;
        for (std::size_t before = 0; before < axis; ++before) {
            if (!is_read_whole(before, before)) return false;
        }
        return true;
    }

    /// As in GatherElements: the index replaces the position along `axis`.
    [[nodiscard]] bool takes_elements(std::size_t axis) const {
        if (shape_.size() != data_.size()) return false;
        for (std::size_t other = 0; other < data_.size(); ++other) {
            if (other != axis &&
                (std::cmp_not_equal(sources_[other], other) || shape_[other] != data_[other])) {
                return false;
            }
        }
        return true;
    }

    /// How many of the last axes are read whole, and so need no coordinate. The first always has one.
    [[nodiscard]] std::size_t trailing_axes() const {
        std::size_t count = 0;
        while (count + 1 < data_.size() && count < shape_.size() &&
               is_read_whole(data_.size() - 1 - count, shape_.size() - 1 - count)) {
            ++count;
        }
        return count;
    }

    /// An index operand, over the axes of `shape` from `first` to `end`. It repeats along all others.
    [[nodiscard]] Tensor index(std::size_t first, std::size_t end) const {
        const Shape given = part_of(call_.shape(first_index_), first, end);
        return expanded(call_.input_as(first_index_, given), given, part_of(shape_, first, end));
    }

    /// The positions that have a coordinate of their own.
    [[nodiscard]] Shape leading_shape() const { return part_of(shape_, 0, shape_.size() - trailing_axes()); }

    /// The indices of GatherND and ScatterND.
    [[nodiscard]] Tensor coordinates() const {
        Shape column = leading_shape();
        const std::size_t leading = column.size();
        column.emplace_back(1);
        Tensors columns;
        std::size_t next = first_index_;
        for (const std::int64_t source : std::span(sources_).first(data_.size() - trailing_axes())) {
            if (source != by_index) {
                const Shape line = line_along(column, source);
                columns.push_back(expanded(call_.emit.numbers(line), line, column));
                continue;
            }
            Shape given = part_of(call_.shape(next), 0, leading);
            given.emplace_back(1);
            columns.push_back(expanded(call_.input_as(next++, given), given, column));
        }
        if (columns.size() == 1) return columns.front();
        return call_.emit.apply("Concat", columns, {{"axis", static_cast<std::int64_t>(leading)}});
    }

private:
    /// Whether `axis` of the data is all of `position`, on which nothing else depends.
    [[nodiscard]] bool is_read_whole(std::size_t axis, std::size_t position) const {
        if (std::cmp_not_equal(sources_[axis], position) || shape_[position] != data_[axis]) return false;
        for (std::size_t operand = first_index_; operand < call_.node.inputs.size(); ++operand) {
            if (call_.shape(operand)[position] != 1) return false;
        }
        return std::ranges::count(sources_, sources_[axis]) == 1;
    }

    [[nodiscard]] Tensor expanded(const Tensor& x, const Shape& from, const Shape& to) const {
        return from == to ? x : call_.emit.expand(x, to);
    }

    const Call& call_;
    const Shape& data_;
    const Integers& sources_;
    Shape shape_;
    std::size_t first_index_;
};

Tensors gather(const Call& call) {
    Emitter& emit = call.emit;
    const Shape& shape = call.result().shape;
    const Tensor data = call.input(0);
    if (call.shape(0).empty()) return {emit.expand(data, shape)};
    const Addressing addressing(call, shape, 1);
    if (const auto axis = addressing.only_axis()) {
        const SourceAttributes along{{"axis", static_cast<std::int64_t>(*axis)}};
        if (addressing.takes_slices(*axis)) {
            const std::size_t end = *axis + shape.size() + 1 - call.shape(0).size();
            return {emit.apply("Gather", {data, addressing.index(*axis, end)}, along)};
        }
        if (addressing.takes_elements(*axis)) {
            return {emit.apply("GatherElements", {data, addressing.index(0, shape.size())}, along)};
        }
    }
    return {emit.apply("GatherND", {data, addressing.coordinates()})};
}

/// The operands of a ScatterElements or a ScatterND.
struct Scattering {
    std::string_view op;
    SourceAttributes attributes;
    Tensor indices;
    Tensor updates;

    [[nodiscard]] Tensor into(Emitter& emit, const Tensor& data, const Tensor& values,
                              Combiner combiner) const {
        SourceAttributes all = attributes;
        if (combiner != Combiner::replace) {
            all.emplace("reduction", std::string(combiner_names.at(static_cast<std::size_t>(combiner))));
        }
        return emit.apply(op, {data, indices, values}, all);
    }

    /// For each of the `numbers` of the updates, the greatest that goes to the same place among `places`.
    [[nodiscard]] Tensor winners(Emitter& emit, const Shape& places, const Tensor& numbers) const {
        const Tensor zeros = emit.expand(emit.scalar(DataType::i64, 0), places);
        return emit.apply(op == "ScatterND" ? "GatherND" : "GatherElements",
                          {into(emit, zeros, numbers, Combiner::max), indices}, attributes);
    }
};

// ONNX does not say which of several replacements stays. So these give all of them the value of the last.

Scattering by_elements(const Call& call, const Addressing& addressing, std::size_t axis, bool replaces) {
    Emitter& emit = call.emit;
    const Shape& shape = call.shape(1);
    Scattering scattering{"ScatterElements",
                          {{"axis", static_cast<std::int64_t>(axis)}},
                          addressing.index(0, shape.size()),
                          call.input(1)};
    if (!replaces || shape[axis] == 1) return scattering;
    const Tensor numbers = emit.expand(emit.numbers(line_along(shape, axis)), shape);
    const Tensor winners = scattering.winners(emit, call.shape(0), numbers);
    scattering.updates = emit.apply("GatherElements", {scattering.updates, winners}, scattering.attributes);
    return scattering;
}

Scattering by_coordinates(const Call& call, const Addressing& addressing, bool replaces) {
    Emitter& emit = call.emit;
    const Shape leading = addressing.leading_shape();
    const bool is_scalar = call.shape(0).empty();
    Shape column = leading;
    column.emplace_back(1);
    Scattering scattering{
        "ScatterND",
        {},
        is_scalar ? emit.expand(emit.scalar(DataType::i64, 0), column) : addressing.coordinates(),
        call.input(1)};
    if (!replaces || product(leading) == 1) return scattering;
    const Shape places =
        is_scalar ? Shape{1} : part_of(call.shape(0), 0, call.shape(0).size() - addressing.trailing_axes());
    Shape rows = part_of(call.shape(1), leading.size(), call.shape(1).size());
    rows.insert(rows.begin(), product(leading));
    const Tensor winners = scattering.winners(emit, places, emit.numbers(leading));
    scattering.updates = emit.apply("Gather", {call.input_as(1, rows), winners});
    return scattering;
}

Tensors scatter(const Call& call) {
    if (product(call.shape(1)) == 0) return {call.input(0)};
    Emitter& emit = call.emit;
    const Combiner combiner = combiner_for(call);
    const bool replaces = combiner == Combiner::replace;
    const Addressing addressing(call, call.shape(1), 2);
    const auto axis = addressing.only_axis();
    const bool has_rows = axis == std::size_t{0} && addressing.trailing_axes() > 0;
    const Scattering scattering = axis && !has_rows && addressing.takes_elements(*axis)
                                      ? by_elements(call, addressing, *axis, replaces)
                                      : by_coordinates(call, addressing, replaces);

    const DataType type = call.element(0);
    DataType carrier = type;
    if (!replaces) carrier = type == DataType::boolean ? DataType::u8 : at_least_f32(type);
    const bool is_scalar = call.shape(0).empty();
    const Tensor data = emit.cast(is_scalar ? call.input_as(0, {1}) : call.input(0), carrier);
    const Tensor result =
        emit.cast(scattering.into(emit, data, emit.cast(scattering.updates, carrier), combiner), type);
    return {is_scalar ? emit.reshape(result, {}) : result};
}

}  // namespace

Translations indexing_translations() {
    return {{Op::gather, gather}, {Op::scatter, scatter}};
}

}  // namespace backplane::core::exporting
