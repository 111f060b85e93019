#pragma once

#include <string>

namespace backplane::cli {

void write_text_file(const std::string& path, const std::string& text);

/// To call before long work. It leaves the file as it was.
void check_writable(const std::string& path);

}  // namespace backplane::cli
