#include <fmt/format.h>
#include <fmt/ranges.h>

#include "tpu/stablehlo/context.hpp"

namespace backplane::tpu::stablehlo {
namespace {

DataType key_type_of(DataType element) {
    if (size_of(element) == 2) return DataType::i16;
    return size_of(element) == 4 ? DataType::i32 : DataType::i64;
}

/// From a float's bits to a signed integer that is ordered as the float is, and back.
Tensor flip_negatives(Writer& write, const Tensor& bits) {
    const Tensor flipped = write.map("xor", {bits, write.number(bits, HUGE_VAL)});
    return write.map("select", {write.compare("LT", bits, write.bits(bits, 0)), flipped, bits});
}

/// NaN becomes `nan`, which is an infinity.
Tensor as_key(Writer& write, const Tensor& x, double nan) {
    const Tensor key = flip_negatives(write, write.bitcast(x, key_type_of(x.element)));
    return write.map("select", {write.compare("NE", x, x), write.number(key, nan), key});
}

/// Each list is for the last axes.
struct Window {
    Integers sizes;
    Integers strides;
    Integers dilations;
    Integers low;
    Integers high;

    static Window of(const Call& call) {
        return {call.node.integers("window"), call.node.integers("strides"), call.node.integers("dilations"),
                call.sizes("low"), call.sizes("high")};
    }

    Tensor slide(Writer& write, std::string_view operation, const Tensor& x, const Tensor& identity,
                 Integers shape) const {
        const std::size_t skipped = x.shape.size() - sizes.size();
        const auto for_all_axes = [&](Integers own) {
            own.insert(own.begin(), skipped, 1);
            return array_of(own);
        };
        return write.apply(
            "reduce_window", {x, identity}, {x.element, std::move(shape)},
            fmt::format("window_dimensions = {}, window_strides = {}, window_dilations = {}, {}",
                        for_all_axes(sizes), for_all_axes(strides), for_all_axes(dilations),
                        padding_attribute(skipped, low, high)),
            {write.combiner(operation, x.element)});
    }
};

}  // namespace

std::string padding_attribute(std::size_t skipped, const Integers& low, const Integers& high) {
    std::vector<std::string> pairs(skipped, "[0, 0]");
    for (std::size_t axis = 0; axis < low.size(); ++axis)
        pairs.push_back(fmt::format("[{}, {}]", low[axis], high[axis]));
    return fmt::format("padding = dense<{}> : tensor<{}x2xi64>",
                       pairs.empty() ? "" : fmt::format("[{}]", fmt::join(pairs, ", ")), pairs.size());
}

Combining::Combining(Context& context, Combiner combiner, DataType element)
    : context_(context),
      combiner_(combiner),
      element_(element),
      uses_keys_(is_floating(element) && context.style.keeps_subnormals &&
                 (combiner == Combiner::min || combiner == Combiner::max)) {}

std::string_view Combining::operation() const {
    if (element_ == DataType::boolean)
        return combiner_ == Combiner::add || combiner_ == Combiner::max ? "or" : "and";
    constexpr std::array names{"add", "multiply", "minimum", "maximum"};
    return names.at(static_cast<std::size_t>(combiner_));
}

Tensor Combining::identity() const {
    constexpr std::array identities{0.0, 1.0, HUGE_VAL, -HUGE_VAL};
    return enter(context_.write.number({element_, {}}, identities.at(static_cast<std::size_t>(combiner_))));
}

Tensor Combining::enter(const Tensor& x) const {
    return uses_keys_ ? as_key(context_.write, x, combiner_ == Combiner::max ? HUGE_VAL : -HUGE_VAL)
                      : context_.widen(x);
}

Tensor Combining::leave(const Tensor& x) const {
    if (uses_keys_) return context_.write.bitcast(flip_negatives(context_.write, x), element_);
    return lower_pointwise(context_, Op::cast, {x}, element_);
}

Tensor lower_reduce(Context& context, const Call& call) {
    const Combining form(context, combiner_of(call.node.attributes), call.x().element);
    const Tensor x = form.enter(call.x());
    return form.leave(context.write.reduce(form.operation(), x, form.identity(), call.node.integers("axes")));
}

Tensor lower_scan(Context& context, const Call& call) {
    const Combining form(context, combiner_of(call.node.attributes), call.x().element);
    const Tensor x = form.enter(call.x());
    const Integers ones(x.shape.size(), 1);
    const Integers zeros(x.shape.size(), 0);
    Window all_before{ones, ones, ones, zeros, zeros};
    all_before.sizes[call.axis()] = x.shape[call.axis()];
    all_before.low[call.axis()] = x.shape[call.axis()] - 1;
    return form.leave(all_before.slide(context.write, form.operation(), x, form.identity(), x.shape));
}

Tensors lower_sort(Context& context, const Call& call) {
    Writer& write = context.write;
    const Tensor& x = call.x();
    Tensor key = x;
    if (is_floating(x.element)) {
        key = as_key(write, x, HUGE_VAL);
        const Tensor is_minus_zero = write.compare("EQ", key, write.number(key, -1));
        key = write.map("select", {is_minus_zero, write.number(key, 0), key});
    }
    const Tensors operands{key, x, write.iota({DataType::i64, x.shape}, call.node.integer("axis"))};
    std::vector<Type> pairs;
    for (const Tensor& operand : operands) pairs.insert(pairs.end(), 2, {operand.element, {}});
    const std::string comes_first = write.region(pairs, [&](const Tensors& given) {
        return Tensors{write.compare(call.node.integer("descending") != 0 ? "GT" : "LT", given[0], given[1])};
    });
    const Tensors sorted =
        write.apply_many("sort", operands, {operands.begin(), operands.end()},
                         fmt::format("dimension = {} : i64, is_stable = true", call.axis()), {comes_first});
    return {sorted[1], sorted[2]};
}

Tensor lower_max_pool(Context& context, const Call& call) {
    const Combining form(context, Combiner::max, call.x().element);
    const Tensor x = form.enter(call.x());
    return form.leave(
        Window::of(call).slide(context.write, form.operation(), x, form.identity(), call.result.shape));
}

Tensor lower_average_pool(Context& context, const Call& call) {
    Writer& write = context.write;
    const Tensor x = context.widen(call.x());
    const Tensor zero = write.number({x.element, {}}, 0);
    Window window = Window::of(call);
    const Tensor sums = window.slide(write, "add", x, zero, call.result.shape);

    const Integers before = call.sizes("counted_low");
    const Integers after = call.sizes("counted_high");
    Integers counted(x.shape.begin() + 2, x.shape.end());
    for (std::size_t axis = 0; axis < counted.size(); ++axis) {
        counted[axis] += before[axis] + after[axis];
        window.low[axis] -= before[axis];
        window.high[axis] -= after[axis];
    }
    const Tensor counts = window.slide(write, "add", write.number({x.element, counted}, 1), zero,
                                       {sums.shape.begin() + 2, sums.shape.end()});
    return write.convert(write.map("divide", {sums, write.broadcast(counts, sums.shape)}),
                         call.result.element);
}

}  // namespace backplane::tpu::stablehlo
