#pragma once

#include <backplane/api/model.hpp>

namespace backplane::cli {

/// A compiled file holds machine code, so no file is taken for one by its content.
inline bool names_compiled_file(const std::filesystem::path& file) {
    return file.string().ends_with(".bpc");
}

inline Model load_model(const std::filesystem::path& file) {
    return names_compiled_file(file) ? Model::load_compiled(file) : Model::load(file);
}

}  // namespace backplane::cli
