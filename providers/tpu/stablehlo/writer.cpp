#include "tpu/stablehlo/writer.hpp"

#include <numeric>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "codegen/halves.hpp"

namespace backplane::tpu::stablehlo {
namespace {

std::string element_text(DataType element) {
    if (element == DataType::boolean) return "i1";
    if (is_floating(element) || is_signed_integer(element)) return std::string(info(element).name);
    return fmt::format("ui{}", 8 * size_of(element));
}

std::string literal(DataType element, std::uint64_t bits) {
    const std::size_t spare = 64 - (8 * size_of(element));
    if (element == DataType::boolean) return bits != 0 ? "true" : "false";
    if (is_signed_integer(element)) return fmt::to_string(static_cast<std::int64_t>(bits << spare) >> spare);
    bits = bits << spare >> spare;
    return is_floating(element) ? fmt::format("0x{:0{}X}", bits, 2 * size_of(element)) : fmt::to_string(bits);
}

template <typename Items, typename Spell>
std::string joined(const Items& items, const Spell& spell) {
    std::string text;
    for (const auto& item : items) text += (text.empty() ? "" : ", ") + std::invoke(spell, item);
    return text;
}

}  // namespace

std::int64_t Type::count() const {
    return std::accumulate(shape.begin(), shape.end(), std::int64_t{1}, std::multiplies());
}

std::string Type::text() const {
    return fmt::format("tensor<{}{}{}>", fmt::join(shape, "x"), shape.empty() ? "" : "x",
                       element_text(element));
}

Integers counting(std::size_t count, std::int64_t first) {
    Integers numbers(count);
    std::iota(numbers.begin(), numbers.end(), first);
    return numbers;
}

std::string array_of(std::span<const std::int64_t> numbers) {
    return fmt::format("array<i64{}{}>", numbers.empty() ? "" : ": ", fmt::join(numbers, ", "));
}

std::string types_text(const Tensors& tensors) {
    return joined(tensors, &Type::text);
}

std::string names_text(const Tensors& tensors) {
    return joined(tensors, &Tensor::name);
}

void Writer::line(std::string_view text) {
    text_ += fmt::format("{:{}}{}\n", "", 2 * depth_, text);
}

void Writer::comment(std::string_view text) {
    std::string one_line(text);
    std::ranges::replace_if(one_line, [](unsigned char letter) { return letter < ' '; }, ' ');
    line("// " + one_line);
}

Tensor Writer::declare(Type type) {
    return {std::move(type), fmt::format("%v{}", values_++)};
}

Tensors Writer::apply_many(std::string_view name, const Tensors& operands, const std::vector<Type>& results,
                           std::string_view attributes, const std::vector<std::string>& regions) {
    Tensors made;
    made.reserve(results.size());
    for (const Type& type : results) made.push_back(declare(type));
    line(fmt::format("{}{}\"{}{}\"({}){}{} : ({}) -> ({})", names_text(made), made.empty() ? "" : " = ",
                     name.find('.') == std::string_view::npos ? "stablehlo." : "", name, names_text(operands),
                     regions.empty() ? "" : fmt::format(" ({})", fmt::join(regions, ", ")),
                     attributes.empty() ? "" : fmt::format(" {{{}}}", attributes), types_text(operands),
                     types_text(made)));
    return made;
}

std::string Writer::region(const std::vector<Type>& parameters, const Body& body) {
    Tensors declared;
    declared.reserve(parameters.size());
    for (const Type& type : parameters) declared.push_back(declare(type));
    std::string outer = std::exchange(text_, "{\n");
    line(fmt::format("^entry({}):",
                     joined(declared, [](const Tensor& one) { return one.name + ": " + one.text(); })));
    ++depth_;
    apply_many("return", body(declared), {});
    --depth_;
    return fmt::format("{}{:{}}}}", std::exchange(text_, std::move(outer)), "", 2 * depth_);
}

std::string Writer::combiner(std::string_view name, DataType element) {
    return region(std::vector<Type>(2, {element, {}}),
                  [&](const Tensors& pair) { return Tensors{map(name, pair)}; });
}

Tensor Writer::bits(const Type& type, std::uint64_t bits) {
    const Type scalar{type.element, {}};
    return broadcast(apply("constant", {}, scalar,
                           fmt::format("value = dense<{}> : {}", literal(type.element, bits), scalar.text())),
                     type.shape);
}

Tensor Writer::number(const Type& type, double number) {
    if (codegen::is_half(type.element))
        return convert(this->number({DataType::f32, type.shape}, number), type.element);
    codegen::ir::Builder code;
    code.number(type.element, number);
    return bits(type, std::move(code).finish().code.back().immediate);
}

Tensor Writer::iota(const Type& type, std::int64_t axis) {
    return apply("iota", {}, type, fmt::format("iota_dimension = {} : i64", axis));
}

Tensor Writer::convert(const Tensor& x, DataType to) {
    return x.element == to ? x : apply("convert", {x}, {to, x.shape});
}

Tensor Writer::bitcast(const Tensor& x, DataType to) {
    return x.element == to ? x : apply("bitcast_convert", {x}, {to, x.shape});
}

Tensor Writer::compare(std::string_view direction, const Tensor& x, const Tensor& y) {
    return apply("compare", {x, y}, {DataType::boolean, x.shape},
                 fmt::format("comparison_direction = #stablehlo<comparison_direction {}>", direction));
}

Tensor Writer::reshape(const Tensor& x, Integers shape) {
    return x.shape == shape ? x : apply("reshape", {x}, {x.element, std::move(shape)});
}

Tensor Writer::transpose(const Tensor& x, const Integers& order) {
    if (std::ranges::is_sorted(order)) return x;
    Integers shape;
    for (const std::int64_t axis : order) shape.push_back(x.shape[static_cast<std::size_t>(axis)]);
    return apply("transpose", {x}, {x.element, shape}, "permutation = " + array_of(order));
}

Tensor Writer::broadcast(const Tensor& x, Integers shape) {
    if (x.shape == shape) return x;
    const Integers axes = counting(x.shape.size(), std::ssize(shape) - std::ssize(x.shape));
    return apply("broadcast_in_dim", {x}, {x.element, std::move(shape)},
                 "broadcast_dimensions = " + array_of(axes));
}

Tensor Writer::concatenate(const Tensors& parts, std::size_t axis) {
    if (parts.size() == 1) return parts.front();
    Type whole = parts.front();
    whole.shape[axis] = 0;
    for (const Tensor& part : parts) whole.shape[axis] += part.shape[axis];
    return apply("concatenate", parts, whole, fmt::format("dimension = {} : i64", axis));
}

Tensor Writer::reduce(std::string_view name, const Tensor& x, const Tensor& identity, const Integers& axes) {
    Type reduced{x.element, {}};
    Integers kept = x.shape;
    for (std::size_t axis = 0; axis < kept.size(); ++axis) {
        if (std::ranges::count(axes, static_cast<std::int64_t>(axis)) != 0) {
            kept[axis] = 1;
        } else {
            reduced.shape.push_back(kept[axis]);
        }
    }
    return reshape(apply("reduce", {x, identity}, reduced, "dimensions = " + array_of(axes),
                         {combiner(name, x.element)}),
                   kept);
}

}  // namespace backplane::tpu::stablehlo
