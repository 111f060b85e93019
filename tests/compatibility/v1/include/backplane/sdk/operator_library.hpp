#pragma once

#include <backplane/graph/graph.hpp>
#include <backplane/record_transport.hpp>

namespace backplane {

/// Replaces each match of a pattern with one node of a custom operator, for a device that has its kernel.
struct FusionRule {
    std::string name;
    /// The operator's full name, such as "com.example.Swish". Its operands are the pattern's variables, in
    /// the order in which they first appear.
    std::string op;
    std::string pattern;  ///< As in <backplane/sdk/patterns.hpp>, such as "mul(x, sigmoid(x))".
};

struct OperatorList {
    std::vector<std::string> operators;  ///< Full names: the ONNX domain, a dot and the name.
    std::vector<FusionRule> rules;
};

/// Custom operators and fusion rules as the host sees them. `Operators` is the usual implementation. One
/// thread at a time calls it.
class OperatorLibrary {
public:
    virtual ~OperatorLibrary() = default;

    virtual OperatorList list() = 0;
    /// Completes the last node of `call`, as `bp_operators_table::define` describes.
    virtual Graph define(const Graph& call, std::int64_t version) = 0;
};

void describe_fields(RecordOf<FusionRule> auto& rule, auto& field) {
    field("name", rule.name);
    field("op", rule.op);
    field("pattern", rule.pattern);
}

void describe_fields(RecordOf<OperatorList> auto& list, auto& field) {
    field("operators", list.operators);
    field("rules", list.rules);
}

}  // namespace backplane
