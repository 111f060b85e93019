#include "export/serialize.hpp"

#include "import/onnx_types.hpp"
#include "import/protobuf.hpp"

namespace backplane::core::exporting {
namespace {

using protobuf::made;

constexpr std::int64_t ir_version = 10;
constexpr std::size_t largest_inline_tensor = 1024;

/// A message only points to its strings.
upb_StringView view(std::string_view text) {
    return {text.data(), text.size()};
}

void check_size(std::size_t bytes) {
    if (bytes <= protobuf::largest_message) return;
    fail(ErrorCode::unsupported, "its weights exceed the 2 GiB that an ONNX file holds");
}

class ModelWriter {
public:
    ModelWriter(const ValueTypes& types, ExternalData::Files* files) : types_(types), files_(files) {}

    std::string serialize(const SourceModel& model) && {
        onnx_ModelProto* message = made(onnx_ModelProto_new(arena()));
        onnx_ModelProto_set_ir_version(message, ir_version);
        onnx_ModelProto_set_producer_name(message, view("Backplane"));
        for (const auto& [domain, version] : model.opsets) {
            onnx_OperatorSetIdProto* opset = made(onnx_ModelProto_add_opset_import(message, arena()));
            onnx_OperatorSetIdProto_set_domain(opset, view(domain));
            onnx_OperatorSetIdProto_set_version(opset, version);
        }
        write_graph(made(onnx_ModelProto_mutable_graph(message, arena())), model);
        std::size_t size = 0;
        const char* bytes = made(onnx_ModelProto_serialize(message, arena(), &size));
        check_size(size);
        return {bytes, size};
    }

private:
    [[nodiscard]] upb_Arena* arena() const { return arena_.get(); }

    [[nodiscard]] upb_StringView copy(std::string_view text) const {
        auto* characters = static_cast<char*>(made(upb_Arena_Malloc(arena(), text.size() + 1)));
        return {characters, text.copy(characters, text.size())};
    }

    void write_graph(onnx_GraphProto* message, const SourceGraph& graph) {
        onnx_GraphProto_set_name(message, view("subgraph"));
        for (const Declaration& input : graph.inputs) {
            declare(made(onnx_GraphProto_add_input(message, arena())), input);
        }
        std::set<std::string_view> outputs;
        for (const Declaration& output : graph.outputs) {
            declare(made(onnx_GraphProto_add_output(message, arena())), output);
            outputs.insert(output.name);
        }
        for (const auto& [name, tensor] : graph.initializers) {
            onnx_TensorProto* initializer = made(onnx_GraphProto_add_initializer(message, arena()));
            onnx_TensorProto_set_name(initializer, view(name));
            write_tensor(initializer, tensor);
        }
        for (const SourceNode& node : graph.nodes) {
            write_node(made(onnx_GraphProto_add_node(message, arena())), node);
            for (const std::string& result : node.outputs) {
                const auto type = types_.find(result);
                if (type == types_.end() || outputs.contains(result)) continue;
                declare(made(onnx_GraphProto_add_value_info(message, arena())),
                        declaration(result, type->second));
            }
        }
    }

    void declare(onnx_ValueInfoProto* message, const Declaration& value) const {
        onnx_ValueInfoProto_set_name(message, copy(value.name));
        onnx_TypeProto* type = made(onnx_ValueInfoProto_mutable_type(message, arena()));
        if (value.is_optional) {
            onnx_TypeProto_Optional* optional = made(onnx_TypeProto_mutable_optional_type(type, arena()));
            type = made(onnx_TypeProto_Optional_mutable_elem_type(optional, arena()));
        }
        if (value.is_sequence) {
            onnx_TypeProto_Sequence* sequence = made(onnx_TypeProto_mutable_sequence_type(type, arena()));
            type = made(onnx_TypeProto_Sequence_mutable_elem_type(sequence, arena()));
        }
        onnx_TypeProto_Tensor* tensor = made(onnx_TypeProto_mutable_tensor_type(type, arena()));
        if (value.element) onnx_TypeProto_Tensor_set_elem_type(tensor, data_type_to_onnx(*value.element));
        if (!value.shape) return;
        onnx_TensorShapeProto* shape = made(onnx_TypeProto_Tensor_mutable_shape(tensor, arena()));
        for (const Dim& dim : *value.shape) {
            onnx_TensorShapeProto_Dimension* dimension = made(onnx_TensorShapeProto_add_dim(shape, arena()));
            if (dim.is_constant()) {
                onnx_TensorShapeProto_Dimension_set_dim_value(dimension, dim.offset());
            } else {
                const std::string* symbol = dim.as_symbol();
                onnx_TensorShapeProto_Dimension_set_dim_param(
                    dimension, copy(symbol != nullptr ? *symbol : concatenate(dim)));
            }
        }
    }

