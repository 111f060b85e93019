#pragma once

#include <filesystem>
#include <span>

#include "support/descriptor.hpp"

namespace backplane::core {

/// Writing beyond `ulimit -f` raises a signal that would end the host.
bool may_write_a_file_of(std::uint64_t bytes);

/// A file that appears under its name whole, or not at all.
class WholeFile {
public:
    WholeFile(std::filesystem::path path, mode_t permissions);
    WholeFile(const WholeFile&) = delete;
    WholeFile& operator=(const WholeFile&) = delete;
    ~WholeFile();

    void append(std::span<const std::byte> bytes);
    void publish();

private:
    void expect(bool has_succeeded) const;

    std::filesystem::path path_;
    std::filesystem::path partial_;
    Descriptor descriptor_;
    std::uint64_t size_ = 0;
};

}  // namespace backplane::core
