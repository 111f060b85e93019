#include "runtime/model.hpp"

#include <backplane/graph/text.hpp>
#include <backplane/suggestion.hpp>

#include "import/growing_state.hpp"
#include "import/lowering/custom_operators.hpp"
#include "runtime/operator_catalog.hpp"

namespace backplane::core {
namespace {

Port port_of(const Declaration& declared) {
    Port port{declared.name, declared.element, std::nullopt, declared.is_sequence, declared.is_optional};
    const std::optional<Shape>& shape = declared.shape;
    if (!shape) return port;
    port.shape.emplace();
    for (const Dim& dim : *shape) {
        port.shape->push_back(dim.is_constant() ? Dimension{dim.offset(), {}}
                                                : Dimension{{}, concatenate(dim)});
    }
    return port;
}

void check_tensor(const Declaration& input, DataType element, const Integers& shape) {
    if (input.element && element != *input.element) {
        fail(ErrorCode::invalid_argument, "input '", input.name, "' has type ", element,
             ", but the model takes ", *input.element);
    }
    if (!input.shape || input.is_sequence) return;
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

void fix_input(SourceModel& source, std::string_view input, const ConstantTensor& tensor) {
    const auto declared =
        source.inputs.begin() + static_cast<std::ptrdiff_t>(find_port(source.inputs, input, "input"));
    if (declared->is_sequence || declared->is_optional)
        fail(ErrorCode::unsupported, "input '", input, "' is no tensor, and cannot be a constant");
    const Integers shape = evaluate(tensor.type.shape, {});
    check_tensor(*declared, tensor.type.element, shape);
    Substitution sizes;
    for (const auto& [symbol, size] : bind_input_symbols({*declared}, {shape})) sizes.emplace(symbol, size);
    source.initializers.emplace(declared->name, tensor);
    source.inputs.erase(declared);
    for (std::vector<Declaration>* ports : {&source.inputs, &source.outputs}) {
        for (Declaration& port : *ports) {
            if (!port.shape || port.is_sequence || port.is_optional) continue;
            for (Dim& dim : *port.shape) dim = substitute(dim, sizes);
        }
    }
}

}  // namespace

Model::Model(const SourceModel& source)
    : Model(scope_of(source), {std::make_shared<const Original>(source)}) {}

Model::Model(Scope scope, Provenance provenance)
    : scope_(std::make_shared<const Scope>(std::move(scope))),
      provenance_(std::move(provenance)),
      is_linked_(scope_->custom || custom_operators_of(*scope_->model).empty()) {
    if (!is_linked_) {
        lowered_ = NeedsSpecialization("the model has custom operators. Link it with a runtime first", {});
        return;
    }
    const Span span("lower");
    try {
        lowered_ = lower(*scope_);
    } catch (const NeedsSpecialization& need) {
        lowered_ = need;
    }
}

Model Model::link(OperatorCatalog& catalog) const {
    if (is_linked_) return *this;
    Scope scope = *scope_;
    scope.custom = look_up_operators(*scope.model, catalog);
    expect_known_operators(scope);
    Model linked(std::move(scope), provenance_);
    linked.carry(carried_once_linked_);
    return linked;
}

void Model::carry(CarriedNames pairs) {
    if (!is_linked_) {
        carried_once_linked_ = std::move(pairs);
    } else if (!pairs.empty()) {
        *this = carrying(pairs);
    }
}

Model Model::fixing(std::span<const NamedTensor> constants) const {
    SourceModel source = *scope_->model;
    for (const auto& [input, tensor] : constants) fix_input(source, input, tensor);
    return changed_to(std::move(source));
}

Model Model::forgetting_shapes() const {
    SourceModel source = *scope_->model;
    for (std::vector<Declaration>* ports : {&source.inputs, &source.outputs}) {
        for (Declaration& port : *ports) port.shape.reset();
    }
    Model lenient = changed_to(std::move(source));
    lenient.provenance_.precompiled.reset();
    return lenient;
}

Model Model::changed_to(SourceModel source) const {
    Scope scope = scope_of_normalized(std::move(source));
    scope.custom = scope_->custom;
    Model changed(std::move(scope), {nullptr, precompiled()});
    changed.carry(carried_names());
    return changed;
}

CarriedNames Model::carried_names() const {
    if (!is_linked_) return carried_once_linked_;
    CarriedNames names;
    for (const Carried& carried : scope_->carried)
        names.emplace_back(scope_->outputs[carried.output].name, scope_->model->inputs[carried.input].name);
    return names;
}

Model Model::carrying(const CarriedNames& pairs) const {
    if (!scope_->carried.empty() && (pairs.empty() || pairs == carried_names())) return *this;
    if (!scope_->carried.empty()) fail(ErrorCode::invalid_argument, "the model carries other state already");
    const Piece* piece = std::get_if<Piece>(&lowered_);
    const std::vector<Carried> growing =
        piece != nullptr ? find_growing(*scope_, *piece) : std::vector<Carried>();
    Scope scope = *scope_;
    if (pairs.empty()) scope.carried = growing;
    for (const auto& [output, input] : pairs) {
        const Carried asked{find_port(scope.outputs, output, "output"),
                            find_port(scope.model->inputs, input, "input")};
        const Declaration& declared = scope.model->inputs[asked.input];
        if (declared.is_sequence || declared.is_optional)
            fail(ErrorCode::unsupported, "input '", input, "' is no tensor, and cannot be carried");
        for (const Carried& earlier : scope.carried) {
            if (earlier.input == asked.input || earlier.output == asked.output)
                fail(ErrorCode::invalid_argument, "output '", output, "' or input '", input,
                     "' is carried twice");
        }
        const auto same = std::ranges::find_if(growing, [&](const Carried& found) {
            return found.output == asked.output && found.input == asked.input;
        });
        scope.carried.push_back(same != growing.end() ? *same : asked);
    }
    if (scope.carried.empty() && (piece == nullptr || !piece->is_whole())) {
        fail(ErrorCode::unsupported,
             "state cannot grow in place in a model whose shapes depend on a run's values. Name the pairs to "
             "carry");
    }
    if (scope.carried.empty())
        fail(ErrorCode::not_found, "no output was found that extends an input. Name the pairs to carry");
    return {std::move(scope), provenance_};
}

std::string Model::text() const {
    if (const auto* need = std::get_if<NeedsSpecialization>(&lowered_)) throw NeedsSpecialization(*need);
    const auto& piece = std::get<Piece>(lowered_);
    return to_text(piece.graph) + (piece.next ? "What follows is lowered when a run reaches it.\n" : "");
}

Signature Model::signature() const {
    const Piece* piece = std::get_if<Piece>(&lowered_);
    // Only lowering tells whether a Dropout is switched on.
    Signature signature{.draws_random_numbers = piece != nullptr && !piece->next
                                                    ? piece->random_state.has_value()
                                                    : draws_random_numbers(*scope_->model)};
    std::ranges::transform(scope_->model->inputs, std::back_inserter(signature.inputs), port_of);
    const bool is_whole = piece != nullptr && piece->is_whole();
    for (Declaration output : scope_->outputs) {
        if (is_whole) {
            const TensorType& type = piece->graph.type(piece->graph.outputs[signature.outputs.size()]);
            output.element = type.element;
            output.shape = type.shape;
        }
        for (const Carried& carried : scope_->carried) {
            if (carried.output != signature.outputs.size() || !carried.growing_axis) continue;
            Dim& length = output.shape.value()[*carried.growing_axis];
            length = length + scope_->model->inputs[carried.input].shape.value()[*carried.growing_axis];
        }
        signature.outputs.push_back(port_of(output));
    }
    for (const Carried& carried : scope_->carried)
        signature.inputs[carried.input].carried = signature.outputs[carried.output].carried = true;
    return signature;
}

std::shared_ptr<const CustomOperators> look_up_operators(const SourceModel& model, OperatorCatalog& catalog) {
    const auto custom = std::make_shared<CustomOperators>();
    for (const std::string& name : custom_operators_of(model)) {
        if (std::optional<OperatorSource> source = catalog.find(name))
            custom->emplace(name, std::move(*source));
    }
    return custom;
}

std::size_t find_port(const std::vector<Declaration>& ports, std::string_view name, std::string_view kind) {
    const auto found = std::ranges::find(ports, name, &Declaration::name);
    if (found != ports.end()) return found - ports.begin();
    std::vector<std::string_view> names;
    std::string listed;
    for (const Declaration& port : ports) {
        names.emplace_back(port.name);
        listed += concatenate(listed.empty() ? "'" : ", '", port.name, "'");
    }
    fail(ErrorCode::not_found, "the model has no ", kind, " '", name, "'.", suggestion_for(name, names),
         " It has ", listed.empty() ? "none" : listed);
}

std::set<std::string> input_symbols(const std::vector<Declaration>& inputs) {
    std::set<std::string> symbols;
    for (const Declaration& input : inputs) {
        for (const Dim& dim : input.shape.value_or(Shape())) collect_symbols(dim, symbols);
    }
    return symbols;
}

void expect_input_symbol(const std::vector<Declaration>& inputs, const std::string& symbol) {
    const std::set<std::string> symbols = input_symbols(inputs);
    if (symbols.contains(symbol)) return;
    fail(ErrorCode::not_found, "the inputs have no dimension '", symbol, "'.",
         suggestion_for(symbol, symbols), " They have ", list_text(symbols));
}

void check_input(const Declaration& input, ValueKind kind, std::span<const SharedTensor> tensors) {
    const ValueKind declared = input.is_sequence ? ValueKind::sequence : ValueKind::tensor;
    if (kind != declared && (kind != ValueKind::nothing || !input.is_optional)) {
        fail(ErrorCode::invalid_argument, "input '", input.name, "' is ", kind_text(kind),
             ", but the model takes ", kind_text(declared));
    }
    if (!tensors.empty()) check_tensor(input, tensors.front()->element, tensors.front()->shape);
}

SymbolValues bind_input_symbols(const std::vector<Declaration>& inputs, const std::vector<Integers>& shapes) {
    SymbolValues values;
    std::map<std::string_view, std::string_view> sources;
    for (std::size_t index = 0; index < inputs.size(); ++index) {
        const Declaration& input = inputs[index];
        if (input.is_sequence || input.is_optional || shapes[index].empty()) continue;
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
