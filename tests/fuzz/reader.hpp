#pragma once

#include <filesystem>
#include <span>
#include <string_view>
#include <utility>
#include <vector>

namespace backplane::fuzz {

using Bytes = std::vector<std::byte>;
using Input = std::span<const std::byte>;

struct Reader {
    std::string_view name;
    std::vector<Bytes> (*seeds)();
    /// Throws an `Error` to refuse the input.
    void (*read)(Input input);
    bool is_protobuf = false;
};

extern const Reader models;
extern const Reader models_on_cpu;
extern const Reader tensor_files;
extern const Reader manifests;
extern const Reader compiled_files;
extern const Reader cache_entries;
extern const Reader messages;

const Reader& reader_named(std::string_view name);

/// False if the reader refuses it properly. An internal error, like any other exception, gets through.
bool accepts(const Reader& reader, Input input);

/// Those that make_seeds.py has written.
std::vector<Bytes> written_seeds(std::string_view kind);

/// A private folder, which lasts as long as the process.
const std::filesystem::path& scratch_folder();
Bytes content_of(const std::filesystem::path& file);
void write_file(const std::filesystem::path& file, Input content);

inline Bytes bytes_of(std::string_view text) {
    const Input bytes = std::as_bytes(std::span(text));
    return {bytes.begin(), bytes.end()};
}

/// Where a reader has several ways in, the first byte chooses.
inline std::size_t take_choice(Input& input, std::size_t choices) {
    if (input.empty()) return 0;
    return std::to_integer<std::size_t>(std::exchange(input, input.subspan(1)).front()) % choices;
}

inline Bytes with_choice(std::size_t choice, Bytes rest) {
    rest.insert(rest.begin(), static_cast<std::byte>(choice));
    return rest;
}

}  // namespace backplane::fuzz
