#pragma once

#include "progress.hpp"
#include "values.hpp"

namespace backplane::cli {

struct InputsFromFiles {
    std::vector<NamedValue> values;  ///< One for each input, in its element type.
    std::vector<std::string> notes;  ///< What was converted or left unused.
};

/// An input comes from the file that is given for it, or else from the archives' array of its name.
/// Only an optional input may be missing.
InputsFromFiles read_inputs(const std::vector<Port>& inputs, const InputFiles& files);

/// The same, with the notes printed.
std::vector<NamedValue> read_and_note(const std::vector<Port>& inputs, const InputFiles& files,
                                      Progress& progress);

}  // namespace backplane::cli
