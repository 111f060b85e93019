#include "verify/fault_search.hpp"

#include "interpreter/interpretation.hpp"
#include "verify/distance.hpp"
#include "verify/fragment.hpp"
#include "verify/rounding.hpp"

namespace backplane::core {
namespace {

/// How many times further off than the roughest trial a correct device may be.
constexpr int margin = 4;
/// A small fragment gets more trials, since it may have just one element near a boundary.
constexpr std::int64_t least_trials = 8;
constexpr std::int64_t most_trials = 128;
constexpr std::int64_t elements_in_all_trials = 1 << 24;
/// Bounds the search for a fault that needs a large group.
constexpr std::size_t most_removals_tried = 256;

/// Runs `work`. A failure gives nothing: a fragment is a new subgraph, which the device need not manage.
template <typename Work>
auto unless_it_fails(const Work& work) -> std::optional<decltype(work())> {
    try {
        return work();
    } catch (const Error& error) {
        if (error.code() == ErrorCode::cancelled) throw;
        return std::nullopt;
    }
}

/// An output that is beyond the tolerance.
struct Suspicion {
    std::size_t output;
    double allowed;
    double magnitude;
    std::vector<Distance> distances;  ///< From each result that would be right.
    Distance spread;                  ///< The most that the trials have moved it.

    void widen_spread(const HostTensor& rough, const HostTensor& expected) {
        const Distance moved = distance_between(rough, expected, allowed / margin);
        spread.largest = std::max(spread.largest, moved.largest);
        spread.wrong = std::max(spread.wrong, moved.wrong);
        spread.not_finite = std::max(spread.not_finite, moved.not_finite);
    }

    /// Counts matter too: rounding can move a floor by 1, but not in every other element.
    [[nodiscard]] bool is_explained() const {
        // Near a pole there is no telling how large the error gets.
        const bool is_swamped = spread.largest > 0 && spread.largest >= magnitude / 2;
        return std::ranges::any_of(distances, [&](const Distance& distance) {
            return (is_swamped || distance.largest <= std::max(allowed, margin * spread.largest)) &&
                   distance.wrong <= margin * spread.wrong &&
                   distance.not_finite <= margin * spread.not_finite;
        });
    }
};

/// What the device made of some nodes, from the reference's values.
struct Outcome {
    NodeSet nodes;
    Fragment fragment;
    HostTensors actual;
};

class FaultSearch {
public:
    FaultSearch(const Suspect& device, const Graph& kernel, const HostTensors& inputs,
                const SymbolValues& symbols, const Services& services)
        : device_(device),
          kernel_(kernel),
          symbols_(symbols),
          services_(services),
          reference_(interpret_values(kernel, inputs, symbols, services.cancellation)) {}

    std::optional<Fault> explain(const HostTensors& actual) {
        const Outcome whole{computing_nodes(kernel_), Fragment{kernel_, kernel_.inputs, kernel_.outputs},
                            actual};
        std::optional<Fault> fault = narrow_down(whole);
        if (!fault) return std::nullopt;
        if (computing_nodes(fault->graph).size() == whole.nodes.size()) {
            const std::optional<Outcome> again = attempt(whole.nodes);
            fault->repeats = !again || !suspicions_of(*again).empty();
        }
        return fault;
    }

private:
    /// Halves are examined even where rounding would explain the whole, as it hides less in each of them.
    std::optional<Fault> narrow_down(const Outcome& outcome) {
        if (suspicions_of(outcome).empty()) return std::nullopt;
        const NodeSet& nodes = outcome.nodes;
        if (nodes.size() == 1) return judge(outcome);
        const auto middle = nodes.begin() + (std::ssize(nodes) / 2);
        for (const NodeSet& half : {NodeSet(nodes.begin(), middle), NodeSet(middle, nodes.end())}) {
            if (auto fault = examine(half)) return fault;
        }
        if (!judge(outcome)) return std::nullopt;

        // A half can pass with a wrong node in it, if its outputs have much larger elements.
        for (const std::size_t node : nodes) {
            const std::optional<HostTensors> actual = run_alone(node, reference_);
            if (!actual) continue;
            if (auto fault = judge({{node}, alone_.at(node).fragment, *actual})) return fault;
        }
        std::optional<Fault> fault = judge_fused(outcome);
        if (fault) shrink(nodes, *fault);
        return fault;
    }

    std::optional<Fault> examine(const NodeSet& nodes) {
        const std::optional<Outcome> outcome = attempt(nodes);
        return outcome ? narrow_down(*outcome) : std::nullopt;
    }

    /// Takes away ever shorter runs of nodes, for as long as the rest stays wrong.
    void shrink(NodeSet nodes, Fault& fault) {
        std::size_t tried = 0;
        for (std::size_t run = nodes.size() / 2; run > 0; run = run > 1 ? (run + 1) / 2 : 0) {
            for (std::size_t first = 0; first < nodes.size() && nodes.size() > 2;) {
                if (++tried > most_removals_tried) return;
                NodeSet rest = nodes;
                rest.erase(rest.begin() + first, rest.begin() + std::min(first + run, rest.size()));
                const std::optional<Outcome> outcome = rest.size() > 1 ? attempt(rest) : std::nullopt;
                if (std::optional<Fault> smaller = outcome ? judge_fused(*outcome) : std::nullopt) {
                    fault = std::move(*smaller);
                    nodes = std::move(rest);
                } else {
                    first += run;
                }
            }
        }
    }

