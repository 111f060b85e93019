#include "import/foreign_files.hpp"
#include "import/messages.hpp"
#include "import/onnx_types.hpp"
#include "import/protobuf.hpp"
#include "import/sparse_tensor.hpp"
#include "import/tensor_proto.hpp"
#include "import/text_form/parser.hpp"

namespace backplane::core {
namespace {

using protobuf::repeated;
using protobuf::text;

DeclaredDimension read_dimension(const onnx_TensorShapeProto_Dimension* dimension) {
    if (!onnx_TensorShapeProto_Dimension_has_dim_value(dimension)) {
        return {.name = text(onnx_TensorShapeProto_Dimension_dim_param(dimension))};
    }
    return {.size = onnx_TensorShapeProto_Dimension_dim_value(dimension)};
}

/// Sets the declaration's kind, and gives the type of its tensors. Null if that is not declared.
const onnx_TypeProto_Tensor* read_kind(const onnx_TypeProto* type, Declaration& declaration) {
    if (type != nullptr && onnx_TypeProto_has_optional_type(type)) {
        declaration.is_optional = true;
        type = onnx_TypeProto_Optional_elem_type(onnx_TypeProto_optional_type(type));
    }
    if (type != nullptr && onnx_TypeProto_has_sequence_type(type)) {
        declaration.is_sequence = true;
        type = onnx_TypeProto_Sequence_elem_type(onnx_TypeProto_sequence_type(type));
    }
    if (type == nullptr) return nullptr;
    switch (onnx_TypeProto_value_case(type)) {
        case onnx_TypeProto_value_NOT_SET:
        case onnx_TypeProto_value_tensor_type: return onnx_TypeProto_tensor_type(type);
        case onnx_TypeProto_value_map_type: fail(ErrorCode::unsupported, no_maps);
        case onnx_TypeProto_value_sparse_tensor_type: fail(ErrorCode::unsupported, no_sparse_values);
        default: fail(ErrorCode::unsupported, no_nested_values);
    }
}

/// ONNX's number for the elements of a type, or 0.
std::int64_t element_number(const onnx_TypeProto* type) {
    Declaration ignored;
    const onnx_TypeProto_Tensor* tensor = read_kind(type, ignored);
    return tensor == nullptr ? 0 : onnx_TypeProto_Tensor_elem_type(tensor);
}

void read_type(const onnx_TypeProto* type, Declaration& declaration) {
    const onnx_TypeProto_Tensor* tensor = read_kind(type, declaration);
    if (tensor == nullptr) return;
    if (const std::int32_t element = onnx_TypeProto_Tensor_elem_type(tensor); element != 0) {
        declaration.element = data_type_from_onnx(element);
    }
    if (const onnx_TensorShapeProto* declared = onnx_TypeProto_Tensor_shape(tensor)) {
        std::vector<DeclaredDimension> dimensions;
        std::ranges::transform(repeated(onnx_TensorShapeProto_dim, declared), std::back_inserter(dimensions),
                               read_dimension);
        declaration.shape = declared_shape(dimensions, declaration.name);
    }
}

Declaration read_declaration(const onnx_ValueInfoProto* message, std::string_view role) {
    Declaration declaration{text(onnx_ValueInfoProto_name(message))};
    concerning(concatenate(role, " '", declaration.name, "'"),
               [&] { read_type(onnx_ValueInfoProto_type(message), declaration); });
    return declaration;
}

Opsets read_opsets(std::span<const onnx_OperatorSetIdProto* const> messages) {
    Opsets opsets;
    for (const auto* opset : messages) {
        opsets[domain_named(text(onnx_OperatorSetIdProto_domain(opset)))] =
            onnx_OperatorSetIdProto_version(opset);
    }
    return opsets;
}

/// Turns parsed messages, which point into `source`, into a `SourceModel`.
class ModelReader {
public:
    ModelReader(Weight source, ExternalData data)
        : source_(std::move(source)), external_data_(std::move(data)) {}

