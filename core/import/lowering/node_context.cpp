#include "import/lowering/node_context.hpp"

#include "import/lowering/unknown_elements.hpp"
#include "import/onnx_types.hpp"
#include "passes/folding_builder.hpp"

namespace backplane::core::lowering {
namespace {

constexpr std::array<std::string_view, std::variant_size_v<SourceAttribute>> attribute_kinds{
    "an integer",         "a number",          "a text",
    "a list of integers", "a list of numbers", "a list of texts",
    "a tensor",           "a graph",           "a reference to a function's attribute"};

void expect_short_list(const Dim& length, std::int64_t most) {
    expect(!provably_less(most, length), "a list of sizes, axes or scales cannot have ", length, " entries");
}

}  // namespace

NodeContext::NodeContext(FoldingBuilder& builder, Surroundings& surroundings, const SourceNode& node,
                         std::vector<std::optional<Tensor>> inputs)
    : builder_(builder),
      surroundings_(surroundings),
      node_(node),
      inputs_(std::move(inputs)),
      inputs_read_(inputs_.size()) {}

bool NodeContext::wants_output(std::size_t index) const {
    return index < node_.outputs.size() && !node_.outputs[index].empty();
}

Tensor NodeContext::input(std::size_t index) {
    const std::optional<Tensor> found = optional_input(index);
    expect(found.has_value(), "input ", index, " is missing");
    return *found;
}

std::optional<Tensor> NodeContext::optional_input(std::size_t index) {
    if (index >= inputs_.size()) return std::nullopt;
    inputs_read_[index] = true;
    return inputs_[index];
}

Tensor NodeContext::input_of_rank(std::size_t index, std::size_t rank) {
    const Tensor x = input(index);
    expect(x.rank() == rank, "input ", index, " is ", x.type(), ", but must have ", rank,
           rank == 1 ? " axis" : " axes");
    return x;
}

Tensors NodeContext::inputs() {
    Tensors all{input(0)};
    for (std::size_t index = 1; index < inputs_.size(); ++index) all.push_back(input(index));
    return all;
}

Tensor NodeContext::indices(std::size_t index, std::string_view name) {
    expect(is_integer(input(index).element()), name, " must be of an integer type, not ",
           input(index).type());
    return cast(input(index), DataType::i64);
}

const SourceAttribute* NodeContext::attribute(std::string_view name) {
    const auto found = node_.attributes.find(name);
    if (found == node_.attributes.end()) return nullptr;
    attributes_read_.insert(found->first);
    return &found->second;
}

SourceAttribute NodeContext::converted(std::string_view name, const SourceAttribute& value,
                                       const SourceAttribute& wanted) {
    if (const auto* number = std::get_if<std::int64_t>(&value);
        number && std::holds_alternative<double>(wanted)) {
        return static_cast<double>(*number);
    }
    if (const auto* numbers = std::get_if<Integers>(&value);
        numbers && std::holds_alternative<std::vector<double>>(wanted)) {
        return std::vector<double>(numbers->begin(), numbers->end());
    }
    expect(value.index() == wanted.index(), "attribute '", name, "' must be ",
           attribute_kinds.at(wanted.index()), ", but is ", attribute_kinds.at(value.index()));
    return value;
}

std::int64_t NodeContext::positive(std::string_view name, std::optional<std::int64_t> otherwise) {
    const std::int64_t value = integer(name, otherwise);
    expect(value > 0, "attribute '", name, "' must be positive, but is ", value);
    if (value > largest_count) refuse("attribute '", name, "' above ", largest_count);
    return value;
}

std::string_view NodeContext::choice(std::string_view name, std::initializer_list<std::string_view> choices) {
    const auto text = get<std::string>(name, std::string(*choices.begin()));
    const auto* found = std::ranges::find(choices, text);
    expect(found != choices.end(), "attribute '", name, "' is '", text, "', not one of ", list_text(choices));
    return *found;
}

std::size_t NodeContext::axis(Tensor x, std::optional<std::int64_t> otherwise) {
    return resolve_axis(integer("axis", otherwise), x.rank());
}

DataType NodeContext::element_type(std::string_view name, std::optional<DataType> otherwise) {
    constexpr std::int64_t undefined = 0;
    if (otherwise && integer(name, undefined) == undefined) return *otherwise;
    return data_type_from_onnx(integer(name));
}

void NodeContext::ignore(std::initializer_list<std::string_view> names) {
    for (const std::string_view name : names) attribute(name);
}

std::optional<Shape> NodeContext::list(std::string_view name, std::size_t index, std::int64_t moved) {
    const std::int64_t most = std::max(longest_list, static_cast<std::int64_t>(output_count()));
    if (opset() >= moved) {
        const std::optional<Tensor> given = optional_input(index);
        return given ? std::optional(dims_in(*given, most)) : std::nullopt;
    }
    if (attribute(name) == nullptr) return std::nullopt;
    const Integers values = integers(name);
    expect_short_list(std::ssize(values), most);
    return Shape(values.begin(), values.end());
}

std::optional<Integers> NodeContext::fixed_list(std::string_view name, std::size_t index,
                                                std::int64_t moved) {
    const std::optional<Shape> values = list(name, index, moved);
    return values ? std::optional(fixed(*values)) : std::nullopt;
}

Tensor NodeContext::constant(const ConstantTensor& tensor) {
    return {builder_, builder_.constant(tensor.type, tensor.elements)};
}

Tensor NodeContext::scalar(DataType type, double value) {
    return {builder_, builder_.scalar(type, value)};
}

Tensor NodeContext::from_dims(const Shape& shape, std::vector<Dim> values) {
    return {builder_, builder_.apply(Op::dim, {}, {{"shape", shape}, {"values", std::move(values)}})};
}

Tensor NodeContext::iota(const Dim& count) {
    return {builder_, builder_.iota({count}, 0)};
}

void NodeContext::assume_at_most(const Dim& left, const Dim& right) {
    builder_.require_nonnegative(right - left);
}

void NodeContext::guess_larger_than_one(const Dim& size) {
    assume_at_most(2, size);
    surroundings_.note_guess(size);
}

void NodeContext::require_equal(const Dim& left, const Dim& right, std::string_view what) {
    expect(!provably_less(left, right) && !provably_less(right, left), what, " is ", left, ", but must be ",
           right);
    assume_at_most(left, right);
    assume_at_most(right, left);
}

std::optional<Tensors> NodeContext::call(std::string_view name, const Tensors& arguments) {
    if (attribute(name) == nullptr) return std::nullopt;
    return surroundings_.call(*get<Body>(name), arguments);
}

void NodeContext::expect_all_read() const {
    for (std::size_t index = 0; index < inputs_.size(); ++index) {
        expect(!inputs_[index] || inputs_read_[index], "'", node_.inputs[index], "' is input ", index,
               ", which the operator does not take in opset ", opset());
    }
    for (const auto& entry : node_.attributes) {
        if (!attributes_read_.contains(entry.first))
            refuse("attribute '", entry.first, "' in opset ", opset());
    }
}

std::vector<Dim> dims_in(Tensor x, std::int64_t most_elements) {
    expect(!is_floating(x.element()), "integers are needed, not ", x.type());
    if (x.type().element_count() == 0) return {};
    expect_short_list(x.type().element_count(), most_elements);
    if (auto dims = x.known_dims()) return std::move(*dims);
    throw UnknownElements(x.id(), UnknownElements::Form::sizes);
}

Dim dim_in(Tensor x) {
    return dims_in(as_scalar(x)).front();
}

Shape sizes_in(Tensor x) {
    Shape sizes = dims_in(x);
    expect_sizes(sizes);
    return sizes;
}

Dim size_in(Tensor x) {
    return sizes_in(as_scalar(x)).front();
}

Integers integers_in(Tensor x) {
    return fixed(dims_in(x));
}

std::int64_t integer_in(Tensor x) {
    return fixed(dim_in(x));
}

std::vector<double> reals_in(Tensor x) {
    if (x.type().element_count() == 0) return {};
    expect_short_list(x.type().element_count(), longest_list);
    if (auto reals = x.known_reals()) return std::move(*reals);
    throw UnknownElements(x.id(), UnknownElements::Form::numbers);
}

std::int64_t fixed(const Dim& dim) {
    return fixed(Shape{dim}).front();
}

Integers fixed(const Shape& dims) {
    Wants wants;
    for (const Dim& dim : dims) collect_symbols(dim, wants.symbols);
    if (wants.symbols.empty()) return evaluate(dims, {});
    throw NeedsSpecialization("it needs the exact values of " + list_text(dims), wants);
}

void expect_sizes(const Shape& sizes) {
    for (const Dim& size : sizes)
        expect(!size.is_constant() || size.offset() >= 0, "a size is ", size, ", but must be at least 0");
}

}  // namespace backplane::core::lowering
