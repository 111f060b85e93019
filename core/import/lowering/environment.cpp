#include "import/lowering/environment.hpp"

#include "import/messages.hpp"
#include "passes/passes.hpp"
#include "passes/rebuild.hpp"
#include "support/limits.hpp"

namespace backplane::core::lowering {

Environment::Environment(const Scope& scope, const Specialization& specialization)
    : scope_(scope), fixed_(specialization.symbols) {
    fixed_.insert(scope.fixed.begin(), scope.fixed.end());
    piece_.slot_count = scope.parameters.size();
    std::vector<ValueId> renamed(scope.known.values.size());
    for (SlotId slot = 0; slot < scope.parameters.size(); ++slot) {
        const auto told = specialization.parameters.find(slot);
        const ParameterFacts facts =
            told != specialization.parameters.end() ? told->second : ParameterFacts();
        if (const auto* value = std::get_if<ValueId>(&scope.parameters[slot])) {
            renamed[*value] = add_input(slot, scope.known.values[*value], facts);
            continue;
        }
        const auto& name = std::get<std::string>(scope.parameters[slot]);
        if (facts.kind != ValueKind::tensor) {
            define(name,
                   {facts.kind, {}, facts.kind == ValueKind::sequence ? std::optional(slot) : std::nullopt});
        } else if (facts.type) {
            define(name, binding_of(add_input(slot, {*facts.type, name}, facts)));
        } else {
            throw NeedsSpecialization(concatenate("only a run tells what input '", name, "' holds"), {});
        }
    }
    recompute_known(renamed);
    for (auto [key, binding] : scope.bindings) {
        for (ValueId& tensor : binding.tensors) tensor = renamed[tensor];
        bindings_.emplace(key, std::move(binding));
    }
}

ValueId Environment::add_input(SlotId slot, const Value& declared, const ParameterFacts& facts) {
    const TensorType type{declared.type.element, specialized(declared.type.shape)};
    ValueId value = builder_.input(declared.name, type);
    piece_.inputs.push_back(slot);
    slots_.emplace(value, slot);
    builder_.set_origins({{declared.name, "Input"}});
    if (facts.elements) {
        value = builder_.constant(type, facts.elements);
    } else if (facts.sizes) {
        value = builder_.apply(Op::dim, {}, {{"shape", type.shape}, {"values", specialized(*facts.sizes)}});
        value = builder_.cast(value, type.element);
    }
    return value;
}

void Environment::recompute_known(std::vector<ValueId>& renamed) {
    Graph known = scope_.known;
    for_each_dim(known, [&](Dim& dim) { dim = substitute(dim, fixed_); });
    for (const Node& node : known.nodes) {
        const Origin origin = node.origins.empty() ? Origin() : node.origins.front();
        const std::vector<ValueId> results =
            concerning(origin, [&] { return carry_over(builder_, known, node, renamed); });
        for (std::size_t index = 0; index < node.outputs.size(); ++index) {
            renamed[node.outputs[index]] = results[index];
            std::string& name = piece_.graph.values[results[index]].name;
            if (name.empty()) name = known.values[node.outputs[index]].name;
        }
    }
}

Shape Environment::specialized(Shape dims) const {
    for (Dim& dim : dims) dim = substitute(dim, fixed_);
    return dims;
}

const Binding* Environment::find(const BindingKey& key) const {
    const auto found = bindings_.find(key);
    return found != bindings_.end() ? &found->second : nullptr;
}

Binding Environment::read(const std::string& name) {
    if (name.empty()) return {};
    if (const Binding* bound = find(name)) return *bound;
    const ConstantTensor& initializer = scope_.model->initializers.at(name);
    const Binding constant = binding_of(concerning(concatenate("initializer '", name, "'"), [&] {
        return builder_.constant(initializer.type, initializer.elements);
    }));
    define(name, constant);
    return constant;
}

void Environment::define(const BindingKey& key, const Binding& binding) {
    if (binding.kind == ValueKind::sequence) tensors_in_sequences_ += binding.tensors.size();
    if (tensors_in_sequences_ > most_tensors_in_sequences) {
        fail(ErrorCode::unsupported, "the graph's sequences hold more than ", most_tensors_in_sequences,
             " tensors in all. Build a long sequence in a Loop");
    }
    bindings_.insert_or_assign(key, binding);
    const auto* name = std::get_if<std::string>(&key);
    if (name == nullptr || binding.kind != ValueKind::tensor) return;
    // Folding can give one value several names. It keeps the first.
    std::string& kept = piece_.graph.values[binding.tensors.front()].name;
    if (kept.empty()) kept = *name;
}

Enclosure Environment::enclose(const std::vector<BindingKey>& keys, std::span<const ValueId> awaited) {
    if (scope_.depth >= most_pieces_in_a_row) {
        fail(ErrorCode::unsupported, "the model has more than ", most_pieces_in_a_row,
             " steps in a row whose shapes only a run can tell");
    }
    std::vector<std::pair<BindingKey, Binding>> bound;
    for (const BindingKey& key : keys) {
        if (const Binding* binding = find(key)) bound.emplace_back(key, *binding);
    }
    Enclosure enclosure = lowering::enclose(builder_, bound, awaited);
    enclosure.scope.model = scope_.model;
    enclosure.scope.custom = scope_.custom;
    enclosure.scope.depth = scope_.depth + 1;
    enclosure.scope.fixed = fixed_;
    return enclosure;
}

std::optional<SlotId> Environment::parameter_of(ValueId value) const {
    const auto found = slots_.find(value);
    if (found == slots_.end() || found->second >= scope_.parameters.size()) return std::nullopt;
    return found->second;
}

ValueId Environment::random_state() {
    if (!random_state_) {
        random_state_ = builder_.input("random state", {DataType::u64, {2}});
        piece_.random_state = piece_.inputs.emplace_back(add_slot());
    }
    return *random_state_;
}

SlotId Environment::add_output(ValueId value) {
    piece_.graph.outputs.push_back(value);
    return piece_.outputs.emplace_back(add_slot());
}

Reference Environment::refer_to(const Binding& binding) {
    if (binding.parameter) return {{*binding.parameter}};
    Reference reference{.gathers = binding.kind == ValueKind::sequence};
    for (const ValueId tensor : binding.tensors) {
        if (!slots_.contains(tensor)) slots_.emplace(tensor, add_output(tensor));
        reference.slots.push_back(slots_.at(tensor));
    }
    return reference;
}

Piece Environment::finish() && {
    piece_.graph = remove_dead_nodes(std::move(piece_.graph));
    return std::move(piece_);
}

}  // namespace backplane::core::lowering
