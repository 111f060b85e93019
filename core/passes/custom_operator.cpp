#include "passes/custom_operator.hpp"

#include "passes/rebuild.hpp"

namespace backplane::core {
namespace {

/// Enough for axes, sizes and scales, while weights stay out of the call.
constexpr std::int64_t most_shown_elements = 1024;

Graph call_of(FoldingBuilder& outer, Node node) {
    Graph call;
    GraphBuilder builder(call);
    for (ValueId& operand : node.inputs) {
        const TensorType type = outer.type(operand);
        const bool is_small = type.is_static() && type.element_count().offset() <= most_shown_elements;
        const Weight elements = is_small ? outer.known_constant(operand) : nullptr;
        operand = builder.input({}, type);
        if (elements) operand = builder.constant(type, elements);
    }
    call.nodes.push_back(std::move(node));
    return call;
}

std::vector<TensorType> types_of(const Graph& graph, std::span<const ValueId> values) {
    std::vector<TensorType> types;
    types.reserve(values.size());
    for (const ValueId value : values) types.push_back(graph.type(value));
    return types;
}

/// Takes an answer apart. A plugin in C builds it by hand, so nothing about it is taken for granted.
class AnswerReader {
public:
    AnswerReader(const Graph& call, const Graph& answer) : call_(call), answer_(answer) {}

    DefinedNode read(Node node) {
        rules::expect(!answer_.nodes.empty() && answer_.nodes.back().other_name == node.other_name,
                      "it does not end with the operator's node");
        const Node& given = answer_.nodes.back();
        rules::expect(!given.outputs.empty(), "it gives no result");
        rules::expect(given.regions.size() <= 1, "it has several decompositions");
        const std::vector<std::string> bound = symbols_of(call_);
        for (const std::string& symbol : symbols_of(answer_)) {
            rules::expect(std::ranges::binary_search(bound, symbol), "it uses the dimension '", symbol,
                          "', which no operand has");
        }
        check_.requirements = answer_.requirements;
        std::vector<TensorType> results = types_of(answer_, given.outputs);
        for (const TensorType& type : results) {
            rules::expect(find_data_type(type.element) != nullptr, "a result has an unknown type");
            for (const Dim& dim : type.shape)
                check_.require_at_most(0, dim, "a dimension is negative: ", type);
        }
        node.attributes = given.attributes;
        if (!given.regions.empty()) node.regions.push_back(pieces_from(given.regions.front(), results));
        return {std::move(node), std::move(results), std::move(check_.requirements)};
    }

private:
    Graph pieces_from(Graph given, const std::vector<TensorType>& results) {
        rules::expect(types_of(given, given.inputs) == types_of(call_, call_.inputs),
                      "its decomposition has other inputs than the operands");
        for (Node& piece : given.nodes) {
            rules::expect(piece.op != Op::other, "its decomposition uses '", piece.other_name,
                          "', which is not built in");
            rules::expect(piece.outputs.size() == check_node(given, piece).results.size(), "its ",
                          name_of(piece), " has the wrong number of results");
            piece.origins.clear();
        }
        Graph pieces = rebuild(given, Outputs::may_fold);
        const std::vector<TensorType> made = types_of(pieces, pieces.outputs);
        const auto differ = [&] {
            return concatenate("its decomposition gives ", list_text(made), ", but its shape rule ",
                               list_text(results));
        };
        const auto are_alike = [](const TensorType& left, const TensorType& right) {
            return left.element == right.element && left.rank() == right.rank();
        };
        if (!std::ranges::equal(made, results, are_alike)) fail(ErrorCode::invalid_model, differ());
        for (std::size_t i = 0; i < made.size(); ++i) {
            for (std::size_t axis = 0; made[i] != results[i] && axis < made[i].rank(); ++axis)
                check_.unify(made[i].shape[axis], results[i].shape[axis], differ());
        }
        for (Dim& requirement : std::exchange(pieces.requirements, {}))
            check_.requirements.push_back(std::move(requirement));
        return pieces;
    }

    const Graph& call_;
    const Graph& answer_;
    rules::Check check_{call_, call_.nodes.back(), {}};
};

}  // namespace

DefinedNode define_custom_node(const OperatorSource& source, FoldingBuilder& builder, Node node,
                               std::int64_t version) {
    const Graph call = call_of(builder, node);
    const Graph answer = source.library->define(call, version);
    const std::string name = node.other_name;
    try {
        return AnswerReader(call, answer).read(std::move(node));
    } catch (const Error& error) {
        fail(ErrorCode::internal, "the definition of ", name,
             source.plugin.empty() ? "" : concatenate(" in plugin '", source.plugin, "'"),
             " is faulty: ", error.what());
    }
}

}  // namespace backplane::core
