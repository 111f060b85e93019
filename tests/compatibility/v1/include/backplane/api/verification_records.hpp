#pragma once

#include <backplane/record_fields.hpp>

// What the option `verify` reports. The keys are part of the ABI.

namespace backplane {

/// One of the user's nodes.
struct NodeName {
    std::string name;
    std::string op;
};

/// The least part of a kernel that gives a wrong result from the reference's inputs.
struct Difference {
    std::string message;  ///< All of this in a sentence. The run fails with it.
    std::string device;
    std::vector<NodeName> nodes;          ///< In the order in which they are computed.
    std::vector<std::string> operations;  ///< Backplane's operations that make up the part.
    bool fused = false;                   ///< There are several, and each is right when compiled alone.
    bool repeats = true;                  ///< False if it was right when compiled and run again.

    std::string output;  ///< Empty for a result that has no name in the model.
    std::string type;    ///< Such as "f32[2, 3]".
    std::uint64_t elements = 0;
    std::uint64_t wrong_elements = 0;
    std::vector<std::int64_t> position;  ///< Of the worst element.
    std::string actual;                  ///< As text, which keeps NaN and 64-bit integers.
    std::string expected;
    /// The largest difference over the largest expected magnitude, or over 1 if that is 0. The largest
    /// double if the place of a NaN or an infinity differs.
    double error = 0;
    double tolerance = 0;

    std::optional<std::string> saved;      ///< The folder of the case.
    std::optional<std::string> not_saved;  ///< Why a case that was asked for is missing.
};

/// A kernel that the reference cannot compute.
struct UncheckedKernel {
    std::string device;
    std::string reason;
};

struct Verification {
    std::map<std::string, std::uint64_t> checked;  ///< Executions of kernels, by device.
    std::uint64_t rounding_only = 0;  ///< Those that were beyond the tolerance, but only through rounding.
    double largest_error = 0;         ///< Over the finite outputs of those that passed.
    std::vector<UncheckedKernel> unchecked;
    std::optional<Difference> difference;  ///< The first one.
};

void describe_fields(RecordOf<NodeName> auto& node, auto& field) {
    field("name", node.name);
    field("op", node.op);
}

void describe_fields(RecordOf<Difference> auto& difference, auto& field) {
    field("message", difference.message);
    field("device", difference.device);
    field("nodes", difference.nodes);
    field("operations", difference.operations);
    field("fused", difference.fused);
    field("repeats", difference.repeats);
    field("output", difference.output);
    field("type", difference.type);
    field("elements", difference.elements);
    field("wrong_elements", difference.wrong_elements);
    field("position", difference.position);
    field("actual", difference.actual);
    field("expected", difference.expected);
    field("error", difference.error);
    field("tolerance", difference.tolerance);
    field("saved", difference.saved);
    field("not_saved", difference.not_saved);
}

void describe_fields(RecordOf<UncheckedKernel> auto& kernel, auto& field) {
    field("device", kernel.device);
    field("reason", kernel.reason);
}

void describe_fields(RecordOf<Verification> auto& verification, auto& field) {
    field("checked", verification.checked);
    field("rounding_only", verification.rounding_only);
    field("largest_error", verification.largest_error);
    field("unchecked", verification.unchecked);
    field("difference", verification.difference);
}

}  // namespace backplane
