#include "context_nodes.hpp"

#include <climits>

#include "graph_reader.hpp"

namespace backplane::ort {
namespace {

using Path = std::filesystem::path;

constexpr const char* context_op = "EPContext";
constexpr const char* context_domain = "com.microsoft";

template <typename T>
T attribute_or(const Ort::ConstNode& node, const char* name, T value) {
    Ort::ConstOpAttr attribute;
    if (node.GetAttributeByName(name, attribute).IsOK() && attribute != nullptr)
        Ort::ThrowOnError(attribute.GetValue(value));
    return value;
}

Ort::OpAttr number_attribute(const char* name, std::int64_t number) {
    return {name, &number, 1, ORT_OP_ATTR_INT};
}

Ort::OpAttr text_attribute(const char* name, std::string_view text) {
    if (text.size() > INT_MAX)
        fail(ErrorCode::unsupported, "a subgraph is too large to embed. Set ep.context_embed_mode to 0");
    return {name, text.data(), static_cast<int>(text.size()), ORT_OP_ATTR_STRING};
}

/// The compiled files lie beside it.
Path either_model(const Path& preferred, const Path& otherwise) {
    if (!preferred.empty()) return preferred;
    if (!otherwise.empty()) return otherwise;
    fail(ErrorCode::invalid_argument,
         "the model is in memory, so its compiled files have no folder. Set ep.context_file_path, or embed "
         "them");
}

}  // namespace

bool is_own_context_node(const Ort::ConstNode& node) {
    return node.GetOperatorType() == context_op && node.GetDomain() == context_domain &&
           attribute_or<std::string>(node, "source", "") == provider_name;
}

Model load_context_node(const Ort::ConstGraph& graph, const Ort::ConstNode& node,
                        const ContextOptions& options) {
    const auto content =
        std::make_shared<const std::string>(attribute_or<std::string>(node, "ep_cache_context", ""));
    if (attribute_or<std::int64_t>(node, "embed_mode", 1) != 0)
        return Model::parse_compiled(std::as_bytes(std::span(*content)), content);
    const Path file = Path(*content).lexically_normal();
    if (file.empty() || file.has_root_path() || *file.begin() == "..")
        fail(ErrorCode::invalid_model, "the compiled file '", *content, "' is outside the model's folder");
    return Model::load_compiled(either_model(graph.GetModelPath(), options.model_path).parent_path() / file);
}

WrittenContext write_context_node(const Session& session, const Ort::ConstGraph& graph, const Model& model,
                                  const std::string& name) {
    const ProviderOptions& options = session.options;
    std::string target = options.context.target;
    if (target.empty()) {
        const std::string device = session.runtime.resolve(options.placement.devices).id;
        target = device.substr(0, device.find(':'));
    }
    const Model compiled = precompile(session.runtime, model, {target}, options.compilation).model;

    std::vector<Ort::OpAttr> attributes;
    if (options.context.embeds) {
        attributes.push_back(text_attribute("ep_cache_context", compiled.serialize()));
    } else {
        Path file = either_model(options.context.model_path, graph.GetModelPath());
        file.replace_filename(concatenate(file.stem().string(), '_', name, ".bpc"));
        compiled.save(file);
        attributes.push_back(text_attribute("ep_cache_context", file.filename().string()));
    }
    const std::string node_name = options.context.name_prefix + name;
    attributes.push_back(number_attribute("embed_mode", options.context.embeds ? 1 : 0));
    attributes.push_back(number_attribute("main_context", 1));
    attributes.push_back(text_attribute("source", provider_name));
    attributes.push_back(text_attribute("ep_sdk_version", version()));
    attributes.push_back(text_attribute("hardware_architecture", target));
    attributes.push_back(text_attribute("partition_name", node_name));
    return {compiled, Ort::Node(context_op, context_domain, node_name, names_of(compiled.inputs()),
                                names_of(compiled.outputs()), attributes)};
}

}  // namespace backplane::ort
