#include <backplane/sdk/patterns.hpp>

#include "conformance/graphs.hpp"
#include "conformance/groups.hpp"
#include "conformance/offer.hpp"
#include "partition/fusion_rules.hpp"
#include "passes/custom_nodes.hpp"

// A plugin's kernels for its own operators are held to their decompositions, and to the patterns that its
// rules replace with them. Nothing says which operands an operator takes, so they are guessed: matrices of
// one shape.

namespace backplane::core::conformance {
namespace {

constexpr std::size_t most_operands = 3;
/// Of one pattern. If it has more, the seed picks them.
constexpr std::uint64_t most_forms = 32;

/// Squares come first, since they suit products too.
std::vector<Shape> guessed_shapes() {
    return {{n, n}, {n, m}, {16, 16}, {5, 67}, {0, 3}};
}

void for_each_guess(const std::function<void(DataType, const Shape&)>& guess) {
    for (const DataTypeInfo& type : data_types) {
        if (is_storage_only(type.type)) continue;
        for (const Shape& shape : guessed_shapes()) guess(type.type, shape);
    }
}

/// Whether `build` finds its guess valid. A lost device is no answer.
bool is_valid(const std::function<void()>& build) {
    const std::optional<Error> error = error_of(build);
    if (error && (error->code() == ErrorCode::device_lost || error->code() == ErrorCode::internal))
        throw Error(*error);
    return !error;
}

/// Trials run at every size, so one that requires anything of its symbols is left to the fixed shapes.
bool is_checked(const Trial& trial, Rig& rig) {
    return trial.graph.requirements.empty() && attempt(rig, trial, Demand::any_node).computed;
}

/// The attributes that the operator has settled on, if its kernel was checked.
std::optional<Attributes> check_call(const std::string& name, const OperatorSource& source, Trial trial,
                                     const Attributes& attributes, Rig& rig) {
    FoldingBuilder builder(trial.graph);
    DefinedNode defined;
    const Node call{.other_name = name,
                    .inputs = trial.graph.inputs,
                    .attributes = attributes,
                    .origins = {{name, name}}};
    if (!is_valid([&] { defined = define_custom_node(source, builder, call, 1); })) return std::nullopt;
    if (!has_own_pieces(defined.node)) return std::nullopt;
    Attributes settled = defined.node.attributes;
    trial.graph.requirements = defined.requirements;
    std::vector<Value> results;
    results.reserve(defined.results.size());
    for (const TensorType& type : defined.results) results.push_back({type});
    trial.graph.outputs = append_unchecked(trial.graph, std::move(defined.node), std::move(results));
    const std::vector<Support> answers = rig.provider().supports_each(trial.graph, rig.options());
    if (answers.back().kind != Support::Kind::native || !is_checked(trial, rig)) return std::nullopt;
    return settled;
}

/// For each number among `defaults`, those with that one changed. A kernel might ignore it.
std::vector<Attributes> variations_of(const Attributes& defaults) {
    std::vector<Attributes> variations;
    for (const auto& [key, value] : defaults) {
        if (const double* real = std::get_if<double>(&value))
            variations.emplace_back(defaults)[key] = (*real * 1.5) + 0.25;
        if (const auto* whole = std::get_if<std::int64_t>(&value))
            variations.emplace_back(defaults)[key] = *whole > 0 ? *whole - 1 : *whole + 1;
    }
    return variations;
}

bool check_operator(const std::string& name, const OperatorSource& source, Rig& rig) {
    bool checked = false;
    for_each_guess([&](DataType type, const Shape& shape) {
        Trial trial{.name = name};
        while (trial.graph.inputs.size() < most_operands) {
            trial.add_source(input(shape), type, rig);
            const std::optional<Attributes> defaults = check_call(name, source, trial, {}, rig);
            if (!defaults) continue;
            checked = true;
            for (const Attributes& other : variations_of(*defaults)) {
                during("with other attributes than the defaults",
                       [&] { check_call(name, source, trial, other, rig); });
            }
        }
    });
    return checked;
}

/// In how many ways a pattern's alternatives and optional parts can be chosen, up to a number that fits.
std::uint64_t count_forms(const detail::PatternTerm& term) {
    constexpr std::uint64_t plenty = 1U << 24U;
    std::uint64_t forms = std::max<std::size_t>(term.names.size(), 1) * (term.is_optional ? 2 : 1);
    for (const detail::PatternTerm& operand : term.operands)
        forms = std::min(forms * count_forms(operand), plenty);
    return forms;
}

/// Builds one of the graphs that a pattern matches. The digits of `form` make the choices.
class Instance {
public:
    Instance(Trial& trial, Source variable, DataType type, std::uint64_t form, Rig& rig)
        : trial_(trial), variable_(std::move(variable)), type_(type), form_(form), rig_(rig) {}

