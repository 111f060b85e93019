#pragma once

#include <filesystem>
#include <span>
#include <string_view>

#include "support/descriptor.hpp"

namespace backplane::core {

/// Writing beyond `ulimit -f` raises a signal that would end the host.
bool may_write_a_file_of(std::uint64_t bytes);

enum class FileOwner : std::uint8_t {
    user,       ///< Links are followed, and a file that is replaced passes on its permissions.
    backplane,  ///< Whatever has the name is replaced, by a file that only this account may read.
};

/// A file that appears under its name whole, or not at all.
class WholeFile {
public:
    explicit WholeFile(std::filesystem::path path, FileOwner owner = FileOwner::user);
    WholeFile(const WholeFile&) = delete;
    WholeFile& operator=(const WholeFile&) = delete;
    ~WholeFile();

    void append(std::span<const std::byte> bytes);
    void append(std::string_view text) { append(std::as_bytes(std::span(text))); }
    void publish();

private:
    void expect(bool has_succeeded) const;

    std::filesystem::path path_;
    std::filesystem::path target_;
    std::filesystem::path partial_;
    Descriptor descriptor_;
    std::uint64_t size_ = 0;
};

void write_whole_file(const std::filesystem::path& path, std::initializer_list<std::string_view> parts);

}  // namespace backplane::core