    SourceModel read(const onnx_ModelProto* message) {
        SourceModel model{read_graph(onnx_ModelProto_graph(message)),
                          read_opsets(repeated(onnx_ModelProto_opset_import, message))};
        for (const auto* function : repeated(onnx_ModelProto_functions, message)) {
            const std::string subject =
                concatenate("function '", text(onnx_FunctionProto_name(function)), "'");
            model.functions.push_back(concerning(subject, [&] { return read_function(function); }));
        }
        return model;
    }

private:
    SourceGraph read_graph(const onnx_GraphProto* message) {
        expect(message != nullptr, "the graph is missing");
        SourceGraph graph;
        const auto add_initializer = [&](const onnx_TensorProto* named, const auto* tensor) {
            const std::string name = named == nullptr ? "" : text(onnx_TensorProto_name(named));
            graph.initializers[name] =
                concerning(concatenate("initializer '", name, "'"), [&] { return read_tensor(tensor); });
        };
        for (const auto* dense : repeated(onnx_GraphProto_initializer, message))
            add_initializer(dense, dense);
        for (const auto* sparse : repeated(onnx_GraphProto_sparse_initializer, message)) {
            add_initializer(onnx_SparseTensorProto_values(sparse), sparse);
        }
        for (const auto* input : repeated(onnx_GraphProto_input, message)) {
            if (graph.initializers.contains(text(onnx_ValueInfoProto_name(input)))) continue;
            graph.inputs.push_back(read_declaration(input, "input"));
        }
        for (const auto* output : repeated(onnx_GraphProto_output, message)) {
            graph.outputs.push_back(read_declaration(output, "output"));
        }
        graph.nodes = read_nodes(repeated(onnx_GraphProto_node, message));
        return graph;
    }

    Body read_body(const onnx_GraphProto* message) {
        if (++depth_ > deepest_graph) refuse_nesting();
        Body body = std::make_shared<const SourceGraph>(read_graph(message));
        --depth_;
        return body;
    }

    SourceFunction read_function(const onnx_FunctionProto* message) {
        SourceFunction function;
        function.domain = domain_named(text(onnx_FunctionProto_domain(message)));
        function.name = text(onnx_FunctionProto_name(message));
        function.overload = text(onnx_FunctionProto_overload(message));
        function.opsets = read_opsets(repeated(onnx_FunctionProto_opset_import, message));
        function.defaults = read_attributes(repeated(onnx_FunctionProto_attribute_proto, message));
        for (const auto name : repeated(onnx_FunctionProto_input, message))
            function.inputs.push_back({text(name)});
        for (const auto name : repeated(onnx_FunctionProto_output, message))
            function.outputs.push_back({text(name)});
        function.nodes = read_nodes(repeated(onnx_FunctionProto_node, message));
        return function;
    }

    ConstantTensor read_tensor(const onnx_TensorProto* message) {
        expect(message != nullptr, "the tensor is missing");
        return decode_tensor_proto(message, source_, external_data_);
    }

    ConstantTensor read_tensor(const onnx_SparseTensorProto* message) {
        expect(message != nullptr, "the tensor is missing");
        const ConstantTensor values = read_tensor(onnx_SparseTensorProto_values(message));
        // A tensor of zeros needs no indices.
        const ConstantTensor indices =
            onnx_SparseTensorProto_has_indices(message)
                ? read_tensor(onnx_SparseTensorProto_indices(message))
                : ConstantTensor{TensorType{DataType::i64, {Dim(0)}}, make_weight({})};
        return sparse_tensors_.dense(values, indices, repeated(onnx_SparseTensorProto_dims, message));
    }

    std::vector<SourceNode> read_nodes(std::span<const onnx_NodeProto* const> messages) {
        expect_few_nodes(node_count_ += messages.size());
        std::vector<SourceNode> nodes;
        nodes.reserve(messages.size());
        for (const auto* message : messages) nodes.push_back(read_node(message, nodes.size()));
        return nodes;
    }

    SourceNode read_node(const onnx_NodeProto* message, std::size_t position) {
        SourceNode node{.name = text(onnx_NodeProto_name(message)),
                        .domain = domain_named(text(onnx_NodeProto_domain(message))),
                        .op_type = text(onnx_NodeProto_op_type(message)),
                        .inputs = texts(repeated(onnx_NodeProto_input, message)),
                        .outputs = texts(repeated(onnx_NodeProto_output, message)),
                        .overload = text(onnx_NodeProto_overload(message))};
        node.attributes = concerning(origin_of(node, position), [&] {
            return read_attributes(repeated(onnx_NodeProto_attribute, message));
        });
        if (node.domain.empty() && node.op_type == "Constant" && !node.attributes.contains("value")) {
            if (auto dense = node.attributes.extract("sparse_value"))
                node.attributes["value"] = dense.mapped();
        }
        return node;
    }

    SourceAttributes read_attributes(std::span<const onnx_AttributeProto* const> messages) {
        SourceAttributes attributes;
        for (const auto* message : messages) {
            const std::string name = text(onnx_AttributeProto_name(message));
            attributes[name] =
                concerning(concatenate("attribute '", name, "'"), [&] { return read_attribute(message); });
        }
        return attributes;
    }

