#pragma once

#include "progress.hpp"
#include "values.hpp"

namespace backplane::cli {

/// A value for each input, in its element type: from the file that is given for it, or else from the
/// archives' array of its name. Only an optional input may be missing. It prints what was converted or left
/// unused.
std::vector<NamedValue> read_inputs(const std::vector<Port>& inputs, const InputFiles& files,
                                    Progress& progress);

}  // namespace backplane::cli
