#include <bit>
#include <numbers>

#include "import/lowering/structured.hpp"
#include "import/operators/operators.hpp"

// Each random number is a function of a key, the run and the element's position. So it does not depend on the
// device, nor on the order in which elements are computed.

namespace backplane::core::lowering {
namespace {

/// 64 bits as two u32.
struct Halves {
    Tensor low;
    Tensor high;
};

Halves halves_of(Tensor x) {
    return {cast(x, DataType::u32), cast(binary(Op::shift_right, x, 32), DataType::u32)};
}

Halves wide_product(Tensor x, std::uint32_t factor) {
    return halves_of(cast(x, DataType::u64) * factor);
}

Tensor exclusive_or(Tensor x, Tensor y) {
    return binary(Op::bit_xor, x, y);
}

/// Philox4x32-10, from "Parallel random numbers: as easy as 1, 2, 3" by Salmon, Moraes, Dror and Shaw.
std::array<Halves, 2> philox(Halves first, Halves second, Halves key) {
    for (int round = 0; round < 10; ++round) {
        const Halves from_first = wide_product(first.low, 0xD2511F53);
        const Halves from_second = wide_product(second.low, 0xCD9E8D57);
        first = {exclusive_or(exclusive_or(from_second.high, first.high), key.low), from_second.low};
        second = {exclusive_or(exclusive_or(from_first.high, second.high), key.high), from_first.low};
        key = {key.low + 0x9E3779B9, key.high + 0xBB67AE85};
    }
    return {first, second};
}

/// FNV-1a.
std::uint64_t hash_of(std::string_view text) {
    std::uint64_t hash = 0xCBF29CE484222325;
    for (const unsigned char byte : text) hash = (hash ^ byte) * 0x100000001B3;
    return hash;
}

Tensor key_of(NodeContext& node, Tensor entropy) {
    const auto bits = [&](auto value) {
        return scalar_like(entropy, Dim(std::bit_cast<std::int64_t>(value)));
    };
    return node.attribute("seed") ? bits(node.real("seed"))
                                  : exclusive_or(entropy, bits(hash_of(node.identity())));
}

/// Takes as many bits as f32 or f64 holds exactly, so that the result is never rounded up to 1.
Tensor fraction(const Halves& bits, DataType type) {
    const Tensor coarse = cast(binary(Op::shift_right, bits.high, 8), type) * 0x1p-24;
    if (type == DataType::f32) return coarse;
    return coarse + (cast(binary(Op::shift_right, bits.low, 3), type) * 0x1p-53);
}

/// Two independent draws from [0, 1), in the type in which `type` is computed.
std::array<Tensor, 2> draw(NodeContext& node, const Shape& shape, DataType type) {
    expect(is_floating(type), "it needs a floating-point type, not ", type);
    const Tensor state = node.random_state();
    const Tensor run = as_scalar(slice_axis(state, 0, 0, 1));
    const Tensor entropy = as_scalar(slice_axis(state, 0, 1, 1));
    const Tensor position = cast(reshape(node.iota(product(shape)), shape), DataType::u64);
    const auto [first, second] =
        philox(halves_of(position), halves_of(run), halves_of(key_of(node, entropy)));
    const DataType wide = type == DataType::f64 ? type : DataType::f32;
    return {fraction(first, wide), fraction(second, wide)};
}

Tensor draw_like(NodeContext& node, Tensor x) {
    return draw(node, x.shape(), x.element()).front();
}

Tensor uniform(NodeContext& node, const Shape& shape, DataType type) {
    const double low = node.real("low", 0);
    const double high = node.real("high", 1);
    const Tensor y = cast((draw(node, shape, type).front() * (high - low)) + low, type);
    return select(equal(y, high), low, y);  // Only rounding gets there.
}

/// The Box-Muller transform.
Tensor normal(NodeContext& node, const Shape& shape, DataType type) {
    const auto [radial, angular] = draw(node, shape, type);
    const Tensor standard = sqrt(log(1 - radial) * -2) * apply(Op::cos, {angular * (2 * std::numbers::pi)});
    return cast((standard * node.real("scale", 1)) + node.real("mean", 0), type);
}

using Distribution = Tensor (*)(NodeContext& node, const Shape& shape, DataType type);

template <Distribution distribution>
Tensors of_given_shape(NodeContext& node) {
    const Integers sizes = node.integers("shape");
    expect(std::ranges::all_of(sizes, [](std::int64_t size) { return size >= 0; }), "the shape ",
           list_text(sizes), " has a negative size");
    return {distribution(node, {sizes.begin(), sizes.end()}, node.element_type("dtype", DataType::f32))};
}

template <Distribution distribution>
Tensors like_input(NodeContext& node) {
    const Tensor x = node.input(0);
    return {distribution(node, x.shape(), node.element_type("dtype", x.element()))};
}

Tensors bernoulli(NodeContext& node) {
    const Tensor chance = node.input(0);
    return {cast(draw_like(node, chance) < widened(chance), node.element_type("dtype", chance.element()))};
}

/// The class of a sample is the number of running totals that it is not below.
Tensors multinomial(NodeContext& node) {
    const Tensor logits = widened(node.input(0));
    expect(logits.rank() == 2 && logits.dim(1) != 0, "the input is ", node.input(0).type(),
           ", not [batch, classes]");
    const std::int64_t samples = node.positive("sample_size", 1);
    const Tensor weights = exp(logits - reduce(logits, {1}, Combiner::max));
    const Tensor totals = reshape(scan(weights, 1, Combiner::add), {logits.dim(0), 1, logits.dim(1)});
    const Tensor sample = draw(node, {logits.dim(0), samples, 1}, logits.element()).front() *
                          reduce(totals, {2}, Combiner::max);
    const Tensor chosen = squeeze(sum(cast(totals <= sample, DataType::i32), {2}), {2});
    return {cast(chosen, node.element_type("dtype", DataType::i32))};
}

/// Only from opset 12 on can a model ask for training. Otherwise nothing is dropped.
Tensors dropout(NodeContext& node) {
    node.ignore({"ratio", "seed"});
    if (node.opset() < 7 && !node.flag("is_test")) refuse("training in opset 6");
    const Tensor x = node.input(0);
    const std::optional<Tensor> given_ratio = node.optional_input(1);
    const std::optional<Tensor> training = node.optional_input(2);
    if (!training || training->known_real() == 0.0) {
        return {x, broadcast(node.scalar(node.opset() < 10 ? x.element() : DataType::boolean, 1), x.shape())};
    }
    const Tensor wide = widened(x);
    const Operand asked = given_ratio ? Operand(cast(as_scalar(*given_ratio), wide.element())) : 0.5;
    const Tensor ratio = select(as_scalar(*training), asked.beside(wide), 0);
    const Tensor kept = draw_like(node, x) >= ratio;
    return {cast(select(kept, wide / (1 - ratio), 0), x.element()), kept};
}

}  // namespace

Family random_operators() {
    Family family{
        {"Bernoulli", bernoulli},
        {"Dropout", dropout},
        {"Multinomial", multinomial},
        {"RandomNormal", of_given_shape<normal>},
        {"RandomNormalLike", like_input<normal>},
        {"RandomUniform", of_given_shape<uniform>},
        {"RandomUniformLike", like_input<uniform>},
    };
    for (Operator& entry : family) entry.is_random = true;
    return family;
}

}  // namespace backplane::core::lowering
