#pragma once

#include <backplane/graph/dim_algebra.hpp>
#include <backplane/graph/graph.hpp>

// The notation in which operators are lowered: `x * sigmoid(x)` appends two nodes to the graph of `x`.

namespace backplane::core {
class FoldingBuilder;
}

namespace backplane::core::lowering {

using Axes = std::vector<std::size_t>;

/// A value of the graph being built. Cheap to copy.
class Tensor {
public:
    Tensor(FoldingBuilder& builder, ValueId id) : builder_(&builder), id_(id) {}

    [[nodiscard]] FoldingBuilder& builder() const { return *builder_; }
    [[nodiscard]] ValueId id() const { return id_; }

    [[nodiscard]] TensorType type() const;
    [[nodiscard]] DataType element() const;
    [[nodiscard]] std::size_t rank() const;
    [[nodiscard]] Shape shape() const { return type().shape; }
    [[nodiscard]] Dim dim(std::size_t axis) const;
    /// The dimensions of the axes from `first` up to `end`, or up to the last.
    [[nodiscard]] Shape dims(std::size_t first, std::optional<std::size_t> end = {}) const;

    /// The elements of an integer or bool tensor, if they depend on symbols at most. A few bytes of a model
    /// can describe billions, so check their number first.
    [[nodiscard]] std::optional<std::vector<Dim>> known_dims() const;
    /// The elements, if they are constant.
    [[nodiscard]] std::optional<std::vector<double>> known_reals() const;
    /// The same for a tensor of one element. Absent for any other.
    [[nodiscard]] std::optional<Dim> known_dim() const;
    [[nodiscard]] std::optional<double> known_real() const;

private:
    FoldingBuilder* builder_;
    ValueId id_;
};

using Tensors = std::vector<Tensor>;

std::vector<ValueId> ids_of(const Tensors& tensors);
Tensors tensors_of(FoldingBuilder& builder, std::span<const ValueId> ids);

/// An operand of a pointwise function: a tensor, or a number that takes the type of the tensors beside it.
class Operand {
public:
    Operand(Tensor tensor) : value_(tensor) {}  // NOLINT(google-explicit-constructor)
    Operand(double number) : value_(number) {}  // NOLINT(google-explicit-constructor)

    [[nodiscard]] const Tensor* tensor() const { return std::get_if<Tensor>(&value_); }
    [[nodiscard]] Tensor beside(Tensor other) const;

private:
    std::variant<Tensor, double> value_;
};

/// Any operation that has operands, exactly as the table of operations defines it.
Tensors apply_all(Op op, const Tensors& operands, Attributes attributes = {});
Tensor apply(Op op, const Tensors& operands, Attributes attributes = {});

// Pointwise functions broadcast their operands, of which at least one is a tensor.

Tensor binary(Op op, Operand x, Operand y, Attributes attributes = {});
Tensor select(Tensor condition, Operand x, Operand y);

Tensor operator+(Operand x, Operand y);
Tensor operator-(Operand x, Operand y);
Tensor operator*(Operand x, Operand y);
Tensor operator/(Operand x, Operand y);
Tensor operator&(Operand x, Operand y);
Tensor operator|(Operand x, Operand y);
Tensor operator<(Operand x, Operand y);
Tensor operator<=(Operand x, Operand y);
Tensor operator>(Operand x, Operand y);
Tensor operator>=(Operand x, Operand y);
Tensor equal(Operand x, Operand y);
Tensor not_equal(Operand x, Operand y);
Tensor minimum(Operand x, Operand y);
Tensor maximum(Operand x, Operand y);
Tensor clamp(Tensor x, Operand least, Operand greatest);

Tensor operator-(Tensor x);
Tensor abs(Tensor x);
Tensor floor(Tensor x);
Tensor ceil(Tensor x);
Tensor round(Tensor x);
Tensor sqrt(Tensor x);
Tensor exp(Tensor x);
Tensor log(Tensor x);
Tensor tanh(Tensor x);
Tensor sigmoid(Tensor x);
/// `exp(x) - 1` and `log(1 + x)`, accurate near zero too.
Tensor expm1(Tensor x);
Tensor log1p(Tensor x);

Tensor cast(Tensor x, DataType to);
/// As the float in which a formula of several steps is computed: f32 for the 16-bit floats, which would
/// round at every step, and f64 for integers.
Tensor widened(Tensor x);

/// A scalar of the element type of `like`.
Tensor scalar_like(Tensor like, double value);
Tensor scalar_like(Tensor like, const Dim& value);
/// As a stored constant, so that no device has to compute it, unless it is large or depends on inputs or
/// symbols.
Tensor precomputed(Tensor x);

/// The shape that both broadcast to.
Shape common_shape(const Shape& left, const Shape& right);
Tensor broadcast(Tensor x, Shape to);
Tensor reshape(Tensor x, Shape to);
Tensor transpose(Tensor x, const Axes& order);
Tensor slice(Tensor x, Shape starts, Integers steps, Shape to);
/// Negative amounts crop.
Tensor pad(Tensor x, Operand value, const Shape& low, const Shape& high);
Tensor concat(const Tensors& parts, std::size_t axis);
/// The axes stay, with size 1.
Tensor reduce(Tensor x, const Axes& axes, Combiner combiner);
/// Each element's position along `axis`, as i64 that broadcasts against `x`.
Tensor positions(Tensor x, std::size_t axis);

}  // namespace backplane::core::lowering