    ValueId of(const detail::PatternTerm& term) {
        using Kind = detail::PatternTerm::Kind;
        if (term.kind == Kind::number)
            return builder_.broadcast(builder_.scalar(type_, term.number), variable_.shape);
        const std::string& name = term.names[choose(term.names.size())];
        if (term.kind == Kind::variable) {
            if (!variables_.contains(name)) variables_[name] = trial_.add_source(variable_, type_, rig_);
            return variables_.at(name);
        }
        if (leaves_out(term)) return of(term.operands.front());
        Node node{.op = parse_op(name), .attributes = term.attributes, .origins = {{name, name}}};
        for (const detail::PatternTerm& operand : term.operands) {
            if (operand.kind == Kind::variable && leaves_out(operand)) break;
            node.inputs.push_back(of(operand));
        }
        return builder_.append(node).front();
    }

private:
    std::size_t choose(std::size_t ways) { return std::exchange(form_, form_ / ways) % ways; }
    bool leaves_out(const detail::PatternTerm& term) { return term.is_optional && choose(2) == 1; }

    Trial& trial_;
    FoldingBuilder builder_{trial_.graph};
    Source variable_;
    DataType type_;
    std::uint64_t form_;
    Rig& rig_;
    std::map<std::string, ValueId> variables_;
};

bool check_rule(const ActiveRule& active, Rig& rig) {
    const PartitionRequest request{
        .devices = {{.id = rig.device().id, .provider = &rig.provider(), .options = rig.options()}}};
    bool checked = false;
    const auto check = [&](Trial trial) {
        trial.name = concatenate(trial.name, ", fused by rule ", active.rule.name);
        if (apply_rule(trial.graph, active, request, Requirements::may_be_added).fused > 0)
            checked = is_checked(trial, rig) || checked;
    };
    const std::uint64_t forms = count_forms(active.pattern.root());
    for (std::uint64_t turn = 0; turn < std::min(forms, most_forms); ++turn) {
        const std::uint64_t form = forms <= most_forms ? turn : rig.random()();
        for_each_guess([&](DataType type, const Shape& shape) {
            Trial trial{.name = active.rule.pattern};
            Instance instance(trial, input(shape), type, form, rig);
            if (is_valid([&] { trial.graph.outputs = {instance.of(active.pattern.root())}; })) check(trial);
        });
    }
    for (const DataType type : {DataType::i8, DataType::f16, DataType::bf16, DataType::f32})
        std::ranges::for_each(layer_trials(type, rig), check);
    return checked;
}

Outcome summary(std::size_t total, const std::vector<std::string>& unchecked, std::string_view why) {
    if (unchecked.empty()) return {};
    return {unchecked.size() < total ? Outcome::Result::passed : Outcome::Result::skipped,
            concatenate("not checked: ", list_text(unchecked), ". ", why)};
}

/// Kernels whose operators neither the plugin nor its rules name. Another may define them, or they are
/// misspelt.
std::vector<std::string> foreign_kernels(const OperatorList& list, const Rig& rig) {
    std::vector<std::string> names = rig.capability().operations;
    std::erase_if(names, [&](const std::string& name) {
        return name.find('.') == std::string::npos || std::ranges::count(list.operators, name) != 0 ||
               std::ranges::count(list.rules, name, &FusionRule::op) != 0;
    });
    return names;
}

Outcome check_operators(const OperatorSource& source, Rig& rig) {
    const OperatorList list = source.library ? source.library->list() : OperatorList();
    const std::vector<std::string> foreign = foreign_kernels(list, rig);
    if (list.operators.empty() && foreign.empty()) skip("its plugin defines no operators");
    std::vector<std::string> unchecked = foreign;
    for (const std::string& name : list.operators) {
        if (!check_operator(name, source, rig)) unchecked.push_back(name);
    }
    std::string why = "That takes a kernel and a decomposition for up to three matrices of one shape";
    if (!foreign.empty())
        why += concatenate(". The plugin has a kernel, but no definition, for ", list_text(foreign));
    return summary(list.operators.size() + foreign.size(), unchecked, why);
}

Outcome check_rules(const OperatorSource& source, Rig& rig) {
    const OperatorList list = source.library ? source.library->list() : OperatorList();
    if (list.rules.empty()) skip("its plugin has no fusion rules");
    std::vector<std::string> unchecked;
    for (const FusionRule& rule : list.rules) {
        ActiveRule active{rule, Pattern(rule.pattern), std::nullopt};
        if (std::ranges::count(list.operators, rule.op) != 0) active.source = source;
        if (!check_rule(active, rig)) unchecked.push_back(rule.name);
    }
    return summary(list.rules.size(), unchecked, "No graph was found that matches and that the device takes");
}

}  // namespace

Checks operator_checks() {
    Checks checks;
    for (const auto& [name, check] :
         {std::pair{"custom/operators", &check_operators}, {"custom/rules", &check_rules}}) {
        const auto run = [check](const Subject& subject) {
            const OperatorSource source{{}, subject.operators()};
            return outcome_of(subject, std::bind_front(check, source));
        };
        checks.push_back({.name = name, .run = run});
    }
    return checks;
}

}  // namespace backplane::core::conformance