    void write_tensor(onnx_TensorProto* message, const ConstantTensor& tensor) {
        onnx_TensorProto_set_data_type(message, data_type_to_onnx(tensor.type.element));
        for (const Dim& dim : tensor.type.shape) {
            made(onnx_TensorProto_add_dims(message, dim.offset(), arena()));
        }
        const std::string_view elements = as_text(tensor.elements->bytes());
        if (files_ != nullptr && elements.size() > largest_inline_tensor)
            return refer_to_file(message, tensor.elements);
        weight_bytes_ += elements.size();
        check_size(weight_bytes_);
        onnx_TensorProto_set_raw_data(message, view(elements));
    }

    void refer_to_file(onnx_TensorProto* message, const Weight& elements) {
        const std::string location = std::to_string(files_->size());
        files_->emplace(location, elements);
        onnx_TensorProto_set_data_location(message, onnx_TensorProto_EXTERNAL);
        onnx_StringStringEntryProto* entry = made(onnx_TensorProto_add_external_data(message, arena()));
        onnx_StringStringEntryProto_set_key(entry, view("location"));
        onnx_StringStringEntryProto_set_value(entry, copy(location));
    }

    void write_node(onnx_NodeProto* message, const SourceNode& node) {
        onnx_NodeProto_set_name(message, view(node.name));
        if (!node.domain.empty()) onnx_NodeProto_set_domain(message, view(node.domain));
        onnx_NodeProto_set_op_type(message, view(node.op_type));
        for (const std::string& input : node.inputs) {
            made(onnx_NodeProto_add_input(message, view(input), arena()));
        }
        for (const std::string& output : node.outputs) {
            made(onnx_NodeProto_add_output(message, view(output), arena()));
        }
        for (const auto& [key, value] : node.attributes) {
            onnx_AttributeProto* attribute = made(onnx_NodeProto_add_attribute(message, arena()));
            onnx_AttributeProto_set_name(attribute, view(key));
            const auto fill = [&](const auto& content) { return write(attribute, content); };
            onnx_AttributeProto_set_type(attribute, std::visit(fill, value));
        }
    }

    // These fill in an attribute and return its type.

    static int write(onnx_AttributeProto* message, std::int64_t number) {
        onnx_AttributeProto_set_i(message, number);
        return onnx_AttributeProto_INT;
    }

    static int write(onnx_AttributeProto* message, double number) {
        onnx_AttributeProto_set_f(message, static_cast<float>(number));
        return onnx_AttributeProto_FLOAT;
    }

    static int write(onnx_AttributeProto* message, const std::string& text) {
        onnx_AttributeProto_set_s(message, view(text));
        return onnx_AttributeProto_STRING;
    }

    int write(onnx_AttributeProto* message, const Integers& numbers) const {
        for (const std::int64_t number : numbers)
            made(onnx_AttributeProto_add_ints(message, number, arena()));
        return onnx_AttributeProto_INTS;
    }

    int write(onnx_AttributeProto* message, const std::vector<double>& numbers) const {
        for (const double number : numbers) {
            made(onnx_AttributeProto_add_floats(message, static_cast<float>(number), arena()));
        }
        return onnx_AttributeProto_FLOATS;
    }

    int write(onnx_AttributeProto* message, const std::vector<std::string>& texts) const {
        for (const std::string& text : texts)
            made(onnx_AttributeProto_add_strings(message, view(text), arena()));
        return onnx_AttributeProto_STRINGS;
    }

    int write(onnx_AttributeProto* message, const ConstantTensor& tensor) {
        write_tensor(made(onnx_AttributeProto_mutable_t(message, arena())), tensor);
        return onnx_AttributeProto_TENSOR;
    }

    int write(onnx_AttributeProto* message, const Body& body) {
        write_graph(made(onnx_AttributeProto_mutable_g(message, arena())), *body);
        return onnx_AttributeProto_GRAPH;
    }

    static int write(onnx_AttributeProto*, const AttributeReference&) {
        fail(ErrorCode::internal, "only a function can refer to an attribute");
    }

    const ValueTypes& types_;
    ExternalData::Files* files_;  ///< Null if all tensors are inline.
    protobuf::Arena arena_;
    std::size_t weight_bytes_ = 0;
};

SourceAttribute source_attribute(const auto& value) {
    return value;
}

SourceAttribute source_attribute(const Shape& dims) {
    if (std::ranges::all_of(dims, &Dim::is_constant)) return evaluate(dims, {});
    std::vector<std::string> texts;
    texts.reserve(dims.size());
    for (const Dim& dim : dims) texts.push_back(concatenate(dim));
    return texts;
}

}  // namespace

std::string serialize(const SourceModel& model, const ValueTypes& types) {
    return ModelWriter(types, nullptr).serialize(model);
}

std::string serialize_with_external_data(const SourceModel& model, ExternalData::Files& files) {
    return ModelWriter({}, &files).serialize(model);
}

SourceAttributes source_attributes(const Attributes& attributes) {
    SourceAttributes converted;
    for (const auto& [name, value] : attributes) {
        converted.emplace(name, std::visit([](const auto& held) { return source_attribute(held); }, value));
    }
    return converted;
}

}  // namespace backplane::core::exporting
