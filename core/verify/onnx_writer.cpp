#include "verify/onnx_writer.hpp"

#include <backplane/graph/operations.hpp>

#include "import/onnx_types.hpp"
#include "import/protobuf.hpp"
#include "import/source_model.hpp"

namespace backplane::core {
namespace {

using protobuf::made;

constexpr std::int64_t ir_version = 10;
constexpr std::int64_t default_opset = 21;

class UniqueNames {
public:
    std::string take(const std::string& wish) {
        std::string name = wish;
        while (name.empty() || !taken_.insert(name).second) {
            name = concatenate(wish.empty() ? "value" : wish, '_', ++last_number_);
        }
        return name;
    }

private:
    std::set<std::string> taken_;
    std::size_t last_number_ = 0;
};

std::string dim_text(const Dim& dim) {
    return dim.is_constant() ? concatenate(dim.offset()) : *dim.as_symbol();
}

class ModelWriter {
public:
    explicit ModelWriter(const Graph& graph) : graph_(graph) {
        UniqueNames names;
        value_names_.reserve(graph.values.size());
        for (const Value& value : graph.values) value_names_.push_back(copy(names.take(value.name)));
    }

    std::string serialize() && {
        onnx_ModelProto* model = made(onnx_ModelProto_new(arena()));
        onnx_ModelProto_set_ir_version(model, ir_version);
        onnx_ModelProto_set_producer_name(model, copy("Backplane"));
        import_opset(model, "", default_opset);
        import_opset(model, own_domain, 1);
        write_graph(made(onnx_ModelProto_mutable_graph(model, arena())));
        std::size_t size = 0;
        const char* bytes = made(onnx_ModelProto_serialize(model, arena(), &size));
        return {bytes, size};
    }

private:
    [[nodiscard]] upb_Arena* arena() const { return arena_.get(); }

    /// A message only points to its strings.
    [[nodiscard]] upb_StringView copy(std::string_view text) const {
        auto* characters = static_cast<char*>(made(upb_Arena_Malloc(arena(), text.size() + 1)));
        return {characters, text.copy(characters, text.size())};
    }

    void import_opset(onnx_ModelProto* model, std::string_view domain, std::int64_t version) const {
        onnx_OperatorSetIdProto* opset = made(onnx_ModelProto_add_opset_import(model, arena()));
        onnx_OperatorSetIdProto_set_domain(opset, copy(domain));
        onnx_OperatorSetIdProto_set_version(opset, version);
    }

    void write_graph(onnx_GraphProto* message) {
        onnx_GraphProto_set_name(message, copy("subgraph"));
        for (const ValueId input : graph_.inputs)
            declare(made(onnx_GraphProto_add_input(message, arena())), input);
        for (const Node& node : graph_.nodes) {
            if (node.op == Op::constant) {
                write_constant(made(onnx_GraphProto_add_initializer(message, arena())), node);
            } else {
                write_node(made(onnx_GraphProto_add_node(message, arena())), node);
            }
        }
        for (const ValueId output : graph_.outputs) {
            declare(made(onnx_GraphProto_add_output(message, arena())), output);
        }
    }

    void declare(onnx_ValueInfoProto* message, ValueId value) const {
        onnx_ValueInfoProto_set_name(message, value_names_[value]);
        onnx_TypeProto* type = made(onnx_ValueInfoProto_mutable_type(message, arena()));
        onnx_TypeProto_Tensor* tensor = made(onnx_TypeProto_mutable_tensor_type(type, arena()));
        onnx_TypeProto_Tensor_set_elem_type(tensor, data_type_to_onnx(graph_.type(value).element));
        onnx_TensorShapeProto* shape = made(onnx_TypeProto_Tensor_mutable_shape(tensor, arena()));
        for (const Dim& dim : graph_.shape(value)) {
            onnx_TensorShapeProto_Dimension* dimension = made(onnx_TensorShapeProto_add_dim(shape, arena()));
            if (dim.is_constant()) {
                onnx_TensorShapeProto_Dimension_set_dim_value(dimension, dim.offset());
            } else {
                onnx_TensorShapeProto_Dimension_set_dim_param(dimension, copy(dim_text(dim)));
            }
        }
    }

    void write_constant(onnx_TensorProto* message, const Node& node) {
        const std::string_view elements = as_text(node.weight->bytes());
        weight_bytes_ += elements.size();
        if (weight_bytes_ > protobuf::largest_message) {
            fail(ErrorCode::unsupported, "its weights exceed the 2 GiB that an ONNX file holds");
        }
        const TensorType& type = graph_.type(node.output());
        onnx_TensorProto_set_name(message, value_names_[node.output()]);
        onnx_TensorProto_set_data_type(message, data_type_to_onnx(type.element));
        for (const Dim& dim : type.shape) made(onnx_TensorProto_add_dims(message, dim.offset(), arena()));
        onnx_TensorProto_set_raw_data(message, {elements.data(), elements.size()});
    }

    void write_node(onnx_NodeProto* message, const Node& node) {
        const std::string name = node.origins.empty() ? std::string(name_of(node)) : node.origins.back().name;
        onnx_NodeProto_set_name(message, copy(node_names_.take(name)));
        onnx_NodeProto_set_domain(message, copy(own_domain));
        onnx_NodeProto_set_op_type(message, copy(name_of(node)));
        for (const ValueId input : node.inputs)
            made(onnx_NodeProto_add_input(message, value_names_[input], arena()));
        for (const ValueId output : node.outputs) {
            made(onnx_NodeProto_add_output(message, value_names_[output], arena()));
        }
        for (const auto& [key, value] : node.attributes) {
            onnx_AttributeProto* attribute = made(onnx_NodeProto_add_attribute(message, arena()));
            onnx_AttributeProto_set_name(attribute, copy(key));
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

    int write(onnx_AttributeProto* message, const std::string& text) const {
        onnx_AttributeProto_set_s(message, copy(text));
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

    int write(onnx_AttributeProto* message, const Shape& dims) const {
        if (std::ranges::all_of(dims, &Dim::is_constant)) return write(message, evaluate(dims, {}));
        for (const Dim& dim : dims)
            made(onnx_AttributeProto_add_strings(message, copy(dim_text(dim)), arena()));
        return onnx_AttributeProto_STRINGS;
    }

    const Graph& graph_;
    protobuf::Arena arena_;
    std::vector<upb_StringView> value_names_;
    UniqueNames node_names_;
    std::size_t weight_bytes_ = 0;
};

}  // namespace

std::string serialize_as_onnx(const Graph& graph) {
    return ModelWriter(graph).serialize();
}

}  // namespace backplane::core
