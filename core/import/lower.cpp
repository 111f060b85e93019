#include <ranges>
#include <unordered_set>

#include "import/growing_state.hpp"
#include "import/lowering/custom_operators.hpp"
#include "import/lowering/environment.hpp"
#include "import/lowering/unknown_elements.hpp"
#include "import/operator_lookup.hpp"
#include "import/trial.hpp"
#include "support/limits.hpp"

namespace backplane::core {
namespace {

using namespace lowering;

constexpr std::size_t most_symbols_in_a_size = 64;

/// A node whose outputs this piece's graph does not have. With neither work nor a reason, it reads another.
struct Deferred {
    const SourceNode* node;
    std::optional<HostWork> work;
    std::string reason;
    Prerequisites prerequisites;
};

template <typename Visit>
void for_each_read(const SourceNode& node, const Visit& visit) {
    std::ranges::for_each(node.inputs, visit);
    std::ranges::for_each(node.captures, visit);
}

/// Our own operations name the declared dimensions, which a specialisation may have replaced.
SourceNode with_dims_of(const Substitution& fixed, SourceNode node) {
    for (auto& attribute : node.attributes) {
        auto* texts = std::get_if<std::vector<std::string>>(&attribute.second);
        if (texts == nullptr) continue;
        for (std::string& text : *texts) {
            if (fixed.contains(text)) text = concatenate(fixed.at(text));
        }
    }
    return node;
}

class ScopeLowering final : Surroundings {
public:
    ScopeLowering(const Scope& scope, const Specialization& specialization)
        : scope_(scope),
          environment_(scope, specialization),
          ahead_(scope.nodes.rbegin(), scope.nodes.rend()) {}

    Piece run() && {
        while (!ahead_.empty()) {
            const SourceNode& node = *ahead_.back();
            ahead_.pop_back();
            doubting_guesses([&] { visit(node); });
        }
        const std::set<std::string> needed = drop_unneeded();
        ask_for_what_is_known_already();
        return deferred_.empty() ? last_piece() : piece_before(needed);
    }

    /// The scope has no parameters, so even the model's inputs come from `declared`.
    Trial try_each(const Declarations& declared) && {
        Trial trial;
        for (const Declaration& input : scope_.model->inputs) assume(input.name, declared);
        while (!ahead_.empty()) {
            const SourceNode& node = *ahead_.back();
            ahead_.pop_back();
            try {
                expect_known_within(node, *scope_.custom);
                visit(node);
                if (std::exchange(deferred_, {}).empty()) continue;
                trial.undecided.push_back(&node);
            } catch (const Error& error) {
                if (error.code() == ErrorCode::unsupported || guessed_.empty()) {
                    trial.refused.emplace(&node, error.what());
                } else {
                    trial.undecided.push_back(&node);
                }
            }
            for_each_read(node, [&](const std::string& name) { keep_alive(name); });
            for (const std::string& output : node.outputs) assume(output, declared);
        }
        for (const Declaration& output : scope_.outputs) keep_alive(output.name);
        trial.graph = std::move(environment_).finish().graph;
        return trial;
    }

private:
    FoldingBuilder& builder() { return environment_.builder(); }

    void assume(const std::string& name, const Declarations& declared) {
        const auto found = declared.find(name);
        if (found != declared.end() && is_typed_tensor(found->second)) {
            const TensorType type{found->second.element.value(), found->second.shape.value()};
            environment_.define(name, binding_of(builder().input(name, type)));
            unready_.erase(name);
        } else if (!name.empty()) {
            unready_.insert(name);
        }
    }

    void keep_alive(const std::string& name) {
        if (const Binding* binding = environment_.find(name)) environment_.refer_to(*binding);
    }

    void doubting_guesses(const auto& work) const {
        try {
            work();
        } catch (const Error& error) {
            if (guessed_.empty()) throw;
            throw NeedsSpecialization(
                concatenate(error.what(), ", unless one of ", list_text(guessed_), " is 0 or 1"),
                {.symbols = guessed_});
        }
    }

