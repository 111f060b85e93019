#include "runtime/model.hpp"

#include "import/messages.hpp"

namespace backplane::core {
namespace {

/// Pins and explanations need a name for every node.
SourceModel with_named_nodes(SourceModel source) {
    for (std::size_t index = 0; index < source.nodes.size(); ++index) {
        source.nodes[index].name = origin_of(source.nodes[index], index).name;
    }
    return source;
}

Port port_of(const std::string& name, std::optional<DataType> element, const std::optional<Shape>& shape) {
    Port port{name, element, std::nullopt};
    if (!shape) return port;
    port.shape.emplace();
    for (const Dim& dim : *shape) {
        port.shape->push_back(dim.is_constant() ? Dimension{dim.offset(), {}}
                                                : Dimension{{}, concatenate(dim)});
    }
    return port;
}

}  // namespace

Model::Model(SourceModel source)
    : source_(std::make_shared<const SourceModel>(with_named_nodes(std::move(source)))) {
    try {
        lowered_ = lower(*source_);
    } catch (const NeedsSpecialization& need) {
        lowered_ = need;
    }
}

const Graph& Model::graph() const {
    if (const auto* need = std::get_if<NeedsSpecialization>(&lowered_)) throw NeedsSpecialization(*need);
    return std::get<Graph>(lowered_);
}

Signature Model::signature() const {
    Signature signature;
    for (const Declaration& input : source_->inputs) {
        signature.inputs.push_back(port_of(input.name, input.element, input.shape));
    }
    const Graph* lowered = std::get_if<Graph>(&lowered_);
    for (std::size_t index = 0; index < source_->outputs.size(); ++index) {
        const Declaration& output = source_->outputs[index];
        const TensorType* type = lowered != nullptr ? &lowered->type(lowered->outputs[index]) : nullptr;
        signature.outputs.push_back(type != nullptr ? port_of(output.name, type->element, type->shape)
                                                    : port_of(output.name, output.element, output.shape));
    }
    return signature;
}

std::size_t find_port(const std::vector<Declaration>& ports, std::string_view name, std::string_view kind) {
    const auto found = std::ranges::find(ports, name, &Declaration::name);
    if (found != ports.end()) return found - ports.begin();
    std::string names;
    for (const Declaration& port : ports) names += concatenate(names.empty() ? "'" : ", '", port.name, "'");
    fail(ErrorCode::not_found, "the model has no ", kind, " '", name, "'. It has ",
         names.empty() ? "none" : names);
}

void check_input(const Declaration& input, DataType element, const Integers& shape) {
    if (input.element && element != *input.element) {
        fail(ErrorCode::invalid_argument, "input '", input.name, "' has type ", element,
             ", but the model takes ", *input.element);
    }
    if (!input.shape) return;
    if (shape.size() != input.shape->size()) {
        fail(ErrorCode::invalid_argument, "input '", input.name, "' has shape ", list_text(shape),
             " of rank ", shape.size(), ", but the model takes ", list_text(*input.shape), " of rank ",
             input.shape->size());
    }
    const auto fits = [](std::int64_t size, const Dim& dim) {
        return !dim.is_constant() || dim.offset() == size;
    };
    if (!std::ranges::equal(shape, *input.shape, fits)) {
        fail(ErrorCode::invalid_argument, "input '", input.name, "' has shape ", list_text(shape),
             ", but the model takes ", list_text(*input.shape));
    }
}

SymbolValues bind_input_symbols(const std::vector<Declaration>& inputs, const std::vector<Integers>& shapes) {
    SymbolValues values;
    std::map<std::string_view, std::string_view> sources;
    for (std::size_t index = 0; index < inputs.size(); ++index) {
        const Declaration& input = inputs[index];
        for (std::size_t axis = 0; input.shape && axis < input.shape->size(); ++axis) {
            const std::string* symbol = (*input.shape)[axis].as_symbol();
            if (symbol == nullptr) continue;
            const std::int64_t value = values.try_emplace(*symbol, shapes[index][axis]).first->second;
            const std::string_view source = sources.try_emplace(*symbol, input.name).first->second;
            if (value == shapes[index][axis]) continue;
            fail(ErrorCode::invalid_argument, "input '", input.name, "' has shape ", list_text(shapes[index]),
                 ", but '", *symbol, "' is ", value, " (from input '", source, "')");
        }
    }
    return values;
}

}  // namespace backplane::core
