#include "export/emitter.hpp"

#include <ranges>

#include <backplane/c/onnx_export.h>
#include <backplane/graph/builder.hpp>

#include "import/mapped_file.hpp"
#include "import/onnx_types.hpp"

namespace backplane::core::exporting {
namespace {

using enum DataType;

/// Constants up to this size are shared by their content.
constexpr std::size_t small_constant_bytes = 64;

constexpr std::uint32_t set_of(auto... types) {
    return ((1U << static_cast<unsigned>(types)) | ...);
}

struct Gap {
    std::string_view op;
    std::uint32_t types;
};

constexpr std::uint32_t shorts = set_of(i16, u16);
constexpr std::uint32_t small_integers = shorts | set_of(i8, u8);
/// ONNX takes 16-bit floats here, but does not promise to accumulate them in f32.
constexpr std::uint32_t widened_in_sums = small_integers | set_of(u32, u64, f16, bf16);

/// u64 is carried as i64, so it is listed only where the sign makes no difference.
constexpr auto gaps = std::to_array<Gap>({
    {"AveragePool", set_of(bf16)},
    {"Conv", set_of(bf16)},
    {"Cos", set_of(bf16)},
    {"CumSum", widened_in_sums},
    {"Less", set_of(boolean)},
    {"LessOrEqual", set_of(boolean)},
    {"MatMul", small_integers},
    {"Max", shorts},
    {"MaxPool", set_of(bf16)},
    {"Min", shorts},
    {"Pad", shorts},
    {"ReduceMax", shorts | set_of(u32)},
    {"ReduceMin", shorts | set_of(u32)},
    {"ReduceProd", widened_in_sums},
    {"ReduceSum", widened_in_sums},
    {"Relu", set_of(i16)},
    {"Round", set_of(bf16)},
    {"Sin", set_of(bf16)},
    {"TopK", set_of(boolean, u16, u32, bf16)},
    {"Where", shorts | set_of(boolean, u64)},
});

constexpr auto tests = std::to_array<std::string_view>({"Equal", "IsNaN", "Less", "LessOrEqual"});

}  // namespace

DataType carrier_for(std::string_view op, DataType type) {
    const auto* gap = std::ranges::find(gaps, op, &Gap::op);
    if (gap == gaps.end() || (gap->types & set_of(type)) == 0) return type;
    if (is_floating(type)) return f32;
    return size_of(type) < size_of(i32) ? i32 : i64;
}

Emitter::Emitter(const Graph& graph) : scopes_(1), opsets_{{"", BP_ONNX_OPSET}} {
    for (std::size_t input = 0; input < graph.inputs.size(); ++input) {
        std::int64_t axis = 0;
        for (const Dim& dim : graph.shape(graph.inputs[input])) {
            input_axes_.try_emplace(dim, InputAxis{input, axis++});
        }
    }
    // Symbols choose first, because only their names tell their inputs apart.
    for (const std::string& symbol : symbols_of(graph)) {
        if (!input_axes_.contains(Dim::symbol(symbol))) symbol_inputs_.emplace(symbol, take_name(symbol));
    }
    const auto port = [&](ValueId id, const char* fallback) {
        const Value& value = graph.values[id];
        return declaration(take_name(value.name.empty() ? fallback : value.name), value.type);
    };
    SourceGraph& model = scopes_.front().graph;
    for (const ValueId input : graph.inputs) {
        inputs_.push_back({model.inputs.emplace_back(port(input, "input")).name, graph.type(input).element});
    }
    for (const ValueId output : graph.outputs) {
        output_names_.push_back(model.outputs.emplace_back(port(output, "output")).name);
    }
}

void Emitter::begin(std::string label) {
    label_ = std::move(label);
    fresh_.clear();
    first_fresh_node_ = scopes_.back().graph.nodes.size();
}

Tensors Emitter::node(std::string_view op, const Tensors& inputs, SourceAttributes attributes,
                      const std::vector<DataType>& results) {
    operators_.emplace(op);
    SourceNode& added = scopes_.back().graph.nodes.emplace_back();
    if (const std::size_t dot = op.rfind('.'); dot != std::string_view::npos) {
        added.domain = op.substr(0, dot);
        op.remove_prefix(dot + 1);
        opsets_.try_emplace(added.domain, 1);
    }
    added.op_type = op;
    added.name = node_names_.take(label_);
    added.attributes = std::move(attributes);
    for (const Tensor& input : inputs) added.inputs.push_back(input.name);
    Tensors outputs;
    for (const DataType type : results) {
        outputs.push_back({added.outputs.emplace_back(take_name(label_ + '/' + added.op_type)), type});
        fresh_.insert(outputs.back().name);
    }
    return outputs;
}

Tensor Emitter::apply(std::string_view op, Tensors inputs, SourceAttributes attributes) {
    const std::span<Tensor> typed = std::span(inputs).subspan(op == "Where" ? 1 : 0);
    const DataType type = typed.front().element;
    const DataType carrier = carrier_for(op, type);
    for (Tensor& input : typed) {
        if (input.element == type) input = cast(input, carrier);
    }
    const bool is_test = std::ranges::find(tests, op) != tests.end();
    const Tensor result = node(op, inputs, std::move(attributes), {is_test ? boolean : carrier}).front();
    return cast(result, is_test ? boolean : type);
}

Tensor Emitter::cast(const Tensor& x, DataType to) {
    if (x.element == to) return x;
    return node("Cast", {x}, {{"to", std::int64_t{data_type_to_onnx(to)}}}, {to}).front();
}

Tensor Emitter::constant(const TensorType& type, const Weight& elements, const std::string& wish) {
    const std::span<const std::byte> bytes = elements->bytes();
    const std::string key = bytes.size() <= small_constant_bytes
                                ? concatenate(type, as_text(bytes))
                                : concatenate(type, static_cast<const void*>(bytes.data()));
    for (const Scope& scope : scopes_) {
        if (const auto found = scope.constants.find(key); found != scope.constants.end())
            return found->second;
    }
    const std::string name = take_name(wish.empty() ? label_ + "/constant" : wish);
    scopes_.back().graph.initializers[name] = {type, elements};
    return scopes_.back().constants[key] = {name, type.element};
}

Tensor Emitter::scalar(DataType type, double value) {
    Graph encoded;
    GraphBuilder(encoded).scalar(type, value);
    return constant({type, {}}, encoded.nodes.front().weight);
}

Tensor Emitter::integers(const Integers& values) {
    return constant({i64, {std::ssize(values)}}, copy_to_weight<std::int64_t>(values));
}

Tensor Emitter::named(Tensor x, const std::string& name) {
    if (!is_fresh(x)) x = apply("Identity", {x});
    fresh_.erase(x.name);
    for (SourceNode& added : std::span(scopes_.back().graph.nodes).subspan(first_fresh_node_)) {
        std::ranges::replace(added.inputs, x.name, name);
        std::ranges::replace(added.outputs, x.name, name);
    }
    return {name, x.element};
}

Body Emitter::body(std::vector<Declaration> inputs, const std::vector<Shape>& output_shapes,
                   const std::function<Tensors()>& build) {
    const std::string label = label_;
    SourceGraph& graph = scopes_.emplace_back().graph;
    const auto leave = [&] {
        scopes_.pop_back();
        begin(label);
    };
    graph.inputs = std::move(inputs);
    try {
        const Tensors outputs = build();
        // An output must be a node's result, and a different one than the others.
        std::set<std::string> eligible;
        for (const SourceNode& added : graph.nodes)
            eligible.insert(added.outputs.begin(), added.outputs.end());
        for (Tensor output : outputs) {
            if (eligible.erase(output.name) == 0) output = apply("Identity", {output});
            graph.outputs.push_back({output.name, output.element, output_shapes.at(graph.outputs.size())});
        }
    } catch (...) {
        leave();
        throw;
    }
    drop_unread(graph);
    Body complete = std::make_shared<const SourceGraph>(std::move(graph));
    leave();
    return complete;
}

void Emitter::drop_unread(SourceGraph& graph) {
    for (const Declaration& output : graph.outputs) read_.insert(output.name);
    const auto is_unread = [&](const SourceNode& added) {
        return std::ranges::none_of(added.outputs,
                                    [&](const std::string& name) { return read_.contains(name); });
    };
    for (const SourceNode& added : std::views::reverse(graph.nodes)) {
        if (!is_unread(added)) read_.insert(added.inputs.begin(), added.inputs.end());
    }
    std::erase_if(graph.nodes, is_unread);
    std::erase_if(graph.initializers, [&](const auto& entry) { return !read_.contains(entry.first); });
}

std::string Emitter::finish() && {
    SourceModel model{std::move(scopes_.front().graph), std::move(opsets_), {}};
    drop_unread(model);
    for (const auto& [symbol, name] : symbol_inputs_) {
        if (read_.contains(name)) model.inputs.push_back(declaration(name, {i64, {}}));
    }
    return serialize(model, types_);
}

}  // namespace backplane::core::exporting
