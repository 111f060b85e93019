#pragma once

#include <backplane/api/reports.hpp>

// How `explain` shows the stages of a model and the copies between them.

namespace backplane::cli {

/// Prints nothing for a model that stays on one device in host memory.
void print_stages_and_copies(const Explanation& explanation);

/// Prints them as a graph in Graphviz's language.
void print_dot(const Explanation& explanation);

}  // namespace backplane::cli
