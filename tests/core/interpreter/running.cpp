#include "core/interpreter/running.hpp"

#include <random>

#include <backplane/graph/text.hpp>

#include "interpreter/reference.hpp"
#include "interpreter/tensor.hpp"

namespace backplane::testing {
namespace {

Tensor blank(const TensorType& type) {
    return {type, std::vector<std::byte>(type.byte_size().offset())};
}

std::vector<DeviceBuffer> buffers_of(std::vector<Tensor>& tensors) {
    std::vector<DeviceBuffer> buffers;
    buffers.reserve(tensors.size());
    for (Tensor& each : tensors)
        buffers.push_back({each.bytes.data(), 0, each.bytes.size(), 1, 0, BP_MEMORY_HOST});
    return buffers;
}

}  // namespace

Numbers Tensor::numbers() const {
    return core::load_all<double>({type.element, evaluate(type.shape, {}), bytes.data()});
}

Integers Tensor::integers() const {
    return core::load_all<std::int64_t>({type.element, evaluate(type.shape, {}), bytes.data()});
}

Tensor tensor(DataType type, Shape shape, const Numbers& numbers) {
    Tensor result = blank({type, std::move(shape)});
    rules::expect(result.type.element_count() == std::ssize(numbers), "the numbers do not fill ",
                  result.type);
    core::store<double>(numbers, {type, {}, result.bytes.data()});
    return result;
}

Tensor list(DataType type, const Numbers& numbers) {
    return tensor(type, {std::ssize(numbers)}, numbers);
}

Tensor integer_list(const Integers& numbers, DataType type) {
    Tensor result = blank({type, {std::ssize(numbers)}});
    core::store<std::int64_t>(numbers, {type, {}, result.bytes.data()});
    return result;
}

Tensor small_numbers(DataType type, Shape shape, unsigned seed) {
    std::mt19937 random(seed);
    Numbers numbers(product(shape).offset());
    for (double& number : numbers) number = static_cast<double>(random() % 9) - 4;
    return tensor(type, std::move(shape), numbers);
}

ValueId add_constant(GraphBuilder& builder, const Tensor& tensor) {
    return builder.constant(tensor.type, make_weight(tensor.bytes));
}

std::vector<Tensor> run(const Graph& graph, const std::vector<Tensor>& inputs, const SymbolValues& symbols) {
    for (const Dim& requirement : graph.requirements) {
        rules::expect(evaluate(requirement, symbols) >= 0, "the requirement ", requirement, " is broken");
    }
    // A provider is given only outputs that a node of their own computes.
    Graph subgraph = graph;
    GraphBuilder builder(subgraph);
    std::vector<Tensor> outputs;
    for (ValueId& output : subgraph.outputs) {
        output = builder.apply(Op::reshape, {output}, {{"shape", builder.shape(output)}});
        const Integers sizes = evaluate(builder.shape(output), symbols);
        outputs.push_back(blank({builder.element(output), {sizes.begin(), sizes.end()}}));
    }
    Integers values;
    for (const std::string& name : symbols_of(subgraph)) values.push_back(symbols.at(name));
    std::vector<Tensor> arguments = inputs;
    const std::vector<DeviceBuffer> input_buffers = buffers_of(arguments);
    std::vector<DeviceBuffer> output_buffers = buffers_of(outputs);
    const auto provider = core::make_reference_discovery()->create_provider(0);
    provider->compile(subgraph, {}, Services())
        ->execute(
            {.symbols = values, .inputs = input_buffers, .outputs = output_buffers, .services = Services()});
    return outputs;
}

Graph graph_of(Op op, const std::vector<Tensor>& operands, Attributes attributes) {
    Graph graph;
    GraphBuilder builder(graph);
    for (const Tensor& operand : operands) builder.input("", operand.type);
    graph.outputs = builder.append({.op = op,
                                    .inputs = graph.inputs,
                                    .attributes = std::move(attributes),
                                    .origins = {{"the_node", "Op"}}});
    return graph;
}

Tensor compute(Op op, const std::vector<Tensor>& operands, Attributes attributes) {
    return run(graph_of(op, operands, std::move(attributes)), operands).front();
}

std::string exactly(const Numbers& numbers) {
    std::vector<std::string> words;
    for (const double number : numbers)
        words.push_back(std::isnan(number) ? "nan" : detail::number_text(number));
    return list_text(words);
}

std::string exactly(const Tensor& tensor) {
    return exactly(tensor.numbers());
}

double distance(const Tensor& found, const Numbers& expected) {
    const Numbers numbers = found.numbers();
    if (numbers.size() != expected.size()) return infinity;
    double largest = 0;
    for (std::size_t i = 0; i < numbers.size(); ++i) {
        if (std::isnan(numbers[i]) != std::isnan(expected[i])) return infinity;
        largest = std::fmax(largest, std::abs(numbers[i] - expected[i]));
    }
    return largest;
}

Attributes sliding(std::size_t axes, std::int64_t stride, std::int64_t dilation, const Dim& low,
                   const Dim& high, Attributes more) {
    more.insert({{"strides", Integers(axes, stride)},
                 {"dilations", Integers(axes, dilation)},
                 {"low", Shape(axes, low)},
                 {"high", Shape(axes, high)}});
    return more;
}

}  // namespace backplane::testing