    void visit(const SourceNode& node) {
        bool is_ready = true;
        for_each_read(node,
                      [&](const std::string& name) { is_ready = is_ready && !unready_.contains(name); });
        if (!is_ready) return defer({&node});
        visited_ = &node;
        const Origin origin = origin_of(node);
        builder().set_origins({origin});
        try {
            concerning(origin, [&] { take(node, outcome_of(node)); });
        } catch (const NeedsSpecialization& need) {
            defer({&node, {}, need.what(), {.symbols = need.wants.symbols}});
        } catch (const UnknownElements& unknown) {
            const auto find = [&] { return prerequisites_of(builder(), unknown, operands_of(node)); };
            defer(
                {&node, {}, concatenate(origin, ": its shape or axes depend on "), concerning(origin, find)});
            deferred_.back().reason += describe(deferred_.back().prerequisites);
        }
    }

    Outcome outcome_of(const SourceNode& node) {
        std::vector<Binding> operands;
        operands.reserve(node.inputs.size());
        for (const std::string& name : node.inputs) operands.push_back(environment_.read(name));
        if (const std::optional<Structure> structure = find_structure(node)) {
            expect_opset_from(node, 1);
            expect(operands.size() <= structure->most_operands, "it has too many inputs");
            NodeContext context(builder(), *this, node, {});
            const auto enclose = [&] {
                return environment_.enclose({node.captures.begin(), node.captures.end()});
            };
            const auto captured = [&](const std::string& name) { return environment_.read(name); };
            Outcome outcome = structure->lower({node, context, std::move(operands), enclose, captured});
            context.expect_all_read();
            return outcome;
        }
        const bool is_identity = node.domain.empty() && node.op_type == "Identity" && operands.size() == 1;
        if (is_identity && operands.front().kind != ValueKind::tensor) return operands;
        if (node.domain == own_domain)
            return lower_tensors(with_dims_of(environment_.fixed(), node), operands);
        return lower_tensors(node, operands);
    }

    std::vector<Binding> lower_tensors(const SourceNode& node, const std::vector<Binding>& operands) {
        std::vector<std::optional<Tensor>> inputs(operands.size());
        for (std::size_t index = 0; index < operands.size(); ++index) {
            if (node.inputs[index].empty()) continue;
            expect(operands[index].kind == ValueKind::tensor, "'", node.inputs[index], "' is ",
                   kind_text(operands[index].kind), ", but must be a tensor");
            inputs[index].emplace(builder(), operands[index].tensors.front());
        }
        const Tensors results = results_of(node, std::move(inputs));
        std::vector<Binding> outputs;
        outputs.reserve(results.size());
        for (const Tensor& result : results) {
            expect_few_axes(result.rank());
            const auto is_intricate = [](const Dim& dim) {
                return is_larger_than(dim, most_symbols_in_a_size);
            };
            if (std::ranges::any_of(result.shape(), is_intricate))
                throw NeedsSpecialization("its shape is too intricate to keep symbolic", {});
            outputs.push_back(binding_of(result));
        }
        return outputs;
    }

    Tensors results_of(const SourceNode& node, std::vector<std::optional<Tensor>> inputs) {
        const std::optional<Operator> entry = find_operator(node);
        if (!entry) {
            if (!scope_.custom) expect_known_operators(scope_);
            return lower_custom(builder(), scope_.custom->at(full_name_of(node)), node, std::move(inputs));
        }
        expect_opset_from(node, entry->since);
        NodeContext context(builder(), *this, node, std::move(inputs));
        Tensors results = entry->lower(context);
        context.expect_all_read();
        return results;
    }

    void take(const SourceNode& node, Outcome outcome) {
        if (auto* work = std::get_if<HostWork>(&outcome)) {
            expect(node.outputs.size() <= 1 || !work->step.bodies.empty(), "it has too many outputs");
            defer({&node, std::move(*work)});
        } else if (const Body* body = std::get_if<Body>(&outcome)) {
            for (const SourceNode& inner : std::views::reverse((*body)->nodes)) ahead_.push_back(&inner);
        } else {
            define_outputs(node, std::get<std::vector<Binding>>(outcome));
        }
    }

