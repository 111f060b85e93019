
#include "api/handles.hpp"
#include "api/stored_tensors.hpp"
#include "import/external_data.hpp"
#include "import/mapped_file.hpp"

using namespace backplane;
using namespace backplane::core;

namespace {

ConstantTensor constant_of(const bp_tensor* handle) {
    const SharedTensor& tensor = required(handle, "tensor").tensor;
    if (!is_host_accessible(tensor->buffer)) {
        fail(ErrorCode::invalid_argument, "a constant must be in host memory. Copy the tensor there first");
    }
    return to_stored(tensor);
}

template <typename Container>
Container values_of(const bp_attribute& attribute) {
    const auto* first = static_cast<const Container::value_type*>(attribute.values);
    const auto values = required_array(first, attribute.count, "values");
    return {values.begin(), values.end()};
}

SourceAttribute attribute_from(const bp_attribute& attribute) {
    switch (attribute.kind) {
        case BP_ATTRIBUTE_INTEGER:
            return required(static_cast<const std::int64_t*>(attribute.values), "values");
        case BP_ATTRIBUTE_REAL: return required(static_cast<const double*>(attribute.values), "values");
        case BP_ATTRIBUTE_TEXT: return values_of<std::string>(attribute);
        case BP_ATTRIBUTE_INTEGERS: return values_of<Integers>(attribute);
        case BP_ATTRIBUTE_REALS: return values_of<std::vector<double>>(attribute);
        case BP_ATTRIBUTE_TEXTS:
            return from_c(bp_strings{static_cast<const char* const*>(attribute.values), attribute.count});
        case BP_ATTRIBUTE_TENSOR: return constant_of(static_cast<const bp_tensor*>(attribute.values));
        case BP_ATTRIBUTE_GRAPH:
            return std::make_shared<const SourceGraph>(
                required(static_cast<const bp_builder*>(attribute.values), "values").source);
        default:
            fail(ErrorCode::invalid_argument, "attribute '", attribute.name, "' is of unknown kind ",
                 attribute.kind);
    }
}

std::string domain_of(const char* domain) {
    const std::string_view name = optional_text(domain);
    return std::string(name == "ai.onnx" ? "" : name);
}

SourceNode node_from(const bp_node& given) {
    SourceNode node{.name = optional_text(given.name),
                    .domain = domain_of(given.domain),
                    .op_type = required_text(given.op_type, "op_type"),
                    .inputs = from_c(given.inputs),
                    .outputs = from_c(given.outputs)};
    for (const bp_attribute& attribute :
         required_array(given.attributes, given.attribute_count, "attributes")) {
        const char* name = required_text(attribute.name, "name");
        if (!node.attributes.emplace(name, attribute_from(attribute)).second) {
            fail(ErrorCode::invalid_argument, "attribute '", name, "' is given twice");
        }
    }
    return node;
}

Dim dim_from(const bp_dimension& dimension, const std::string& input) {
    if (dimension.symbol == nullptr ? dimension.size < 0 : *dimension.symbol == '\0') {
        fail(ErrorCode::invalid_argument, "each dimension of input '", input,
             "' needs a symbol or a size of at least 0");
    }
    return dimension.symbol != nullptr ? Dim::symbol(dimension.symbol) : Dim(dimension.size);
}

SourceModel& source_of(bp_builder* builder) {
    return required(builder, "builder").source;
}

/// The name of an input or a constant that is about to be added.
std::string new_name(const SourceModel& source, const char* name) {
    std::string text = required_text(name, "name");
    if (text.empty()) fail(ErrorCode::invalid_argument, "an input or a constant needs a name");
    if (source.initializers.contains(text) ||
        std::ranges::count(source.inputs, text, &Declaration::name) != 0) {
        fail(ErrorCode::invalid_argument, "the model already has an input or a constant called '", text, "'");
    }
    return text;
}

}  // namespace

