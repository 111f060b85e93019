#pragma once

#include <cstring>
#include <functional>

#include <backplane/half.hpp>
#include <backplane/sdk/pattern_syntax.hpp>
#include <backplane/sdk/traffic.hpp>

namespace backplane {

/// Nodes that one kernel can replace: nothing outside reads a value of theirs but `result`. It points into
/// the graph, and is valid until that changes.
struct Match {
    std::vector<const Node*> nodes;  ///< In the graph's order, so the last gives the result.
    /// The variables that are bound, in the order in which the pattern first has them.
    std::vector<std::pair<std::string, ValueId>> operands;
    ValueId result = 0;

    /// Absent if the variable is in an optional part that did not match.
    [[nodiscard]] std::optional<ValueId> find(std::string_view variable) const {
        for (const auto& [name, value] : operands) {
            if (name == variable) return value;
        }
        return std::nullopt;
    }

    [[nodiscard]] ValueId operand(std::string_view variable) const {
        if (const std::optional<ValueId> value = find(variable)) return *value;
        fail(ErrorCode::not_found, "the match has no operand '", variable, "'");
    }

    /// The first node of this operation; null if there is none.
    [[nodiscard]] const Node* find(Op op) const {
        const auto found = std::ranges::find(nodes, op, &Node::op);
        return found != nodes.end() ? *found : nullptr;
    }
};

/// The bytes that are neither written nor read back if these nodes, of which the last gives the result, are
/// one kernel. Nodes that only rearrange elements count for nothing, since they need no copy anyway.
inline Dim traffic_saved(const Graph& graph, std::span<const Node* const> nodes) {
    Dim bytes = 0;
    std::optional<ValueId> latest;
    for (const Node* node : nodes) {
        const OpClass kind = node->op != Op::other ? info(node->op).op_class : OpClass::composite;
        if (kind == OpClass::source || kind == OpClass::movement) continue;
        if (latest) bytes = bytes + (graph.type(*latest).byte_size() * 2);
        latest = node->output();
    }
    return bytes;
}

/// Describes a match for `KernelInfo::steps`, from where `explain` shows it.
inline KernelStep step_for(const Graph& graph, const Match& match, std::string rule) {
    KernelStep step;
    std::set<std::string_view> seen;
    for (const Node* node : match.nodes) {
        step.description += concatenate(step.description.empty() ? "" : ", ", name_of(*node));
        for (const Origin& origin : node->origins) {
            if (seen.insert(origin.name).second) step.nodes.push_back(origin.name);
        }
    }
    if (match.nodes.size() > 1) credit_fusion(step, std::move(rule), traffic_saved(graph, match.nodes));
    return step;
}

namespace detail {

/// Whether each element is `number`, as near as its type comes to that.
inline bool is_filled_with(const Node& constant, DataType type, double number) {
    const std::span<const std::byte> bytes = constant.weight->bytes();
    const auto all_are = [&](auto wanted) {
        for (std::size_t at = 0; at < bytes.size(); at += sizeof(wanted)) {
            if (std::memcmp(&bytes[at], static_cast<const void*>(&wanted), sizeof(wanted)) != 0) return false;
        }
        return !bytes.empty();
    };
    const auto all_are_whole = [&]<typename T>(T) {
        using Limits = std::numeric_limits<T>;
        return std::trunc(number) == number && number >= static_cast<double>(Limits::min()) &&
               number < std::ldexp(1.0, Limits::digits) && all_are(static_cast<T>(number));
    };
    switch (type) {
        case DataType::f16: return all_are(Half(number));
        case DataType::bf16: return all_are(BrainHalf(number));
        case DataType::f32: return all_are(static_cast<float>(number));
        case DataType::f64: return all_are(number);
        case DataType::boolean: return all_are_whole(bool{});
        case DataType::i8: return all_are_whole(std::int8_t{});
        case DataType::i16: return all_are_whole(std::int16_t{});
        case DataType::i32: return all_are_whole(std::int32_t{});
        case DataType::i64: return all_are_whole(std::int64_t{});
        case DataType::u8: return all_are_whole(std::uint8_t{});
        case DataType::u16: return all_are_whole(std::uint16_t{});
        case DataType::u32: return all_are_whole(std::uint32_t{});
        case DataType::u64: return all_are_whole(std::uint64_t{});
        default: return false;
    }
}

inline bool is_commutative(Op op) {
    constexpr std::array ops{Op::add, Op::mul, Op::min, Op::max, Op::bit_and, Op::bit_or, Op::bit_xor};
    return std::ranges::find(ops, op) != ops.end();
}

}  // namespace detail

/// Finds patterns in one graph, which must outlive it. No node is given out twice, so ask for the best
/// patterns first.
class PatternMatcher {
public:
    using Condition = std::function<bool(const Match&)>;

    explicit PatternMatcher(const Graph& graph)
        : graph_(graph), producers_(producers_of(graph)), readers_(graph.values.size()) {
        for (const Node& node : graph.nodes) {
            for (const ValueId input : node.inputs) readers_[input].push_back(&node);
        }
        for (const ValueId output : graph.outputs) readers_[output].push_back(nullptr);
    }

    /// The longest match that ends with `node`, among the nodes that are not taken, and that `accepts` holds
    /// for. It takes nothing.
    [[nodiscard]] std::optional<Match> match_at(const Pattern& pattern, const Node& node,
                                                const Condition& accepts = {}) const {
        Search search{accepts, most_tries};
        return extend({{&pattern.root(), node.output()}}, {{{}, {}, node.output()}, {}}, search);
    }

