#include "graph_reader.hpp"

#include <deque>
#include <unordered_set>

#include "device_memory.hpp"

namespace backplane::ort {
namespace {

enum class Weights : std::uint8_t { borrowed, copied };

void describe_tensor(const Ort::ConstTensorTypeAndShapeInfo& tensor, Port& port) {
    if (tensor.GetElementType() != ONNX_TENSOR_ELEMENT_DATA_TYPE_UNDEFINED)
        port.element = element_from(tensor.GetElementType());
    if (!tensor.HasShape()) return;
    const std::vector<std::int64_t> sizes = tensor.GetShape();
    const std::vector<const char*> symbols = tensor.GetSymbolicDimensions();
    std::vector<Dimension>& shape = port.shape.emplace();
    for (std::size_t axis = 0; axis < sizes.size(); ++axis)
        shape.push_back(sizes[axis] >= 0 ? Dimension{sizes[axis], {}}
                                         : Dimension{std::nullopt, symbols[axis]});
}

void describe(const Ort::ConstTypeInfo& type, Port& port) {
    if (type == nullptr) fail(ErrorCode::unsupported, "'", port.name, "' has no type");
    const ONNXType kind = type.GetONNXType();
    if (kind == ONNX_TYPE_TENSOR) {
        describe_tensor(type.GetTensorTypeAndShapeInfo(), port);
    } else if (kind == ONNX_TYPE_SEQUENCE && !port.sequence) {
        port.sequence = true;
        describe(type.GetSequenceTypeInfo().GetSequenceElementType().GetConst(), port);
    } else if (kind == ONNX_TYPE_OPTIONAL && !port.sequence && !port.optional) {
        port.optional = true;
        describe(type.GetOptionalTypeInfo().GetOptionalElementType().GetConst(), port);
    } else {
        fail(ErrorCode::unsupported, "'", port.name, "' is a map, a sparse tensor or a nested sequence");
    }
}

Port port_of(const Ort::ConstValueInfo& value) {
    Port port{value.GetName()};
    describe(value.TypeInfo(), port);
    return port;
}

/// ONNX Runtime has no type for a body's value that it knows nothing about.
Port port_in_a_body(const Ort::ConstValueInfo& value) {
    return value.TypeInfo() != nullptr ? port_of(value) : Port{value.GetName()};
}

template <typename T>
T scalar_of(const Ort::ConstOpAttr& attribute) {
    T value{};
    Ort::ThrowOnError(attribute.GetValue(value));
    return value;
}

template <typename T, typename Stored = T>
std::vector<T> list_of(const Ort::ConstOpAttr& attribute) {
    std::vector<Stored> values;
    Ort::ThrowOnError(attribute.GetValueArray(values));
    return {values.begin(), values.end()};
}

NodeAttribute value_of(const Ort::ConstOpAttr& attribute) {
    switch (attribute.GetType()) {
        case ORT_OP_ATTR_INT: return scalar_of<std::int64_t>(attribute);
        case ORT_OP_ATTR_FLOAT: return static_cast<double>(scalar_of<float>(attribute));
        case ORT_OP_ATTR_STRING: return scalar_of<std::string>(attribute);
        case ORT_OP_ATTR_INTS: return list_of<std::int64_t>(attribute);
        case ORT_OP_ATTR_FLOATS: return list_of<double, float>(attribute);
        case ORT_OP_ATTR_STRINGS: return list_of<std::string>(attribute);
        case ORT_OP_ATTR_TENSOR: {
            Ort::Value tensor;
            Ort::ThrowOnError(attribute.GetTensorAttributeAsOrtValue(tensor));
            return host_tensor_of(tensor.GetConst()).to_host();
        }
        default: fail(ErrorCode::unsupported, "attribute '", attribute.GetName(), "' is of an unknown kind");
    }
}

std::vector<Ort::ConstValueInfo> all_read_by(const Ort::ConstNode& node) {
    std::vector<Ort::ConstValueInfo> values = node.GetInputs();
    std::ranges::copy(node.GetImplicitInputs(), std::back_inserter(values));
    std::erase_if(values, [](const Ort::ConstValueInfo& value) { return value == nullptr; });
    return values;
}

NodeSpec outline_of(const Ort::ConstNode& node) {
    return {.op = node.GetOperatorType(),
            .inputs = names_of(node.GetInputs()),
            .outputs = names_of(node.GetOutputs()),
            .name = node.GetName(),
            .domain = node.GetDomain()};
}

class GraphReader {
public:
    explicit GraphReader(Weights weights) : weights_(weights) {}

