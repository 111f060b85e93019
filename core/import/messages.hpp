#pragma once

#include "import/source_model.hpp"

namespace backplane::core {

/// Fails with `parts` as the message, blaming the model, unless `condition` holds.
template <typename... Parts>
void expect(bool condition, const Parts&... parts) {
    if (!condition) fail(ErrorCode::invalid_model, parts...);
}

/// Runs `work`, and puts `subject` before the message of an error that it throws.
template <typename Subject, typename Work>
auto concerning(const Subject& subject, const Work& work) {
    try {
        return work();
    } catch (const NeedsSpecialization& need) {
        throw NeedsSpecialization(concatenate(subject, ": ", need.what()), need.wants);
    } catch (const Error& error) {
        fail(error.code(), subject, ": ", error.what());
    }
}

/// How the node at `position` of a model's list is named. One without a name is called "Add#3".
inline Origin origin_of(const SourceNode& node, std::size_t position) {
    return {node.name.empty() ? concatenate(node.op_type, '#', position) : node.name, node.op_type};
}

/// The user's node that a normalised one is, or is a piece of.
inline Origin origin_of(const SourceNode& node) {
    return {node.name, node.stands_for.empty() ? node.op_type : node.stands_for};
}

}  // namespace backplane::core