    SourceAttribute read_attribute(const onnx_AttributeProto* message) {
        if (const upb_StringView name = onnx_AttributeProto_ref_attr_name(message); name.size > 0) {
            return AttributeReference{text(name)};
        }
        switch (onnx_AttributeProto_type(message)) {
            case onnx_AttributeProto_INT: return onnx_AttributeProto_i(message);
            case onnx_AttributeProto_FLOAT: return static_cast<double>(onnx_AttributeProto_f(message));
            case onnx_AttributeProto_STRING: return text(onnx_AttributeProto_s(message));
            case onnx_AttributeProto_TENSOR: return read_tensor(onnx_AttributeProto_t(message));
            case onnx_AttributeProto_INTS:
                return list<std::int64_t>(repeated(onnx_AttributeProto_ints, message));
            case onnx_AttributeProto_FLOATS:
                return list<double>(repeated(onnx_AttributeProto_floats, message));
            case onnx_AttributeProto_STRINGS: return texts(repeated(onnx_AttributeProto_strings, message));
            case onnx_AttributeProto_SPARSE_TENSOR:
                return read_tensor(onnx_AttributeProto_sparse_tensor(message));
            case onnx_AttributeProto_GRAPH: return read_body(onnx_AttributeProto_g(message));
            case onnx_AttributeProto_TYPE_PROTO: return element_number(onnx_AttributeProto_tp(message));
            case onnx_AttributeProto_UNDEFINED: fail(ErrorCode::invalid_model, "it does not say its type");
            default: fail(ErrorCode::unsupported, no_other_lists);
        }
    }

    template <typename To, typename From>
    static std::vector<To> list(std::span<const From> numbers) {
        return {numbers.begin(), numbers.end()};
    }

    static std::vector<std::string> texts(std::span<const upb_StringView> views) {
        std::vector<std::string> result(views.size());
        std::ranges::transform(views, result.begin(), text);
        return result;
    }

    Weight source_;
    ExternalData external_data_;
    SparseTensors sparse_tensors_;
    int depth_ = 0;
    std::size_t node_count_ = 0;
};

std::string_view describe_unreadable(std::string_view content) {
    // A model starts with its IR version, a small number in field 1.
    constexpr char ir_version_tag = 0x08;
    if (const auto description = describe_foreign_file(content)) return *description;
    if (!content.starts_with(ir_version_tag)) return "is not an ONNX model";
    if (content.size() > protobuf::largest_message) {
        return "is over 2 GiB, which is more than an ONNX file can hold. Save it with external data.";
    }
    return "is not a whole ONNX model: it is truncated, damaged or a tensor file. Download or export it "
           "again.";
}

/// Absent if the bytes are no whole binary model.
std::optional<SourceModel> parse_binary(const Weight& bytes, const ExternalData& data) {
    const protobuf::Arena arena;
    onnx_ModelProto* message = protobuf::made(onnx_ModelProto_new(arena.get()));
    const bool is_sound = protobuf::decode(bytes->bytes(), message, onnx__ModelProto_msg_init, arena);
    // Opsets follow the graph, so a file that is cut off just before them still parses.
    if (!is_sound || !onnx_ModelProto_has_graph(message) ||
        repeated(onnx_ModelProto_opset_import, message).empty()) {
        return std::nullopt;
    }
    return ModelReader(bytes, data).read(message);
}

}  // namespace

SourceModel parse_onnx_model(const std::string& subject, const Weight& bytes, const ExternalData& data,
                             bool is_named_as_text) {
    const std::string_view content = as_text(bytes->bytes());
    std::optional<SourceModel> model = concerning(subject, [&] { return parse_binary(bytes, data); });
    if (!model &&
        (text_form::looks_like_a_model(content) || (is_named_as_text && !describe_foreign_file(content)))) {
        model = concerning(subject, [&] { return text_form::parse_model(content, data); });
    }
    if (!model) fail(ErrorCode::invalid_model, subject, ' ', describe_unreadable(content));
    for (std::size_t position = 0; position < model->nodes.size(); ++position) {
        model->nodes[position].name = origin_of(model->nodes[position], position).name;
    }
    return std::move(*model);
}

bool is_named_as_text(const std::filesystem::path& file) {
    return file.extension() == ".onnxtxt" || file.extension() == ".onnxtext";
}

}  // namespace backplane::core
