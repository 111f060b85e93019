#pragma once

#include <backplane/record_transport.hpp>

// What <backplane/conformance.h> reports. The keys are part of the ABI.

namespace backplane {

struct ConformanceCheck {
    /// A path such as "operations/add/f32" or "memory/alignment". The first part is its group.
    std::string name;
    /// Set for a check of one operation on one type.
    std::string operation;
    std::optional<DataType> type;
    bool primitive = false;
};

struct ConformanceSuite {
    std::vector<ConformanceCheck> checks;
};

enum class ConformanceResult : std::uint8_t {
    passed,
    refused,  ///< The device does not claim the operation for this type.
    skipped,  ///< The device has nothing of what the check is about, such as streams.
    wrong,    ///< Last, so that a result which only a later library knows is never taken for a harmless one.
};

struct ConformanceOutcome {
    ConformanceResult result = ConformanceResult::skipped;
    std::string message;  ///< What was wrong, or why nothing was checked.
};

constexpr auto names_of(ConformanceResult) {
    return std::to_array<std::string_view>({"passed", "refused", "skipped", "wrong"});
}

void describe_fields(RecordOf<ConformanceCheck> auto& check, auto& field) {
    field("name", check.name);
    field("operation", check.operation);
    field("type", check.type);
    field("primitive", check.primitive);
}

void describe_fields(RecordOf<ConformanceSuite> auto& suite, auto& field) {
    field("checks", suite.checks);
}

void describe_fields(RecordOf<ConformanceOutcome> auto& outcome, auto& field) {
    field("result", outcome.result);
    field("message", outcome.message);
}

}  // namespace backplane
