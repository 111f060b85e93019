#include "shell.hpp"

#include <algorithm>
#include <cctype>

#include <fmt/format.h>

#include "terminal.hpp"

namespace backplane::cli {

std::string shell_word(const std::string& word) {
    const auto is_plain = [](unsigned char byte) {
        return std::isalnum(byte) != 0 || std::string_view("+,-./:=@_").find(byte) != std::string_view::npos;
    };
    if (!word.empty() && std::ranges::all_of(word, is_plain)) return word;
    // Within $'...', what cannot be printed can be spelt.
    const bool is_printable = printable(word) == word;
    std::string quoted = is_printable ? "'" : "$'";
    for (const char byte : word) {
        if (is_printable) {
            quoted += byte == '\'' ? R"('\'')" : std::string(1, byte);
        } else {
            quoted += is_plain(byte) ? std::string(1, byte)
                                     : fmt::format("\\{:03o}", static_cast<unsigned char>(byte));
        }
    }
    return quoted + "'";
}

std::filesystem::path own_program() {
    std::error_code error;
    std::filesystem::path program = std::filesystem::read_symlink("/proc/self/exe", error);
    if (error) program = "backplane";
    return program;
}

}  // namespace backplane::cli