    void define_outputs(const SourceNode& node, const std::vector<Binding>& results) {
        for (std::size_t index = 0; index < node.outputs.size(); ++index) {
            if (node.outputs[index].empty()) continue;
            if (index >= results.size()) refuse("output ", index, " ('", node.outputs[index], "')");
            environment_.define(node.outputs[index], results[index]);
        }
    }

    void defer(Deferred deferred) {
        unready_.insert(deferred.node->outputs.begin(), deferred.node->outputs.end());
        unready_.erase("");
        deferred_.push_back(std::move(deferred));
    }

    /// All the tensors that the node can find again when it starts over.
    std::vector<ValueId> operands_of(const SourceNode& node) {
        std::vector<ValueId> operands;
        const auto add = [&](const BindingKey& key) {
            if (const Binding* binding = environment_.find(key))
                operands.insert(operands.end(), binding->tensors.begin(), binding->tensors.end());
        };
        for_each_read(node, add);
        add(&node);
        return operands;
    }

    std::string describe(const Prerequisites& needed) {
        if (needed.values.empty()) return "the exact values of " + list_text(needed.symbols);
        std::vector<std::string> names;
        names.reserve(needed.values.size());
        for (const ValueId value : needed.values) names.push_back(builder().graph().values[value].name);
        return "the values of inputs " + list_text(names);
    }

    Tensors keep(const Tensors& tensors) override {
        if (visited_ == nullptr) refuse("a size that depends on data, in this graph,");
        if (const Binding* kept = environment_.find(visited_)) return tensors_of(builder(), kept->tensors);
        environment_.define(visited_, {ValueKind::sequence, ids_of(tensors)});
        return tensors;
    }

    Tensors call(const SourceGraph& body, const Tensors& arguments) override {
        expect(body.inputs.size() == arguments.size(), "a graph has ", body.inputs.size(),
               " inputs instead of ", arguments.size());
        for (std::size_t index = 0; index < arguments.size(); ++index)
            environment_.define(body.inputs[index].name, binding_of(arguments[index]));
        const SourceNode* caller = std::exchange(visited_, nullptr);
        lower_in_place(body);
        visited_ = caller;
        Tensors results;
        for (const Declaration& output : body.outputs) {
            const Binding result = environment_.read(output.name);
            expect(result.kind == ValueKind::tensor, "a graph's output '", output.name, "' is no tensor");
            results.emplace_back(builder(), result.tensors.front());
        }
        return results;
    }

    void lower_in_place(const SourceGraph& body) {
        for (const SourceNode& node : body.nodes) {
            concerning(origin_of(node), [&] {
                const Outcome outcome = outcome_of(node);
                if (std::holds_alternative<HostWork>(outcome)) refuse("work for the host in this graph");
                if (const Body* branch = std::get_if<Body>(&outcome)) return lower_in_place(**branch);
                define_outputs(node, std::get<std::vector<Binding>>(outcome));
            });
        }
    }

    Tensor random_state() override { return {builder(), environment_.random_state()}; }
    void note_guess(const Dim& size) override { collect_symbols(size, guessed_); }

    /// Gives the names that the outputs and the remaining nodes read.
    std::set<std::string> drop_unneeded() {
        std::set<std::string> needed;
        const auto need = [&](const std::string& name) {
            if (!name.empty()) needed.insert(name);
        };
        const auto is_needed = [&](const std::string& name) { return needed.contains(name); };
        const auto is_unneeded = [&](const Deferred& deferred) {
            return std::ranges::none_of(deferred.node->outputs, is_needed);
        };
        for (const Declaration& output : scope_.outputs) need(output.name);
        for (const Deferred& deferred : std::views::reverse(deferred_)) {
            if (!deferred.work && !is_unneeded(deferred)) for_each_read(*deferred.node, need);
        }
        std::erase_if(deferred_, is_unneeded);
        return needed;
    }

