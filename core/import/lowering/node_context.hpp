#pragma once

#include "import/lowering/axes.hpp"
#include "import/messages.hpp"

namespace backplane::core::lowering {

/// Bounds an attribute that counts something, so that the product of two fits an integer.
inline constexpr std::int64_t largest_count = std::int64_t{1} << 31;
/// Bounds a list of sizes, axes or scales, which is more than any shape needs.
inline constexpr std::int64_t longest_list = 256;

/// Fails for something that is valid ONNX, but that Backplane does not implement.
template <typename... Parts>
[[noreturn]] void refuse(const Parts&... parts) {
    fail(ErrorCode::unsupported, parts..., " is not supported");
}

/// What a node's lowering can ask of the lowering around it. `NodeContext` explains each.
class Surroundings {
public:
    virtual ~Surroundings() = default;

    virtual Tensors keep(const Tensors& tensors) = 0;
    virtual Tensors call(const SourceGraph& body, const Tensors& arguments) = 0;
    virtual Tensor random_state() = 0;
    virtual void note_guess(const Dim& size) = 0;
};

/// One node of the user's model while it is lowered. Errors need not name it: the caller does.
///
/// It remembers which inputs and attributes were read. One that the lowering never looks at would
/// silently have no effect, so `expect_all_read` refuses the node instead.
class NodeContext {
public:
    NodeContext(FoldingBuilder& builder, Surroundings& surroundings, const SourceNode& node,
                std::vector<std::optional<Tensor>> inputs);

    [[nodiscard]] std::int64_t opset() const { return node_.opset; }
    /// Differs between any two nodes of a model, which their names need not.
    [[nodiscard]] std::string identity() const { return list_text(node_.outputs); }
    [[nodiscard]] const std::string& op_type() const { return node_.op_type; }
    [[nodiscard]] std::size_t output_count() const { return node_.outputs.size(); }
    [[nodiscard]] bool wants_output(std::size_t index) const;

    Tensor input(std::size_t index);
    std::optional<Tensor> optional_input(std::size_t index);
    Tensor input_of_rank(std::size_t index, std::size_t rank);
    /// At least one, with none omitted.
    Tensors inputs();
    /// An input of indices, as i64.
    Tensor indices(std::size_t index, std::string_view name = "the indices");

    /// Null if absent.
    const SourceAttribute* attribute(std::string_view name);
    /// `T` is one of the types in `SourceAttribute`. Without a default, the attribute is required.
    template <typename T>
    T get(std::string_view name, std::optional<T> otherwise = std::nullopt) {
        const SourceAttribute* found = attribute(name);
        expect(found != nullptr || otherwise.has_value(), "attribute '", name, "' is missing");
        return found != nullptr ? std::get<T>(converted(name, *found, T{})) : std::move(*otherwise);
    }
    std::int64_t integer(std::string_view name, std::optional<std::int64_t> otherwise = {}) {
        return get(name, otherwise);
    }
    double real(std::string_view name, std::optional<double> otherwise = {}) { return get(name, otherwise); }
    Integers integers(std::string_view name, std::optional<Integers> otherwise = {}) {
        return get(name, std::move(otherwise));
    }
    /// An integer from 1 to `largest_count`.
    std::int64_t positive(std::string_view name, std::optional<std::int64_t> otherwise = {});
    bool flag(std::string_view name, bool otherwise = false) { return integer(name, otherwise) != 0; }
    /// A text that must be among `choices`, of which the first is the default.
    std::string_view choice(std::string_view name, std::initializer_list<std::string_view> choices);
    /// The attribute "axis", resolved against the rank of `x`.
    std::size_t axis(Tensor x, std::optional<std::int64_t> otherwise = {});
    /// An attribute that holds ONNX's number for an element type.
    DataType element_type(std::string_view name, std::optional<DataType> otherwise = {});
    /// Accepts attributes that have no bearing on the result.
    void ignore(std::initializer_list<std::string_view> names);

    /// A list that was the attribute `name` until opset `moved` made it input `index`. It is longer than
    /// `longest_list` only if the node has as many outputs.
    std::optional<Shape> list(std::string_view name, std::size_t index, std::int64_t moved);
    /// The same for a list that cannot be symbolic, such as axes.
    std::optional<Integers> fixed_list(std::string_view name, std::size_t index, std::int64_t moved);

    Tensor constant(const ConstantTensor& tensor);
    Tensor scalar(DataType type, double value);
    /// The run-time values of expressions, as i64 of `shape`.
    Tensor from_dims(const Shape& shape, std::vector<Dim> values);
    /// 0, 1, 2, ... as i64.
    Tensor iota(const Dim& count);
    [[nodiscard]] FoldingBuilder& builder() const { return builder_; }

    /// Takes `left <= right` for granted. Inputs for which it fails are lowered again with fixed shapes.
    void assume_at_most(const Dim& left, const Dim& right);
    /// Assumes that, where it decides a rank or a branch. An error in a later node may then only mean that
    /// the guess was wrong, so it waits for the size.
    void guess_larger_than_one(const Dim& size);
    /// Fails now if the sizes differ, or else makes their equality a requirement.
    void require_equal(const Dim& left, const Dim& right, std::string_view what);

    /// For a size that the node itself computes from data. Asking for its value, as `dim_in` does, makes the
    /// lowering start over once a run has computed it. This then gives the tensors of the first attempt
    /// again, now with known values. At most once for each node, before asking.
    Tensors keep(const Tensors& tensors) { return surroundings_.keep(tensors); }
    /// The outputs of a graph attribute, lowered in place for these inputs. Absent if there is no such graph.
    std::optional<Tensors> call(std::string_view name, const Tensors& arguments);
    /// u64[2]: a number that grows from 0 with each run and iteration, and one that differs between contexts.
    Tensor random_state() { return surroundings_.random_state(); }

    void expect_all_read() const;

private:
    /// `value` as the alternative that `wanted` holds. Integers are accepted for reals.
    static SourceAttribute converted(std::string_view name, const SourceAttribute& value,
                                     const SourceAttribute& wanted);

    FoldingBuilder& builder_;
    Surroundings& surroundings_;
    const SourceNode& node_;
    std::vector<std::optional<Tensor>> inputs_;
    std::vector<bool> inputs_read_;
    std::set<std::string_view> attributes_read_;
};

// What the structure of the graph depends on has to be known now. If it is not, these throw, and the node is
// lowered again in a run. `dims_in` then gets symbols, which serve for all values; the others get the
// numbers.

std::vector<Dim> dims_in(Tensor x, std::int64_t most_elements = longest_list);
Dim dim_in(Tensor x);
/// These two refuse a negative one.
Shape sizes_in(Tensor x);
Dim size_in(Tensor x);
Integers integers_in(Tensor x);
std::int64_t integer_in(Tensor x);
std::vector<double> reals_in(Tensor x);
std::int64_t fixed(const Dim& dim);
Integers fixed(const Shape& dims);

/// Fails for a negative constant. The node that gets a symbolic size requires the same of that.
void expect_sizes(const Shape& sizes);

}  // namespace backplane::core::lowering
