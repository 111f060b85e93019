#pragma once

#include <backplane/record_fields.hpp>

// What `bp_builder_support` reports. The keys are part of the ABI.

namespace backplane {

struct NodeSupport {
    std::string name;
    std::string op;
    bool supported = false;
    std::string reason;  ///< Why not.
};

/// Supported nodes that can run as one step: no path leaves the group and comes back.
struct NodeGroup {
    std::vector<std::uint64_t> nodes;  ///< Their positions, ascending.
    std::vector<std::string> inputs;   ///< What they read from outside, besides constants.
    std::vector<std::string> outputs;  ///< What is read outside, or is an output of the model.
};

struct SupportReport {
    std::vector<NodeSupport> nodes;  ///< By position.
    std::vector<NodeGroup> groups;   ///< None depends on a later one.
};

void describe_fields(RecordOf<NodeSupport> auto& node, auto& field) {
    field("name", node.name);
    field("op", node.op);
    field("supported", node.supported);
    field("reason", node.reason);
}

void describe_fields(RecordOf<NodeGroup> auto& group, auto& field) {
    field("nodes", group.nodes);
    field("inputs", group.inputs);
    field("outputs", group.outputs);
}

void describe_fields(RecordOf<SupportReport> auto& report, auto& field) {
    field("nodes", report.nodes);
    field("groups", report.groups);
}

}  // namespace backplane