bp_code bp_model_load(const char* path, bp_model** model, const bp_sink* error) {
    return give_handle(model, error, [&] {
        const std::filesystem::path file = required_text(path, "path");
        return Model::parse(concatenate("model '", path, "'"), map_file(file, "model"),
                            ExternalData(file.parent_path()), is_named_as_text(file));
    });
}

bp_code bp_model_parse(const void* bytes, size_t size, bp_loan loan, const char* data_folder,
                       bp_model** model, const bp_sink* error) {
    Loan lent(loan);
    return give_handle(model, error, [&] {
        const auto content = required_array(static_cast<const std::byte*>(bytes), size, "bytes");
        std::optional<std::filesystem::path> folder;
        if (data_folder != nullptr) folder = data_folder;
        return Model::parse("the model", std::make_shared<const LentWeight>(content, lent.share()),
                            ExternalData(folder), false);
    });
}

bp_code bp_model_carry(const bp_model* model, const bp_carry* pairs, size_t count, bp_model** stateful,
                       const bp_sink* error) {
    return give_handle(stateful, error,
                       [&] { return required(model, "model").model.carrying(names_from(pairs, count)); });
}

bp_code bp_model_fix_input(const bp_model* model, const char* name, const bp_tensor* tensor, bp_model** fixed,
                           const bp_sink* error) {
    return give_handle(fixed, error, [&] {
        return required(model, "model").model.fixing(&required(name, "name"), constant_of(tensor));
    });
}

void bp_model_release(bp_model* model) {
    delete model;
}

bp_code bp_model_signature(const bp_model* model, const bp_record_writer* writer, const bp_sink* error) {
    return give_record(writer, error, [&] { return required(model, "model").model.signature(); });
}

bp_code bp_model_text(const bp_model* model, const bp_record_writer* writer, const bp_sink* error) {
    return give_record(writer, error, [&] { return GraphText{required(model, "model").model.text()}; });
}

bp_code bp_builder_create(int64_t opset, bp_builder** builder, const bp_sink* error) {
    return give_handle(builder, error,
                       [&] { return SourceModel{{}, {{"", opset}, {std::string(own_domain), 1}}}; });
}

void bp_builder_release(bp_builder* builder) {
    delete builder;
}

bp_code bp_builder_import_domain(bp_builder* builder, const char* domain, int64_t version,
                                 const bp_sink* error) {
    return guarded(error,
                   [&] { source_of(builder).opsets[domain_of(required_text(domain, "domain"))] = version; });
}

bp_code bp_builder_add_input(bp_builder* builder, const char* name, bp_data_type element,
                             const bp_dimension* shape, size_t rank, const bp_sink* error) {
    return guarded(error, [&] {
        SourceModel& source = source_of(builder);
        Declaration input{new_name(source, name), info(static_cast<DataType>(element)).type, Shape()};
        for (const bp_dimension& dimension : required_array(shape, rank, "shape")) {
            input.shape->push_back(dim_from(dimension, input.name));
        }
        source.inputs.push_back(std::move(input));
    });
}

bp_code bp_builder_add_constant(bp_builder* builder, const char* name, const bp_tensor* tensor,
                                const bp_sink* error) {
    return guarded(error, [&] {
        SourceModel& source = source_of(builder);
        source.initializers.emplace(new_name(source, name), constant_of(tensor));
    });
}

bp_code bp_builder_add_node(bp_builder* builder, const bp_node* node, const bp_sink* error) {
    return guarded(
        error, [&] { source_of(builder).nodes.push_back(node_from(read_sized(&required(node, "node")))); });
}

bp_code bp_builder_add_output(bp_builder* builder, const char* name, const bp_sink* error) {
    return guarded(error,
                   [&] { source_of(builder).outputs.push_back({.name = required_text(name, "name")}); });
}

bp_code bp_builder_build(const bp_builder* builder, bp_model** model, const bp_sink* error) {
    return give_handle(model, error, [&] { return Model(required(builder, "builder").source); });
}
