// Stands in for ocloc. Its binaries hold the source, which PoCL compiles when they are loaded.

#include <algorithm>
#include <cstring>
#include <regex>
#include <span>

#include <ocloc_api.h>

#include "machine.hpp"

namespace {

template <typename Character>
Character* copy_of(const std::string& text) {
    auto* copy = new Character[text.size() + 1];
    std::memcpy(copy, text.c_str(), text.size() + 1);
    return copy;
}

}  // namespace

STAND_IN_EXPORT int oclocInvoke(unsigned count, const char* words[], const uint32_t /*sources*/,
                                const uint8_t** texts, const uint64_t* /*lengths*/, const char** /*names*/,
                                const uint32_t /*headers*/, const uint8_t** /*header_texts*/,
                                const uint64_t* /*header_lengths*/, const char** /*header_names*/,
                                uint32_t* outputs, uint8_t*** contents, uint64_t** sizes,
                                char*** output_names) {
    const auto give = [&](const std::string& name, const std::string& content) {
        *outputs = 1;
        *contents = new uint8_t*(copy_of<uint8_t>(content));
        *sizes = new uint64_t(content.size());
        *output_names = new char*(copy_of<char>(name));
    };
    const std::span all(words, count);
    const auto value_of = [&](std::string_view flag) -> std::string {
        return *(std::ranges::find(all, flag) + 1);
    };
    if (words[1] == std::string_view("query")) {
        give(words[2], "stand-in");
        return 0;
    }
    if (stand_in::is("no_compiler")) {
        give("stdout.log", "the stand-in's compilation failed");
        return -11;
    }
    const std::string options = std::regex_replace(value_of("-options"), std::regex(R"(-cl-intel\S*)"), "");
    give(value_of("-output") + ".bin", std::string(stand_in::binary_mark) + value_of("-device") + '\n' +
                                           options + '\n' + reinterpret_cast<const char*>(texts[0]));
    return 0;
}

STAND_IN_EXPORT int oclocFreeOutput(uint32_t* outputs, uint8_t*** contents, uint64_t** sizes, char*** names) {
    delete[] **contents;
    delete[] **names;
    delete *contents;
    delete *sizes;
    delete *names;
    *outputs = 0;
    return 0;
}
