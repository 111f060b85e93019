#pragma once

#include <filesystem>
#include <string>

namespace backplane::cli {

void write_text_file(const std::string& path, const std::string& text);

/// To call before long work. It fails if the file cannot be written or is the model, and leaves it as it was.
void check_output_file(const std::string& path, const std::filesystem::path& model);

}  // namespace backplane::cli
