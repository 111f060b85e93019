#pragma once

#include <filesystem>
#include <string>

// Commands that are printed for the user to paste.

namespace backplane::cli {

/// Quotes it where a shell would not take it as one word, unchanged.
std::string shell_word(const std::string& word);

/// This program, which need not be on the path. Just "backplane" if the system does not tell.
std::filesystem::path own_program();

}  // namespace backplane::cli
