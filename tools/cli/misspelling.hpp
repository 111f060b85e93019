#pragma once

#include <vector>

#include <backplane/suggestion.hpp>

#include "terminal.hpp"

// Messages about a name that is not among the known ones.

namespace backplane::cli {

/// Adds the known name that `given` may be a misspelling of, if there is one.
inline std::string with_suggestion(const std::string& message, std::string_view given,
                                   const std::vector<std::string>& known) {
    const std::string suggestion = suggestion_for(given, known);
    return suggestion.empty() ? message : message + '.' + suggestion;
}

/// Ends a message which says that something lacks `given`.
inline std::string choices_text(std::string_view given, const std::vector<std::string>& known) {
    return known.empty() ? "It has none" : with_suggestion("It has: " + abridged(known), given, known);
}

}  // namespace backplane::cli