    /// Takes all matches, looking from the last node back, and gives them in the graph's order.
    std::vector<Match> take(const Pattern& pattern, const Condition& accepts = {}) {
        std::vector<Match> matches;
        for (std::size_t index = graph_.nodes.size(); index-- > 0;) {
            std::optional<Match> match = match_at(pattern, graph_.nodes[index], accepts);
            if (!match) continue;
            taken_.insert(match->nodes.begin(), match->nodes.end());
            matches.push_back(std::move(*match));
        }
        std::ranges::reverse(matches);
        return matches;
    }

    [[nodiscard]] bool is_taken(const Node& node) const { return taken_.contains(&node); }

private:
    using Term = detail::PatternTerm;

    /// Each commutative or optional part doubles the ways to match, so the search has to end somewhere.
    static constexpr int most_tries = 1 << 14;

    struct Goal {
        const Term* term;
        ValueId value;
    };
    /// The next one last.
    using Goals = std::vector<Goal>;

    struct Attempt {
        Match match;
        std::vector<const Node*> views_of_numbers;
    };

    struct Search {
        const Condition& accepts;
        int tries_left;
    };

    std::optional<Match> extend(Goals goals, Attempt attempt, Search& search) const {
        if (--search.tries_left < 0) return std::nullopt;
        while (!goals.empty()) {
            const auto [term, value] = goals.back();
            goals.pop_back();
            if (term->kind == Term::Kind::operation) {
                std::optional<Match> match = extend_through(*term, value, goals, attempt, search);
                if (match || !term->is_optional) return match;
                goals.push_back({&term->operands.front(), value});
            } else if (term->kind == Term::Kind::number ? !is_number(value, term->number, attempt)
                                                        : !bind(term->names.front(), value, attempt.match)) {
                return std::nullopt;
            }
        }
        if (!complete(attempt) || (search.accepts && !search.accepts(attempt.match))) return std::nullopt;
        return std::move(attempt.match);
    }

    std::optional<Match> extend_through(const Term& term, ValueId value, const Goals& goals,
                                        const Attempt& attempt, Search& search) const {
        const Node* node = producers_[value];
        if (node == nullptr || is_taken(*node) || node->output() != value || !fits(term, *node))
            return std::nullopt;
        Attempt longer = attempt;
        longer.match.nodes.push_back(node);
        const auto in_order = [&](const std::vector<ValueId>& inputs) {
            Goals more = goals;
            for (std::size_t i = inputs.size(); i-- > 0;) more.push_back({&term.operands[i], inputs[i]});
            return extend(std::move(more), longer, search);
        };
        std::optional<Match> match = in_order(node->inputs);
        if (match || !detail::is_commutative(node->op)) return match;
        return in_order({node->inputs.rbegin(), node->inputs.rend()});
    }

    static bool fits(const Term& term, const Node& node) {
        if (std::ranges::find(term.names, name_of(node)) == term.names.end()) return false;
        if (node.inputs.size() > term.operands.size()) return false;
        const auto may_be_absent = [](const Term& operand) {
            return operand.kind == Term::Kind::variable && operand.is_optional;
        };
        const auto is_given = [&](const auto& attribute) {
            const auto found = node.attributes.find(attribute.first);
            return found != node.attributes.end() && found->second == attribute.second;
        };
        return std::ranges::all_of(std::span(term.operands).subspan(node.inputs.size()), may_be_absent) &&
               std::ranges::all_of(term.attributes, is_given);
    }

    static bool bind(const std::string& variable, ValueId value, Match& match) {
        if (const std::optional<ValueId> bound = match.find(variable)) return *bound == value;
        match.operands.emplace_back(variable, value);
        return true;
    }

    bool is_number(ValueId value, double number, Attempt& attempt) const {
        const Node* node = producers_[value];
        for (; node != nullptr && (node->op == Op::broadcast || node->op == Op::reshape);
             node = producers_[node->inputs.front()]) {
            attempt.views_of_numbers.push_back(node);
        }
        return node != nullptr && node->op == Op::constant &&
               detail::is_filled_with(*node, graph_.type(value).element, number);
    }

    /// Puts the nodes in order, and says whether they can be replaced together.
    bool complete(Attempt& attempt) const {
        Match& match = attempt.match;
        std::set<const Node*> nodes(match.nodes.begin(), match.nodes.end());
        const auto is_inner = [&](const Node* node) { return nodes.contains(node); };
        const auto is_private = [&](ValueId value) {
            return value == match.result || std::ranges::all_of(readers_[value], is_inner);
        };
        const auto is_made_inside = [&](const auto& operand) { return is_inner(producers_[operand.second]); };
        if (nodes.empty() || std::ranges::any_of(match.operands, is_made_inside)) return false;
        for (const Node* node : nodes) {
            if (!std::ranges::all_of(node->outputs, is_private)) return false;
        }
        // Layers often share the view of a number, which then stays for the others.
        for (const Node* view : attempt.views_of_numbers) {
            const auto is_its_value = [&](const auto& operand) { return operand.second == view->output(); };
            if (is_private(view->output()) && std::ranges::none_of(match.operands, is_its_value))
                nodes.insert(view);
        }
        match.nodes.assign(nodes.begin(), nodes.end());
        return true;
    }

    const Graph& graph_;
    std::vector<const Node*> producers_;
    std::vector<std::vector<const Node*>> readers_;  ///< By value. Null stands for the graph's caller.
    std::set<const Node*> taken_;
};

}  // namespace backplane