    /// Nodes that pass one by one may still be off by up to the tolerance, which later ones can amplify. So
    /// compiling them together is to blame only if it also differs from running them one after the other.
    std::optional<Fault> judge_fused(const Outcome& outcome) {
        if (suspicions_of(outcome).empty()) return std::nullopt;
        HostTensors values = reference_;
        for (const std::size_t node : outcome.nodes) {
            const std::optional<HostTensors> results = run_alone(node, values);
            if (!results) return judge(outcome);
            const std::vector<ValueId>& outputs = alone_.at(node).fragment.outputs;
            for (std::size_t i = 0; i < outputs.size(); ++i) values[outputs[i]] = (*results)[i];
        }
        std::optional<Fault> fault = judge(outcome, pick(values, outcome.fragment.outputs));
        if (fault) fault->is_right_alone = true;
        return fault;
    }

    /// A fault, unless rounding explains the distance from the reference or from `also_right`.
    [[nodiscard]] std::optional<Fault> judge(const Outcome& outcome,
                                             const HostTensors& also_right = {}) const {
        const Fragment& fragment = outcome.fragment;
        const HostTensors inputs = pick(reference_, fragment.inputs);
        const HostTensors expected = pick(reference_, fragment.outputs);
        std::vector<Suspicion> suspicions = suspicions_of(outcome, also_right);
        std::erase_if(suspicions, std::mem_fn(&Suspicion::is_explained));
        const std::size_t trials = trials_for(outcome);
        for (std::size_t trial = 0; trial < trials && !suspicions.empty(); ++trial) {
            const std::optional<HostTensors> rough = unless_it_fails([&] {
                return interpret_outputs(fragment.graph, inputs, symbols_, services_.cancellation,
                                         RoughArithmetic(device_.options.precision, trial));
            });
            if (!rough) continue;
            for (Suspicion& suspicion : suspicions) {
                suspicion.widen_spread((*rough)[suspicion.output], expected[suspicion.output]);
            }
            std::erase_if(suspicions, std::mem_fn(&Suspicion::is_explained));
        }
        if (suspicions.empty()) return std::nullopt;
        return Fault{fragment.graph, symbols_, inputs, expected, outcome.actual, suspicions.front().output};
    }

    [[nodiscard]] std::size_t trials_for(const Outcome& outcome) const {
        // A tolerance that the caller gave is the last word on one operation.
        if (outcome.nodes.size() == 1 && device_.options.verify_tolerance > 0) return 0;
        std::int64_t elements = 1;
        for (const Value& value : outcome.fragment.graph.values) {
            elements += evaluate(value.type.element_count(), symbols_);
        }
        return std::clamp(elements_in_all_trials / elements, least_trials, most_trials);
    }

    [[nodiscard]] std::vector<Suspicion> suspicions_of(const Outcome& outcome,
                                                       const HostTensors& also_right = {}) const {
        std::vector<Suspicion> suspicions;
        for (std::size_t output = 0; output < outcome.actual.size(); ++output) {
            const HostTensor& actual = outcome.actual[output];
            const HostTensor& expected = reference_[outcome.fragment.outputs[output]];
            const double allowed = allowance_for(expected, device_.options);
            std::vector distances{distance_between(actual, expected, allowed)};
            if (distances.front().wrong == 0) continue;
            if (!also_right.empty())
                distances.push_back(distance_between(actual, also_right[output], allowed));
            suspicions.push_back({output, allowed, largest_magnitude(expected), std::move(distances), {}});
        }
        return suspicions;
    }

    struct CompiledFragment {
        Fragment fragment;
        std::unique_ptr<CustomKernel> code;  ///< Null if the device does not take it.
    };

    [[nodiscard]] CompiledFragment compile(const NodeSet& nodes) const {
        Fragment fragment = cut_fragment(kernel_, nodes);
        if (fragment.outputs.empty()) return {std::move(fragment), nullptr};
        auto code = unless_it_fails([&] { return compile_on(device_, fragment.graph, services_); });
        return {std::move(fragment), std::move(code).value_or(nullptr)};
    }

    [[nodiscard]] std::optional<HostTensors> run(const CompiledFragment& compiled,
                                                 const HostTensors& values) const {
        if (!compiled.code) return std::nullopt;
        const HostTensors inputs = pick(values, compiled.fragment.inputs);
        return unless_it_fails([&] {
            return run_on(device_, *compiled.code, compiled.fragment.graph, inputs, symbols_, services_);
        });
    }

    [[nodiscard]] std::optional<Outcome> attempt(const NodeSet& nodes) const {
        CompiledFragment compiled = compile(nodes);
        std::optional<HostTensors> actual = run(compiled, reference_);
        if (!actual) return std::nullopt;
        return Outcome{nodes, std::move(compiled.fragment), std::move(*actual)};
    }

    std::optional<HostTensors> run_alone(std::size_t node, const HostTensors& values) {
        if (!alone_.contains(node)) alone_.emplace(node, compile({node}));
        return run(alone_.at(node), values);
    }

    const Suspect& device_;
    const Graph& kernel_;
    const SymbolValues& symbols_;
    const Services& services_;
    const HostTensors reference_;  ///< By `ValueId`.
    std::map<std::size_t, CompiledFragment> alone_;
};

}  // namespace

std::optional<Fault> find_fault(const Suspect& device, const Graph& kernel, const HostTensors& inputs,
                                const HostTensors& actual, const SymbolValues& symbols,
                                const Services& services) {
    return FaultSearch(device, kernel, inputs, symbols, services).explain(actual);
}

}  // namespace backplane::core