    /// Parameters and symbols have their values before this piece runs, so no node need wait for them.
    void ask_for_what_is_known_already() {
        Wants wants;
        std::string reason;
        for (const Deferred& deferred : deferred_) {
            const Prerequisites& needed = deferred.prerequisites;
            bool asks = !deferred.reason.empty() && needed.values.empty();
            if (asks) wants.symbols.insert(needed.symbols.begin(), needed.symbols.end());
            for (const ValueId value : needed.values) {
                const std::optional<SlotId> parameter = environment_.parameter_of(value);
                if (!parameter) continue;
                (needed.form == UnknownElements::Form::sizes ? wants.sizes : wants.numbers)
                    .insert(*parameter);
                asks = true;
            }
            if (asks && reason.empty()) reason = deferred.reason;
        }
        if (!reason.empty()) throw NeedsSpecialization(reason, std::move(wants));
    }

    Piece last_piece() {
        std::vector<Reference> results;
        for (const Declaration& output : scope_.outputs) {
            builder().set_origins({{output.name, "Output"}});
            const Binding result = environment_.read(output.name);
            for (const ValueId tensor : result.tensors) {
                const DataType computed = builder().element(tensor);
                expect(output.element.value_or(computed) == computed, "output '", output.name,
                       "' is declared as ", output.element.value_or(computed), ", but the model computes ",
                       computed);
            }
            const bool is_copied = scope_.copies_outputs && result.kind == ValueKind::tensor;
            results.push_back(is_copied ? Reference{{environment_.add_output(result.tensors.front())}}
                                        : environment_.refer_to(result));
        }
        Piece piece = std::move(environment_).finish();
        piece.results = std::move(results);
        return piece;
    }

    /// The piece that runs before the deferred nodes, which read the `needed` names.
    Piece piece_before(const std::set<std::string>& needed) {
        std::vector<BindingKey> keys(needed.begin(), needed.end());
        std::vector<ValueId> awaited;
        for (const Deferred& deferred : deferred_) {
            keys.emplace_back(deferred.node);
            awaited.insert(awaited.end(), deferred.prerequisites.values.begin(),
                           deferred.prerequisites.values.end());
        }
        auto [next, arguments] = environment_.enclose(keys, awaited);
        next.outputs = scope_.outputs;
        next.copies_outputs = scope_.copies_outputs;
        std::vector<Reference> results = refer_to(arguments);
        std::vector<HostStep> steps;
        for (Deferred& deferred : deferred_) {
            if (!deferred.work) {
                next.nodes.push_back(deferred.node);
                continue;
            }
            HostStep& step = steps.emplace_back(std::move(deferred.work->step));
            step.origin = origin_of(*deferred.node);
            step.operands = refer_to(deferred.work->operands);
            for (const std::string& output : deferred.node->outputs) {
                step.results.push_back(environment_.add_slot());
                if (!needed.contains(output)) continue;
                next.parameters.emplace_back(output);
                results.push_back({{step.results.back()}});
            }
        }
        Piece piece = std::move(environment_).finish();
        piece.steps = std::move(steps);
        piece.next = std::make_shared<const Scope>(std::move(next));
        piece.results = std::move(results);
        return piece;
    }

    std::vector<Reference> refer_to(const std::vector<Binding>& bindings) {
        std::vector<Reference> references;
        references.reserve(bindings.size());
        for (const Binding& binding : bindings) references.push_back(environment_.refer_to(binding));
        return references;
    }

    const Scope& scope_;
    Environment environment_;
    std::vector<const SourceNode*> ahead_;  ///< The next one last.
    std::vector<Deferred> deferred_;
    std::unordered_set<std::string> unready_;  ///< Their outputs.
    std::set<std::string> guessed_;            ///< The symbols of the sizes that were guessed.
    const SourceNode* visited_ = nullptr;      ///< Null inside a graph that it calls.
};

}  // namespace

Piece lower(const Scope& scope, const Specialization& specialization) {
    Piece piece = ScopeLowering(scope, specialization).run();
    take_spare_room(scope, specialization.symbols, piece);
    return piece;
}

Trial lower_on_trial(const std::shared_ptr<const SourceModel>& model,
                     const std::shared_ptr<const CustomOperators>& custom, const Declarations& declared) {
    Scope scope{.model = model, .custom = custom, .outputs = model->outputs};
    for (const SourceNode& node : model->nodes) scope.nodes.push_back(&node);
    return ScopeLowering(scope, {}).try_each(declared);
}

}  // namespace backplane::core