    GraphOnOffer read_outermost(const Ort::ConstGraph& graph) && {
        GraphOnOffer offer{ModelBuilder(0), graph.GetNodes(), {}};
        for (const auto& [domain, version] : graph.GetOperatorSets())
            offer.builder.import_domain(domain, version);
        for (std::size_t position = 0; position < offer.nodes.size(); ++position) {
            const Ort::ConstNode node = offer.nodes[position];
            StringSink reason;
            if (guarded(reason.sink(), [&] { add_outermost(node, offer.builder); }) != BP_OK) {
                offer.withheld.emplace(position, reason.take());
                add_withheld(node, offer.builder);
            }
            for (std::string& name : names_of(node.GetOutputs())) defined_.insert(std::move(name));
        }
        for (const Ort::ConstValueInfo& output : graph.GetOutputs()) {
            if (defined_.contains(output.GetName())) offer.builder.output(output.GetName());
        }
        return offer;
    }

private:
    void add_outermost(const Ort::ConstNode& node, ModelBuilder& builder) {
        if (weights_ == Weights::borrowed && is_taken(node))
            fail(ErrorCode::unsupported, "it is taken already");
        for (const Ort::ConstValueInfo& value : all_read_by(node)) {
            const Port port = port_of(value);
            if (defined_.contains(port.name)) continue;
            if (value.IsConstantInitializer()) {
                builder.constant(port.name, initializer_of(value));
            } else {
                builder.input(port);
            }
            defined_.insert(port.name);
        }
        for (const Ort::ConstValueInfo& value : node.GetOutputs()) {
            if (value != nullptr) builder.declare(port_of(value));
        }
        add(node, builder);
    }

    /// All that matters of it is which other nodes it depends on, and what they get from it.
    void add_withheld(const Ort::ConstNode& node, ModelBuilder& builder) const {
        NodeSpec spec = outline_of(node);
        spec.inputs = names_of(all_read_by(node));
        std::erase_if(spec.inputs, [&](const std::string& name) { return !defined_.contains(name); });
        for (const Ort::ConstValueInfo& value : node.GetOutputs()) {
            if (value != nullptr) guarded(nullptr, [&] { builder.declare(port_of(value)); });
        }
        builder.node(spec);
    }

    void add(const Ort::ConstNode& node, ModelBuilder& builder) const {
        NodeSpec spec = outline_of(node);
        for (const Ort::ConstOpAttr& attribute : node.GetAttributes()) {
            if (attribute.GetType() != ORT_OP_ATTR_GRAPH)
                spec.attributes.emplace(attribute.GetName(), value_of(attribute));
        }
        std::deque<ModelBuilder> bodies;
        for (const auto& [name, body] : node.GetSubgraphs())
            spec.attributes.emplace(name, std::cref(bodies.emplace_back(read_body(body))));
        builder.node(spec);
    }

    [[nodiscard]] ModelBuilder read_body(const Ort::ConstGraph& graph) const {
        ModelBuilder builder(0);
        std::unordered_set<std::string> constants;
        for (const Ort::ConstValueInfo& value : graph.GetInitializers()) {
            if (value.IsFromOuterScope()) continue;
            builder.constant(*constants.insert(value.GetName()).first, initializer_of(value));
        }
        for (const Ort::ConstValueInfo& value : graph.GetInputs()) {
            if (!constants.contains(value.GetName())) builder.input(port_in_a_body(value));
        }
        for (const Ort::ConstNode& node : graph.GetNodes()) add(node, builder);
        for (const Ort::ConstValueInfo& value : graph.GetOutputs())
            builder.declare(port_in_a_body(value)).output(value.GetName());
        return builder;
    }

    [[nodiscard]] Tensor initializer_of(const Ort::ConstValueInfo& value) const {
        Ort::ConstValue initializer;
        Ort::ThrowOnError(value.GetInitializer(initializer));
        const Tensor borrowed = host_tensor_of(initializer);
        return weights_ == Weights::borrowed ? borrowed : borrowed.to_host();
    }

    Weights weights_;
    std::unordered_set<std::string> defined_;
};

}  // namespace

GraphOnOffer read_offer(const Ort::ConstGraph& graph) {
    return GraphReader(Weights::borrowed).read_outermost(graph);
}

Model read_model(const Ort::ConstGraph& graph) {
    const GraphOnOffer whole = GraphReader(Weights::copied).read_outermost(graph);
    if (!whole.withheld.empty()) fail(ErrorCode::unsupported, whole.withheld.begin()->second);
    return whole.builder.build();
}

std::vector<std::string> names_of(const std::vector<Ort::ConstValueInfo>& values) {
    std::vector<std::string> names;
    names.reserve(values.size());
    for (const Ort::ConstValueInfo& value : values) names.push_back(value != nullptr ? value.GetName() : "");
    return names;
}

std::vector<std::string> names_of(const std::vector<Port>& ports) {
    std::vector<std::string> names(ports.size());
    std::ranges::transform(ports, names.begin(), &Port::name);
    return names;
}

bool is_taken(const Ort::ConstNode& node) {
    const char* provider = nullptr;
    Ort::ThrowOnError(Ort::GetApi().Node_GetEpName(node, &provider));
    return provider != nullptr && *provider != '\0';
}

}  // namespace backplane::ort
