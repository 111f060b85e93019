#include "import/lowering/tensor.hpp"

#include "import/messages.hpp"
#include "passes/folding_builder.hpp"

namespace backplane::core::lowering {
namespace {

Tensor broadcast_and_apply(Op op, Tensors operands, Attributes attributes) {
    Shape shape;
    for (const Tensor& operand : operands) shape = common_shape(shape, operand.shape());
    for (Tensor& operand : operands) operand = broadcast(operand, shape);
    FoldingBuilder& builder = operands.front().builder();
    return {builder, builder.apply(op, ids_of(operands), std::move(attributes))};
}

Tensor tensor_among(Operand x, Operand y) {
    if (x.tensor() == nullptr && y.tensor() == nullptr) fail(ErrorCode::internal, "no operand is a tensor");
    return x.tensor() != nullptr ? *x.tensor() : *y.tensor();
}

Tensor compare(Comparison comparison, Operand x, Operand y) {
    return binary(Op::compare, x, y, {{"comparison", to_attribute(comparison)}});
}

}  // namespace

TensorType Tensor::type() const {
    return builder_->type(id_);
}

DataType Tensor::element() const {
    return builder_->element(id_);
}

std::size_t Tensor::rank() const {
    return builder_->rank(id_);
}

Dim Tensor::dim(std::size_t axis) const {
    expect(axis < rank(), type(), " has too few axes");
    return builder_->graph().shape(id_)[axis];
}

Shape Tensor::dims(std::size_t first, std::optional<std::size_t> end) const {
    const Shape all = shape();
    const std::size_t last = end.value_or(all.size());
    expect(first <= last && last <= all.size(), type(), " has too few axes");
    return {all.begin() + static_cast<std::ptrdiff_t>(first),
            all.begin() + static_cast<std::ptrdiff_t>(last)};
}

std::optional<std::vector<Dim>> Tensor::known_dims() const {
    return builder_->known_dims(id_);
}

std::optional<std::vector<double>> Tensor::known_reals() const {
    const Weight elements = builder_->known_constant(builder_->cast(id_, DataType::f64));
    if (!elements) return std::nullopt;
    std::vector<double> reals(elements->bytes().size() / sizeof(double));
    std::ranges::copy(elements->bytes(), std::as_writable_bytes(std::span(reals)).begin());
    return reals;
}

std::optional<Dim> Tensor::known_dim() const {
    const auto dims = type().element_count() == 1 ? known_dims() : std::nullopt;
    return dims ? std::optional(dims->front()) : std::nullopt;
}

std::optional<double> Tensor::known_real() const {
    const auto reals = type().element_count() == 1 ? known_reals() : std::nullopt;
    return reals ? std::optional(reals->front()) : std::nullopt;
}

std::vector<ValueId> ids_of(const Tensors& tensors) {
    std::vector<ValueId> ids(tensors.size());
    std::ranges::transform(tensors, ids.begin(), &Tensor::id);
    return ids;
}

Tensors tensors_of(FoldingBuilder& builder, std::span<const ValueId> ids) {
    Tensors tensors;
    tensors.reserve(ids.size());
    for (const ValueId id : ids) tensors.emplace_back(builder, id);
    return tensors;
}

Tensor Operand::beside(Tensor other) const {
    return tensor() != nullptr ? *tensor() : scalar_like(other, std::get<double>(value_));
}

Tensors apply_all(Op op, const Tensors& operands, Attributes attributes) {
    expect(!operands.empty(), "it has no inputs");
    FoldingBuilder& builder = operands.front().builder();
    return tensors_of(
        builder, builder.append({.op = op, .inputs = ids_of(operands), .attributes = std::move(attributes)}));
}

Tensor apply(Op op, const Tensors& operands, Attributes attributes) {
    return apply_all(op, operands, std::move(attributes)).front();
}

Tensor binary(Op op, Operand x, Operand y, Attributes attributes) {
    const Tensor typed = tensor_among(x, y);
    return broadcast_and_apply(op, {x.beside(typed), y.beside(typed)}, std::move(attributes));
}

Tensor select(Tensor condition, Operand x, Operand y) {
    const Tensor typed = tensor_among(x, y);
    return broadcast_and_apply(Op::select, {condition, x.beside(typed), y.beside(typed)}, {});
}

// clang-format off
Tensor operator+(Operand x, Operand y) { return binary(Op::add, x, y); }
Tensor operator-(Operand x, Operand y) { return binary(Op::sub, x, y); }
Tensor operator*(Operand x, Operand y) { return binary(Op::mul, x, y); }
Tensor operator/(Operand x, Operand y) { return binary(Op::div, x, y); }
Tensor operator&(Operand x, Operand y) { return binary(Op::bit_and, x, y); }
Tensor operator|(Operand x, Operand y) { return binary(Op::bit_or, x, y); }
Tensor operator<(Operand x, Operand y) { return compare(Comparison::less, x, y); }
Tensor operator<=(Operand x, Operand y) { return compare(Comparison::less_equal, x, y); }
Tensor operator>(Operand x, Operand y) { return y < x; }
Tensor operator>=(Operand x, Operand y) { return y <= x; }
Tensor equal(Operand x, Operand y) { return compare(Comparison::equal, x, y); }
Tensor not_equal(Operand x, Operand y) { return compare(Comparison::not_equal, x, y); }
Tensor minimum(Operand x, Operand y) { return binary(Op::min, x, y); }
Tensor maximum(Operand x, Operand y) { return binary(Op::max, x, y); }
Tensor clamp(Tensor x, Operand least, Operand greatest) { return minimum(maximum(x, least), greatest); }

Tensor operator-(Tensor x) { return apply(Op::neg, {x}); }
Tensor abs(Tensor x) { return apply(Op::abs, {x}); }
Tensor floor(Tensor x) { return apply(Op::floor, {x}); }
Tensor ceil(Tensor x) { return -floor(-x); }
Tensor round(Tensor x) { return apply(Op::round, {x}); }
Tensor sqrt(Tensor x) { return apply(Op::sqrt, {x}); }
Tensor exp(Tensor x) { return apply(Op::exp, {x}); }
Tensor log(Tensor x) { return apply(Op::log, {x}); }
Tensor tanh(Tensor x) { return apply(Op::tanh, {x}); }
Tensor sigmoid(Tensor x) { return apply(Op::sigmoid, {x}); }
// clang-format on

Tensor expm1(Tensor x) {
    return tanh(x * 0.5) * (exp(x) + 1);
}

Tensor log1p(Tensor x) {
    // The ratio of `x` to what survives of it in the sum undoes the sum's rounding.
    const Tensor sum = x + 1;
    const Tensor survivor = sum - 1;
    const Tensor logarithm = log(sum);
    return select(equal(survivor, 0), x, select(equal(survivor, x), logarithm, logarithm * (x / survivor)));
}

Tensor cast(Tensor x, DataType to) {
    return {x.builder(), x.builder().cast(x.id(), to)};
}

Tensor widened(Tensor x) {
    const bool fits_f32 = is_floating(x.element()) && x.element() != DataType::f64;
    return cast(x, fits_f32 ? DataType::f32 : DataType::f64);
}

Tensor scalar_like(Tensor like, double value) {
    if (is_storage_only(like.element())) return cast(scalar_like(widened(like), value), like.element());
    return {like.builder(), like.builder().scalar(like.element(), value)};
}

Tensor scalar_like(Tensor like, const Dim& value) {
    return cast({like.builder(), like.builder().dim(value)}, like.element());
}

Tensor precomputed(Tensor x) {
    constexpr std::int64_t most_elements = std::int64_t{1} << 18;
    if (!provably_at_most(x.type().element_count(), most_elements)) return x;
    const Weight elements = x.builder().can_expand() ? x.builder().known_constant(x.id()) : nullptr;
    return elements ? Tensor(x.builder(), x.builder().constant(x.type(), elements)) : x;
}

Shape common_shape(const Shape& left, const Shape& right) {
    for (auto x = left.rbegin(), y = right.rbegin(); x != left.rend() && y != right.rend(); ++x, ++y) {
        const auto may_be_one = [](const Dim& dim) { return !dim.is_constant() && !provably_less(1, dim); };
        if (*x != 1 && *y != 1 && (may_be_one(*x) || may_be_one(*y)) &&
            (provably_less(*x, *y) || provably_less(*y, *x))) {
            Wants wants;
            collect_symbols(*x, wants.symbols);
            collect_symbols(*y, wants.symbols);
            throw NeedsSpecialization(concatenate(*x, " and ", *y, " broadcast only if one of them is 1"),
                                      wants);
        }
    }
    return GraphBuilder::common_shape(left, right);
}

Tensor broadcast(Tensor x, Shape to) {
    return {x.builder(), x.builder().broadcast(x.id(), std::move(to))};
}

Tensor reshape(Tensor x, Shape to) {
    return {x.builder(), x.builder().reshape(x.id(), std::move(to))};
}

Tensor transpose(Tensor x, const Axes& order) {
    return {x.builder(), x.builder().transpose(x.id(), {order.begin(), order.end()})};
}

Tensor slice(Tensor x, Shape starts, Integers steps, Shape to) {
    return {x.builder(), x.builder().slice(x.id(), std::move(starts), std::move(steps), std::move(to))};
}

Tensor pad(Tensor x, Operand value, const Shape& low, const Shape& high) {
    // An amount whose sign is not known is taken to add, which the pad records as a requirement.
    const auto added = [](const Dim& amount) { return provably_at_most(amount, 0) ? 0 : amount; };
    Shape before;
    Shape after;
    Shape starts;
    Shape sizes;
    for (std::size_t axis = 0; axis < x.rank(); ++axis) {
        before.push_back(added(low.at(axis)));
        after.push_back(added(high.at(axis)));
        starts.push_back(before.back() - low[axis]);
        sizes.push_back(low[axis] + x.dim(axis) + high[axis]);
    }
    const Tensor padded(x.builder(), x.builder().pad(x.id(), value.beside(x).id(), before, after));
    return slice(padded, starts, Integers(x.rank(), 1), sizes);
}

Tensor concat(const Tensors& parts, std::size_t axis) {
    if (parts.size() == 1) return parts.front();
    return apply(Op::concat, parts, {{"axis", static_cast<std::int64_t>(axis)}});
}

Tensor reduce(Tensor x, const Axes& axes, Combiner combiner) {
    Integers sorted(axes.begin(), axes.end());
    std::ranges::sort(sorted);
    return {x.builder(), x.builder().reduce(x.id(), std::move(sorted), combiner)};
}

Tensor positions(Tensor x, std::size_t axis) {
    Shape shape(x.rank(), 1);
    shape.at(axis) = x.dim(axis);
    return {x.builder(), x.builder().iota(std::move(shape), axis)};
}

}  // namespace backplane::core::lowering
