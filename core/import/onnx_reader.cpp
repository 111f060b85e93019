#include "import/foreign_files.hpp"
#include "import/messages.hpp"
#include "import/onnx_types.hpp"
#include "import/protobuf.hpp"
#include "import/tensor_proto.hpp"

namespace backplane::core {
namespace {

using protobuf::repeated;
using protobuf::text;

std::string domain_named(upb_StringView name) {
    return text(name) == "ai.onnx" ? "" : text(name);
}

/// Exporters also write -1, "?" or "None" for a dimension that they know nothing about.
Dim read_dimension(const onnx_TensorShapeProto_Dimension* dimension, std::string own_symbol) {
    const std::int64_t size = onnx_TensorShapeProto_Dimension_dim_value(dimension);
    if (onnx_TensorShapeProto_Dimension_has_dim_value(dimension) && size >= 0) return size;
    std::string name = text(onnx_TensorShapeProto_Dimension_dim_param(dimension));
    const bool is_placeholder = name.empty() || name == "?" || name == "None" || name == "-1";
    return Dim::symbol(is_placeholder ? std::move(own_symbol) : std::move(name));
}

void read_type(const onnx_TypeProto* type, Declaration& declaration) {
    if (type == nullptr || onnx_TypeProto_value_case(type) == onnx_TypeProto_value_NOT_SET) return;
    const onnx_TypeProto_Tensor* tensor = onnx_TypeProto_tensor_type(type);
    if (tensor == nullptr) {
        fail(ErrorCode::unsupported, "sequences, maps, optionals and sparse tensors are not supported");
    }
    if (const std::int32_t element = onnx_TypeProto_Tensor_elem_type(tensor); element != 0) {
        declaration.element = data_type_from_onnx(element);
    }
    if (const onnx_TensorShapeProto* declared = onnx_TypeProto_Tensor_shape(tensor)) {
        Shape& shape = declaration.shape.emplace();
        for (const auto* dimension : repeated(onnx_TensorShapeProto_dim, declared)) {
            shape.push_back(read_dimension(dimension, concatenate(declaration.name, "_dim", shape.size())));
        }
    }
}

Declaration read_declaration(const onnx_ValueInfoProto* message, std::string_view role) {
    Declaration declaration{text(onnx_ValueInfoProto_name(message))};
    concerning(concatenate(role, " '", declaration.name, "'"),
               [&] { read_type(onnx_ValueInfoProto_type(message), declaration); });
    return declaration;
}

/// Turns parsed messages, which point into `source`, into a `SourceModel`.
class ModelReader {
public:
    ModelReader(Weight source, std::optional<std::filesystem::path> data_folder)
        : source_(std::move(source)), external_data_(std::move(data_folder)) {}

    SourceModel read(const onnx_ModelProto* message) {
        SourceModel model;
        for (const auto* opset : repeated(onnx_ModelProto_opset_import, message)) {
            model.opsets[domain_named(onnx_OperatorSetIdProto_domain(opset))] =
                onnx_OperatorSetIdProto_version(opset);
        }
        const onnx_GraphProto* graph = onnx_ModelProto_graph(message);
        if (!repeated(onnx_GraphProto_sparse_initializer, graph).empty()) {
            fail(ErrorCode::unsupported, "sparse initializers are not supported");
        }
        for (const auto* initializer : repeated(onnx_GraphProto_initializer, graph)) {
            const std::string name = text(onnx_TensorProto_name(initializer));
            model.initializers[name] =
                concerning(concatenate("initializer '", name, "'"), [&] { return read_tensor(initializer); });
        }
        for (const auto* input : repeated(onnx_GraphProto_input, graph)) {
            if (model.initializers.contains(text(onnx_ValueInfoProto_name(input)))) continue;
            model.inputs.push_back(read_declaration(input, "input"));
        }
        for (const auto* output : repeated(onnx_GraphProto_output, graph)) {
            model.outputs.push_back(read_declaration(output, "output"));
        }
        for (const auto* node : repeated(onnx_GraphProto_node, graph)) {
            model.nodes.push_back(read_node(node, model.nodes.size()));
        }
        return model;
    }

private:
    ConstantTensor read_tensor(const onnx_TensorProto* message) {
        expect(message != nullptr, "the tensor is missing");
        return decode_tensor_proto(message, source_, external_data_);
    }

    SourceNode read_node(const onnx_NodeProto* message, std::size_t position) {
        SourceNode node{.name = text(onnx_NodeProto_name(message)),
                        .domain = domain_named(onnx_NodeProto_domain(message)),
                        .op_type = text(onnx_NodeProto_op_type(message)),
                        .inputs = texts(repeated(onnx_NodeProto_input, message)),
                        .outputs = texts(repeated(onnx_NodeProto_output, message))};
        const Origin origin = origin_of(node, position);
        node.name = origin.name;
        for (const auto* attribute : repeated(onnx_NodeProto_attribute, message)) {
            // Only control flow has graphs, and lowering reports it together with other missing operators.
            if (onnx_AttributeProto_type(attribute) == onnx_AttributeProto_GRAPH) continue;
            const std::string name = text(onnx_AttributeProto_name(attribute));
            node.attributes[name] = concerning(concatenate(origin, ": attribute '", name, "'"),
                                               [&] { return read_attribute(attribute); });
        }
        return node;
    }

    SourceAttribute read_attribute(const onnx_AttributeProto* message) {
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
            default: fail(ErrorCode::unsupported, "only numbers, texts and dense tensors are supported");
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
};

std::string_view describe_unreadable(std::string_view content) {
    // A model starts with its IR version, a small number in field 1.
    constexpr char ir_version_tag = 0x08;
    return describe_foreign_file(content).value_or(
        content.starts_with(ir_version_tag) ? "is not a whole ONNX model: it is truncated, damaged or a "
                                              "tensor file. Download or export it again."
                                            : "is not an ONNX model");
}

SourceModel parse_model(const std::string& subject, const Weight& bytes,
                        const std::optional<std::filesystem::path>& data_folder) {
    const protobuf::Arena arena;
    const onnx_ModelProto* message = protobuf::parse(onnx_ModelProto_parse_ex, bytes->bytes(), arena);
    // Opsets follow the graph, so a file that is cut off just before them still parses.
    if (message == nullptr || !onnx_ModelProto_has_graph(message) ||
        repeated(onnx_ModelProto_opset_import, message).empty()) {
        fail(ErrorCode::invalid_model, subject, ' ', describe_unreadable(as_text(bytes->bytes())));
    }
    return concerning(subject, [&] { return ModelReader(bytes, data_folder).read(message); });
}

}  // namespace

SourceModel read_onnx_model(const std::filesystem::path& file) {
    return parse_model(concatenate("model '", file.string(), "'"), map_file(file, "model"),
                       file.parent_path());
}

SourceModel parse_onnx_model(const Weight& bytes, const std::optional<std::filesystem::path>& data_folder) {
    return parse_model("the model", bytes ? bytes : make_weight({}), data_folder);
}

}  // namespace backplane::core
