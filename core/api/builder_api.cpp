
#include "api/handles.hpp"
#include "api/stored_tensors.hpp"

using namespace backplane;
using namespace backplane::core;

namespace {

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
    return std::string(canonical_domain(optional_text(domain)));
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

Dim dim_from(const bp_dimension& dimension, std::string_view role, const std::string& owner,
             std::size_t axis) {
    if (dimension.symbol != nullptr)
        return Dim::symbol(*dimension.symbol != '\0' ? dimension.symbol : concatenate(owner, "_dim", axis));
    if (dimension.size >= 0) return dimension.size;
    fail(ErrorCode::invalid_argument, "each dimension of ", role, " '", owner,
         "' needs a symbol or a size of at least 0");
}

Declaration declaration_from(const bp_declaration* theirs, const char* role) {
    const bp_declaration given = read_sized(&required(theirs, role));
    Declaration declared{.name = required_text(given.name, "name"),
                         .is_sequence = given.is_sequence != 0,
                         .is_optional = given.is_optional != 0};
    if (given.element != 0) declared.element = info(static_cast<DataType>(given.element)).type;
    if (given.has_shape == 0) return declared;
    Shape& shape = declared.shape.emplace();
    for (const bp_dimension& dimension : required_array(given.shape, given.rank, "shape"))
        shape.push_back(dim_from(dimension, role, declared.name, shape.size()));
    return declared;
}

SourceModel& source_of(bp_builder* builder) {
    return required(builder, "builder").source;
}

/// The name of an input or a constant that is about to be added.
std::string new_name(const bp_builder& builder, const char* name) {
    std::string text = required_text(name, "name");
    if (text.empty()) fail(ErrorCode::invalid_argument, "an input or a constant needs a name");
    if (builder.source.initializers.contains(text) || builder.input_names.contains(text)) {
        fail(ErrorCode::invalid_argument, "the model already has an input or a constant called '", text, "'");
    }
    return text;
}

}  // namespace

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

bp_code bp_builder_add_input(bp_builder* builder, const bp_declaration* input, const bp_sink* error) {
    return guarded(error, [&] {
        SourceModel& source = source_of(builder);
        Declaration declared = declaration_from(input, "input");
        declared.name = new_name(*builder, declared.name.c_str());
        builder->input_names.insert(source.inputs.emplace_back(std::move(declared)).name);
    });
}

bp_code bp_builder_declare(bp_builder* builder, const bp_declaration* result, const bp_sink* error) {
    return guarded(error, [&] {
        const Declaration declared = declaration_from(result, "result");
        required(builder, "builder").results.insert_or_assign(declared.name, declared);
    });
}

bp_code bp_builder_add_constant(bp_builder* builder, const char* name, const bp_tensor* tensor,
                                const bp_sink* error) {
    return guarded(error, [&] {
        SourceModel& source = source_of(builder);
        source.initializers.emplace(new_name(*builder, name), constant_of(tensor));
    });
}

bp_code bp_builder_add_node(bp_builder* builder, const bp_node* node, const bp_sink* error) {
    return guarded(
        error, [&] { source_of(builder).nodes.push_back(node_from(read_sized(&required(node, "node")))); });
}

bp_code bp_builder_add_output(bp_builder* builder, const char* name, const bp_sink* error) {
    return guarded(error, [&] {
        SourceModel& source = source_of(builder);
        const auto declared = builder->results.find(required_text(name, "name"));
        source.outputs.push_back(declared != builder->results.end() ? declared->second : Declaration{name});
    });
}

bp_code bp_builder_build(const bp_builder* builder, bp_model** model, const bp_sink* error) {
    return give_handle(model, error, [&] { return Model(required(builder, "builder").source); });
}
