#pragma once

#include <functional>

#include <backplane/graph/graph.hpp>

namespace backplane::tpu::stablehlo {

struct Type {
    DataType element = DataType::f32;
    Integers shape;

    [[nodiscard]] std::int64_t count() const;
    [[nodiscard]] std::uint64_t bytes() const {
        return static_cast<std::uint64_t>(count()) * size_of(element);
    }
    [[nodiscard]] std::string text() const;
    bool operator==(const Type&) const = default;
};

/// It has no symbols.
inline Type type_of(const TensorType& type) {
    return {type.element, evaluate(type.shape, {})};
}

/// A value of the module.
struct Tensor : Type {
    std::string name;
};

using Tensors = std::vector<Tensor>;

/// 0, 1, ... below `count`, from `first` on.
Integers counting(std::size_t count, std::int64_t first = 0);
/// As attributes spell them.
std::string array_of(std::span<const std::int64_t> numbers);
std::string types_text(const Tensors& tensors);
std::string names_text(const Tensors& tensors);

/// Writes StableHLO in MLIR's generic form, which changes less between releases than each operation's own.
class Writer {
public:
    using Body = std::function<Tensors(const Tensors& parameters)>;

    /// A value that nothing defines yet.
    Tensor declare(Type type);
    /// `name` is of StableHLO unless it has a dot.
    Tensors apply_many(std::string_view name, const Tensors& operands, const std::vector<Type>& results,
                       std::string_view attributes = {}, const std::vector<std::string>& regions = {});
    Tensor apply(std::string_view name, const Tensors& operands, const Type& result,
                 std::string_view attributes = {}, const std::vector<std::string>& regions = {}) {
        return apply_many(name, operands, {result}, attributes, regions).front();
    }
    /// For an operation whose result is like its last operand.
    Tensor map(std::string_view name, const Tensors& operands) {
        return apply(name, operands, operands.back());
    }
    /// It may read the values before it.
    std::string region(const std::vector<Type>& parameters, const Body& body);
    /// A region that applies the operation to two scalars.
    std::string combiner(std::string_view name, DataType element);
    /// It may be the user's text.
    void comment(std::string_view text);

    Tensor bits(const Type& type, std::uint64_t bits);
    /// An infinity becomes an integer type's least or greatest value.
    Tensor number(const Type& type, double number);
    Tensor iota(const Type& type, std::int64_t axis);
    Tensor convert(const Tensor& x, DataType to);
    Tensor bitcast(const Tensor& x, DataType to);
    /// `direction` is such as "LT".
    Tensor compare(std::string_view direction, const Tensor& x, const Tensor& y);
    Tensor reshape(const Tensor& x, Integers shape);
    Tensor transpose(const Tensor& x, const Integers& order);
    /// Lines up the last axes, and repeats those of size 1.
    Tensor broadcast(const Tensor& x, Integers shape);
    Tensor concatenate(const Tensors& parts, std::size_t axis);
    /// The axes stay, with size 1.
    Tensor reduce(std::string_view name, const Tensor& x, const Tensor& identity, const Integers& axes);

    [[nodiscard]] const std::string& text() const { return text_; }

private:
    void line(std::string_view text);

    std::string text_;
    int depth_ = 2;
    std::size_t values_ = 0;
};

}  // namespace backplane::tpu::stablehlo
